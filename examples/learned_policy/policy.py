"""The trained network as a policy.

robotrial serve examples.learned_policy.policy:LearnedPolicy --policy-args '{"checkpoint": "policy.pt"}'
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from examples.learned_policy.network import SIDE, SKILLS, Network, heatmaps
from robotrial import BasePolicy

WEIGHTS = Path(__file__).with_name("weights.pt")


class LearnedPolicy(BasePolicy):
    # `reproducible` stays false: the last bits of a matrix product vary with the size of the batch.

    def __init__(self, checkpoint: str | Path = WEIGHTS, horizon: int = 8) -> None:
        self._checkpoint, self._horizon = Path(checkpoint), horizon
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._network = Network().to(self._device).eval()
        self._network.load_state_dict(torch.load(checkpoint, map_location=self._device, weights_only=True))

    @property
    def metadata(self) -> dict[str, Any]:
        return {
            "checkpoint": str(self._checkpoint),
            "takes_commands": True,
            "image_size": (SIDE, SIDE),
            "action_horizon": self._horizon,
        }

    @torch.inference_mode()
    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        agent, command = obs["agent"], obs["command"]
        arm, finger = agent["joint_pos"][:, :7], agent["joint_pos"][:, 7:]
        state = self._tensor(np.hstack([arm, agent["joint_vel"][:, :7], agent["ee_pos"], finger]))
        skill = self._tensor([SKILLS.index(name) if name in SKILLS else -1 for name in command["skill"]])
        percept = self._perceive(obs, state, skill)
        logits, chunks = (part.cpu().numpy() for part in self._network.hand(percept, state, skill))
        # Each row's noise comes from its own seed, so a trial does not depend on its batch.
        noise = [np.random.default_rng(seed).gumbel(size=logits.shape[1]) for seed in obs["__seed__"]]
        actions = chunks[np.arange(len(arm)), (logits + noise).argmax(axis=1)]
        actions[..., :7] += arm[:, None]
        return {"actions": actions.swapaxes(0, 1)}

    def _perceive(self, obs: dict[str, Any], state: torch.Tensor, skill: torch.Tensor) -> torch.Tensor:
        front, wrist = (self._tensor(obs["images"][name]["rgb"]) for name in ("front_camera", "gripper_camera"))
        return self._network.eyes(front, wrist, heatmaps(self._tensor(obs["command"]["point"])), state, skill)

    def _tensor(self, values: Any) -> torch.Tensor:
        return torch.tensor(values, device=self._device)
