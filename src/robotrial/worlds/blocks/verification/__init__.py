"""Comparing the scene after a reset with its recording."""
