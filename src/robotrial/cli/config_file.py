"""Reading the TOML file that `--config` names."""

from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from robotrial.cli.toyblocks_flags import refuse_toyblocks_flags
from robotrial.config.options import Options
from robotrial.config.text import by_option_name
from robotrial.helpers.errors import InputError, unknown
from robotrial.helpers.files import read_toml

Config = TypeVar("Config", bound=Options)


def read_config(path: Path, base: Config, task: str | None = None) -> Config:
    """`base` with the options of a file. `task` is that of the command line, whose own options the file may hold."""
    options = read_options(path)
    if task is not None:
        options["task"] = task
    try:
        refuse_toyblocks_flags(options.items(), taken=base.class_for(base.values() | options).declared())
        return base.updated(options)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def read_options(path: Path) -> dict[str, Any]:
    """The values in a file, by the names of their options."""
    path = _shipped(path) or path
    table = read_toml(path, example='policy = "oracle"')
    try:
        return by_option_name(table)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _shipped(path: Path) -> Path | None:
    """The file that a world ships under this bare name, unless the user has a file of that name.

    Raises:
        InputError: If there is neither, and the name does not end like that of a file.
    """
    if path.is_file() or path.name != str(path):
        return None
    worlds = Path(str(files("robotrial.worlds")))
    by_name = {shipped.stem: shipped for shipped in worlds.glob("*/protocols/*.toml")}
    if path.name not in by_name and not path.suffix and not path.exists():
        raise unknown("file or preset", path.name, sorted(by_name))
    return by_name.get(path.name)
