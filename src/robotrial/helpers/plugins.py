"""The registries: finding a world, task, benchmark, policy, wire format, loader, transform, metric or axis by name.

A name is that of a built-in, that of an entry point of an installed package, or `package.module:Name`.
"""

import importlib
import pickle
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from robotrial.helpers.errors import InputError, describe, unknown

GROUPS = {
    "world": "robotrial.worlds",
    "task": "robotrial.tasks",
    "benchmark": "robotrial.benchmarks",
    "policy": "robotrial.policies",
    "wire format": "robotrial.wire_formats",
    "model loader": "robotrial.model_loaders",
    "transform": "robotrial.transforms",
    "metric": "robotrial.metrics",
    "axis": "robotrial.axes",
}
"""The group of entry points for each kind of plugin."""
_HOW = "Name it as package.module:Name, in a module that is installed or in the working directory."

objects: dict[str, bytes] = {}
"""The classes and functions of this process that another could not import, pickled, by name. Never from a file."""


def registered(kind: str, built_in: Mapping[str, str] | None = None) -> dict[str, str]:
    """The `package.module:Name` of each plugin of a kind, by its short name. Nothing is imported."""
    points = _entry_points(tuple(sys.path)).select(group=GROUPS[kind])
    installed = {point.name: point.value for point in points}
    return installed | dict(built_in or {})


def locate(kind: str, name: str, built_in: Mapping[str, str] | None = None) -> tuple[str, str]:
    """The module and the attribute that a plugin's `name` stands for.

    Nothing is imported. Modules in the working directory are found too.
    """
    if ":" not in name:
        known = registered(kind, built_in)
        if name not in known:
            raise unknown(kind, name, [*known, "package.module:Name"])
        name = known[name]

    # Any folder there would pass for an installed package, so it is searched only when the user has named a plugin.
    is_named_by_user = kind != "world" and not name.startswith("robotrial.")
    if is_named_by_user and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))

    module, _, attribute = name.partition(":")
    if name not in objects and not _is_importable(module):
        raise InputError(f"Cannot find the module of the {kind} {name!r}. {_HOW}")
    return module, attribute


def load(kind: str, name: str, built_in: Mapping[str, str] | None = None) -> Any:
    """The class or function that a plugin's `name` stands for."""
    module, attribute = locate(kind, name, built_in)
    try:
        if name in objects:
            return pickle.loads(objects[name])
        return getattr(importlib.import_module(module), attribute)
    except Exception as error:
        raise InputError(f"Cannot load the {kind} {name!r} ({describe(error)}). {_HOW}") from error


def is_users(code: Callable[..., Any]) -> bool:
    """Whether a class or a function comes from outside this package."""
    return not code.__module__.startswith("robotrial.")


def name_of(value: Callable[..., Any]) -> str:
    """The name under which `load` finds a class or function, also in a worker.

    One from a script, a notebook or the inside of a function is sent to the workers whole.
    """
    module = getattr(value, "__module__", "__main__")
    attribute = getattr(value, "__qualname__", type(value).__qualname__)
    name = f"{module}:{attribute}"
    is_found_by_name = getattr(sys.modules.get(module), attribute, None) is value
    if module == "__main__" or not is_found_by_name:
        import cloudpickle  # Only such runs wait for it.

        try:
            objects[name] = cloudpickle.dumps(value)
        except Exception as error:
            raise InputError(f"{attribute} cannot be sent to the workers ({describe(error)}). {_HOW}") from error
    return name


def as_name(value: Any) -> Any:
    """The name of a class or function that is given in place of its name. Any other value stays as it is."""
    return name_of(value) if callable(value) else value


def as_names(value: Any) -> Any:
    """`as_name` for an option that takes several plugins."""
    if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
        return [as_name(item) for item in value]
    return as_name(value)


@cache
def _entry_points(search_path: tuple[str, ...]) -> Any:
    """All entry points. Reading them takes long, so that is done once for each value of `sys.path`."""
    return entry_points()


def _is_importable(module: str) -> bool:
    """Whether the top-level package of a module can be found."""
    package = module.partition(".")[0]
    if not package:
        return False
    return package in sys.modules or find_spec(package) is not None
