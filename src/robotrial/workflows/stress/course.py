"""The course of a stress test, from its request to its result. It is the same whether runs are played or only read."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from robotrial.comparison.loading import load_run
from robotrial.comparison.model import Run
from robotrial.comparison.robustness.conclusion import conclude
from robotrial.comparison.robustness.ladder import Curves, catch_up, sweep_axes
from robotrial.comparison.robustness.levels import PairedLevel
from robotrial.comparison.robustness.model import Level, PolicyResult, StressResult
from robotrial.comparison.robustness.verdicts import judge_policy
from robotrial.helpers.errors import InputError
from robotrial.outputs.commands import resume_command
from robotrial.results.database import has_store
from robotrial.results.store import open_store
from robotrial.rollout.varied_trials import REACHED
from robotrial.variations.axes import IMAGE_SIZES
from robotrial.variations.images import AXES_IN_PIXELS
from robotrial.workflows.stress.request import PLAIN, RESULT_FILE, Request, read_request
from robotrial.workflows.stress.search_files import SEARCH, read_progress


class PolicyRuns:
    """Reads the runs of one policy in a stress test.

    Args:
        request: What the stress test was asked to do.
        folder: The stress test's folder.
        name: The policy's name.
    """

    def __init__(self, request: Request, folder: Path, name: str) -> None:
        self._axes = {axis.ladder.name: axis for axis in request.axes}
        self._stress_folder = folder
        self._is_searched = request.search is not None
        self.folder = request.policy_folders(folder)[name]

    def plain(self) -> Run:
        """The plain run."""
        return self._load(self.folder / PLAIN)

    def levels(self, plain: Run, wanted: list[tuple[str, Level]]) -> list[PairedLevel]:
        """The run of each of these levels, after the name of its axis, held against the plain run."""
        pairs = []
        for name, level in wanted:
            folder = self._level_folder(name, level)
            pairs.append(PairedLevel(plain, self._load(folder), _has_reached(folder, name)))
        return pairs

    def complete(self, result: PolicyResult) -> PolicyResult:
        """The policy's result with all that follows the sweep."""
        if not self._is_searched:
            return result
        progress = read_progress(self.folder / SEARCH)
        if progress is None or progress.result is None:
            raise _unfinished(self._stress_folder)
        return replace(result, search=progress.result_in(self.folder / SEARCH))

    def _level_folder(self, name: str, level: Level) -> Path:
        return self.folder / self._axes[name].folder_name(level)

    def _load(self, folder: Path) -> Run:
        if not has_store(folder):
            raise _unfinished(self._stress_folder)
        return load_run(folder)


def _unfinished(folder: Path) -> InputError:
    return InputError(f"The stress test in {folder} is not finished. Finish it with: {resume_command(folder)}")


def _has_reached(folder: Path, axis: str) -> bool:
    """Whether an axis has reached the policy in any scored trial of a run. Without one, it may have."""
    has_scores = False
    with open_store(folder) as store:
        for record in store.records():
            if record["success"] is None:
                continue
            has_scores = True
            if record["variations"][axis].get(REACHED, True):
                return True
    return not has_scores


def follow(
    request: Request, folder: Path, open_runs: Callable[[str], AbstractContextManager[PolicyRuns]]
) -> StressResult:
    """Go through a stress test. `open_runs` gives the runs of the policy that it is named.

    Only one policy is open at a time, so two models never need memory together. Each sweeps the axes as it would
    alone. Each also plays the levels that the other has chosen, for which the first is opened once more.
    """
    names = list(request.policies.values())
    plains: dict[str, Run] = {}
    curves: dict[str, Curves] = {}
    results: dict[str, PolicyResult] = {}

    for name in [*names, *names[:-1]]:
        with open_runs(name) as runs:
            plains[name] = runs.plain()
            play = partial(runs.levels, plains[name])
            if name not in curves:
                curves[name] = sweep_axes(request.ladders, play)
            for other_curves in curves.values():
                catch_up(curves[name], other_curves, play)

            if len(curves) == len(names):
                judged = judge_policy(name, plains[name], request.ladders, curves[name], request.n_tests)
                results[name] = runs.complete(judged)

    policies = [(results[name], plains[name], curves[name]) for name in names]
    result = conclude(folder, policies, request.n_tests, request.options["vary"])
    return replace(result, warnings=(*result.warnings, *_unlike_image_sizes(list(curves.values()))))


def _unlike_image_sizes(curves: list[Curves]) -> Iterator[str]:
    """A warning for each axis that counts in pixels, if the policies got their images at different sizes."""
    for axis in AXES_IN_PIXELS:
        sizes = {_image_sizes(pair.varied.folder, axis) for own in curves for pair in own.get(axis, {}).values()}
        if len(sizes - {None}) > 1:
            yield (
                f"The policies get images of different sizes, so a level of {axis} is not the same for both. "
                "Give them one --image-size."
            )


def _image_sizes(folder: Path, axis: str) -> frozenset[tuple[int, ...]] | None:
    """The sizes of the images that an axis has changed in a run's first trial that had any."""
    with open_store(folder) as store:
        for record in store.records():
            by_camera = record.get("variations", {}).get(axis, {}).get(IMAGE_SIZES)
            if by_camera:
                return frozenset(map(tuple, by_camera.values()))
    return None


def load_stress(folder: str | Path) -> StressResult:
    """The result of the finished stress test in this folder. It needs neither the policy nor the simulator.

    Raises:
        InputError: If the folder holds none, or one that is not finished.
    """
    path = Path(folder).expanduser()
    request = read_request(path)
    if not (path / RESULT_FILE).is_file():
        raise _unfinished(path)
    return follow(request, path, lambda name: nullcontext(PolicyRuns(request, path, name)))
