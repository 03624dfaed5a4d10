"""From arguments and configuration files to dataclasses."""

import argparse
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

import tyro
from tyro.constructors import ConstructorRegistry, PrimitiveConstructorSpec, PrimitiveTypeInfo

from robotrial.cli.repeats import settle_repeats
from robotrial.config import RunConfig, split_list
from robotrial.errors import InputError
from robotrial.files import read_text

T = TypeVar("T")

_registry = ConstructorRegistry()


@_registry.primitive_rule
def _list_with_commas(info: PrimitiveTypeInfo) -> PrimitiveConstructorSpec | None:
    if get_origin(info.type) is not tuple:
        return None
    item = get_args(info.type)[0]
    return PrimitiveConstructorSpec(
        nargs="*",
        metavar=f"{item.__name__.upper()},...",
        instance_from_str=lambda words: tuple(map(item, split_list(" ".join(words)))),
        is_instance=lambda value: isinstance(value, tuple),
        str_from_instance=lambda value: [",".join(map(str, value))],
    )


def parse(
    command: str, kind: type[T], arguments: Sequence[str], default: Any = tyro.MISSING_NONPROP, warn: bool = True
) -> T:
    """The arguments as an instance of `kind`. A command that reads them twice turns `warn` off for one reading."""
    return tyro.cli(
        kind,
        prog=f"robotrial {command}",
        args=settle_repeats(kind, arguments, warn),
        default=default,
        config=(tyro.conf.DisallowNone, tyro.conf.OmitArgPrefixes),
        registry=_registry,
    )


def configured(arguments: Sequence[str], base: RunConfig) -> RunConfig:
    """`base` under the file that --config names. The other flags are then read over this."""
    parser = argparse.ArgumentParser(prog="robotrial", add_help=False, allow_abbrev=False)
    parser.add_argument("--config", type=Path)
    path = parser.parse_known_args(arguments)[0].config
    if path is None:
        return base
    shipped = Path(__file__).parents[1] / "protocols" / f"{path.name}.toml"
    path = shipped if shipped.is_file() and not path.exists() and path.name == str(path) else path
    text = read_text(path, limit_mb=1)
    try:
        table = tomllib.loads(text)
        options = {key.lower().lstrip("-").replace("-", "_"): value for key, value in table.items()}
        if len(options) < len(table):
            raise InputError("An option is given in two spellings. Remove one.")
        return base.updated(options)
    except (ValueError, RecursionError) as error:
        raise InputError(f'{path} is not valid TOML ({error}). Write lines such as: policy = "oracle"') from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
