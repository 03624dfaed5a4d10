"""The contracts of an episode, and of a source of episodes."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from robotrial.core.plain import to_plain
from robotrial.helpers.errors import InputError
from robotrial.helpers.hashing import digest

FORMER_SHA256 = "former_episode_sha256"
"""A key of the provenance of an episode whose sampling has been corrected: the hash that it had before.

Protocols and comparisons know the episode by that hash, so runs from before and after are still paired.
"""


@dataclass(frozen=True, kw_only=True)
class Episode:
    """A start state and a task. A world's subclass adds the scene, as values, arrays and containers."""

    index: int
    """Its place in its source."""
    prompt: str = ""
    """The task, in the words that a policy gets."""
    expert_seconds: float | None = None
    """The length of the demonstration, if there is one."""
    provenance: dict[str, Any] = field(default_factory=dict, compare=False)
    """Where the episode came from. It is copied to the trial's record, and is no part of its identity."""

    @property
    def conjuncts(self) -> tuple[str, ...]:
        """The parts of the goal. The world reports part `c` as the metric `goal_conj_<c>`."""
        return ()

    def details(self) -> dict[str, Any]:
        """Further keys for the trial's record."""
        return {}

    def groups(self) -> dict[str, Any]:
        """What the results are broken down by, as in {"object": "donut_5", "layout": 3}."""
        return {}

    def as_variation_of(self, unvaried: "Episode") -> "Episode":
        """This episode as the world gets it, after axes have made it from `unvaried`.

        An episode whose scene is verified keeps `unvaried` here, as it is that one which matches the recording.
        """
        return self

    def content(self) -> dict[str, Any]:
        """All that defines the episode, as JSON values."""
        names = [declared.name for declared in fields(self) if declared.compare]
        return {name: self._plain_field(name) for name in names}

    def digest(self) -> str:
        """The SHA-256 of the episode's content, which identifies it across runs."""
        content = self.content()
        try:
            return digest(content)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{type(self).__name__}.content() must return JSON values ({error}). "
                "Pass its result through robotrial.core.plain.to_plain."
            ) from error

    def _plain_field(self, name: str) -> Any:
        try:
            return to_plain(getattr(self, name))
        except (TypeError, RecursionError) as error:
            culprit = str(error)
            if isinstance(error, RecursionError):
                culprit = "something that contains itself"
            raise InputError(
                f"{type(self).__name__}.{name} holds {culprit}, which cannot be hashed or stored. Describe it with "
                "numbers, text, arrays, containers or dataclasses. If it does not define the episode, "
                "declare it with field(compare=False)."
            ) from error


class EpisodeSource(ABC):
    """Yields episodes by index, on demand. The same index always gives the same episode."""

    name: str
    """A short name for tables and folders."""

    indices: Sequence[int] | None = None
    """The episodes that exist, or `None` for a source that can make any number."""

    hashed_whole: bool = False
    """Whether `fingerprint` is a hash of all the content. If so, it is part of every run's protocol."""

    @abstractmethod
    def load(self, index: int) -> Episode:
        """The episode with this index. Raises `InputError` for one that cannot be run."""

    def scene_of(self, index: int) -> Hashable:
        """A key that is equal for the episodes which share a scene that is costly to build. It must be quick.

        A worker then stays on its scene, and its running trials have at most two.
        """
        return None

    def fingerprint(self) -> str:
        """A text that changes when the source does. It stands for the episodes that are too many to read first."""
        return self.name

    def content_sha256(self, indices: Sequence[int]) -> str | None:
        """A hash of what these episodes hold, for a source whose `fingerprint` can miss a change. Else `None`.

        It is asked for, and becomes part of the protocol, when there are too many episodes to read beforehand,
        and when their recordings are replayed.
        """
        return None

    def provenance(self) -> dict[str, Any]:
        """Where the episodes came from, for the results."""
        return {}
