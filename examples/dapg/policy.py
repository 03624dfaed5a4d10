"""A converted DAPG expert as a policy.

robotrial serve examples.dapg.policy:Expert --policy-args '{"weights": "weights/pen-v0.npz", "actions": "mean"}'
"""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from examples.dapg.network import Network
from robotrial import BasePolicy, InputError


class Expert(BasePolicy):
    """One of DAPG's experts, which acts on the state of its Adroit task.

    Args:
        weights: An .npz file that `examples.dapg.convert` wrote.
        actions: "sampled", as D4RL played these policies, or "mean".
    """

    reproducible = True

    def __init__(self, weights: str, actions: str = "sampled") -> None:
        if actions not in ("sampled", "mean"):
            raise InputError(f'actions is {actions!r}. Write "sampled" or "mean".')
        path = Path(weights)
        if path.suffix != ".npz":
            raise InputError(f"{path} is no .npz file. Convert a pickle with: python -m examples.dapg.convert")

        self._network = Network.load(path)
        self._is_sampled = actions == "sampled"
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        self._checkpoint = f"{path.stem} {digest[:12]}, {actions} actions"

    @property
    def metadata(self) -> dict[str, Any]:
        """A checkpoint name that tells the weights and the kind of actions apart, and a request for no images."""
        return {"checkpoint": self._checkpoint, "obs_mode": "state"}

    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        """Return one action for each environment."""
        observations = obs["observation"]
        width = self._network.sizes[0]
        if np.shape(observations)[1:] != (width,):
            raise ValueError(f"{self._checkpoint} reads {width} numbers. Run it on the task that it was trained on.")

        # One row at a time, because the rounding of a matrix product depends on the size of the batch.
        rows = zip(observations, obs["__seed__"], strict=True)
        return {"actions": np.stack([self._act(observation, seed) for observation, seed in rows])}

    def _act(self, observation: np.ndarray, seed: int) -> np.ndarray:
        if self._is_sampled:
            return self._network.sampled_action(observation, seed)
        return self._network.mean_action(observation)
