"""Making new episodes of the states in which trials of the blocks world failed."""
