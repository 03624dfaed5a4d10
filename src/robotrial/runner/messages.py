"""What a worker and the coordinator tell each other.

The coordinator sends a `Setup`. Then it answers each `Report` with a list of jobs, or with a `RecordOrder`.
`None` ends the worker. A worker's other messages get no answer.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from robotrial.core.episode import Episode
from robotrial.core.record import Attempt
from robotrial.core.trial import Job
from robotrial.core.variation import Setting
from robotrial.helpers import plugins
from robotrial.helpers.errors import RobotrialError
from robotrial.results.store import Entry
from robotrial.runner.config import RunConfig
from robotrial.runner.plan import replicas


@dataclass(frozen=True)
class Setup:
    """The first order to a worker: all that it needs to build its task, its world and its policy."""

    config: RunConfig
    """The run's options. Their `policy` is set, also with `serve`."""
    num_envs: int
    """How many trials the worker plays at once."""
    threads: int
    """How many threads its world may use."""
    objects: dict[str, bytes] = field(default_factory=lambda: dict(plugins.objects))
    """The user's classes and functions that a worker cannot import, pickled."""
    gpu_lock: Path | None = None
    """See `WorldOptions.gpu_lock`."""

    def for_worker(self, number: int) -> "Setup":
        """The setup of one worker. Workers take the replicas of a server in turn."""
        urls = replicas(self.config)
        if not urls:
            return self
        config = replace(self.config, policy=urls[number % len(urls)])
        return replace(self, config=config)


@dataclass(frozen=True)
class Draw:
    """An order to draw a trial's video, for people to watch."""

    job: Job
    states: np.ndarray
    """(1 + steps, width): the start, and the state after each step."""
    actions: np.ndarray
    record: dict[str, Any]
    """The trial's record, from which the video gets its captions."""
    is_streamed: bool = False
    """Whether the worker reports each fragment of the video, and then waits for `DrawOn`."""


@dataclass(frozen=True)
class DrawOn:
    """An order to go on with a streamed video. Any other order drops that video."""


@dataclass(frozen=True)
class Observe:
    """An order to find out what a model saw at a step of a recorded trial."""

    trial: str
    """A name that no other trial has. A worker goes on from its last order if that had the same."""
    job: Job
    states: np.ndarray
    actions: np.ndarray
    record: dict[str, Any]
    config: RunConfig
    """The options of the trial's task, with those of its policy."""
    policy_metadata: dict[str, Any]
    step: int


@dataclass(frozen=True)
class RecordedVariation:
    """How a trial was varied, as far as its pictures show that."""

    settings: tuple[Setting, ...]
    record: dict[str, Any]
    cameras: tuple[str, ...]
    """All that a policy would get, also those that are not drawn."""
    is_in_episode: bool
    """Whether the order's episode is the varied scene already."""


@dataclass(frozen=True)
class DrawCameras:
    """An order to draw a clip of each camera, as a policy sees it."""

    episode: Episode
    states: np.ndarray
    sizes: dict[str, tuple[int, int]]
    """The width and height for each camera, in pixels."""
    variation: RecordedVariation | None = None


RecordOrder = Draw | DrawOn | DrawCameras | Observe
"""An order about a trial that has ended, which takes no policy."""

Order = Setup | list[Job] | RecordOrder | None
"""What the coordinator sends to a worker."""


@dataclass(frozen=True)
class Report:
    """What a worker has done since its last order. It then waits for the next."""

    trials: list[Entry] = field(default_factory=list)
    """The trials that have ended."""
    failure: str | None = None
    """Why the worker has dropped all the work that it was given."""
    videos: dict[str, bytes] = field(default_factory=dict)
    """MP4 files. After `Draw`: by view, with the whole video under `ALL_VIEWS`. After `DrawCameras`: by camera."""
    clips: dict[str, bytes] = field(default_factory=dict)
    """After `Draw`: MP4 files by camera, without captions, for the dataset."""
    seconds: dict[str, float] = field(default_factory=dict)
    """What the worker's time has gone into since its last report, by activity."""
    lost: dict[int, Attempt] = field(default_factory=dict)
    """With a `failure`: how far each of the dropped trials had got, by id."""
    is_shared: bool = False
    """With a `failure`: whether another worker's trials may be to blame for it."""
    ignores_trial_ids: bool = False
    """Whether the policy is known by now to act the same under any `__trial_id__`."""
    fragment: bytes = b""
    """The next bytes of a streamed video."""
    is_unfinished: bool = False
    """Whether the streamed video has further frames."""
    observation: dict[str, Any] | None = None
    """After `Observe`: the observation as a batch of one, unless the trial does not repeat."""
    notes: tuple[str, ...] = ()
    """After `Observe`: what the reader of that observation should know."""


@dataclass(frozen=True)
class Started:
    """The worker has built its world and loaded the policy."""

    policy_metadata: dict[str, Any] | None
    high_level_metadata: dict[str, Any] | None = None
    has_high_oracle: bool = False
    """Whether the task's oracle gives the policy its commands."""


@dataclass(frozen=True)
class Stepping:
    """The worker's first step is done, so the kernels of the cameras and the physics are loaded. Start-up is over."""


@dataclass(frozen=True)
class Notes:
    """What the worker's actor or checks have found out about the policy, for the readers of the results."""

    texts: tuple[str, ...]


@dataclass(frozen=True)
class Progress:
    """A heartbeat: the worker's work advances. It is sent at most once a second."""


@dataclass(frozen=True)
class Files:
    """Files that belong to no one trial, and are kept even if the run then stops."""

    contents: dict[str, bytes]
    """The files by their paths in the run folder."""


@dataclass(frozen=True)
class Died:
    """A worker has ended without being told to. The pool sends this in its name."""

    reason: str
    killed: bool
    """Whether it was ended from outside or by a signal, and not by an exception of its own."""


Message = Report | Started | Stepping | Notes | Progress | Files | Died | RobotrialError
"""What the coordinator gets from a worker. An error stops the run."""
