"""The cameras of the blocks world, and its videos."""
