"""Reading the TOML file that `--config` names."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from robotrial.config.options import Options
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import read_text

Config = TypeVar("Config", bound=Options)


def read_config(path: Path, base: Config, task: str | None = None) -> Config:
    """`base` with the options of a file. `task` is that of the command line, whose own options the file may hold."""
    path = _shipped(path) or path
    text = read_text(path, limit_mb=1)
    try:
        options = _options_of(tomllib.loads(text))
        if task is not None:
            options["task"] = task
        return base.updated(options)
    except (ValueError, RecursionError) as error:
        raise InputError(f'{path} is not valid TOML ({error}). Write lines such as: policy = "oracle"') from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _shipped(path: Path) -> Path | None:
    """The file that a world ships under this bare name, unless the user has a file of that name."""
    if path.exists() or path.name != str(path):
        return None
    worlds = Path(str(files("robotrial.worlds")))
    by_name = {shipped.stem: shipped for shipped in worlds.glob("*/protocols/*.toml")}
    return by_name.get(path.name)


def _options_of(table: dict[str, Any]) -> dict[str, Any]:
    """The table with each key spelled as the name of an option. A key may be written as a flag, in any case."""
    options = {key.lower().lstrip("-").replace("-", "_"): value for key, value in table.items()}
    if len(options) < len(table):
        raise InputError("An option is given in two spellings. Remove one.")
    return options
