"""Scoring the state of the blocks world: goals, stages, collisions and metrics."""
