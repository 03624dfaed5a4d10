"""Finding and importing LIBERO, which left to itself asks questions, writes to the home folder or downloads."""

import os
import runpy
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from robotrial.helpers.errors import InputError, describe

_TASK_MAP = "benchmark/libero_suite_task_map.py"
_CONFIG_VARIABLE = "LIBERO_CONFIG_PATH"


def root() -> Path:
    """The folder of the package libero.libero. Raises `InputError` if LIBERO is not installed."""
    spec = find_spec("libero")
    if spec is not None:
        for location in spec.submodule_search_locations or ():
            folder = Path(location, "libero")
            if (folder / _TASK_MAP).is_file():
                return folder
    raise InputError(
        "LIBERO is not installed here. In a clone of robotrial, `./dev env libero` builds an environment that has it. "
        "Run the robotrial of that environment."
    )


def task_names(suite: str) -> list[str]:
    """The names of a suite's tasks, in LIBERO's order."""
    # The file is run by itself, as the package around it imports torch.
    variables = runpy.run_path(str(root() / _TASK_MAP))
    return variables["libero_task_map"][suite]


def goal_file(suite: str, name: str) -> Path:
    """The BDDL file that defines a task's objects and its goal."""
    return root() / "bddl_files" / suite / f"{name}.bddl"


def states_file(suite: str, name: str) -> Path:
    """The file of a task's start states: LIBERO's own, or the NumPy file that a redistribution has in its place."""
    original = root() / "init_files" / suite / f"{name}.pruned_init"
    converted = original.with_name(f"{original.name}.npz")
    if converted.is_file() and not original.is_file():
        return converted
    return original


@cache
def env_wrapper() -> Any:
    """Import the module `libero.libero.envs.env_wrapper`. Raises `InputError` if LIBERO is incomplete."""
    assets = root() / "assets"
    if not assets.is_dir():  # Some redistributions would now download them.
        raise InputError(f"LIBERO's assets are not installed: {assets} is missing. Link the makers' folder there.")

    with _fallback_configuration():
        try:
            return import_module("libero.libero.envs.env_wrapper")
        except ImportError as error:
            raise InputError(
                f"LIBERO cannot be imported ({describe(error)}). Install what it needs, with robosuite 1.4."
            ) from error


@contextmanager
def _fallback_configuration() -> Iterator[None]:
    """Give LIBERO an empty, temporary configuration, unless the user has one. Its import would ask for one."""
    user_folder = os.environ.get(_CONFIG_VARIABLE, "~/.libero")
    is_configured = Path(user_folder, "config.yaml").expanduser().is_file()

    with TemporaryDirectory() as folder, patch.dict(os.environ):
        if not is_configured:
            Path(folder, "config.yaml").write_text("{}")
            os.environ[_CONFIG_VARIABLE] = folder
        yield
