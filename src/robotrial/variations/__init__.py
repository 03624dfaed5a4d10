"""The axes of `--vary` that belong to no one world: reading their levels, and drawing them for an episode."""
