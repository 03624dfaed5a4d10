"""From the words of a command line to a dataclass."""

from collections.abc import Sequence
from typing import Any, TypeVar, get_args, get_origin

import tyro
from tyro.constructors import ConstructorRegistry, PrimitiveConstructorSpec, PrimitiveTypeInfo

from robotrial.cli.repeats import settle_repeats
from robotrial.config.text import split_list

T = TypeVar("T")

_registry = ConstructorRegistry()


@_registry.primitive_rule
def _list_with_commas(info: PrimitiveTypeInfo) -> PrimitiveConstructorSpec | None:
    """Have the parser read a tuple from words with commas, as in 1,2,3."""
    if get_origin(info.type) is not tuple:
        return None
    item_type = get_args(info.type)[0]
    return PrimitiveConstructorSpec(
        nargs="*",
        metavar=f"{item_type.__name__.upper()},...",
        instance_from_str=lambda words: tuple(map(item_type, split_list(" ".join(words)))),
        is_instance=lambda value: isinstance(value, tuple),
        str_from_instance=lambda value: [",".join(map(str, value))],
    )


def parse(
    command: str,
    kind: type[T],
    arguments: Sequence[str],
    default: Any = tyro.MISSING_NONPROP,
    warn: bool = True,
    allow_unknown: bool = False,
) -> T:
    """The arguments as an instance of the dataclass `kind`.

    A command that reads its arguments twice turns `warn` off and `allow_unknown` on for the first reading.
    """
    parsed: Any = tyro.cli(  # type: ignore[call-overload]
        kind,
        prog=f"robotrial {command}",
        args=settle_repeats(kind, arguments, warn),
        default=default,
        config=(tyro.conf.DisallowNone, tyro.conf.OmitArgPrefixes),
        registry=_registry,
        return_unknown_args=allow_unknown,
    )
    if allow_unknown:
        parsed, _ = parsed
    return parsed
