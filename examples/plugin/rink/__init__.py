"""A package that adds a world, a wire format and a metric to robotrial, each in one file."""
