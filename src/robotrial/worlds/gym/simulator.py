"""Gymnasium's entry in the registry of worlds."""

from typing import TYPE_CHECKING

from robotrial.config.common import CommonOptions
from robotrial.core.protocol import Correction
from robotrial.core.simulator import Simulator
from robotrial.helpers import extras
from robotrial.worlds.gym.adapters import has_adapter, open_adapter
from robotrial.worlds.gym.options import GymTaskOptions

if TYPE_CHECKING:
    from robotrial.core.task import Task


class GymSimulator(Simulator):
    """Offers every environment of Gymnasium's registry. It is asked last, and explains a name that nobody has."""

    options = GymTaskOptions
    unread_options = ("collision",)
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
        Correction(
            world="gymnasium",
            version=3,
            rule="the pictures of a MuJoCo environment no longer turn black when another trial of its worker ends",
        ),
    )

    def has_task(self, name: str) -> bool:
        """Whether `name` is that of an adapter, such as PushT."""
        return has_adapter(name)

    def offers(self, config: CommonOptions) -> bool:
        """Whether `config` names only a task, and that has an adapter or is meant as the id of an environment."""
        from robotrial.worlds.gym.registry import is_gym_id

        if config.sources != {"task"}:
            return False
        name = str(config.task)
        return has_adapter(name) or is_gym_id(name)

    def open(self, config: GymTaskOptions) -> "Task":
        """The environment that `config` names, as a task. Raises `InputError` if its packages are not installed."""
        open_adapter(config)  # An adapter names its own package, which brings Gymnasium with it.
        extras.require("gym")
        from robotrial.worlds.gym.task import GymTask

        return GymTask(config)
