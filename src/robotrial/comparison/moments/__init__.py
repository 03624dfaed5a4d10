"""Finding the moment at which a failed trial was lost, from branches that go on from its steps under other seeds."""
