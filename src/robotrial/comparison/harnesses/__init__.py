"""Readers of the files that other evaluation harnesses write: lerobot-eval and vla-eval."""
