"""Checking that a world keeps the promises of the `World` interface."""
