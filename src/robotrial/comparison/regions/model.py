"""The result of a search for failures: a region of scenes, and the rates that fresh scenes gave inside and outside."""

from dataclasses import dataclass, field
from typing import Any

from robotrial.comparison.regions.region import Region
from robotrial.comparison.words import p_clause
from robotrial.results.statistics import Rate


@dataclass(frozen=True)
class Confirmation:
    """The test of one region, on scenes that were drawn at random after the region was fixed."""

    region: Region
    share: float
    """The share of all scenes that the region covers."""
    inside: Rate
    """The rate of failures in the region."""
    outside: Rate
    """The rate of failures in all other scenes."""
    p_value: float
    """Of Fisher's exact test, two-sided."""
    n_unscored: int
    """The trials that are in neither rate: errors, scenes that were left out, and scores in doubt."""
    is_confirmed: bool
    """Whether the policy fails more often inside, whatever the errors and the scores in doubt would have given."""


@dataclass(frozen=True)
class Search:
    """What `robotrial stress --search` has found. The trials that looked for the region are in none of its rates."""

    budget: int
    """The trials that it was given."""
    n_searching: int
    """The trials that looked for a region."""
    n_confirming: int
    """The trials that tested it."""
    vary: str | None
    """The `--vary` under which all of its scenes were played."""
    factors: tuple[str, ...]
    """The names of the factors that it searched over."""
    confirmation: Confirmation | None
    """`None` if no region stood out enough to be tested."""
    n_errors: int = 0
    """How many of all its trials ended in an error."""
    folders: dict[str, str] = field(default_factory=dict)
    """The runs that confirm the region, as `inside` and `outside`, relative to the folder of the stress test."""
    files: dict[str, str] = field(default_factory=dict)
    """For a confirmed region: the files of its saved episodes, as `test` and `train`, relative to the same folder."""
    commands: dict[str, str] = field(default_factory=dict)
    """For a confirmed region: the command lines that take its saved episodes, as `run` and `generate`."""
    notes: tuple[str, ...] = ()
    """What a reader should know."""

    @property
    def n_trials(self) -> int:
        """All trials that it has played."""
        return self.n_searching + self.n_confirming

    @property
    def confirmed(self) -> Confirmation | None:
        """The region and its rates, if fresh scenes have confirmed it."""
        if self.confirmation is not None and self.confirmation.is_confirmed:
            return self.confirmation
        return None

    @property
    def sentence(self) -> str:
        """The finding, or that there is none."""
        tested = self.confirmation
        if tested is None:
            return f"No region of failures stood out in {self.n_searching} trials."
        if not tested.is_confirmed:
            return f"No region of failures was confirmed. The likeliest was where {tested.region}."
        return (
            f"The policy fails {tested.inside.rate:.0%} of the time when {tested.region}, "
            f"against {tested.outside.rate:.0%} elsewhere."
        )

    @property
    def details(self) -> list[str]:
        """The lines that go under the sentence: the rates with their intervals, the test, and the region's size."""
        tested = self.confirmation
        space = [f"Each scene was played under --vary {self.vary}."] if self.vary else []
        if tested is None:
            return [*space, *self.notes]
        return [
            f"Failures inside: {tested.inside}.",
            f"Failures outside: {tested.outside}.",
            f"These rates are of fresh scenes ({p_clause(tested.p_value)}). "
            f"The {self.n_searching} trials of the search are in neither rate.",
            f"The region covers {tested.share:.1%} of the scenes.",
            *space,
            *self.notes,
        ]

    def to_json(self) -> dict[str, Any]:
        """The value of `search` in `stress.json`."""
        keys = {
            "sentence": self.sentence,
            "confirmed": self.confirmed is not None,
            "budget": self.budget,
            "n_searching": self.n_searching,
            "n_confirming": self.n_confirming,
            "n_errors": self.n_errors,
            "vary": self.vary,
            "factors": list(self.factors),
            "region": None,
            "files": self.files,
            "commands": self.commands,
            "notes": list(self.notes),
        }
        tested = self.confirmation
        if tested is not None:
            keys["region"] = {
                "words": str(tested.region),
                "conditions": tested.region.to_json(),
                "share": tested.share,
                "inside": _failures(tested.inside, self.folders.get("inside")),
                "outside": _failures(tested.outside, self.folders.get("outside")),
                "p_value": tested.p_value,
                "n_unscored": tested.n_unscored,
            }
        return keys


def _failures(rate: Rate, folder: str | None) -> dict[str, Any]:
    return {
        "n_failures": rate.count,
        "n_episodes": rate.n,
        "failure_rate": rate.rate,
        "ci95": rate.ci95,
        "folder": folder,
    }
