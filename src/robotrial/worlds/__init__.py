"""The batched `World` interface, and one subpackage per simulator."""

from robotrial import extras, plugins
from robotrial.config import RunConfig
from robotrial.errors import InputError
from robotrial.worlds.base import Task


def open_task(config: RunConfig) -> Task:
    """The task that a run's configuration names."""
    if sum(source is not None for source in (config.dataset_path, config.problem, config.task)) != 1:
        raise InputError("Give exactly one of --dataset-path, --problem and --task, as in --problem stack3.")
    if config.task is None:
        extras.require("blocks")
        from robotrial.worlds.blocks.task import BlocksTask

        return BlocksTask(config)
    task = plugins.load("task", config.task)
    if not (isinstance(task, type) and issubclass(task, Task)):
        raise InputError(f"--task {config.task} must name a subclass of robotrial.Task.")
    return task(config)
