"""How two runs are held against each other: scene by scene or task by task, and with which weights."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from robotrial.comparison import unpaired
from robotrial.comparison.measures import Measure
from robotrial.comparison.model import Effect, Run
from robotrial.comparison.weights import uneven_weights
from robotrial.results.averaging import Average, Stratum, stratum_weights

Means = dict[int, float]
"""A run's mean by episode index."""


def task_name(stratum: Stratum) -> str | None:
    """The name of a stratum's task. Where results are given only by suite, the suite stands for it."""
    return stratum.task or stratum.suite


@dataclass(frozen=True)
class Design:
    """What the test of two aligned runs needs to know, apart from their scores."""

    is_paired: bool
    """Whether the runs have a scene in common."""
    average: Average
    """That of the first run that does not pool its episodes."""
    strata: Mapping[int, Stratum]
    """The suite and task of each episode of either run."""

    @classmethod
    def of(cls, a: Run, b: Run, others: Sequence[Run] = ()) -> "Design":
        """The design for two runs. The `others` can tell the task of an episode that has ended in neither."""
        leader, follower = sorted((a, b), key=lambda run: run.average == "episodes")
        informants = [follower, leader]
        if a.n_unfinished and b.n_unfinished:
            informants = [*others, *informants]
        known: dict[int, Stratum] = {}
        for run in informants:
            known |= {index: run.strata[index] for index in run.episodes}

        is_paired = set(a.episode_indices) == set(b.episode_indices) or not a.episodes.keys().isdisjoint(b.episodes)
        return cls(is_paired, leader.average, follower.completed(known) | leader.completed(known))

    def weights(self, episodes: Sequence[int]) -> list[float] | None:
        """The share that each of these episodes has in their average, or `None` if they all have the same."""
        return uneven_weights(self.average, {index: self.strata[index] for index in episodes})

    def effect(self, measure: Measure, means_a: Means, means_b: Means) -> Effect | None:
        """The uncorrected test of these means, or `None` if none of them can be held against each other."""
        if not self.is_paired:
            blocks = self.blocks(means_a, means_b)
            return unpaired.effect(blocks) if blocks else None

        shared = [index for index in means_a if index in means_b]
        if not shared:
            return None
        values_a = [means_a[index] for index in shared]
        values_b = [means_b[index] for index in shared]
        return measure.effect(values_a, values_b, self.weights(shared))

    def difference(self, means_a: Means, means_b: Means) -> float:
        """The average of b minus that of a."""
        if not self.is_paired:
            mean_a, mean_b = unpaired.means(self.blocks(means_a, means_b))
            return mean_b - mean_a
        shared = [index for index in means_a if index in means_b]
        return fmean([means_b[index] - means_a[index] for index in shared], self.weights(shared))

    def blocks(self, means_a: Means, means_b: Means) -> list[unpaired.Block]:
        """The means of unpaired runs, by the tasks that both have. If they have none in common, all are one block.

        A task has one weight in both runs, so a run gains nothing by having had more trials of an easy task. Where
        episodes are pooled, that is Mantel and Haenszel's weight.
        """
        if not means_a or not means_b:
            return []
        by_task_a = self._by_task(means_a)
        by_task_b = self._by_task(means_b)
        shared = [task for task in by_task_a if task in by_task_b and task is not None]
        if not shared or None in by_task_a or None in by_task_b:
            return [unpaired.Block(1.0, list(means_a.values()), list(means_b.values()))]

        stratum_of = {task_name(self.strata[index]): self.strata[index] for index in (*means_b, *means_a)}
        weights = stratum_weights(self.average, {stratum_of[task]: 1 for task in shared})
        blocks = []
        for task in shared:
            values_a = by_task_a[task]
            values_b = by_task_b[task]
            weight = weights[stratum_of[task]]
            if self.average == "episodes":
                weight = len(values_a) * len(values_b) / (len(values_a) + len(values_b))
            blocks.append(unpaired.Block(weight, values_a, values_b))
        return blocks

    def _by_task(self, means: Means) -> dict[str | None, list[float]]:
        by_task = defaultdict(list)
        for index, mean in means.items():
            by_task[task_name(self.strata[index])].append(mean)
        return dict(by_task)
