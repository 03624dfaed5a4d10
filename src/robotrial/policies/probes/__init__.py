"""Finding a model's faults by asking it again about observations that it has seen, as trials of their own."""
