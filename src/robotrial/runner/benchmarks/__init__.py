"""Benchmarks, and mixes of tasks: their files, their names, and the episodes of a run that has several tasks."""
