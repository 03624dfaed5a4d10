"""Finding a user's policy, transform, metric or task by its name."""

import importlib
import sys
from collections.abc import Mapping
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
    if not package or (package not in sys.modules and find_spec(package) is None):
        raise InputError(f"Cannot find the module of the {kind} {name!r}. {_HOW}")
    return module, attribute


def load(kind: str, name: str, built_in: Mapping[str, str] | None = None) -> Any:
    module, attribute = locate(kind, name, built_in)
    try:
        return getattr(importlib.import_module(module), attribute)
    except Exception as error:
        raise InputError(f"Cannot load the {kind} {name!r} ({describe(error)}). {_HOW}") from error
