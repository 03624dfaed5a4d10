"""A comparison as tables, in Markdown and in the terminal."""
