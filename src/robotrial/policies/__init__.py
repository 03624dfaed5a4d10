"""Policies: the interface that a model implements, its server, and how the loop gets actions from it."""
