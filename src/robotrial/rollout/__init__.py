"""The one loop, and the scoring of a trial."""
