"""Isaac Lab's entry in the registry of worlds."""

from typing import TYPE_CHECKING

from robotrial.config.common import CommonOptions
from robotrial.core.protocol import Correction
from robotrial.core.simulator import Simulator
from robotrial.helpers.errors import InputError
from robotrial.worlds.isaac.options import IsaacOptions

if TYPE_CHECKING:
    from robotrial.core.task import Task


class IsaacSimulator(Simulator):
    """Offers the tasks that are registered with an Isaac Lab configuration. Their starts may come from a dataset."""

    options = IsaacOptions
    unread_options = ("collision", "problem_ranges", "verify_scene")
    rank = 2
    corrections = (
        Correction(
            world="isaaclab",
            version=2,
            rule=(
                "an Isaac Lab task's evaluate() runs no more often than in a plain loop, its time-outs end a trial, "
                "and the tolerances of its PDDL goals follow the size of its cubes"
            ),
        ),
    )

    def offers(self, config: CommonOptions) -> bool:
        """Whether `config` names an Isaac Lab task, alone or with a dataset."""
        from robotrial.worlds.gym.registry import is_gym_id
        from robotrial.worlds.isaac.installation import is_isaac_import_error, require_isaac_lab

        if config.sources not in ({"task"}, {"task", "dataset_path"}):
            return False

        name = str(config.task)
        try:
            return is_gym_id(name) and is_isaac_id(name)
        except InputError as error:
            if is_isaac_import_error(error.__cause__):
                require_isaac_lab()  # Before version 3, a task cannot be imported until Isaac Sim has been started.
            raise

    def open(self, config: IsaacOptions) -> "Task":
        """The Isaac Lab task that `config` names."""
        from robotrial.worlds.isaac.task import IsaacTask

        return IsaacTask(config)


def is_isaac_id(name: str) -> bool:
    """Whether a Gymnasium id is an Isaac Lab task. Each registers its configuration, so this imports no Isaac Lab."""
    from robotrial.worlds.gym.registry import find_environment

    return "env_cfg_entry_point" in find_environment(name).kwargs
