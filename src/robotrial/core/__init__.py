"""The contracts that worlds, policies and the rollout loop share."""
