"""A small visuomotor network that learns from `robotrial generate`.

docs/guide/turn-failures-into-data.md walks through it.
"""
