"""`robotrial stress`: finding the variations that break a policy."""
