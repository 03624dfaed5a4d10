"""Starting a stress test, or going on with one."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console

from robotrial.comparison.model import Run
from robotrial.comparison.robustness.ladder import ADDED_LEVELS
from robotrial.comparison.robustness.levels import PairedLevel
from robotrial.comparison.robustness.model import Level, PolicyResult, StressResult
from robotrial.comparison.robustness.serialization import as_json
from robotrial.core.policy import BasePolicy
from robotrial.helpers.errors import InputError, RobotrialError, TrialsGivenUpError
from robotrial.helpers.files import replacing
from robotrial.helpers.formats import to_json
from robotrial.outputs.stress.page import write_page
from robotrial.outputs.stress.terminal import print_stress
from robotrial.results import claim
from robotrial.results.variations import level_text
from robotrial.runner.config import RunConfig
from robotrial.runner.folder import make_folder
from robotrial.runner.servers import replacing_server, serving_policy_object
from robotrial.workflows.series import Series, open_series
from robotrial.workflows.stress.axes import NO_AXES, Axes
from robotrial.workflows.stress.course import PolicyRuns, follow
from robotrial.workflows.stress.examples import draw_examples
from robotrial.workflows.stress.planning import StressPlan, plan_stress
from robotrial.workflows.stress.request import PLAIN, RESULT_FILE, read_request, write_request
from robotrial.workflows.stress.search import search_failures
from robotrial.workflows.stress.search_space import vary_of_search

logger = logging.getLogger(__name__)


def stress(
    config: RunConfig | None = None,
    /,
    *,
    checkpoints: Sequence[str | Path] = (),
    axes: Axes | None = None,
    refine: int = ADDED_LEVELS,
    search: int | None = None,
    retry_errors: bool = False,
    progress: bool = False,
    **options: Any,
) -> StressResult:
    """Find the variations that break a policy, as `robotrial stress` does. A second call goes on from the first.

    Args:
        config: The options to start from. Unset: the defaults.
        checkpoints: One policy, or two to compare. Each takes the place of {checkpoint} in `serve`, or else of
            `policy`. Unset: the policy that the options name.
        axes: The text of `--axes`, a list of names or classes, or levels by axis, as in `{"camera": [0.02, 0.05]}`.
            Unset: all that the task has.
        refine: The most levels that each axis adds around its breaking point.
        search: The trials of a search for the region in which the policy fails most.
        retry_errors: Also run the trials again that ended in an error.
        progress: Show the progress bars and the closing table.
        options: Fields of `RunConfig`, as for `run`. The runs keep datasets only if `save_lerobot=True` is among them.

    Raises:
        InputError: For bad input.
        RobotrialError: If the runs cannot go on. Another call finishes them.

    Example:
        result = robotrial.stress(problem="stack2", policy="demo", axes=["camera", "light"])
        print(result.axis("camera").breaking_point)
    """
    if not isinstance(config, RunConfig | None):
        raise InputError('robotrial.stress takes its policies by keyword, as in checkpoints=["old", "new"].')

    policy = options.get("policy")
    policy_name = type(policy).__name__ if isinstance(policy, BasePolicy) else None
    with serving_policy_object({"save_lerobot": False} | options) as options:
        config = (config or RunConfig()).updated(options).overriding(options)
        plan = plan_stress(config, checkpoints, axes, refine, search, policy_name)
        folder = make_folder(config.output_dir, f"stress {plan.plain.name_with(' and '.join(plan.configs))}")
        return _play(plan, folder, retry_errors, progress, policy_name)


def stored_options(folder: Path) -> RunConfig:
    """The options of the stress test in this folder. The user's modules are looked for where it was started too."""
    request = read_request(folder)
    if request.working_directory not in sys.path:
        sys.path.append(request.working_directory)
    return RunConfig(**request.options)


def resume_stress(folder: Path, *, retry_errors: bool = False, progress: bool = False, **options: Any) -> StressResult:
    """Finish a stress test, as `robotrial resume` does. The arguments are those of `robotrial.resume`."""
    folder = folder.expanduser().absolute()
    if Path(options.get("output_dir") or folder).resolve() != folder.resolve():
        raise InputError(f"A stress test stays in its folder, {folder}. Leave out --output-dir.")

    request = read_request(folder)
    stored = stored_options(folder)
    config = stored.updated(replacing_server(stored, options))
    values = config.to_json() | {"output_dir": folder}

    # Its checkpoints and its --serve may name relative paths.
    goes_back = "serve" not in options and Path(request.working_directory).is_dir()
    with chdir(request.working_directory) if goes_back else nullcontext():
        return stress(
            RunConfig(**values),
            checkpoints=request.checkpoints,
            axes={axis.spelling: axis.own_levels for axis in request.axes} or NO_AXES,
            refine=request.refine,
            search=request.search,
            retry_errors=retry_errors,
            progress=progress,
            save_lerobot=config.save_lerobot,
        )


def _play(plan: StressPlan, folder: Path, retry_errors: bool, progress: bool, policy_name: str | None) -> StressResult:
    """Play all runs, and write the result's files."""
    opened: set[str] = set()

    @contextmanager
    def open_runs(name: str) -> Iterator[PolicyRuns]:
        own_folder = plan.request.policy_folders(folder)[name]
        if len(plan.configs) > 1:
            logger.info("Policy: %s", name)
        with open_series(plan.configs[name], own_folder, progress=progress, policy_name=policy_name) as series:
            runs = _PlayedRuns(plan, folder, name, series, retry_errors)
            runs.finish_plain(retry_errors and name not in opened)
            opened.add(name)
            write_request(plan.request, folder)
            yield runs

    with claim.locked(folder):
        if not plan.is_begun:  # Otherwise, the earlier request stands until the policy has proved to be the same.
            write_request(plan.request, folder)
        logger.info("Axes: %d. Trials: at most %d. Folder: %s", len(plan.request.axes), plan.max_trials, folder)
        result = follow(plan.request, folder, open_runs)
        with replacing(folder / RESULT_FILE) as file:
            file.write(to_json(as_json(result), indent=2) + "\n")
        write_page(result)

    if progress:
        print_stress(result, Console())
    return result


class _PlayedRuns(PolicyRuns):
    """Has one policy's series play each run before it is read."""

    def __init__(self, plan: StressPlan, folder: Path, name: str, series: Series, retry_errors: bool) -> None:
        super().__init__(plan.request, folder, name)
        self._plan = plan
        self._series = series
        self._retry_errors = retry_errors
        self._config = plan.configs[name]

    def finish_plain(self, retry_errors: bool) -> None:
        """Play the plain run. Raises `RobotrialError` if none of its trials is scored."""
        config = self._config_of(self.folder / PLAIN, self._config.vary)
        (result,) = self._series.finish([config], retry_errors=retry_errors)
        if not result.success.n:
            raise RobotrialError(f"No trial of {result.folder} was scored. {result.why_unscored}")
        logger.info("Plain: %s", result.success)

    def levels(self, plain: Run, wanted: list[tuple[str, Level]]) -> list[PairedLevel]:
        """Play these levels in one queue, and read them."""
        logger.info("Levels: %s", ", ".join(f"{name}={level_text(level)}" for name, level in wanted))
        configs = []
        for name, level in wanted:
            vary = self._axes[name].vary(level, self._config.vary)
            configs.append(self._config_of(self._level_folder(name, level), vary))
        try:
            self._series.finish(configs, retry_errors=self._retry_errors)
        except TrialsGivenUpError:
            for config in configs:
                self._finish_alone(config)
        return super().levels(plain, wanted)

    def complete(self, result: PolicyResult) -> PolicyResult:
        """Draw the videos of the examples, and search for failures."""
        if self._config.videos != "none":
            draw_examples(self._series, result)
        budget = self._plan.request.search
        if budget is None:
            return result

        plain = self._plan.plain
        vary = vary_of_search(plain, self._config.vary, self._plan.request.axes, result)
        config = replace(self._config, output_dir=self.folder, vary=vary)
        search = search_failures(
            self._series, config, budget, plain.episode_indices, self._stress_folder, self._retry_errors
        )
        return replace(result, search=search)

    def _finish_alone(self, config: RunConfig) -> None:
        """A level at which the policy keeps raising stays unfinished, and does not hold up the other axes."""
        try:
            self._series.finish([config])
        except TrialsGivenUpError as error:
            logger.warning("%s is left unfinished. %s", config.output_dir, error)

    def _config_of(self, folder: Path, vary: str | None) -> RunConfig:
        """The sample of videos that a stress test draws is that of its examples, and none of each run."""
        videos = "none" if self._config.videos == "sample" else self._config.videos
        return replace(self._config, output_dir=folder, vary=vary, videos=videos)
