"""Acting with one model: its settings, its requests, and the way from its replies to the actions that are played."""
