"""What every episode and every source of episodes has."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from robotrial.hashing import digest


@dataclass(frozen=True, kw_only=True)
class Episode:
    """A start state and a task. A world's subclass adds the scene, as plain values and dataclasses."""

    index: int
    prompt: str = ""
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

    def content(self) -> dict[str, Any]:
        """All that defines the episode, as JSON values."""
        return {item.name: _plain(getattr(self, item.name)) for item in fields(self) if item.compare}

    def digest(self) -> str:
        return digest(self.content())


def _plain(value: Any) -> Any:
    if type(value) in (float, str, int):
        return value
    if hasattr(value, "__dataclass_fields__"):
        return {name: _plain(getattr(value, name)) for name in value.__dataclass_fields__}
    if isinstance(value, (tuple, list)):
        return [item if type(item) is float else _plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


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
        """Raises `InputError` for an episode that cannot be run."""

    def fingerprint(self) -> str:
        """Changes when the source does. It stands in for the episodes that are too many to read beforehand."""
        return self.name

    def content_sha256(self, indices: Sequence[int]) -> str | None:
        """A hash of what these episodes hold, for a source whose `fingerprint` can miss a change. Else `None`.

        It is asked for, and becomes part of the protocol, when there are too many episodes to read beforehand.
        """
        return None

    def provenance(self) -> dict[str, Any]:
        """Where the episodes came from, for the results."""
        return {}
