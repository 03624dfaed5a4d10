"""What a worker and the coordinator tell each other.

The coordinator sends a `Setup`. Then it answers each `Report` with a list of jobs, a `Draw` or a `DrawCameras`.
`None` ends the worker.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from robotrial.core.episode import Episode
from robotrial.core.record import Attempt
from robotrial.core.trial import Job
from robotrial.helpers import plugins
from robotrial.helpers.errors import RobotrialError
from robotrial.results.store import Entry
from robotrial.runner.config import RunConfig
from robotrial.runner.plan import replicas


@dataclass(frozen=True)
class Setup:
    config: RunConfig
    """Its `policy` is set, also with `serve`."""
    num_envs: int
    threads: int
    objects: dict[str, bytes] = field(default_factory=lambda: dict(plugins.objects))
    """The user's classes and functions that a worker cannot import."""

    def for_worker(self, number: int) -> "Setup":
        """Workers take the replicas of a server in turn."""
        if not (policies := replicas(self.config)):
            return self
        return replace(self, config=replace(self.config, policy=policies[number % len(policies)]))


@dataclass(frozen=True)
class Draw:
    job: Job
    states: np.ndarray
    actions: np.ndarray
    record: dict[str, Any]


@dataclass(frozen=True)
class DrawCameras:
    """Asks for a video of each camera, as a policy sees it."""

    episode: Episode
    states: np.ndarray
    sizes: dict[str, tuple[int, int]]


@dataclass(frozen=True)
class Report:
    """The worker waits for the answer."""

    trials: list[Entry] = field(default_factory=list)
    failure: str | None = None
    """Why the work that it was given has been dropped."""
    videos: dict[str, bytes] = field(default_factory=dict)
    """By view. The one with all views has the name ""."""
    clips: dict[str, bytes] = field(default_factory=dict)
    """By camera, without captions, for the dataset."""
    seconds: dict[str, float] = field(default_factory=dict)
    """What its time has gone into since the last report."""
    lost: dict[int, Attempt] = field(default_factory=dict)
    """With a `failure`: how far each of the dropped trials had got."""


@dataclass(frozen=True)
class Started:
    """The world is built and the policy is loaded."""

    policy_metadata: dict[str, Any] | None
    high_level_metadata: dict[str, Any] | None = None
    has_high_oracle: bool = False


@dataclass(frozen=True)
class Stepping:
    """The first step is done, so the kernels of the cameras and the physics are loaded. That ends the start-up."""


@dataclass(frozen=True)
class Progress:
    """The work advances. Sent at most once a second, and not answered."""


@dataclass(frozen=True)
class Files:
    """Files of no one trial, which are kept even if the run then stops."""

    contents: dict[str, bytes]
    """By their paths in the run folder."""


@dataclass(frozen=True)
class Died:
    """Not sent by a worker, but in its name."""

    reason: str
    killed: bool


Message = Report | Started | Stepping | Progress | Files | Died | RobotrialError
"""From a worker. An error stops the run."""
