"""What a stress test will do. Bad input is refused here, before the first trial."""

import logging
import math
from collections.abc import Sequence, Sized
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from robotrial.config.text import flag
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import is_occupied
from robotrial.helpers.hashing import digest
from robotrial.results.averaging import TASK, listed_episodes
from robotrial.runner import resume_checks
from robotrial.runner.config import RunConfig
from robotrial.runner.folder import has_begun
from robotrial.runner.parts import PartCache
from robotrial.runner.plan import Plan, make_plan, name_of_policy
from robotrial.workflows.checkpoints import PLACEHOLDER, SweepConfig, name_entries
from robotrial.workflows.stress.axes import Axes, SweptAxis, choose_axes
from robotrial.workflows.stress.request import PLAIN, Request, is_stress_folder, read_request
from robotrial.workflows.stress.search_space import check_search

logger = logging.getLogger(__name__)

DEFAULT_SCENES = 50
"""About how many scenes are played where they are sampled or those of a benchmark, unless an option chooses them."""
MAX_REFINE = 20

_CHOOSING_EPISODES = ("num_episodes", "episodes_per_task", "episode_indices", "per_object", "expected_episodes")
_OF_A_RUN_ALONE = {
    "baseline": "Each level is held against the plain run. To compare two policies, list both: robotrial stress A B",
    "stop_when_decided": "Each level is played on all scenes",
    "fail_on_regression": "Read the verdicts from stress.json",
    "wandb": "Log any one level afterwards: robotrial report LEVEL_FOLDER --wandb",
    "save_diagnostic_plots": "Draw them for one level: robotrial run --vary AXIS=LEVEL --save-diagnostic-plots",
}
"""The options that a stress test does not take, and what the user can do instead."""
_OWN_POLICY = ""
"""The key of the policy that the options name."""


@dataclass(frozen=True)
class StressPlan:
    """A request that has been checked."""

    request: Request
    plain: Plan
    """The plan of the first policy's plain run."""
    configs: dict[str, RunConfig]
    """The options of each policy's runs, by its name."""
    is_begun: bool
    """Whether its folder holds trials of an earlier call."""

    @property
    def max_trials(self) -> int:
        """The most trials that it can play."""
        of_one_policy = (1 + self.request.n_tests) * self.plain.num_trials + (self.request.search or 0)
        return len(self.configs) * of_one_policy

    def describe(self) -> dict[str, Any]:
        """What `robotrial stress --dry-run` prints."""
        axes = [
            {
                "name": ladder.name,
                "unit": ladder.unit,
                "levels": list(ladder.listed),
                "levels_at_most": ladder.max_levels(len(self.configs)),
            }
            for ladder in self.request.ladders
        ]
        return {
            "policies": list(self.configs),
            "trials_at_most": self.max_trials,
            "trials_per_level": self.plain.num_trials,
            "axes": axes,
            "protocol": self.plain.protocol,
            "protocol_sha256": digest(self.plain.protocol),
            "notes": self.plain.notes,
            "config": self.plain.config.to_json(),
        }


def plan_stress(
    config: RunConfig,
    checkpoints: Sequence[str | Path],
    axes: Axes | None,
    refine: int,
    search: int | None,
    policy_name: str | None = None,
) -> StressPlan:
    """Check the input, and join it with what an earlier call has asked for in the same folder.

    The arguments are those of `robotrial.stress`. `policy_name` is what a policy object is called.

    Raises:
        InputError: For bad input, and for a folder that holds anything but a stress test of the same runs.
    """
    _check_options(config, refine)
    earlier = _earlier_request(config.output_dir)
    if earlier is not None and search is None:
        search = earlier.search
    names, configs = _policies(config, checkpoints, policy_name, earlier)

    parts = PartCache()
    first_plan = make_plan(next(iter(configs.values())), open_part=parts.open)
    shared = _default_size(first_plan, leaves_some=search is not None) | _background(first_plan)
    configs = {name: own_config.updated(shared) for name, own_config in configs.items()}
    config = config.updated(shared)
    plans = [make_plan(own_config, open_part=parts.open) for own_config in configs.values()]

    swept = choose_axes(axes, plans[0].tasks, config.vary)
    chosen = [] if axes is None else swept
    if earlier is not None:
        swept = _joined(earlier.axes, swept, chosen)
    swept = _playable(swept, chosen, list(configs.values()), parts)
    if not swept and search is None:
        raise InputError("There is no axis to sweep. Name some with --axes, or search for failures with --search.")

    request = Request(
        options=replace(config, output_dir=None).to_json(),
        checkpoints=list(map(str, checkpoints)),
        policies=names,
        axes=swept,
        refine=refine,
        search=search,
        working_directory=str(Path.cwd()),
    )
    if config.output_dir is not None:
        for folder, plan in zip(request.policy_folders(config.output_dir).values(), plans, strict=True):
            if has_begun(folder / PLAIN):
                resume_checks.check_same(folder / PLAIN, plan.config, plan.protocol)
    if search is not None:
        folders = [] if config.output_dir is None else list(request.policy_folders(config.output_dir).values())
        check_search(search, next(iter(configs.values())), plans[0], swept, folders)
    return StressPlan(request, plans[0], configs, is_begun=earlier is not None)


def _check_options(config: RunConfig, refine: int) -> None:
    for name, advice in _OF_A_RUN_ALONE.items():
        if config.is_given(name):
            raise InputError(f"robotrial stress takes no {flag(name)}. {advice}.")
    if not (isinstance(refine, int) and 0 <= refine <= MAX_REFINE):
        raise InputError(f"--refine is {refine!r}. It takes a whole number from 0 to {MAX_REFINE}.")


def _earlier_request(folder: Path | None) -> Request | None:
    """What an earlier call has asked for in this folder. One that played no trial leaves nothing to keep."""
    if folder is None:
        return None
    if not is_stress_folder(folder):
        if is_occupied(folder):
            raise InputError(f"{folder} is neither empty nor a stress test's folder. Choose another --output-dir.")
        return None

    request = read_request(folder)
    has_trials = any(has_begun(own_folder / PLAIN) for own_folder in request.policy_folders(folder).values())
    return request if has_trials else None


def _policies(
    config: RunConfig, checkpoints: Sequence[str | Path], policy_name: str | None, earlier: Request | None
) -> tuple[dict[str, str], dict[str, RunConfig]]:
    """The name of each policy by its key, and the options of its runs by its name."""
    if isinstance(checkpoints, str | Path) or len(checkpoints) > 2 or not all(map(str, checkpoints)):
        raise InputError("A stress test takes a list of one or two policies, as in: robotrial stress old new ...")

    if checkpoints:
        SweepConfig(**config.values())  # It refuses options that leave no place for a checkpoint.
        entries = name_entries(checkpoints, config, Path(), dict(earlier.policies if earlier else {}))
        if len(entries) < len(checkpoints):
            raise InputError(f"{checkpoints[0]} and {checkpoints[1]} are the same policy. Name it once.")
        names = {key: entry.folder.name for key, entry in entries.items()}
        configs = {entry.folder.name: entry.config for entry in entries.values()}
    elif PLACEHOLDER in (config.serve or ""):
        raise InputError(f"--serve has {PLACEHOLDER}. List one or two, as in: robotrial stress old new --serve ...")
    else:
        name = policy_name or name_of_policy(config)
        names = {_OWN_POLICY: name}
        configs = {name: config}

    if earlier is not None and earlier.policies.keys() != names.keys():
        raise InputError(
            f"{config.output_dir} holds a stress test of {' and '.join(earlier.policies.values())}. "
            "Name its policies as before, or choose another --output-dir."
        )
    return names, configs


def _default_size(plan: Plan, leaves_some: bool) -> dict[str, int]:
    """The option that keeps the plain run at about `DEFAULT_SCENES` scenes.

    A dataset or a saved set stays whole, unless a search needs the rest of it: `leaves_some`.
    """
    config = plan.config
    is_chosen = config.smoke_test or any(map(config.is_given, _CHOOSING_EPISODES))
    if is_chosen or len(plan.episode_indices) <= DEFAULT_SCENES:
        return {}

    tasks: Sized = listed_episodes(plan.protocol)
    is_suite = config.sources == {"task"} and plan.source.indices is not None
    if is_suite and not tasks:
        tasks = {plan.source.load(index).groups().get(TASK) for index in plan.episode_indices}
    if tasks:
        return {"episodes_per_task": math.ceil(DEFAULT_SCENES / len(tasks))}
    if plan.source.indices is None or leaves_some:
        return {"num_episodes": DEFAULT_SCENES}
    return {}


def _background(plan: Plan) -> dict[str, str | None]:
    """The `vary` of all runs, if a benchmark's file sets it. A level's own `vary` would otherwise take its place."""
    variations = {part.config.vary for part in plan.parts}
    if len(variations) > 1:
        raise InputError("The benchmark varies its tasks in different ways. Give all one --vary, or stress each alone.")
    return {"vary": variations.pop()} if variations else {}


def _playable(
    axes: list[SweptAxis], chosen: list[SweptAxis], configs: list[RunConfig], parts: PartCache
) -> list[SweptAxis]:
    """Plan the runs of each axis, as a level may not suit the episodes or the options.

    Such an axis is refused if `--axes` has `chosen` it, and is otherwise left out with a warning.
    """
    playable = []
    for axis in axes:
        levels = axis.ladder.listed if axis.ladder.has_names else axis.ladder.listed[-1:]
        try:
            for config, level in product(configs, levels):
                make_plan(replace(config, vary=axis.vary(level, config.vary)), open_part=parts.open)
        except InputError as error:
            if axis in chosen:
                raise
            logger.warning("The axis %s is left out. %s", axis.ladder.name, error)
        else:
            playable.append(axis)
    return playable


def _joined(earlier: list[SweptAxis], wanted: list[SweptAxis], chosen: list[SweptAxis]) -> list[SweptAxis]:
    """The axes of both calls. One that `--axes` has `chosen` again takes its new levels."""
    by_name = {axis.ladder.name: axis for axis in earlier}
    for axis in wanted:
        if axis in chosen or axis.ladder.name not in by_name:
            by_name[axis.ladder.name] = axis
    return list(by_name.values())
