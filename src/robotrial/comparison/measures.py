"""The measures on which runs are compared, and the range that trials without a trustworthy score leave open."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from statistics import fmean

from robotrial.comparison import paired
from robotrial.comparison.model import PROGRESS, RETURN, Effect, Row, Run


@dataclass(frozen=True)
class EpisodeMeans:
    """One run's values of one measure, averaged over the seeds. Each dict is keyed by episode index."""

    seen: dict[int, float]
    """The means of the scored trials."""
    worst: dict[int, float]
    """The means of all listed trials, with the measure's lowest value for each that cannot be trusted."""
    best: dict[int, float]
    """The means of all listed trials, with the measure's highest value for each that cannot be trusted."""

    @property
    def is_certain(self) -> bool:
        """Whether the trials without a trustworthy score leave no mean open."""
        return self.worst == self.best


@dataclass(frozen=True)
class Measure:
    """A number per trial on which runs are compared, such as success or partial progress."""

    name: str
    value: Callable[[Row], float | None]
    """Gives a trial's value, or `None` if the measure does not apply to the trial."""
    lowest: float = 0.0
    highest: float = 1.0

    def episode_means(self, run: Run) -> EpisodeMeans:
        """A run's mean in each episode: as seen, in the worst case, and in the best."""
        seen = run.means(self.value)
        if not seen or self._trusts_all(run):
            return EpisodeMeans(seen, worst=seen, best=seen)
        return EpisodeMeans(seen, worst=self._means_with(run, self.lowest), best=self._means_with(run, self.highest))

    def effect(self, a: Sequence[float], b: Sequence[float], weights: Sequence[float] | None) -> Effect:
        """The paired test of two runs' means in the same episodes. A return is always pooled over the episodes."""
        if self.name == RETURN:
            return paired.unbounded_effect(a, b)
        return paired.effect(a, b, limit=self.highest - self.lowest, weights=weights)

    def _trusts_all(self, run: Run) -> bool:
        return not run.n_untrusted and all(row.left_out or self._trusts(row) for row in run.rows)

    def _trusts(self, row: Row) -> bool:
        # A policy that breaks down escapes the rest of its rewards, which may be negative.
        is_cut_short = self.name == RETURN and (row.broke_down or row.env_return is None)
        return row.trusted_success is not None and not is_cut_short

    def _means_with(self, run: Run, stand_in: float) -> dict[int, float]:
        """Each listed episode's mean, with `stand_in` for each trial that is unfinished or cannot be trusted."""
        ended: dict[int, list[float | None]] = defaultdict(list)
        for row in run.rows:
            if row.left_out:
                ended[row.episode_index].append(None)
            elif self._trusts(row):
                ended[row.episode_index].append(self.value(row))
            else:
                ended[row.episode_index].append(stand_in)

        means = {}
        for index in run.episode_indices:
            values = [value for value in ended[index] if value is not None]
            if run.n_unfinished and index not in run.left_out:
                values += [stand_in] * (run.listed_seeds - len(ended[index]))
            if values:
                means[index] = fmean(values)
        return means


SUCCESS = Measure("success", attrgetter("success"))


def further_measures(runs: Sequence[Run]) -> Iterator[Measure]:
    """The measures besides success: partial progress, the return and each stage."""
    rows: list[Row] = []
    for run in runs:
        rows += run.rows

    yield Measure(PROGRESS, attrgetter(PROGRESS), lowest=-1.0)

    returns = [row.env_return for row in rows if row.env_return is not None]
    if returns:
        # A return has no limits, so those of the trials seen stand in.
        yield Measure(RETURN, attrgetter(RETURN), lowest=min(returns), highest=max(returns))

    stages: dict[str, bool] = {}
    for row in rows:
        stages |= row.stages
    for name in stages:
        yield _stage_measure(name)


def _stage_measure(name: str) -> Measure:
    return Measure(name, lambda row: row.stages.get(name))
