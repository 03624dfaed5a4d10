"""The batched `World` interface, and one subpackage per simulator."""

import re
from importlib.metadata import entry_points

from robotrial import caches, extras, plugins
from robotrial.config import RunConfig, flag
from robotrial.errors import InputError
from robotrial.worlds.base import Task
from robotrial.worlds.gym.registry import is_gym_id
from robotrial.worlds.isaac import is_isaac_id
from robotrial.worlds.robosuite.libero import is_libero_name


def open_task(config: RunConfig) -> Task:
    """The task that a run's configuration names."""
    caches.redirect_unwritable()
    if _is_isaac(config):
        from robotrial.worlds.isaac.task import IsaacTask

        _refuse_robosuite_options(config)
        return IsaacTask(config)
    sources = (config.dataset_path, config.problem, config.episode_set, config.task or config.replay_state_root)
    if sum(source is not None for source in sources) != 1:
        raise InputError(
            "Give exactly one of --dataset-path, --problem, --episode-set and --task (or --replay-state-root), "
            "as in --problem stack3."
        )
    if (config.task is None or _is_robosuite_name(config.task) or is_libero_name(config.task)) and (
        config.task_args != RunConfig.task_args or config.success_key != RunConfig.success_key
    ):
        raise InputError("--task-args and --success-key are for a Gymnasium id, as in --task Env-v0. Leave them out.")
    if config.dataset_path or config.episode_set or config.problem is not None:
        extras.require("blocks")
        from robotrial.worlds.blocks.task import BlocksTask

        _refuse_robosuite_options(config)
        return BlocksTask(config)
    if config.init_after_hl_action:
        raise InputError("--init-after-hl-action needs demonstrations, and a --task has none. Use --dataset-path.")
    if config.task and is_libero_name(config.task):
        from robotrial.worlds.robosuite.libero.task import LiberoTask

        return LiberoTask(config)
    if config.task is None or config.replay_state_root or _is_robosuite_name(config.task):
        from robotrial.worlds.robosuite.task import RobosuiteTask

        return RobosuiteTask(config)
    if is_gym_id(config.task):
        extras.require("gym")
        from robotrial.worlds.gym.task import GymTask

        _refuse_robosuite_options(config)
        return GymTask(config)
    task = plugins.load("task", config.task)
    if not (isinstance(task, type) and issubclass(task, Task)):
        raise InputError(f"--task {config.task} must name a subclass of robotrial.Task.")
    return task(config)


def _refuse_robosuite_options(config: RunConfig) -> None:
    for name in ("robosuite_args", "repair_masses", "stages", "save_episodes"):
        if getattr(config, name) != getattr(RunConfig, name):
            raise InputError(f"{flag(name)} is for RoboCasa and robosuite tasks. Leave it out.")


def _is_isaac(config: RunConfig) -> bool:
    """Unlike any other --task, such a one may take its starts from a --dataset-path."""
    name, others = config.task, (config.problem, config.episode_set, config.replay_state_root)
    if not name or any(item is not None for item in others) or is_libero_name(name) or _is_robosuite_name(name):
        return False
    return is_gym_id(name) and is_isaac_id(name)


def _is_robosuite_name(name: str) -> bool:
    return bool(re.fullmatch("[A-Z][A-Za-z0-9]*", name)) and not entry_points(group=plugins.GROUPS["task"], name=name)
