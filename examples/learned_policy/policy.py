"""The trained network as a policy.

robotrial serve examples.learned_policy.policy:LearnedPolicy --policy-args '{"checkpoint": "policy.pt"}'
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from examples.learned_policy.network import ARM_JOINTS, SIDE, Network, heatmaps, skill_index
from robotrial import BasePolicy

WEIGHTS = Path(__file__).with_name("weights.pt")


class LearnedPolicy(BasePolicy):
    """A low level that picks and places blocks from pixels, under a high level's commands.

    Args:
        checkpoint: The weights that `train` wrote.
        horizon: How many steps of each chunk are played before the next call.
    """

    reproducible = True  # At one size of batch, as a matrix product's last bits vary with it: see --pad-batches.

    def __init__(self, checkpoint: str | Path = WEIGHTS, horizon: int = 8) -> None:
        self._checkpoint = Path(checkpoint)
        self._horizon = horizon
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._network = Network().to(self._device).eval()
        self._network.load_state_dict(torch.load(checkpoint, map_location=self._device, weights_only=True))

    @property
    def metadata(self) -> dict[str, Any]:
        """The checkpoint's name, and what the network needs from a run."""
        return {
            "checkpoint": str(self._checkpoint),
            "takes_commands": True,
            "image_size": (SIDE, SIDE),
            "action_horizon": self._horizon,
        }

    @torch.inference_mode()
    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        """Sample one of the network's proposals for each environment, as actions of shape (CHUNK, B, ACTION)."""
        agent = obs["agent"]
        joints = agent["joint_pos"][:, :ARM_JOINTS]
        finger = agent["joint_pos"][:, ARM_JOINTS:]
        velocities = agent["joint_vel"][:, :ARM_JOINTS]
        state = self._tensor(np.hstack([joints, velocities, agent["ee_pos"], finger]))
        skill = self._tensor([skill_index(name) for name in obs["command"]["skill"]])

        percept = self._perceive(obs, state, skill)
        logits, proposals = self._network.hand(percept, state, skill)

        chunks = _sample(logits.cpu().numpy(), proposals.cpu().numpy(), obs["__seed__"])
        chunks[..., :ARM_JOINTS] += joints[:, None]
        return {"actions": chunks.swapaxes(0, 1)}

    def _perceive(self, obs: dict[str, Any], state: torch.Tensor, skill: torch.Tensor) -> torch.Tensor:
        front = self._tensor(obs["images"]["front_camera"]["rgb"])
        wrist = self._tensor(obs["images"]["gripper_camera"]["rgb"])
        heatmap = heatmaps(self._tensor(obs["command"]["point"]))
        return self._network.eyes(front, wrist, heatmap, state, skill)

    def _tensor(self, values: Any) -> torch.Tensor:
        return torch.tensor(values, device=self._device)


def _sample(logits: np.ndarray, proposals: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Draw one proposal in each row, by the Gumbel-max trick.

    Each row's noise comes from its own seed, so a trial does not depend on its batch.
    """
    batch_size, num_proposals = logits.shape
    noise = [np.random.default_rng(seed).gumbel(size=num_proposals) for seed in seeds]
    chosen = (logits + noise).argmax(axis=1)
    return proposals[np.arange(batch_size), chosen]
