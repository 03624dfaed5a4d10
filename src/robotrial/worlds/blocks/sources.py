"""Opening the source of episodes that a run's options name: a dataset, an episode set or a PDDL problem."""

from pathlib import Path
from typing import TYPE_CHECKING

from robotrial.config.text import flag
from robotrial.helpers.errors import InputError, unknown
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.episode_set import EpisodeSet
from robotrial.worlds.blocks.episodes.problem import is_problem_file
from robotrial.worlds.blocks.episodes.sampling import ProblemSource
from robotrial.worlds.blocks.options import BlocksOptions

if TYPE_CHECKING:
    from robotrial.worlds.blocks.episodes.dataset import DatasetSource

_FIXED_BY_EPISODE_SET = ("init_after_hl_action", "robot_id")


def open_source(config: BlocksOptions) -> "DatasetSource | EpisodeSet | ProblemSource":
    """The episodes that `config` names. Raises `InputError` for an option that this kind of source cannot follow."""
    if config.blocksworld and not (config.problem and is_problem_file(config.problem)):
        raise InputError("--blocksworld says how a .pddl file is read. Name one with --problem, or leave it out.")
    if config.dataset_path is not None:
        return _open_dataset(config.dataset_path, config)
    if config.episode_set is not None:
        return _open_episode_set(config.episode_set, config)
    return _open_problem(str(config.problem), config)


def _open_dataset(path: Path, config: BlocksOptions) -> "DatasetSource":
    from robotrial.worlds.blocks.episodes.dataset import DatasetSource  # Workers never need pyarrow.

    return DatasetSource(
        path,
        config.robot_id,
        config.scene_preset,
        config.init_after_hl_action,
        verify=config.verify_scene,
        replay=config.replay,
    )


def _open_episode_set(path: Path, config: BlocksOptions) -> EpisodeSet:
    for name in _FIXED_BY_EPISODE_SET:
        if getattr(config, name):
            raise InputError(f"An episode set fixes its starts and its robot. Leave out {flag(name)}.")
    return EpisodeSet(path, _chosen_preset(config))


def _open_problem(problem: str, config: BlocksOptions) -> ProblemSource:
    if config.init_after_hl_action:
        raise InputError("--init-after-hl-action needs demonstrations, and --problem has none. Use --dataset-path.")

    robot_id = (config.robot_id or workcell.DEFAULT_ROBOT).lower()
    if robot_id not in workcell.ROBOTS:
        raise unknown("robot id", robot_id, workcell.ROBOTS)
    preset = _chosen_preset(config) or workcell.DEFAULT_PRESET
    return ProblemSource(
        problem,
        config.seed,
        workcell.ROBOTS[robot_id],
        preset,
        tied_ranges=config.problem_ranges == "tied",
        as_blocksworld=config.blocksworld,
        raised_by=config.eval_table_z_offset,
    )


def _chosen_preset(config: BlocksOptions) -> str | None:
    if not config.scene_preset:
        return None
    if config.scene_preset.lower() not in workcell.PRESETS:
        raise unknown("scene id", config.scene_preset, workcell.PRESETS)
    return config.scene_preset.lower()
