"""`robotrial check-policy`: finding in a minute what would spoil a long run."""
