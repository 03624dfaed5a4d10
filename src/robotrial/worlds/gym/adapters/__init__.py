"""The environments that `--task` knows by a name of their own. Every command imports this, so it imports none."""

import re
from importlib import import_module
from typing import TYPE_CHECKING

from robotrial.worlds.gym.options import GymTaskOptions

if TYPE_CHECKING:
    from robotrial.worlds.gym.adapters.base import Adapter

_CLASSES = {
    "pusht": "pusht:PushT",
    r"aloha-[\w-]+": "aloha:Aloha",
    r"maniskill-[\w-]+": "maniskill:ManiSkill",
    r"metaworld-[\w-]+": "metaworld:MetaWorld",
}
"""By a pattern for the task's name in lower case: the module of this package and the class that have it."""


def has_adapter(task: str) -> bool:
    """Whether a `--task` is the name of an adapter, in any letter case."""
    return _class_path(task) is not None


def open_adapter(config: GymTaskOptions) -> "Adapter | None":
    """The adapter that `--task` names. `None` if it names none."""
    class_path = _class_path(str(config.task))
    if class_path is None:
        return None
    module_name, _, class_name = class_path.partition(":")
    module = import_module(f"{__name__}.{module_name}")
    adapter: Adapter = getattr(module, class_name)(config)
    return adapter


def _class_path(task: str) -> str | None:
    for pattern, class_path in _CLASSES.items():
        if re.fullmatch(pattern, task.lower()):
            return class_path
    return None
