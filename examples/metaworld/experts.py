"""Meta-World's own scripted experts as a policy.

robotrial serve examples.metaworld.experts:Expert --policy-args '{"env_name": "reach-v3"}'
"""

from typing import Any

import numpy as np
from metaworld.policies import ENV_POLICY_MAP

from robotrial import BasePolicy


class Expert(BasePolicy):
    reproducible = True

    def __init__(self, env_name: str) -> None:
        self._name, self._expert = env_name, ENV_POLICY_MAP[env_name]()

    @property
    def metadata(self) -> dict[str, Any]:
        return {"checkpoint": self._name}

    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        # Some experts write to the observation.
        return {"actions": np.stack([self._expert.get_action(row.copy()) for row in obs["observation"]])}
