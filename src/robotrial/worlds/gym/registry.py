"""From the value of `--task` to a registered environment, and its arguments."""

import re
from difflib import get_close_matches
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec
from typing import Any

from robotrial.config.text import parse_object
from robotrial.core.task import Task
from robotrial.helpers import extras, plugins
from robotrial.helpers.errors import InputError, describe
from robotrial.worlds.gym.versions import require_gymnasium, require_isaac_lab

_ISAAC_MODULES = {"isaaclab", "isaaclab_tasks", "isaacsim", "omni", "carb", "pxr"}


def is_gym_id(name: str) -> bool:
    """Whether `name` is meant as an environment's id, and not as a `Task` class."""
    module, colon, last = name.rpartition(":")
    if not colon:
        is_plugin = bool(entry_points(group=plugins.GROUPS["task"], name=name))
        return not is_plugin and bool(re.search(r"-v\d+$|/", name) or find_spec("gymnasium"))
    if not last.isidentifier():
        return bool(last)
    found = getattr(_import(module, name), last, None)
    if isinstance(found, type) and issubclass(found, Task):
        return False
    # An id need not have a version, and is often the name of the environment's class too.
    return bool(find_spec("gymnasium")) and _lookup(last) is not None


def find_environment(name: str) -> Any:
    """The `EnvSpec` of `Env-v0` or `module:Env-v0`. Without a version it is the latest."""
    extras.require("gym")
    require_gymnasium()
    from gymnasium import registry

    module, colon, env_id = name.rpartition(":")
    if colon:
        _import(module, name)
    if (spec := _lookup(env_id)) is not None:
        return spec
    known = [*registry, *entry_points(group=plugins.GROUPS["task"]).names]
    by_case = {item.lower(): item for item in known}
    close = get_close_matches(env_id.lower(), by_case, n=1)
    raise InputError(
        f"Unknown task {name!r}.{f' Did you mean {by_case[close[0]]!r}?' if close else ''} Name a Gymnasium "
        "environment with the module that registers it, as in my_package:Reach-v0, or a Task as package.module:Name."
    )


def parse_task_args(text: str) -> dict[str, Any]:
    return parse_object("task_args", text, '{"reward_type": "sparse"}')


def _lookup(env_id: str) -> Any:
    from gymnasium import registry

    versions = [spec for key, spec in registry.items() if re.sub(r"-v\d+$", "", key) == env_id]
    return registry.get(env_id) or max(versions, key=lambda spec: spec.version or 0, default=None)


def _import(module: str, name: str) -> Any:
    plugins.locate("task", name)
    try:
        return import_module(module)
    except Exception as error:
        if isinstance(error, ImportError) and str(error.name).partition(".")[0] in _ISAAC_MODULES:
            require_isaac_lab()  # Before version 3, a task cannot be imported until Isaac Sim has been started.
        raise InputError(f"Cannot load the task {name!r} ({describe(error)}). Check the module {module}.") from error
