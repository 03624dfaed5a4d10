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

MAX_FILES, MAX_MB = 10_000, 100
_MAX_RESOURCE_BYTES = 2**20


def copy_modules(home: Path, config: RunConfig, target: Path) -> None:
    files, size = [], 0
    for file in _module_files(home, config):
        files.append(file)
        size += file.stat().st_size
        if len(files) > MAX_FILES or size > MAX_MB * 2**20:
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
    """Python files, and the small files that lie in packages. A folder counts if an option names it or it has code."""
    named = set(re.findall(r"(\w+)[\w.]*:", str(config.to_json())))
    data = {value.resolve() for value in vars(config).values() if isinstance(value, Path)}
    for top in sorted(home.iterdir()):
        if top.suffix == ".py" and top.is_file():
            yield top
        elif top.name != "robotrial" and _may_hold_code(top, data) and (top.name in named or any(top.glob("*.py"))):
            for parent, folders, names in os.walk(top):
                folders[:] = [name for name in folders if _may_hold_code(Path(parent, name), data, nested=True)]
                files = (Path(parent, name) for name in names if not name.startswith("."))
                yield from (file for file in files if file.is_file() and _belongs(file, top))


def _belongs(file: Path, top: Path) -> bool:
    return file.suffix == ".py" or ((top / "__init__.py").exists() and file.stat().st_size <= _MAX_RESOURCE_BYTES)


def _may_hold_code(folder: Path, data: set[Path], nested: bool = False) -> bool:
    if not (os.access(folder, os.R_OK | os.X_OK) and folder.is_dir() and (nested or folder.name.isidentifier())):
        return False
    if folder.name.startswith(".") or folder.name == "__pycache__" or folder.resolve() in data:
        return False
    marks = (FILE_NAME, "pyvenv.cfg", "conda-meta")
    return not (LeRobotDataset.exists(folder) or any((folder / mark).exists() for mark in marks))
