"""The trials of a cell as a run of their own, which the tests of a comparison can take."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, count, islice

from robotrial.comparison.matching import aligned
from robotrial.comparison.model import Row, Run
from robotrial.comparison.table.parts import Part
from robotrial.results.averaging import SUITE, TASK, Average, Stratum

_Trials = dict[int, list[Row]]
"""The ended trials of each listed episode, by its index."""


class Episodes:
    """Numbers the episodes of all runs of a table. Two have one index only if they are one scene of one task."""

    def __init__(self, parts: Sequence[Part]) -> None:
        by_task: dict[Stratum, list[Part]] = defaultdict(list)
        for part in parts:
            by_task[part.stratum].append(part)

        self._trials: dict[Part, _Trials] = {}
        indices: dict[tuple[Stratum, int], int] = {}
        for stratum, own_parts in by_task.items():
            for part, trials in zip(own_parts, _matched_trials(own_parts), strict=True):
                for scene in trials:
                    indices.setdefault((stratum, scene), len(indices))
                self._trials[part] = {indices[stratum, scene]: rows for scene, rows in trials.items()}

    def run_of(self, name: str, parts: Sequence[Part], average: Average, stand_in: bool | None = None) -> Run:
        """The outcomes of these parts as one run.

        It has no `decision`: stopping early leaves trials unfinished, and no verdict is given that they could undo.

        Args:
            name: The run's name.
            parts: Parts of different tasks.
            average: How the tasks are averaged.
            stand_in: The outcome that each listed trial without a trustworthy score gets. Unset: they stay as they are.
        """
        rows = []
        episodes = []
        for part in parts:
            groups = {SUITE: part.stratum.suite, TASK: part.stratum.task}
            known_groups = {kind: group for kind, group in groups.items() if group is not None}
            for index, trials in self._trials[part].items():
                episode = Row(index, policy_seed=None, success=None, groups=known_groups, task_key=str(part.stratum))
                episodes.append(episode)
                if stand_in is None or any(row.left_out for row in trials):
                    rows += [_with_outcome_of(row, episode) for row in trials]
                else:
                    outcomes = _with_stand_in(trials, part.n_listed_seeds, stand_in)
                    rows += [replace(episode, success=outcome) for outcome in outcomes]

        n_unfinished = sum(part.n_unfinished for part in parts) if stand_in is None else 0
        return Run(
            name=name,
            folder=parts[0].run.folder,
            rows=tuple(rows),
            episode_indices=tuple(episode.episode_index for episode in episodes),
            n_trials=len(rows) + n_unfinished,
            average=average,
            unplayed=tuple(episodes) if n_unfinished else (),
        )


def _matched_trials(parts: Sequence[Part]) -> list[_Trials]:
    """The trials of each part of one task, under indices that they share where they have played the same scene.

    A part's unplayed episodes are taken to be those that others have played, and then new ones below 0.
    """
    played: list[_Trials] = []
    for run in aligned([_played_run(part) for part in parts]):
        trials: _Trials = defaultdict(list)
        for row in run.rows:
            trials[row.episode_index].append(row)
        played.append(trials)

    listed: list[_Trials] = []
    for part, own in zip(parts, played, strict=True):
        of_others = {scene: None for other in _alike(part, parts, played) for scene in other if scene not in own}
        unplayed = islice(chain(of_others, count(-1, -1)), part.n_unplayed)
        listed.append(own | {scene: [] for scene in unplayed})
    return listed


def _alike(part: Part, parts: Sequence[Part], played: Sequence[_Trials]) -> list[_Trials]:
    """The trials of the parts whose protocol is known if this part's is, and unknown if not."""
    is_known = part.rules is not None
    return [trials for other, trials in zip(parts, played, strict=True) if (other.rules is not None) == is_known]


def _played_run(part: Part) -> Run:
    indices = tuple(sorted({row.episode_index for row in part.rows}))
    return replace(part.run, rows=part.rows, episode_indices=indices, n_trials=len(part.rows), unplayed=())


def _with_outcome_of(trial: Row, episode: Row) -> Row:
    return replace(episode, success=trial.success, in_doubt=trial.in_doubt, left_out=trial.left_out)


def _with_stand_in(trials: list[Row], n_listed: int, stand_in: bool) -> list[bool]:
    trusted = [row.trusted_success for row in trials if row.trusted_success is not None]
    return trusted + [stand_in] * (max(n_listed, len(trials)) - len(trusted))
