"""The result of `robotrial stress` in the terminal and as a page."""
