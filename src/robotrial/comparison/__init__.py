"""Statistical comparison of runs, and readers for the results of other harnesses."""
