"""Success rates as a benchmark averages them: over all episodes, over its tasks, or over its suites."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping
from math import fsum
from typing import Any, Literal, NamedTuple, TypeVar

from robotrial.results.statistics import Rate, Tally, wilson

_Episode = TypeVar("_Episode")

Average = Literal["episodes", "tasks", "suites"]
"""What counts equally. Within a suite, its tasks do."""

SUITE = "suite"
TASK = "task"
_DIGITS = 14
"""A sum of weights is off beyond these."""


class Stratum(NamedTuple):
    """The suite and the task of an episode. Either is `None` where the episode names none."""

    suite: str | None = None
    task: str | None = None

    @classmethod
    def of(cls, groups: Mapping[str, Any]) -> "Stratum":
        """The stratum of an episode with these groups."""
        suite = groups.get(SUITE)
        task = groups.get(TASK)
        return cls(None if suite is None else str(suite), None if task is None else str(task))


def average_of(protocol: Mapping[str, Any] | None) -> Average:
    """How a run under this protocol is averaged."""
    benchmark = (protocol or {}).get("benchmark") or {}
    average: Average = benchmark.get("average", "episodes")
    return average


def listed_episodes(protocol: Mapping[str, Any] | None) -> dict[Stratum, int]:
    """How many episodes of each task a run of a benchmark lists, played or not. Empty for any other run."""
    episodes = (protocol or {}).get("episodes") or {}
    return {Stratum(suite, task): count for suite, task, count in episodes.get("by_task", ())}


def stratum_weights(average: Average, sizes: Mapping[Stratum, int]) -> dict[Stratum, float]:
    """The share of the average that each stratum has, given how many episodes or trials each holds."""
    if average == "episodes":
        total = sum(sizes.values())
        return {stratum: size / total for stratum, size in sizes.items()}
    if average == "tasks":
        return dict.fromkeys(sizes, 1 / max(1, len(sizes)))
    return _suite_weights(sizes)


def episode_weights(average: Average, strata: Mapping[_Episode, Stratum]) -> dict[_Episode, float]:
    """The share of the average that each episode has. The shares add up to 1."""
    sizes = Counter(strata.values())
    weights = stratum_weights(average, sizes)
    return {episode: weights[stratum] / sizes[stratum] for episode, stratum in strata.items()}


def averaged_bounds(
    average: Average, listed: Mapping[Stratum, int], trusted: Counter[tuple[Stratum, bool | None]]
) -> tuple[float, float]:
    """The average if every trial without a trustworthy score had failed, and if each had succeeded.

    Args:
        average: What counts equally.
        listed: The number of trials that each task lists.
        trusted: The number of trustworthy scores, by task and success.
    """
    weights = stratum_weights(average, listed)
    won = fsum(weights[stratum] * trusted[stratum, True] / n for stratum, n in listed.items())
    lost = fsum(weights[stratum] * trusted[stratum, False] / n for stratum, n in listed.items())
    return round(won, _DIGITS), round(max(0.0, 1 - lost), _DIGITS)


def _suite_weights(strata: Collection[Stratum]) -> dict[Stratum, float]:
    """A task outside the suites counts as a suite of its own."""
    suites = {stratum: stratum if stratum.suite is None else stratum.suite for stratum in strata}
    tasks_in = Counter(suites.values())
    return {stratum: 1 / (len(tasks_in) * tasks_in[suite]) for stratum, suite in suites.items()}


class AveragedTally:
    """Counts outcomes by task as they arrive, and gives their average."""

    def __init__(self, average: Average) -> None:
        self._average = average
        self._tallies: dict[Stratum, Tally] = defaultdict(Tally)

    @property
    def scenes(self) -> int:
        """The number of scenes that have an outcome."""
        return sum(tally.scenes for tally in self._tallies.values())

    def add(self, stratum: Stratum, scene: Hashable, outcome: bool) -> None:
        """Count the outcome of one trial in this scene."""
        if self._average == "episodes":
            stratum = Stratum()
        self._tallies[stratum].add(scene, outcome)

    def rate(self) -> Rate:
        """The average over the tasks that have an outcome. Its `count` and `n` are those of all trials.

        The interval is Wilson's, for the number of independent trials that would be as precise as this average. Where
        all trials weigh the same and each has its own scene, that is their number.
        """
        rates = {stratum: tally.rate() for stratum, tally in self._tallies.items()}
        if not rates:
            return Tally().rate()
        if len(rates) == 1:
            (only_rate,) = rates.values()
            return only_rate

        count = sum(rate.count for rate in rates.values())
        n = sum(rate.n for rate in rates.values())
        weights = stratum_weights(self._average, {stratum: rate.n for stratum, rate in rates.items()})
        shares = {stratum: rate.count / rate.n for stratum, rate in rates.items()}

        mean = sum(weights[stratum] * share for stratum, share in shares.items())
        weighs_trials_alike = len({round(weights[stratum] / rate.n, 15) for stratum, rate in rates.items()}) == 1
        if weighs_trials_alike or count in (0, n):  # The sum would be off in its last bits.
            mean = count / n
        return Rate(count, n, mean, wilson(mean, self._effective_n(mean, shares, weights)))

    def _effective_n(self, mean: float, shares: Mapping[Stratum, float], weights: Mapping[Stratum, float]) -> float:
        """The lesser of Kish's effective size, and the size that the variance within the tasks stands for.

        The first holds if all tasks have one rate. The second is less if the tasks with few trials are the unsure ones.
        """
        factors = {stratum: weights[stratum] ** 2 / tally.effective_n() for stratum, tally in self._tallies.items()}
        kish_n = 1 / sum(factors.values())
        variance = sum(factors[stratum] * share * (1 - share) for stratum, share in shares.items())
        if variance == 0:
            return kish_n
        return min(kish_n, mean * (1 - mean) / variance)
