"""Flags that are given more than once. The parser alone would keep the last value, and drop the others silently."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, is_dataclass
from typing import Any, get_origin, get_type_hints

from robotrial.config.text import flag, split_list
from robotrial.helpers.errors import InputError

logger = logging.getLogger(__name__)


@dataclass
class _Mention:
    """One flag on the command line."""

    option: str
    value: str
    words: list[str]
    """The flag and its value, as the parser gets them."""


def settle_repeats(kind: type, arguments: Sequence[str], warn: bool = True) -> list[str]:
    """The arguments of the dataclass `kind`, with one value for each flag, however often it is given.

    Lists, tasks, variations and axes are joined, and two other sources are refused. Elsewhere the last value wins,
    with a warning.
    """
    types = _option_types(kind)
    parts = _split(arguments, types)
    mentions = defaultdict(list)
    for part in parts:
        if isinstance(part, _Mention):
            mentions[part.option].append(part)

    for option, repeats in mentions.items():
        if len(repeats) > 1:
            words = _settle(repeats, types[option], warn)
            for mention in repeats:
                mention.words = words

    settled = []
    for part in parts:
        if isinstance(part, _Mention):
            settled += part.words
        else:
            settled.append(part)
    return settled


def _settle(repeats: list[_Mention], hint: Any, warn: bool) -> list[str]:
    """The words that stand for all mentions of one option."""
    last = repeats[-1]
    name = flag(last.option)
    values = [mention.value for mention in repeats]
    if get_origin(hint) is tuple:
        items = split_list(" ".join(values))
        if last.option != "gpus":  # A card that is named twice gets two workers.
            items = list(dict.fromkeys(items))
        return [f"{name}={','.join(items)}"]

    lists_indices = last.option == "episode_indices"
    if lists_indices and not any(value.startswith("@") for value in values):
        return [f"{name}={','.join(values)}"]

    distinct = list(dict.fromkeys(values))
    if len(distinct) == 1:
        return last.words
    problem = f"{name} is given more than once, as {' and as '.join(map(repr, distinct))}."
    if last.option in ("task", "vary", "axes"):
        return [f"{name}={','.join(distinct)}"]
    if _names_a_source(last.option):  # To keep only one value would drop the episodes of the other.
        raise InputError(f"{problem} It takes one value. Use one command for each.")
    if lists_indices:
        raise InputError(f"{problem} A file cannot be joined with other indices. List them all in the file.")
    if warn:
        logger.warning("%s The last one is used.", problem)
    return last.words


def _names_a_source(option: str) -> bool:
    from robotrial.runner.config import RunConfig  # Commands such as serve start without it.

    declared = RunConfig.declared().get(option)
    return declared is not None and declared.traits.source


def _option_types(kind: type) -> dict[str, Any]:
    """The type of each option. Those of the type `list` are left out, as the parser collects their repeats."""
    types: dict[str, Any] = {}
    for name, hint in get_type_hints(kind).items():
        if isinstance(hint, type) and is_dataclass(hint):
            types |= _option_types(hint)
        elif get_origin(hint) is not list:
            types[name] = hint
    return types


def _split(arguments: Sequence[str], types: dict[str, Any]) -> list[_Mention | str]:
    """The known flags with their values, and between them all other words as they are."""
    parts: list[_Mention | str] = []
    words = list(arguments)
    while words and words[0] != "--":
        word = words.pop(0)
        name, equals, inline_value = word.partition("=")
        option = name.removeprefix("--").replace("-", "_")
        switch = option.removeprefix("no_")
        if not name.startswith("--"):
            parts.append(word)
        elif types.get(switch) in (bool, bool | None):
            parts.append(_Mention(switch, flag(option), [word]))
        elif option not in types:
            parts.append(word)
        elif equals:
            parts.append(_Mention(option, inline_value, [word]))
        else:
            values = _take_values(words, several=get_origin(types[option]) is tuple)
            parts.append(_Mention(option, " ".join(values), [word, *values]))
    return [*parts, *words]


def _take_values(words: list[str], several: bool) -> list[str]:
    """Remove one flag's values from the front of `words`."""
    values: list[str] = []
    while words and not words[0].startswith("--"):
        values.append(words.pop(0))
        if not several:
            break
    return values
