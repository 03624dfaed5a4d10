"""Converting an option's value, as Python, TOML or a stored run gives it, to the option's type."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import msgspec
from msgspec import inspect as types

from robotrial.config.text import flag, split_list
from robotrial.helpers.errors import InputError, unknown

_EXPECTED: dict[type, str] = {
    types.BoolType: "true or false",
    types.IntType: "a whole number",
    types.FloatType: "a number",
    types.StrType: "text",
    types.CustomType: "a path",
}
_NUMBERS: dict[type, type] = {types.IntType: int, types.FloatType: float}
_BUILTINS: dict[type, type] = {Integral: int, Real: float, str: str}
"""The type that msgspec takes for each kind of scalar. It refuses NumPy's, and other subclasses."""


def convert(name: str, value: Any, hint: Any) -> Any:
    """The `value` of the option `name` as the type `hint`.

    Numbers may be given as text, choices in any letter case, and lists as one text with commas.

    Raises:
        InputError: If the value does not fit the type.
    """
    kind = _kind_of(hint)
    if value is None and is_optional(hint):
        return None
    try:
        return msgspec.convert(_as_builtin(value, kind), hint, dec_hook=_to_path)
    except (msgspec.ValidationError, OverflowError, UnicodeError) as error:
        if isinstance(kind, types.LiteralType):
            raise unknown(flag(name), str(value), map(str, choices_of(hint))) from error
        item_kind = getattr(kind, "item_type", kind)
        expected = _EXPECTED.get(type(item_kind), str(hint))
        raise InputError(f"{flag(name)} is {value!r}. It takes {expected}.") from error


def to_json(value: Any) -> Any:
    """An option's value as JSON values. A path becomes absolute, so that it holds in any working directory."""
    return msgspec.to_builtins(value, enc_hook=lambda path: str(path.absolute()))


def choices_of(hint: Any) -> tuple[Any, ...]:
    """The values that a `Literal` type allows, in the order in which they are declared. msgspec sorts them."""
    for member in (hint, *get_args(hint)):
        if get_origin(member) is Literal:
            return get_args(member)
    return ()


def is_collection(value: Any) -> bool:
    """Whether a value is a list, a range, an array or the like."""
    return isinstance(value, Iterable) and not isinstance(value, str | Mapping)


@cache
def is_optional(hint: Any) -> bool:
    """Whether a type allows `None`."""
    kind = types.type_info(hint)
    return isinstance(kind, types.UnionType) and kind.includes_none


@cache
def _kind_of(hint: Any) -> types.Type:
    """msgspec's description of a type, apart from the `None` that it may allow."""
    kind = types.type_info(hint)
    if not isinstance(kind, types.UnionType):
        return kind
    return next(member for member in kind.types if not isinstance(member, types.NoneType))


def _as_builtin(value: Any, kind: types.Type) -> Any:
    """Turn the other ways to write a value into the one that msgspec takes. What does not fit is left as it is."""
    if isinstance(kind, types.VarTupleType):
        return [_as_builtin(item, kind.item_type) for item in _as_items(value)]
    if isinstance(kind, types.LiteralType):
        by_spelling = {str(choice).lower(): choice for choice in kind.values}
        return by_spelling.get(str(value).lower(), value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, str) and type(kind) in _NUMBERS:
        with suppress(ValueError):
            return _NUMBERS[type(kind)](value)
    if isinstance(value, bool):
        return value
    for abstract, builtin in _BUILTINS.items():
        if isinstance(value, abstract):
            return builtin(value)
    return value


def _as_items(value: Any) -> Iterable[Any]:
    if isinstance(value, str):
        return split_list(value)
    return value if is_collection(value) else [value]


def _to_path(kind: type, value: Any) -> Path:
    if kind is not Path or value == "":
        raise TypeError("Not a path")
    try:
        return Path(value).expanduser()
    except RuntimeError as error:
        raise ValueError("The home folder of an unknown user") from error
