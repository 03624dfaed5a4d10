"""Playing many runs of one policy with one server, one pool of workers and one queue."""

import json
import resource
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TypeVar

from rich.console import Console

from robotrial.config.text import flag
from robotrial.datasets import layout
from robotrial.helpers.errors import InputError
from robotrial.helpers.formats import to_json
from robotrial.outputs.result_files import export
from robotrial.results.database import has_store
from robotrial.results.store import RunStore, open_store
from robotrial.results.summary import RunResult, summarize
from robotrial.runner import resume_checks
from robotrial.runner.backend import Backend
from robotrial.runner.config import RunConfig
from robotrial.runner.findings import add_notes
from robotrial.runner.folder import check_folder, make_folder
from robotrial.runner.parts import CHOICE_OF_EPISODES, PartCache
from robotrial.runner.plan import Plan, make_plan
from robotrial.runner.process import started_fork_server
from robotrial.runner.progress import ProgressBar
from robotrial.runner.stopwatch import Stopwatch
from robotrial.runner.trial_list import OpenRun
from robotrial.runner.trial_videos import missing_videos
from robotrial.workflows.execution import execute_runs
from robotrial.workflows.resume import reopen, stored_config
from robotrial.workflows.run import new_header
from robotrial.workflows.stored_videos import undrawn_videos

_T = TypeVar("_T")

_OF_EACH_RUN = (
    "vary",
    *CHOICE_OF_EPISODES,
    "expected_episodes",
    "policy_seed",
    "label",
    "output_dir",
    "videos",
    "save_lerobot",
)
"""The options in which the runs of a series may differ. No worker needs them to play a trial."""
_OF_A_RUN_ALONE = ("baseline", "save_diagnostic_plots")
_DESCRIPTORS_PER_RUN = 10
"""An open run takes five file descriptors. As many again are left to the workers and the policy."""
_MAX_OPEN_RUNS = 200


class Series:
    """Runs of one policy that differ only in `vary`, their episodes and seeds, and what they keep.

    Each has an ordinary run folder, with the records of `robotrial run` under its options. `open_series` gives one.
    """

    def __init__(self, config: RunConfig, backend: Backend, progress: bool, policy_name: str | None) -> None:
        self._config = config
        self._backend = backend
        self._progress = progress
        self.policy_name = policy_name
        self._working_directory: str | None = None

    def finish(
        self, configs: Sequence[RunConfig], *, retry_errors: bool = False, notes: Sequence[str] = ()
    ) -> list[RunResult]:
        """Start, resume or only read each of these runs. Their trials share one queue.

        Args:
            configs: The options of each run, with its folder as `output_dir`.
            retry_errors: Also run the trials again that ended in an error.
            notes: What the readers of each run's results should know.

        Raises:
            InputError: For bad input, and for a folder that holds a run of other options, episodes or models.
            RobotrialError: If the runs cannot go on. Their files are written, and another call finishes them.
        """
        stopwatch = Stopwatch()
        parts = PartCache()
        plans = []
        for config in configs:
            self._check_belongs(config)
            plans.append(make_plan(config, open_part=parts.open))

        results = []
        for group in _in_groups(plans):
            with ExitStack() as stores:
                runs = [self._open(plan, stores, retry_errors) for plan in group]
                for run in runs:
                    add_notes(run.store, notes)
                results += self._finish_open_runs(runs, stopwatch)
        return results

    def draw(self, trials: Mapping[Path, Sequence[tuple[int, int]]]) -> None:
        """Draw those videos of scored trials that are missing, and write their runs' files again to show them.

        Args:
            trials: For each run's folder, the episode index and the policy seed of each of its chosen trials.
        """
        parts = PartCache()
        for folders in _in_groups(list(trials)):
            with ExitStack() as stores:
                videos = []
                for folder in folders:
                    store = stores.enter_context(open_store(folder, write=True))
                    videos += undrawn_videos(store, trials[folder], parts.open)

                with ProgressBar(Console(stderr=True, quiet=not self._progress)) as bar, self._backend.in_use():
                    self._backend.draw(videos, bar)
                for store in dict.fromkeys(video.store for video in videos):
                    export(store)

    def _check_belongs(self, config: RunConfig) -> None:
        if config.output_dir is None:
            raise ValueError("Each run of a series needs an output_dir.")
        other_options = [name for name in config.changes_from(self._config) if name not in _OF_EACH_RUN]
        if other_options:
            raise ValueError(f"The runs of a series share their workers, and cannot differ in {other_options}.")

    def _open(self, plan: Plan, stores: ExitStack, retry_errors: bool) -> OpenRun:
        """Claim a run's folder until `stores` closes, and begin the run or check that it may go on."""
        folder = plan.config.output_dir
        assert folder is not None
        if not has_store(folder):
            check_folder(folder)
        store = stores.enter_context(open_store(make_folder(folder, plan.name), write=True, create=True))

        has_outcomes = bool(store.outcomes())
        if has_outcomes or store.attempts():
            try:
                self._reopen(store, plan, retry_errors)
            except InputError as error:
                if has_outcomes:  # Otherwise there is nothing to lose, and the run begins anew.
                    raise InputError(f"{folder} holds an earlier run. {error}") from error
            else:
                return OpenRun(plan, store, resumed=True)

        name = plan.name if self.policy_name is None else plan.name_with(self.policy_name)
        header = new_header(plan, name, store.folder)
        header.working_directory = self._working_directory or header.working_directory
        store.begin(header)
        return OpenRun(plan, store, resumed=False)

    def _reopen(self, store: RunStore, plan: Plan, retry_errors: bool) -> None:
        header = store.header()
        stored = stored_config(header)
        wanted = RunConfig(**plan.config.to_json())
        resume_checks.check_config(stored, wanted)
        if store.outcomes():
            self._backend.findings.expect_models_of(header)

        # A running backend's model has just been compared, and its server may take no further client.
        new_options = {} if self._backend.is_running else wanted.changes_from(stored)
        reopen(store, header, plan, new_options, retry_errors)

        if self._working_directory is None and wanted.serve == stored.serve:  # Its command may name relative paths.
            self._working_directory = header.working_directory

    def _finish_open_runs(self, runs: list[OpenRun], stopwatch: Stopwatch) -> list[RunResult]:
        with_new_server = [run for run in runs if run.plan.config.serve != run.store.header().args["serve"]]
        if with_new_server:  # Also a run that is complete must not pass for that of another model.
            with self._backend.in_use():
                self._backend.admit(with_new_server)

        results = {run: _written_result(run) for run in runs}
        due = [run for run in runs if results[run] is None]
        if due:
            finished = execute_runs(due, self._backend, stopwatch, show_bar=self._progress, show_tables=False)
            results.update(zip(due, finished, strict=True))
            self._backend.findings.expect_models_of(finished[0].header)
        return [result for result in results.values() if result is not None]


@contextmanager
def open_series(
    config: RunConfig, folder: Path, *, progress: bool = False, policy_name: str | None = None
) -> Iterator[Series]:
    """Open a series of runs. Its servers and workers start when a trial first needs them, and end with it.

    Args:
        config: The options that all runs share.
        folder: It gets the logs of the servers and the workers, under `workers/`.
        progress: Show the progress bar.
        policy_name: What the policy is called in the runs' names. Unset: as in the options.

    Raises:
        InputError: For an option that only a run on its own can have.
    """
    for name in _OF_A_RUN_ALONE:
        if config.is_given(name):
            raise InputError(f"{flag(name)} is for one run, and these are many. Leave it out.")

    with started_fork_server(config) as fork_server, closing(Backend(folder, fork_server, is_lasting=True)) as backend:
        yield Series(config, backend, progress, policy_name)


def _in_groups(runs: list[_T]) -> Iterator[list[_T]]:
    """These runs, in groups of as many as this process can have open at once."""
    max_descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    size = _MAX_OPEN_RUNS
    if max_descriptors != resource.RLIM_INFINITY:
        size = min(size, max(1, max_descriptors // _DESCRIPTORS_PER_RUN))
    for start in range(0, len(runs), size):
        yield runs[start : start + size]


def _written_result(run: OpenRun) -> RunResult | None:
    """A run's result, if it has ended and has all its files. A command may have been killed before it wrote them."""
    config = run.plan.config
    if run.trials_left or missing_videos(run.store, config.videos):
        return None

    result = summarize(run.store)
    summary = result.folder / "summary.json"
    written_later = [result.folder / "report.html"]
    if config.save_lerobot and result.success.n:
        written_later.append(result.folder / layout.IN_RUN / layout.INFO)
    try:
        is_current = json.loads(summary.read_bytes()) == json.loads(to_json(result.to_json()))
        is_whole = all(path.stat().st_mtime >= summary.stat().st_mtime for path in written_later)
    except (OSError, ValueError):
        return None
    return result if is_current and is_whole else None
