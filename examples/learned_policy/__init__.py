"""A small visuomotor network that learns from `robotrial generate`. docs/tutorial.md walks through it."""
