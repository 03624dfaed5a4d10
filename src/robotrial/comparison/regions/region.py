"""A region of scenes that a person can read: a few conditions on their factors, which must all hold."""

from dataclasses import dataclass
from typing import Any

from robotrial.core.factors import Factor

_SPOKEN_UNITS = {"m": (100, " cm"), "share": (100, "%"), "": (1, "")}
"""For the units that a sentence gives otherwise: what a number is multiplied by, and what follows it."""


@dataclass(frozen=True)
class Between:
    """The condition that a number is above `low` and at most `high`. An end that is `None` is open."""

    factor: Factor
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        return f"{self.factor.subject} {self._range_words()}".strip()

    def to_json(self) -> dict[str, Any]:
        """The factor's name and unit, and the two ends."""
        return {"factor": self.factor.name, "unit": self.factor.unit, "above": self.low, "at_most": self.high}

    def _range_words(self) -> str:
        low = self.low
        high = self.high
        if low is not None and high is not None:
            if self._is_reversed(high):
                return f"between {self._number(high)} and {self._amount(low)}"
            if self._is_reversed(low):
                return f"between {self._amount(low)} and {self._amount(high)}"
            return f"between {self._number(low)} and {self._amount(high)}"
        if low is not None:
            return f"{'under' if self._is_reversed(low) else 'over'} {self._amount(low)}"
        assert high is not None
        return f"{'at least' if self._is_reversed(high) else 'at most'} {self._amount(high)}"

    def _is_reversed(self, value: float) -> bool:
        """Whether a value is given by its size, with the factor's words for the negative side."""
        return value < 0 and bool(self.factor.negative)

    def _number(self, value: float) -> str:
        scale, _ = self._spoken_unit()
        size = -value if self._is_reversed(value) else value
        return f"{size * scale:g}"

    def _amount(self, value: float) -> str:
        _, unit = self._spoken_unit()
        side = self.factor.negative if self._is_reversed(value) else self.factor.positive
        return f"{self._number(value)}{unit} {side}".strip()

    def _spoken_unit(self) -> tuple[int, str]:
        return _SPOKEN_UNITS.get(self.factor.unit, (1, f" {self.factor.unit}"))


@dataclass(frozen=True)
class OneOf:
    """The condition that a category is one of these."""

    factor: Factor
    categories: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.factor.subject} {' or '.join(self.categories)}"

    def to_json(self) -> dict[str, Any]:
        """The factor's name, and the categories."""
        return {"factor": self.factor.name, "one_of": list(self.categories)}


Condition = Between | OneOf


@dataclass(frozen=True)
class Region:
    """The scenes that meet all of these conditions. A scene that lacks a condition's factor is outside."""

    conditions: tuple[Condition, ...]

    def __str__(self) -> str:
        return " and ".join(map(str, self.conditions))

    def to_json(self) -> list[dict[str, Any]]:
        """Its conditions."""
        return [condition.to_json() for condition in self.conditions]
