"""The table of a paper: policies by suites or tasks."""
