"""From the failed trials of the blocks world to new starts."""
