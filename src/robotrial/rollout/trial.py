"""A trial before it is run, and after it has ended."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from robotrial.episodes.base import Episode

SCORED, ERROR = "scored", "error"


@dataclass(frozen=True)
class Job:
    id: int
    """The trial's place in the run's list, which is ordered by episode and seed."""
    episode: Episode
    policy_seed: int


@dataclass(frozen=True)
class Trial:
    id: int
    record: dict[str, Any]
    """Its entry in `eval_episodes.json`."""
    states: np.ndarray | None = None
    """(1 + steps, width): the start, and the state after each step."""
    actions: np.ndarray | None = None
    files: dict[str, bytes] = field(default_factory=dict)
    """By their paths in the run folder."""

    @classmethod
    def failed(cls, job: Job, error: str) -> "Trial":
        return cls(job.id, new_record(job, error))


def new_record(job: Job, error: str | None = None) -> dict[str, Any]:
    """The keys that every record has, however the trial ended."""
    episode = job.episode
    return {
        "episode_index": episode.index,
        "policy_seed": job.policy_seed,
        "status": SCORED if error is None else ERROR,
        "error": error,
        "success": None,
        "trajectory_sha256": None,
        "episode_sha256": episode.digest(),
        "prompt": episode.prompt,
        "groups": episode.groups(),
        **episode.details(),
        **episode.provenance,
    }


def file_stem(episode_index: int, policy_seed: int) -> str:
    return f"episode_{episode_index:06d}_seed_{policy_seed}"
