"""Playing the branches that the searches ask for, with one set of servers and workers."""

import logging
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rich.console import Console

from robotrial.comparison.moments.course import DEFAULT_BUDGET, Course
from robotrial.comparison.moments.model import Moments
from robotrial.core.capabilities import has_oracle
from robotrial.results.branches import Origin, has_branches, open_branches
from robotrial.results.causes import MISHAPS
from robotrial.results.statistics import Rate
from robotrial.results.store import RunStore, open_store
from robotrial.runner.backend import Backend
from robotrial.runner.branch_plan import BranchPlan
from robotrial.runner.plan import Plan, make_plan
from robotrial.runner.process import started_fork_server
from robotrial.runner.progress import ProgressBar
from robotrial.runner.stopwatch import Stopwatch
from robotrial.runner.trial_list import OpenRun

logger = logging.getLogger(__name__)

_NOT_FOR_BRANCHES = {
    "check_solvable": False,
    "verify_scene": False,
    "metric": (),
    "save_step_metrics": False,
    "save_first_batch_data": False,
    "save_diagnostic_plots": False,
    "stop_when_decided": False,
}
"""What the run has done for its trials, and their branches do without."""
_KEYS_OF_A_SEARCH = ("success", "outcome_at_start", "invalid_action", "episode_len", "step_dt_s", *MISHAPS)


@dataclass(frozen=True)
class SearchSettings:
    """How the moments are searched. `diagnosis.json` keeps them, so that they can be read without the task."""

    budget: int = DEFAULT_BUDGET
    """The most branches to play."""
    noise_level: float | None = None
    """As for `Course`."""
    has_oracle: bool = False
    repeats: bool = True

    def for_plan(self, plan: Plan) -> "SearchSettings":
        """These settings, with what the run's tasks can do."""
        repeats = all(task.repeats for task in plan.tasks)
        return replace(self, repeats=repeats, has_oracle=repeats and all(map(has_oracle, plan.tasks)))


def read_moments(folder: Path, run_folder: Path, settings: SearchSettings) -> Moments:
    """What the branches in the diagnosis's `folder` show so far."""
    played = {}
    if has_branches(folder):
        with open_branches(folder) as store:
            played = store.played
    with open_store(run_folder) as run:
        course = Course(_trials_of(run), played, settings.has_oracle, settings.repeats, settings.noise_level)
    for _ in course.rounds(budget=0):
        raise AssertionError("No round is due without a budget.")
    return course.moments()


def play_branches(
    folder: Path, run_folder: Path, plan: Plan, settings: SearchSettings, retry_errors: bool, progress: bool
) -> None:
    """Play the branches that the diagnosis in `folder` still lacks, as far as its budget goes.

    Raises:
        InputError: If the policy is not the one of the run.
        RobotrialError: If the branches cannot be played. Those that have ended are stored.
    """
    plan = make_plan(plan.config.updated(_NOT_FOR_BRANCHES), plan.episode_indices)
    with open_store(run_folder) as run, open_branches(folder, run) as store:
        store.save_header(run.header())
        if retry_errors:
            store.forget_errors()
        course = Course(_trials_of(run), store.played, settings.has_oracle, settings.repeats, settings.noise_level)

        with (
            started_fork_server(plan.config) as fork_server,
            closing(Backend(store.folder, fork_server, is_lasting=True, round_size=course.round_size)) as backend,
            _BranchBar(Console(stderr=True, quiet=not progress)) as bar,
            backend.in_use(),
        ):
            backend.findings.expect_models_of(run.header())
            stopwatch = Stopwatch()
            for specs in course.rounds(settings.budget):
                bar.show(len(store.played), *course.outlook(settings.budget))
                ids = store.begin_round(specs, first_spare_id=plan.num_trials)
                backend.play([OpenRun(BranchPlan.of(plan, store, ids), store, resumed=True)], bar, stopwatch)


def _trials_of(run: RunStore) -> Iterator[tuple[Origin, dict[str, Any]]]:
    """The run's trials whose scores can be trusted, each with what a search reads of its record."""
    trial_ids = {(trial.episode_index, trial.policy_seed): trial.id for trial in run.outcomes()}
    for record in run.records():
        key = (record["episode_index"], record["policy_seed"])
        if record["success"] is not None and not record.get("in_doubt") and key in trial_ids:
            origin = Origin(trial_ids[key], *key, record["trajectory_sha256"])
            yield origin, {name: record.get(name) for name in _KEYS_OF_A_SEARCH}


class _BranchBar(ProgressBar):
    """Counts the branches of all rounds as one job. Their success rate would mean nothing, and is not shown."""

    def show(self, played: int, expected: int, status: str) -> None:
        """Say how many branches have been played, how many are expected in all, and what they have found."""
        self.revise("Branches", played, expected, status)

    def begin(self, what: str, done: int, total: int) -> None:
        """A round's start changes nothing."""

    def advance(self, count: int, success: Rate | None = None, errors: int = 0, is_fair: bool = True) -> None:
        """Count `count` more branches."""
        super().advance(count)
