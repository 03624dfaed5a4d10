"""Finding the environment that `--task` names in Gymnasium's registry, and reading its `--task-args`."""

import re
from difflib import get_close_matches
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from robotrial.config.text import parse_object
from robotrial.core.task import Task
from robotrial.helpers import extras, plugins
from robotrial.helpers.errors import InputError, describe
from robotrial.worlds.gym.headless import set_up_without_display
from robotrial.worlds.gym.versions import require_gymnasium
from robotrial.worlds.registry import benchmark_names, refuse_benchmark

_VERSION_SUFFIX = re.compile(r"-v\d+$")


def is_gym_id(name: str) -> bool:
    """Whether a --task is meant as an environment's id, and not as a `Task` class. This may import its module."""
    module_name, colon, attribute = name.rpartition(":")
    if not colon:
        if name in plugins.registered("task"):
            return False
        has_form_of_id = "/" in name or _VERSION_SUFFIX.search(name) is not None
        return has_form_of_id or _has_gymnasium()

    if not attribute.isidentifier():  # No class has such a name.
        return attribute != ""
    candidate = getattr(_import(module_name, name), attribute, None)
    if isinstance(candidate, type) and issubclass(candidate, Task):
        return False
    # An id need not have a version, and is often the name of the environment's class too.
    return _has_gymnasium() and _look_up(attribute) is not None


def find_environment(name: str) -> Any:
    """The `EnvSpec` of `Env-v0` or `module:Env-v0`. An id without a version means the latest.

    Raises:
        InputError: If Gymnasium is missing or too old, if the module cannot be imported, or if the id is unknown.
    """
    extras.require("gym")
    require_gymnasium()

    module_name, colon, env_id = name.rpartition(":")
    if colon:
        _import(module_name, name)  # This registers its environments.
    spec = _look_up(env_id)
    if spec is None:
        refuse_benchmark(name)
        raise InputError(
            f"Unknown task {name!r}.{_suggestion(env_id)} Name a Gymnasium environment with the module that "
            "registers it, as in my_package:Reach-v0, or a Task as package.module:Name. "
            "For a task that ToyBlocks has generated, give its --dataset-path or --problem in place of --task."
        )
    return spec


def parse_task_args(text: str) -> dict[str, Any]:
    """The JSON object of `--task-args`. Raises `InputError` if the text is none."""
    return parse_object("task_args", text, '{"reward_type": "sparse"}')


def _has_gymnasium() -> bool:
    return find_spec("gymnasium") is not None


def _look_up(env_id: str) -> Any:
    """The `EnvSpec` with exactly this id, or else the latest version of it, or `None`."""
    from gymnasium import registry

    if env_id in registry:
        return registry[env_id]
    versions = [spec for known_id, spec in registry.items() if _VERSION_SUFFIX.sub("", known_id) == env_id]
    return max(versions, key=lambda spec: spec.version or 0, default=None)


def _suggestion(env_id: str) -> str:
    """A question that names the known task most like `env_id`, or an empty text if none is."""
    from gymnasium import registry

    known_names = [*registry, *benchmark_names(), *plugins.registered("task")]
    by_lower_case = {name.lower(): name for name in known_names}
    matches = get_close_matches(env_id.lower(), by_lower_case, n=1)
    if not matches:
        return ""
    return f" Did you mean {by_lower_case[matches[0]]!r}?"


def _import(module_name: str, task: str) -> ModuleType:
    """Import the module that a --task names. If that fails, its exception is the cause of the `InputError`."""
    if find_spec("isaaclab") is None:  # Isaac Lab has renderers of its own, and imports MuJoCo only to simulate.
        set_up_without_display()
    plugins.locate("task", task)  # It also finds modules in the working directory.
    try:
        return import_module(module_name)
    except Exception as error:
        raise InputError(
            f"Cannot load the task {task!r} ({describe(error)}). Check the module {module_name}."
        ) from error
