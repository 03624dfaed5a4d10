"""Finding the region of starts and variations where a policy fails most, and confirming it on fresh scenes."""
