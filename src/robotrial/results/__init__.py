"""The run store, the files that are derived from it, and statistics."""
