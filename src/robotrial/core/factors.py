"""What is known about an episode's start without playing it, in words that make a sentence."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from robotrial.core.capabilities import Capability

STARTS_PER_TRIAL = 30


@dataclass(frozen=True)
class Factor:
    """A number or a category in which scenes differ.

    Example:
        Factor("puck_y", "the puck is", unit="m", positive="to the left", negative="to the right")
        gives words such as "the puck is over 12 cm to the left".
    """

    name: str
    """Its key in `stress.json`."""
    subject: str
    """The words before its value, as in "the puck is"."""
    unit: str = ""
    """The unit of its numbers. A sentence gives "m" in centimetres, and "share" in percent."""
    positive: str = ""
    """The words after a number, as in "to the left" or "from the goal"."""
    negative: str = ""
    """For a number with a sign: the words after the size of a negative one, as in "to the right"."""


Values = Mapping[Factor, float | str]
"""The factors of one scene. A text is a category. A factor that does not apply to the scene is left out."""


class DescribesStarts(Capability):
    """A task that tells how its episodes start, so that `robotrial stress --search` can say where a policy fails."""

    starts_per_trial: int = STARTS_PER_TRIAL
    """How many starts a search may have described for each trial of its budget. Lower it if that is slow."""

    @abstractmethod
    def describe_start(self, episode: Any) -> Values:
        """The factors of an episode's start, besides its `groups()`. Raises `InputError` if it cannot start."""


def place_factors(name: str, subject: str, ahead: float, left: float) -> Values:
    """Where a thing starts, in the same words for every world.

    Args:
        name: What the factors' names begin with, as in "target".
        subject: The thing in a sentence, as in "the target".
        ahead: How far it is in front of the robot's base, in metres.
        left: How far it is to the left as the robot sees it, in metres.
    """
    return {
        Factor(f"{name}_x", f"{subject} is", "m", "in front of the robot's base", "behind the robot's base"): ahead,
        Factor(f"{name}_y", f"{subject} is", "m", "to the robot's left", "to the robot's right"): left,
    }


def group_factors(groups: Mapping[str, Any]) -> Values:
    """An episode's groups as categories, as in "the layout is 3"."""
    return {Factor(kind, f"the {kind} is"): str(name) for kind, name in groups.items() if name is not None}
