"""A region of scenes that a person can read: a few conditions on their factors, which must all hold."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from robotrial.core.factors import Factor

_SPOKEN_UNITS = {"m": (100, " cm"), "share": (100, "%"), "": (1, "")}
"""For the units that a sentence gives otherwise: what a number is multiplied by, and what follows it."""


@dataclass(frozen=True)
class Between:
    """The condition that a number is above `low` and at most `high`. An end that is `None` is open."""

    factor: Factor
    low: float | None = None
    high: float | None = None
    is_whole: bool = False
    """Whether the factor takes only whole numbers."""

    def holds(self, values: np.ndarray) -> np.ndarray:
        """Which of the factor's values meet the condition. NaN never does."""
        low = -np.inf if self.low is None else self.low
        high = np.inf if self.high is None else self.high
        return (values > low) & (values <= high)

    def joined(self, other: "Between") -> "Between":
        """The condition that both this and another on the same factor hold."""
        lows = [end for end in (self.low, other.low) if end is not None]
        highs = [end for end in (self.high, other.high) if end is not None]
        return replace(self, low=max(lows, default=None), high=min(highs, default=None))

    def to_json(self) -> dict[str, Any]:
        """The factor's name and unit, and the two ends."""
        return {"factor": self.factor.name, "unit": self.factor.unit, "above": self.low, "at_most": self.high}

    @property
    def words(self) -> str:
        """The range as it follows the factor's subject, as in "over 12 cm to the left"."""
        low = self.low
        high = self.high
        if low is not None and high is not None:
            if self.is_whole:
                low += 1
            if low == high:
                return self._amount(high)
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
        return f"{size * scale:.12g}"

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

    @property
    def words(self) -> str:
        """The categories as they follow the factor's subject. One of several words stands in quotes."""
        return " or ".join(f'"{name}"' if " " in name else name for name in self.categories)

    def holds(self, values: np.ndarray) -> np.ndarray:
        """Which of the factor's values meet the condition."""
        return np.isin(values, self.categories)

    def joined(self, other: "OneOf") -> "OneOf":
        """The condition that both this and another on the same factor hold."""
        return replace(self, categories=tuple(name for name in self.categories if name in other.categories))

    def to_json(self) -> dict[str, Any]:
        """The factor's name, and the categories."""
        return {"factor": self.factor.name, "one_of": list(self.categories)}


Condition = Between | OneOf


@dataclass(frozen=True)
class Region:
    """The scenes that meet all of these conditions. A scene that lacks a condition's factor is outside."""

    on_categories: tuple[OneOf, ...] = ()
    on_numbers: tuple[Between, ...] = ()

    @classmethod
    def of(cls, conditions: Iterable[Condition]) -> "Region":
        """The region where all of these hold, with one condition for each factor."""
        by_factor: dict[Factor, Any] = {}
        for condition in conditions:
            earlier = by_factor.get(condition.factor)
            by_factor[condition.factor] = condition if earlier is None else earlier.joined(condition)
        return cls(
            tuple(condition for condition in by_factor.values() if isinstance(condition, OneOf)),
            tuple(condition for condition in by_factor.values() if isinstance(condition, Between)),
        )

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """All of its conditions, in the order of its sentence."""
        return (*self.on_categories, *self.on_numbers)

    def __str__(self) -> str:
        """Its conditions in words. A subject that the condition before has too is not repeated."""
        clauses = []
        last_subject = None
        for condition in self.conditions:
            subject = condition.factor.subject
            clauses.append(condition.words if subject == last_subject else f"{subject} {condition.words}")
            last_subject = subject
        return " and ".join(clauses)

    def to_json(self) -> list[dict[str, Any]]:
        """Its conditions."""
        return [condition.to_json() for condition in self.conditions]
