"""What `robotrial capture` and `robotrial recover` ask of a simulator.

A simulator offers both by deriving its entry in the registry from `CapturesStates`. They go through that entry
and not through a task, because a run can be captured without the source of its episodes at hand.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:  # An entry imports this module, and `--help` does without NumPy.
    from robotrial.core.episode import Episode
    from robotrial.core.trial import Rollout

MAX_STATES = 50_000
"""The most states that an episode set holds."""


@dataclass(frozen=True)
class Skipped:
    """A trial that was to be captured, and has no such state."""

    episode_index: int
    policy_seed: int
    reason: str
    """The end of a sentence about the trial, such as "had no drop"."""


@dataclass(frozen=True)
class Screening:
    """What is known of a captured state before the oracle tries it."""

    goal_holds: bool
    """Whether holding still solves the state."""
    unreachable: str | None
    """Why the goal is out of reach under `Recoverer.unreachable_rule`, or `None` if it is not."""
    parts_hold_at_start: bool
    """Whether each conjunct of the goal holds at the start. An object may still be in the hand, or about to fall."""


class CapturedStates(Protocol):
    """An episode set that has been read from its file."""

    path: Path
    """The set's file."""
    indices: list[int]

    def load(self, index: int) -> "Episode":
        """The episode that starts from a state. Its provenance has `captured_from` and `captured_reason`."""

    def fingerprint(self) -> str:
        """A hash of all the episodes of the set."""

    def grading(self) -> dict[str, Any]:
        """The values that the `Recoverer.grading_options` had in the captured run."""


class Recoverer(ABC):
    """Makes episodes of one simulator's recorded states, keeps them as episode sets, and screens them."""

    file_name: str
    """The name of an episode set's file in its folder."""
    grading_options: tuple[str, ...]
    """The options that say what a goal means. An episode set keeps their values."""
    unreachable_rule: str
    """How `screen` decides that a state is unreachable, in whole sentences."""
    why_solved: str
    """The sentence that says why a state whose goal holds needs no demonstration."""
    why_collided: str
    """The sentence that says that the oracle moved what should stay, with a field `{step}`."""
    why_seemingly_solved: str
    """The clause that says how a goal can hold at the start, and not after holding still."""

    @abstractmethod
    def episode_at(self, rollout: "Rollout", step: int) -> "Episode":
        """The episode that starts from the state which a trial was in after `step` steps."""

    @abstractmethod
    def write_set(self, folder: Path, source: dict[str, Any], episodes: list[Any], skipped: list[Skipped]) -> None:
        """Write an episode set.

        Args:
            folder: The set's folder.
            source: The run that the states come from, as JSON values.
            episodes: Those of `episode_at`, each with an `origin` and a `reason` in its provenance.
            skipped: The trials that gave no state.
        """

    @abstractmethod
    def read_set(self, path: Path) -> CapturedStates:
        """The episode set in this folder or file. Raises `InputError` if there is none, or it is damaged."""

    @abstractmethod
    def screen(self, episodes: Sequence[Any], config: Any) -> Iterator[Screening]:
        """One screening for each episode. `config` has the simulator's own options."""


class CapturesStates(ABC):
    """A simulator whose trials can start from the recorded states of earlier ones."""

    world_name: str
    """The name of the world in the protocols of its runs."""

    @abstractmethod
    def make_recoverer(self) -> Recoverer:
        """The simulator's part of capturing and recovering. This may import the simulator."""
