"""Meta-World's own scripted experts as a policy.

robotrial serve examples.metaworld.experts:Expert --policy-args '{"env_name": "reach-v3"}'
"""

from typing import Any

import numpy as np
from metaworld.policies import ENV_POLICY_MAP

from robotrial import BasePolicy


class Expert(BasePolicy):
    """The scripted expert for the task `env_name`."""

    reproducible = True

    def __init__(self, env_name: str) -> None:
        self._name = env_name
        self._expert = ENV_POLICY_MAP[env_name]()

    @property
    def metadata(self) -> dict[str, Any]:
        """The task's name, which stands in for a checkpoint."""
        return {"checkpoint": self._name}

    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        """Return one action for each environment."""
        # Some experts write to the observation.
        actions = [self._expert.get_action(row.copy()) for row in obs["observation"]]
        return {"actions": np.stack(actions)}
