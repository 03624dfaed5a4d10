"""Finding a user's policy, transform, metric or task by its name."""

import importlib
import pickle
import sys
from collections.abc import Callable, Mapping
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from robotrial.errors import InputError, describe, unknown

GROUPS = {
    "policy": "robotrial.policies",
    "transform": "robotrial.transforms",
    "metric": "robotrial.metrics",
    "task": "robotrial.tasks",
}
_HOW = "Name it as package.module:Name, in a module that is installed or in the working directory."

objects: dict[str, bytes] = {}
"""The classes and functions of this process that another could not import, pickled, by name. Never from a file."""


def name_of(value: Callable[..., Any]) -> str:
    """The name under which `load` finds a class or function, also in a worker.

    One from a script, a notebook or the inside of a function is sent to the workers whole.
    """
    module = getattr(value, "__module__", "__main__")
    attribute = getattr(value, "__qualname__", type(value).__qualname__)
    name = f"{module}:{attribute}"
    if module == "__main__" or getattr(sys.modules.get(module), attribute, None) is not value:
        import cloudpickle  # Only such runs wait for it.

        try:
            objects[name] = cloudpickle.dumps(value)
        except Exception as error:
            raise InputError(f"{attribute} cannot be sent to the workers ({describe(error)}). {_HOW}") from error
    return name


def locate(kind: str, name: str, built_in: Mapping[str, str] | None = None) -> tuple[str, str]:
    """The module and attribute that `name` stands for: a built-in, an entry point or `package.module:Name`.

    Nothing is imported. Modules in the working directory are found too.
    """
    if ":" not in name:
        known = {point.name: point.value for point in entry_points(group=GROUPS[kind])} | dict(built_in or {})
        if name not in known:
            raise unknown(kind, name, [*known, "package.module:Name"])
        name = known[name]
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    module, _, attribute = name.partition(":")
    package = module.partition(".")[0]
    if name in objects:
        return module, attribute
    if not package or (package not in sys.modules and find_spec(package) is None):
        raise InputError(f"Cannot find the module of the {kind} {name!r}. {_HOW}")
    return module, attribute


def load(kind: str, name: str, built_in: Mapping[str, str] | None = None) -> Any:
    module, attribute = locate(kind, name, built_in)
    try:
        if name in objects:
            return pickle.loads(objects[name])
        return getattr(importlib.import_module(module), attribute)
    except Exception as error:
        raise InputError(f"Cannot load the {kind} {name!r} ({describe(error)}). {_HOW}") from error
