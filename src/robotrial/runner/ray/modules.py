"""Which files of the working directory travel to the nodes: the user's code, and never data."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from robotrial.datasets.lerobot import LeRobotDataset
from robotrial.helpers.errors import InputError
from robotrial.results.store import FILE_NAME
from robotrial.runner.config import RunConfig

# The most that is sent to the nodes.
MAX_FILES = 10_000
MAX_MB = 100

_MIB = 2**20
_MAX_RESOURCE_BYTES = _MIB
"""The largest file of a package that is sent although it is not Python, such as a scene's XML."""
_TOP_PACKAGE = re.compile(r"(\w+)[\w.]*:")
"""Finds the package in `package.module:Name`."""
_SIGNS_OF_NO_CODE = (FILE_NAME, "pyvenv.cfg", "conda-meta")
"""A folder with one of these is a run or a Python environment."""


def copy_modules(home: Path, config: RunConfig, target: Path) -> None:
    """Copy the user's modules from the directory `home` to the new folder `target`.

    Raises:
        InputError: If they are too many or too large to send.
    """
    files = []
    total_bytes = 0
    for file in _module_files(home, config):
        files.append(file)
        total_bytes += file.stat().st_size
        if len(files) > MAX_FILES or total_bytes > MAX_MB * _MIB:
            raise InputError(
                f"The modules in {home} exceed {MAX_FILES} files or {MAX_MB} MB, which is too much to send to the "
                "nodes. Install them on each node, and run from another folder."
            )

    target.mkdir()
    (target / "py.typed").touch()  # Ray drops an empty folder.
    for file in files:
        copy = target / file.relative_to(home)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def _module_files(home: Path, config: RunConfig) -> Iterator[Path]:
    """The Python files in `home`, and the files of each folder there that an option names or that has Python files."""
    named_packages = set(_TOP_PACKAGE.findall(str(config.to_json())))
    data_paths = {value.resolve() for value in config.values().values() if isinstance(value, Path)}

    for path in sorted(home.iterdir()):
        if path.suffix == ".py" and path.is_file():
            yield path
            continue

        is_importable = path.name.isidentifier() and path.name != "robotrial"
        if not is_importable or not _may_hold_code(path, data_paths):
            continue
        if path.name in named_packages or any(path.glob("*.py")):
            yield from _files_of_package(path, data_paths)


def _files_of_package(package: Path, data_paths: set[Path]) -> Iterator[Path]:
    """The Python files in and below a folder. If it has an `__init__.py`, also its other small files."""
    has_init = (package / "__init__.py").exists()
    for parent, folder_names, file_names in os.walk(package):
        folder_names[:] = [name for name in folder_names if _may_hold_code(Path(parent, name), data_paths)]
        for name in file_names:
            file = Path(parent, name)
            if name.startswith(".") or not file.is_file():
                continue
            if file.suffix == ".py" or (has_init and file.stat().st_size <= _MAX_RESOURCE_BYTES):
                yield file


def _may_hold_code(folder: Path, data_paths: set[Path]) -> bool:
    """Whether a path is a readable folder that is not hidden, and no cache, data, run or environment."""
    if not os.access(folder, os.R_OK | os.X_OK) or not folder.is_dir():
        return False
    if folder.name.startswith(".") or folder.name == "__pycache__":
        return False
    if folder.resolve() in data_paths or LeRobotDataset.exists(folder):
        return False
    return not any((folder / sign).exists() for sign in _SIGNS_OF_NO_CODE)
