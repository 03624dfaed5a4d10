"""The colour and the shape of each cause of failure. They depend on its name alone, so all reports agree."""

import zlib
from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

_N_COLOURS = 8
_SHAPES = ("triangle", "square", "diamond", "wedge", "plus", "dash", "hourglass", "corner")


class Look(NamedTuple):
    """A cause's symbol, as symbols.css draws it."""

    colour_number: int
    shape: str

    @property
    def colour(self) -> str:
        """The class that gives its colour."""
        return f"colour-{self.colour_number}"

    @property
    def classes(self) -> str:
        """The classes that give its colour and its shape."""
        return f"{self.colour} {self.shape}"


_COMMON_LOOKS = {
    "dropped": Look(0, "triangle"),
    "timed out": Look(1, "square"),
    "never grasped": Look(2, "diamond"),
    "never lifted": Look(3, "wedge"),
    "knocked another block": Look(4, "plus"),
    "collided": Look(4, "plus"),
    "toppled": Look(5, "corner"),
    "took the wrong object": Look(5, "dash"),
    "lost the goal again": Look(6, "hourglass"),
    "undid part of the goal": Look(6, "corner"),
    "invalid action": Look(7, "dash"),
    "stopped short": Look(7, "square"),
}
_ALL_LOOKS = [Look(*pair) for pair in product(range(_N_COLOURS), _SHAPES)]
_SPARE_LOOKS = [look for look in _ALL_LOOKS if look not in _COMMON_LOOKS.values()]


def look_of(cause: str) -> Look:
    """The look of a cause. One that is named after a world's own stage gets a spare look, by the hash of its name."""
    if cause in _COMMON_LOOKS:
        return _COMMON_LOOKS[cause]
    name_hash = zlib.crc32(cause.encode(errors="replace"))
    return _SPARE_LOOKS[name_hash % len(_SPARE_LOOKS)]


def pie_slices(outcomes: Mapping[str, int]) -> str:
    """The stops of a conic gradient that shows each cause's share of some trials. That of the successes is empty."""
    total = sum(outcomes.values())
    stops = []
    trials_so_far = 0
    for cause in sorted(outcomes.keys() - {"success"}):
        trials_so_far += outcomes[cause]
        stops.append(f"var(--cause-{look_of(cause).colour_number}) 0 {trials_so_far / total:.1%}")
    return ", ".join([*stops, "var(--paper) 0"])
