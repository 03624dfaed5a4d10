"""The contracts of a variation: an axis along which a trial can be changed, and what was drawn for one episode.

A world knows nothing of `--vary`. It is given the varied episode, and plays that like any other.
"""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from robotrial.core.capabilities import Capability
from robotrial.core.episode import Episode
from robotrial.helpers.errors import InputError
from robotrial.helpers.formats import strict

Effect = Literal["images", "state", "prompt", "actions", "physics"]
"""What an axis changes: one of the things that a policy receives, how its actions are played, or the scene it meets."""


class InvalidSceneError(Exception):
    """A variation has made a scene that is no fair test. Its trials are left out, and counted."""


class InvalidScene(str):
    """A reason from `World.reset` that blames the variation of a scene. The trial is left out, and is no error."""


@dataclass(frozen=True)
class Span:
    """A range of levels, from which each episode draws its own."""

    low: float
    high: float


@dataclass(frozen=True)
class Setting:
    """What `--vary` says about one axis. It is sent to the workers, which find the axis by its name."""

    axis: str
    level: Any
    """What the axis's `read_level` has returned, or a `Span`."""


class Axis(ABC):
    """One way in which trials can be changed, by an amount in physical units. Level 0 changes nothing."""

    name: str = ""
    """Its name in records and tables. Unset: that of the class."""
    unit: str = ""
    """The unit of its levels, as in "m"."""
    affects: Effect
    levels: Sequence[Any] = ()
    """The levels that `robotrial stress` begins with, in rising order."""
    max_level: float = math.inf
    is_whole: bool = False
    """Whether its levels are whole numbers."""
    version: int = 1
    """It goes up with any change to the axis that can change a score."""

    def __init__(self) -> None:
        self.name = self.name or type(self).__name__

    def read_level(self, text: str) -> Any:
        """The level that a user has written. Raises `InputError` for one that is out of range."""
        try:
            level = float(text)
        except ValueError:
            raise self.refusal(text) from None

        is_in_range = math.isfinite(level) and 0 <= level <= self.max_level
        if not is_in_range or (self.is_whole and not level.is_integer()):
            raise self.refusal(text)
        if self.is_whole:
            return int(level)
        return level

    def level_in_protocol(self, level: Any) -> Any:
        """A level as a JSON value, which differs whenever the trials would."""
        return level

    def check_episodes(self, episodes: Sequence[Episode], level: Any) -> None:  # noqa: B027
        """Raise `InputError` if a level does not suit these episodes, which are the first of a run."""

    def describe_levels(self) -> str:
        """The levels that the axis takes, in words."""
        words = "a whole number" if self.is_whole else "a number"
        words += f" from 0 to {self.max_level:g}" if math.isfinite(self.max_level) else " from 0 up"
        if self.unit:
            words += f", in {self.unit}"
        return words

    def refusal(self, text: str) -> InputError:
        """The error for a level that the axis does not take."""
        return InputError(f"--vary {self.name} is {text[:50]!r}. It takes {self.describe_levels()}.")


@dataclass(frozen=True, eq=False)
class Change:
    """One axis at one level, for one episode."""

    axis: Axis
    level: Any
    episode_sha256: str
    """The hash of the unvaried episode, which seeds all that is drawn."""
    drawn: dict[str, Any] = field(default_factory=dict)
    """What has been drawn, for the trial's record. The axis fills it in, with the unit at the end of each key."""
    notes: list[str] = field(default_factory=list)
    """What an axis of observations or actions tells a reader of the results about this trial."""
    memory: dict[Any, Any] = field(default_factory=dict)
    """What such an axis keeps while the trial is played. It is not recorded."""

    def rng(self, *keys: int | str) -> np.random.Generator:
        """A new stream of random numbers, which depends on the episode, the axis and these keys alone.

        It does not depend on the level, so a higher level moves the same episode further in the same direction.
        """
        words = "/".join(map(str, (self.episode_sha256, self.axis.name, *keys)))
        return np.random.default_rng(int.from_bytes(hashlib.sha256(words.encode()).digest()))

    def to_record(self) -> dict[str, Any]:
        """The level and all that was drawn, as JSON values."""
        return strict({"level": self.axis.level_in_protocol(self.level), **self.drawn})


class SceneAxis(Axis):
    """An axis that changes an episode before it is played. Each world has its own, as it has its own episodes."""

    affects: Effect = "physics"

    @abstractmethod
    def vary_episode(self, episode: Any, change: Change) -> Episode:
        """A copy of the episode with this one thing changed. Raises `InvalidSceneError` if it would be no fair test."""


class VariesScenes(Capability):
    """A task whose scenes can be varied."""

    @abstractmethod
    def scene_axes(self) -> Sequence[SceneAxis]:
        """The axes along which its episodes can be changed, in the order in which they are applied."""


@dataclass(frozen=True)
class Variation:
    """All changes to one episode."""

    changes: tuple[Change, ...]
    scene: Episode
    """The episode that the world is given."""
    left_out: str | None = None
    """Why the scene is no fair test, if it is none."""

    def affects(self, effect: Effect) -> bool:
        """Whether any of its axes has this effect."""
        return any(change.axis.affects == effect for change in self.changes)

    def to_record(self) -> dict[str, Any]:
        """The level of each axis and what was drawn for it, by the name of the axis."""
        return {change.axis.name: change.to_record() for change in self.changes}
