"""A comparison as JSON, Markdown and terminal output."""
