"""Gymnasium's entry in the registry of worlds."""

from typing import TYPE_CHECKING

from robotrial.config.common import CommonOptions
from robotrial.core.protocol import Correction
from robotrial.core.simulator import Simulator
from robotrial.helpers import extras
from robotrial.worlds.gym.options import GymOptions

if TYPE_CHECKING:
    from robotrial.core.task import Task


class GymSimulator(Simulator):
    """Offers every environment of Gymnasium's registry. It is asked last, and explains a name that nobody has."""

    options = GymOptions
    rank = 3
    corrections = (
        Correction(
            world="gymnasium",
            version=2,
            rule=(
                "a Gymnasium environment's evaluate() runs once a step, an action that it rejects is a failure, "
                "and a policy that asks for images gets them"
            ),
        ),
    )

    def offers(self, config: CommonOptions) -> bool:
        """Whether `config` names only a task, and that is meant as the id of an environment."""
        from robotrial.worlds.gym.registry import is_gym_id

        return config.sources == {"task"} and is_gym_id(str(config.task))

    def open(self, config: GymOptions) -> "Task":
        """The environment that `config` names, as a task. Raises `InputError` if Gymnasium is not installed."""
        extras.require("gym")
        from robotrial.worlds.gym.task import GymTask

        return GymTask(config)
