"""The rollout loop, which plays trials in any world with any actor, and their scoring."""
