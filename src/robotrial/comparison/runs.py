"""The trials of one run, made by robotrial or by another harness, as a comparison sees them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from robotrial.results.averaging import Average, AveragedTally, Stratum, averaged_bounds, listed_episodes
from robotrial.results.statistics import Rate

_ON_RETURNS = re.compile("env_return|mean return")


@dataclass(frozen=True, slots=True)
class Row:
    """What a comparison needs to know about one ended trial."""

    episode_index: int
    policy_seed: int | None
    """`None` where a file made without robotrial does not give it."""
    success: bool | None
    """`None` if the trial ended in an error."""
    error: str | None = None
    partial_progress: float | None = None
    stages: dict[str, bool] = field(default_factory=dict)
    """Whether the trial reached each stage."""
    groups: dict[str, str] = field(default_factory=dict)
    """The episode's group of each kind, as in `{"object": "mug"}`."""
    prompt: str | None = None
    video_path: Path | None = None
    """An absolute path, or `None` if there is no such file."""
    trajectory_sha256: str | None = None
    episode_sha256: str | None = None
    env_return: float | None = None
    restarted: bool = False
    """Whether the trial took more than one attempt."""
    in_doubt: bool = False
    """Whether the trial had a second chance that may have changed its score."""
    broke_down: bool = False
    """Whether the trial failed by an invalid action."""
    numbered: bool = True
    """Whether `episode_index` is the episode's number at its source. If not, it only tells the run's episodes apart."""
    scene_keys: dict[str, str] = field(default_factory=dict)
    """What else identifies the scene, by the kinds of key in `robotrial.comparison.matching`."""
    task_key: str | None = None
    """A name of the task that every harness can give, as in `libero_goal 3`. Unset: the group `task`."""
    left_out: bool = False
    """Whether it has no score because its variation has made the scene no fair test. That is no error."""

    @property
    def trusted_success(self) -> bool | None:
        """The trial's success, or `None` if it has no score or one that is in doubt."""
        if self.in_doubt:
            return None
        return self.success


@dataclass(frozen=True, repr=False)
class Run:
    """The trials of one run, made by robotrial or by another harness."""

    name: str
    """A name that is unique in the comparison."""
    folder: Path
    rows: tuple[Row, ...]
    """The trials that have ended."""
    episode_indices: tuple[int, ...]
    """The listed episodes, ended or not."""
    n_trials: int
    """The number of listed trials, ended or not."""
    protocol: dict[str, Any] | None = None
    """`None` for results made without robotrial."""
    labels: dict[str, str] = field(default_factory=dict)
    steps: int | None = None
    """The checkpoint's training steps."""
    decision: dict[str, Any] | None = None
    """What the anytime-valid test of --stop-when-decided found."""
    notes: tuple[str, ...] = ()
    """How the run's files were read where there was a choice, and what limits its result."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The run's options, and those that the policy asked for. Empty for results made without robotrial."""
    average: Average = "episodes"
    """What counts equally in the run's success rate."""
    unplayed: tuple[Row, ...] = ()
    """A row without an outcome for each episode that has not ended, where the files tell its task and scene."""
    conditions: dict[str, dict[str, Any]] = field(default_factory=dict)
    """What another harness's files say about how each suite was run, such as its limit of steps."""

    def __repr__(self) -> str:
        return f"<Run {self.name}: {self.success}>"

    @classmethod
    def of(cls, name: str, folder: Path, rows: Sequence[Row]) -> "Run":
        """The run of unknown protocol that lists these trials and no others."""
        in_order = sorted(rows, key=lambda row: (row.episode_index, row.policy_seed or 0))
        episode_indices = sorted({row.episode_index for row in rows})
        return cls(name, folder, tuple(in_order), tuple(episode_indices), n_trials=len(rows))

    @property
    def notes_on_success(self) -> list[str]:
        """Its notes without those on returns, for an output that shows none."""
        return [note for note in self.notes if not _ON_RETURNS.search(note)]

    @cached_property
    def episodes(self) -> dict[int, Row]:
        """A row that describes each episode, by its index. One that has not ended may have none."""
        listed = set(self.episode_indices)
        described = {row.episode_index: row for row in self.unplayed if row.episode_index in listed}
        return described | {row.episode_index: row for row in reversed(self.rows)}

    @cached_property
    def strata(self) -> dict[int, Stratum]:
        """The suite and task of each listed episode, by its index."""
        return self.completed({index: Stratum.of(row.groups) for index, row in self.episodes.items()})

    def completed(self, known: dict[int, Stratum]) -> dict[int, Stratum]:
        """The stratum of each listed episode, given those of some.

        The others have not ended, so they are alike: it matters only that each task gets as many as its protocol lists.
        """
        strata = {index: known[index] for index in self.episode_indices if index in known}
        lacking = Counter(listed_episodes(self.protocol)) - Counter(strata.values())
        spare_strata = lacking.elements()
        for index in self.episode_indices:
            if index not in strata:
                strata[index] = next(spare_strata, Stratum())
        return strata

    @cached_property
    def scenes(self) -> dict[int, list[Row]]:
        """The scored trials by episode index. An episode without any is left out."""
        scored = defaultdict(list)
        for row in self.rows:
            if row.success is not None:
                scored[row.episode_index].append(row)
        return dict(scored)

    def means(self, value: Callable[[Row], float | None] = lambda row: row.success) -> dict[int, float]:
        """Average a value over the scored trials of each episode.

        Args:
            value: Gives a trial's value, or `None` to leave the trial out. The default is its success.

        Returns:
            The mean by episode index, for the episodes that have a value.
        """
        means = {}
        for index, rows in self.scenes.items():
            known = [number for number in map(value, rows) if number is not None]
            if known:
                means[index] = fmean(known)
        return means

    @cached_property
    def success(self) -> Rate:
        """The success rate of the scored trials, averaged as the run's benchmark does it."""
        return self.success_in(self.scenes)

    def success_in(self, episode_indices: Iterable[int]) -> Rate:
        """The success rate of the scored trials of these episodes."""
        tally = AveragedTally(self.average)
        for index in episode_indices:
            for row in self.scenes.get(index, ()):
                tally.add(self.strata[index], index, bool(row.success))
        return tally.rate()

    @property
    def listed_seeds(self) -> int:
        """The number of trials that an unfinished run lists for each episode."""
        return self.n_trials // len(self.episode_indices)

    @cached_property
    def n_seeds(self) -> int:
        """The largest number of scored trials that one episode has."""
        return max(map(len, self.scenes.values()), default=0)

    @property
    def n_errors(self) -> int:
        """The number of trials that ended in an error."""
        return len(self.rows) - self.success.n - self.n_left_out

    @cached_property
    def left_out(self) -> frozenset[int]:
        """The episodes that its variation has made no fair test of. No pair with this run is tested on them."""
        return frozenset(row.episode_index for row in self.rows if row.left_out)

    @cached_property
    def n_left_out(self) -> int:
        """The number of trials that were left out."""
        return sum(1 for row in self.rows if row.left_out)

    @property
    def n_unfinished(self) -> int:
        """The number of listed trials that have not ended."""
        return self.n_trials - len(self.rows)

    @property
    def n_restarted(self) -> int:
        """The number of trials that took more than one attempt."""
        return sum(1 for row in self.rows if row.restarted)

    @cached_property
    def n_in_doubt(self) -> int:
        """The number of trials whose score a second chance may have changed."""
        return sum(1 for row in self.rows if row.in_doubt)

    @property
    def n_untrusted(self) -> int:
        """The number of listed trials that have no score, or one that is in doubt."""
        return self.n_errors + self.n_unfinished + self.n_in_doubt

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The success rate if every trial without a trustworthy score had failed, and if each had succeeded."""
        if self.average == "episodes":
            outcomes = [row.trusted_success for row in self.rows]
            n_fair = max(1, self.n_trials - self.n_left_out)
            return outcomes.count(True) / n_fair, 1 - outcomes.count(False) / n_fair

        listed_trials = Counter(self.strata[row.episode_index] for row in self.rows)
        if self.n_unfinished:
            listed_trials = Counter([*self.strata.values()] * self.listed_seeds)
        listed_trials -= Counter(self.strata[row.episode_index] for row in self.rows if row.left_out)
        counts = Counter((self.strata[row.episode_index], row.trusted_success) for row in self.rows)
        return averaged_bounds(self.average, listed_trials, counts)

    @property
    def assured_rate(self) -> float:
        """The share of the ended trials that are trustworthy successes. Runs are ranked by it."""
        tally = AveragedTally(self.average)
        for row in self.rows:
            if not row.left_out:
                tally.add(self.strata[row.episode_index], row.episode_index, bool(row.trusted_success))
        return tally.rate().rate or 0.0
