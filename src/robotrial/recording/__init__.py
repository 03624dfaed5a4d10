"""Rollouts as LeRobot datasets, their camera videos, and the oracle's demonstrations."""
