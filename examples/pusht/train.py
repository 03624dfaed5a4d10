"""Train a small ACT for PushT on one CPU core, and save it as a LeRobot checkpoint.

    python -m examples.pusht.train FOLDER

The method is DAgger. The expert plays the first episodes and the network plays the later ones. The network learns the
expert's target for the states that either has met, each shifted a little.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import tyro
from lerobot.configs.types import FeatureType, NormalizationMode, PolicyFeature
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.act.modeling_act import ACTPolicy
from lerobot.policies.factory import make_pre_post_processors

from examples.pusht import expert
from examples.pusht.states import States, play, shifted_sample

STATE = "observation.state"
KEYPOINTS = "observation.environment_state"
ACTION = "action"

_TABLE_SIZE = 512.0
_POSITION_SCALE = 60.0
_KEYPOINT_SCALE = 30.0
_WARM_UP_SHARE = 0.02


@dataclass(frozen=True)
class Settings:
    """Train a small ACT for PushT."""

    folder: tyro.conf.Positional[Path]
    """Where the checkpoint goes."""
    rounds: int = 15
    """How often new episodes are played."""
    episodes: int = 30
    """The number of episodes in a round."""
    updates: int = 700
    """The number of gradient steps in a round."""
    batch_size: int = 256
    learning_rate: float = 3e-3
    seed: int = 0


class Student:
    """An ACT with the processors that LeRobot puts before and after it."""

    def __init__(self) -> None:
        config = ACTConfig(
            input_features={
                STATE: PolicyFeature(FeatureType.STATE, (2,)),
                KEYPOINTS: PolicyFeature(FeatureType.ENV, (16,)),
            },
            output_features={ACTION: PolicyFeature(FeatureType.ACTION, (2,))},
            normalization_mapping=dict.fromkeys(("STATE", "ENV", "ACTION"), NormalizationMode.MEAN_STD),
            chunk_size=expert.HELD_STEPS,
            n_action_steps=expert.HELD_STEPS,
            dim_model=64,
            n_heads=4,
            dim_feedforward=192,
            n_encoder_layers=4,
            dropout=0.0,
            use_vae=False,
            pretrained_backbone_weights=None,
            device="cpu",
            push_to_hub=False,
        )
        self.policy = ACTPolicy(config)
        self._preprocessor, self._postprocessor = make_pre_post_processors(config, dataset_stats=_statistics())

    def chunks(self, states: States) -> np.ndarray:
        """(rows, steps, 2): the network's next actions."""
        batch = self._preprocessor(_as_observation(states))
        return self._postprocessor(self.policy.predict_action_chunk(batch)).numpy()

    def loss(self, states: States) -> torch.Tensor:
        """ACT's own loss against the expert's actions."""
        actions = torch.from_numpy(expert_chunks(states)).float()
        is_padding = torch.zeros(actions.shape[:2], dtype=torch.bool)
        batch = _as_observation(states) | {ACTION: actions, "action_is_pad": is_padding}
        loss, _ = self.policy(self._preprocessor(batch))
        return loss

    def save(self, folder: Path) -> None:
        """Write the folder that `lerobot-eval` and `--policy lerobot:FOLDER` read."""
        for part in (self.policy, self._preprocessor, self._postprocessor):
            part.save_pretrained(folder)


def expert_chunks(states: States) -> np.ndarray:
    """(rows, steps, 2): the expert's next actions."""
    targets = expert.targets(states.agent_pos, states.keypoints)
    return np.repeat(targets[:, None], expert.HELD_STEPS, axis=1)


def train(settings: Settings) -> None:
    """Train, and save the checkpoint after each round."""
    torch.manual_seed(settings.seed)
    rng = np.random.default_rng(settings.seed)
    student = Student()
    optimizers = _optimizers(student.policy)
    total_updates = settings.rounds * settings.updates

    visited = play(expert_chunks, 5 * settings.episodes, rng)
    for round_index in range(settings.rounds):
        student.policy.train()
        losses = []
        for update in range(settings.updates):
            progress = (round_index * settings.updates + update + 1) / total_updates
            loss = student.loss(shifted_sample(visited, settings.batch_size, rng))
            _descend(loss, optimizers, settings.learning_rate * _rate_factor(progress))
            losses.append(loss.item())

        student.save(settings.folder)
        visited = visited.joined(play(student.chunks, settings.episodes, rng))
        print(f"Round {round_index + 1}: off by {np.mean(losses) * _POSITION_SCALE:.1f} px", flush=True)


def _statistics() -> dict[str, dict[str, torch.Tensor]]:
    """Inputs are centred on the goal and enlarged, because the last few pixels decide an episode."""
    goal_centre = expert.as_coordinates(np.array([[expert.GOAL_CENTRE]]))[0]
    goal_keypoints = expert.keypoints_of(np.array([expert.GOAL_CENTRE]), np.array([expert.GOAL_TURN]))[0]
    return {
        STATE: _centred_on(goal_centre, _POSITION_SCALE),
        KEYPOINTS: _centred_on(goal_keypoints, _KEYPOINT_SCALE),
        ACTION: _centred_on(goal_centre, _POSITION_SCALE),
    }


def _centred_on(centre: np.ndarray, scale: float) -> dict[str, torch.Tensor]:
    mean = torch.from_numpy(centre).float()
    return {
        "mean": mean,
        "std": torch.full_like(mean, scale),
        "min": torch.zeros_like(mean),
        "max": torch.full_like(mean, _TABLE_SIZE),
    }


def _as_observation(states: States) -> dict[str, torch.Tensor]:
    return {STATE: torch.from_numpy(states.agent_pos).float(), KEYPOINTS: torch.from_numpy(states.keypoints).float()}


def _optimizers(policy: ACTPolicy) -> list[torch.optim.Optimizer]:
    """Muon for the transformer's matrices, and Adam for the rest."""
    matrices = []
    others = []
    for name, parameter in policy.named_parameters():
        if ".layers." in name and parameter.ndim == 2:
            matrices.append(parameter)
        else:
            others.append(parameter)
    return [
        torch.optim.Muon(matrices, weight_decay=0.02, ns_steps=3, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam(others, fused=True),
    ]


def _rate_factor(progress: float) -> float:
    """A short rise, and then a straight line down to zero."""
    return min(progress / _WARM_UP_SHARE, 1 - progress)


def _descend(loss: torch.Tensor, optimizers: list[torch.optim.Optimizer], learning_rate: float) -> None:
    loss.backward()
    for optimizer in optimizers:
        optimizer.param_groups[0]["lr"] = learning_rate
        optimizer.step()
        optimizer.zero_grad()


if __name__ == "__main__":
    train(tyro.cli(Settings))
