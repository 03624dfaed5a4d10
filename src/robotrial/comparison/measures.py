"""What runs are compared on, and the range that their trials without a trustworthy score leave open."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from statistics import fmean

from robotrial.comparison import paired
from robotrial.comparison.model import PROGRESS, RETURN, Effect, Row, Run


@dataclass(frozen=True)
class SceneMeans:
    """One run on one measure. Each dict has a mean over the seeds, by episode."""

    seen: dict[int, float]
    """Of the scored trials."""
    worst: dict[int, float]
    best: dict[int, float]
    """These two are of all listed trials, with the lowest or highest value for each that cannot be trusted."""

    @property
    def is_certain(self) -> bool:
        return self.worst == self.best


@dataclass(frozen=True)
class Measure:
    name: str
    value: Callable[[Row], float | None]
    """`None` for a trial that it does not apply to."""
    lowest: float = 0.0
    highest: float = 1.0

    def scene_means(self, run: Run) -> SceneMeans:
        seen = run.means(self.value)
        if not seen or (not run.n_untrusted and all(map(self._trusts, run.rows))):
            return SceneMeans(seen, seen, seen)
        return SceneMeans(seen, self._filled(run, self.lowest), self._filled(run, self.highest))

    def effect(self, a: Sequence[float], b: Sequence[float]) -> Effect:
        """The paired test of two runs' means in the same scenes."""
        if self.name == RETURN:
            return paired.unbounded_effect(a, b)
        return paired.effect(a, b, limit=self.highest - self.lowest)

    def _trusts(self, row: Row) -> bool:
        """A policy that breaks down escapes the rest of its rewards, which may be negative."""
        is_cut_short = self.name == RETURN and (row.broke_down or row.env_return is None)
        return row.trusted_success is not None and not is_cut_short

    def _filled(self, run: Run, stand_in: float) -> dict[int, float]:
        values: dict[int, list[float | None]] = defaultdict(list)
        for row in run.rows:
            values[row.episode_index].append(self.value(row) if self._trusts(row) else stand_in)
        listed_seeds = run.n_trials // len(run.episode_indices) if run.n_unfinished else 0
        means = {}
        for index in run.episode_indices:
            unfinished = [stand_in] * (listed_seeds - len(values[index]))
            known = [value for value in values[index] if value is not None] + unfinished
            if known:
                means[index] = fmean(known)
        return means


SUCCESS = Measure("success", attrgetter("success"))


def further_measures(runs: Sequence[Run]) -> Iterator[Measure]:
    """Partial progress, the return and each stage. A return has no limits, so those of the trials seen stand in."""
    rows = [row for run in runs for row in run.rows]
    yield Measure(PROGRESS, attrgetter(PROGRESS), lowest=-1.0)
    returns = [row.env_return for row in rows if row.env_return is not None]
    if returns:
        yield Measure(RETURN, attrgetter(RETURN), min(returns), max(returns))
    for stage in dict.fromkeys(name for row in rows for name in row.stages):
        yield _stage(stage)


def _stage(name: str) -> Measure:
    return Measure(name, lambda row: row.stages.get(name))
