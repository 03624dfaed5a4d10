"""The record of a trial. What an episode, a world or a policy adds to it can never overwrite its score."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from robotrial.helpers.formats import strict

SCORED = "scored"
ERROR = "error"

RESERVED_KEYS = frozenset(
    {
        *("episode_index", "policy_seed", "episode_sha256", "groups", "status", "error", "trajectory_sha256"),
        *("sim_env_idx", "episode_idx_for_sim_env", "episode_len", "policy_steps", "chunk_lengths"),
        *("attempts", "earlier_attempts", "repeated_calls", "in_doubt", "after_reconnect"),
        *("success", "success_once", "success_at_end", "first_success_step", "timed_out", "invalid_action"),
        *("return", "reward", "env_return", "env_max_reward", "outcome_at_start"),
        *("episode_seconds", "step_dt_s", "stages", "partial_progress", "goal_progress"),
        *("collision", "collision_count", "success_once_ignore_collision", "success_at_end_ignore_collision"),
        *("failure_cause", "video_path", "output_lerobot_episode_index", "variations", "left_out"),
    }
)
"""The keys that only robotrial writes, also in a record that lacks them."""
_RESERVED_PREFIXES = ("stats/", "num_goal_conjuncts")


@dataclass(frozen=True)
class Attempt:
    """A try at a trial that gave no score."""

    reason: str
    policy_asked: bool = True
    """False if it ended before the policy had seen it."""
    steps: int | None = None
    """How many actions it played, where that is known."""
    actions_sha256: str | None = None

    @classmethod
    def after(cls, actions: np.ndarray, reason: str) -> "Attempt":
        """An attempt that was lost after playing these actions."""
        return cls(reason, steps=len(actions), actions_sha256=_sha256(actions))

    def is_repeated_by(self, actions: np.ndarray) -> bool:
        """Whether these actions of a later attempt begin with its own, as far as they are known."""
        return self.actions_sha256 is None or self.actions_sha256 == _sha256(actions[: self.steps])


@dataclass(frozen=True, kw_only=True)
class Score:
    """What a trial has achieved."""

    goal_at_end: bool
    """The goal held after the last step, and the policy had not broken down."""
    goal_steps: int
    """The number of steps after which the goal held."""
    first_success_step: int | None
    collision_count: int | None
    """`None` where collisions are not tracked."""
    invalid_action: str | None
    """What was wrong with the action that ended the trial."""
    timed_out: bool
    outcome_at_start: bool | None
    """True if the goal held before the policy acted, and False if the trial was lost by then."""
    steps: int
    control_hz: float
    stages: dict[str, bool]
    env_return: float | None
    """The sum of the environment's own rewards. `None` if it has none."""
    env_max_reward: float | None
    measures: dict[str, Any]
    """The progress on each part of the goal, and the summary of each metric."""

    @property
    def success(self) -> bool:
        """Whether the trial ended in the goal, without a collision."""
        return self.goal_at_end and not self.collision_count

    def to_json(self) -> dict[str, Any]:
        """The keys that the score adds to a trial's record."""
        keys: dict[str, Any] = {
            "success": self.success,
            "success_once": self.goal_steps > 0 and not self.collision_count,
            "success_at_end": self.success,
        }
        if self.collision_count is not None:
            keys["collision"] = self.collision_count > 0
            keys["collision_count"] = self.collision_count
            keys["success_once_ignore_collision"] = self.goal_steps > 0
            keys["success_at_end_ignore_collision"] = self.goal_at_end
        if self.env_return is not None:
            keys["env_return"] = self.env_return
            keys["env_max_reward"] = self.env_max_reward
        return keys | {
            "first_success_step": self.first_success_step,
            "return": float(self.goal_steps),
            "reward": self.goal_steps / max(1, self.steps),
            "episode_len": self.steps,
            "episode_seconds": self.steps / self.control_hz,
            "step_dt_s": 1 / self.control_hz,
            "timed_out": self.timed_out,
            "invalid_action": self.invalid_action,
            "outcome_at_start": self.outcome_at_start,
            "stages": self.stages,
            **self.measures,
        }


@dataclass(frozen=True, kw_only=True)
class Playthrough:
    """Where a trial ran, and how far it got. The defaults are those of one that could not start."""

    sim_env_idx: int | None = None
    episode_idx_for_sim_env: int | None = None
    episode_len: int = 0
    policy_steps: int = 0
    chunk_lengths: list[list[int]] = field(default_factory=list)
    """See `robotrial.core.trial.chunk_lengths`."""


@dataclass(frozen=True, kw_only=True, eq=False)
class TrialRecord(Mapping[str, Any]):
    """An ended trial, with either a `score` or an `error`. Read as a mapping, it has the keys of its JSON."""

    episode_index: int
    policy_seed: int
    episode_sha256: str
    prompt: str
    groups: dict[str, Any]
    score: Score | None = None
    error: str | None = None
    trajectory_sha256: str | None = None
    playthrough: Playthrough | None = None
    earlier_attempts: tuple[Attempt, ...] = ()
    repeated_calls: int = 0
    """How many of its requests the model may have got twice."""
    in_doubt: bool = False
    """Whether it had a second chance that may have changed its score."""
    after_reconnect: bool = False
    """Whether it ended on a later connection to the policy's server than the run's first."""
    variations: dict[str, Any] | None = None
    """In a varied run: the level of each axis and what was drawn for it, by the name of the axis."""
    left_out: bool = False
    """Whether its `error` is that the variation has made its scene no fair test."""
    notes: tuple[str, ...] = ()
    extras: dict[str, Any] = field(default_factory=dict)
    """The keys that its episode, world and policy have added."""

    def extended(self, author: str, report: Mapping[str, Any]) -> "TrialRecord":
        """This record with further keys. A reserved one is kept as `author/key`, and `notes` add to the others.

        `prompt` and `groups` replace the episode's, as a world that samples its scene is the first to know them.
        """
        if not report:
            return self
        notes = list(self.notes)
        groups = self.groups
        extras = dict(self.extras)
        for name, value in report.items():
            key = str(name)
            if key == "notes":
                notes += _as_texts(value)
            elif key == "groups" and isinstance(value, Mapping):
                groups = plain_groups(value)
            elif key in RESERVED_KEYS or key.startswith(_RESERVED_PREFIXES):
                extras[f"{author}/{key}"] = value
                notes.append(f"The {author} reports {key!r}, a key of robotrial's own. It is kept as {author}/{key}.")
            else:
                extras[key] = value
        prompt = extras.pop("prompt", self.prompt)
        return replace(self, prompt=prompt, groups=groups, notes=tuple(notes), extras=extras)

    @cached_property
    def _json(self) -> dict[str, Any]:
        keys = {
            "episode_index": self.episode_index,
            "policy_seed": self.policy_seed,
            "status": ERROR if self.score is None else SCORED,
            "error": self.error,
            "success": None,
            "trajectory_sha256": self.trajectory_sha256,
            "episode_sha256": self.episode_sha256,
            "prompt": self.prompt,
            "groups": self.groups,
            "attempts": len(self.earlier_attempts) + 1,
            "earlier_attempts": [asdict(attempt) for attempt in self.earlier_attempts],
            "repeated_calls": self.repeated_calls,
            "in_doubt": self.in_doubt,
            "after_reconnect": self.after_reconnect,
            **self.extras,
            "notes": list(self.notes),
        }
        if self.playthrough is not None:
            keys |= vars(self.playthrough)
        if self.variations is not None:
            keys["variations"] = self.variations
            keys["left_out"] = self.left_out
        if self.score is not None:
            keys |= self.score.to_json()
        return keys

    def __getitem__(self, key: str) -> Any:
        return self._json[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._json)

    def __len__(self) -> int:
        return len(self._json)

    def __or__(self, other: Mapping[str, Any]) -> dict[str, Any]:
        """A plain dict of its keys and the others."""
        return {**self._json, **other}


def _sha256(actions: np.ndarray) -> str:
    return hashlib.sha256(actions.tobytes()).hexdigest()


def plain_groups(groups: Mapping[str, Any]) -> dict[str, Any]:
    """The groups with names that JSON can hold and a breakdown can sort by."""
    plain = strict(dict(groups))
    for kind, name in plain.items():
        if isinstance(name, list | dict):
            plain[kind] = str(name)
    return plain


def _as_texts(notes: Any) -> list[str]:
    if isinstance(notes, list | tuple):
        return [str(note) for note in notes]
    return [str(notes)]
