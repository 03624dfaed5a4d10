"""Finding and importing LIBERO, which left to itself asks questions, writes to the home folder or downloads."""

import os
import runpy
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from robotrial.helpers.errors import InputError, describe

_TASK_MAP = "benchmark/libero_suite_task_map.py"
_CONFIG = "LIBERO_CONFIG_PATH"


def root() -> Path:
    """The folder of the package libero.libero."""
    spec = find_spec("libero")
    for location in (spec and spec.submodule_search_locations) or ():
        if (Path(location, "libero") / _TASK_MAP).is_file():
            return Path(location, "libero")
    raise InputError(
        "LIBERO is not installed here. In a clone of robotrial, `./dev env libero` builds an environment that has it. "
        "Run the robotrial of that environment."
    )


def task_names(suite: str) -> list[str]:
    """In LIBERO's order. The file is run by itself, as the package around it imports torch."""
    return runpy.run_path(str(root() / _TASK_MAP))["libero_task_map"][suite]


def goal_file(suite: str, name: str) -> Path:
    return root() / "bddl_files" / suite / f"{name}.bddl"


def states_file(suite: str, name: str) -> Path:
    """The makers' file, or the NumPy file that a redistribution has in its place."""
    original = root() / "init_files" / suite / f"{name}.pruned_init"
    converted = original.with_name(f"{original.name}.npz")
    return converted if converted.is_file() and not original.is_file() else original


@cache
def env_wrapper() -> Any:
    """LIBERO's module of this name."""
    if not (assets := root() / "assets").is_dir():  # Some redistributions would now download them.
        raise InputError(f"LIBERO's assets are not installed: {assets} is missing. Link the makers' folder there.")
    configured = Path(os.environ.get(_CONFIG, "~/.libero"), "config.yaml").expanduser().is_file()
    with TemporaryDirectory() as folder, patch.dict(os.environ, {} if configured else {_CONFIG: folder}):
        Path(folder, "config.yaml").write_text("{}")
        try:
            return import_module("libero.libero.envs.env_wrapper")
        except ImportError as error:
            raise InputError(
                f"LIBERO cannot be imported ({describe(error)}). Install what it needs, with robosuite 1.4."
            ) from error
