"""The axes of `--vary` that change a scene of the blocks world."""
