"""Choosing the episodes of a run."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from robotrial.config.common import MAX_EPISODES
from robotrial.core.episode import EpisodeSource
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import read_text

DEFAULT_COUNT = 100
"""How many episodes a run takes from a source that can make any number."""

_COMMENT = re.compile(r"#.*")
_SPACED_DASH = re.compile(r"(?<=\d)[ \t]*-[ \t]*")
_ENTRY = re.compile(r"[^\s,;\[\]\"]+")  # Brackets and quotes separate too, so that a JSON list can be read.
_RANGE = re.compile(r"(?P<first>\d{1,9})(?:-(?P<last>\d{1,9}))?")


def parse_indices(text: str) -> list[int]:
    """The sorted, distinct indices of "0,3,10-19", or of the file that "@path" names."""
    return sorted(times_listed(text))


def times_listed(text: str) -> Counter[int]:
    """How often an `--episode-indices` lists each of its episodes."""
    if text.startswith("@"):
        content = read_text(Path(text[1:]).expanduser(), limit_mb=100)
        text = _COMMENT.sub("", content)
    text = _SPACED_DASH.sub("-", text)
    ranges = [_parse_range(entry) for entry in _ENTRY.findall(text)]
    if not 0 < sum(map(len, ranges)) <= MAX_EPISODES:
        raise InputError(f'--episode-indices must list 1 to {MAX_EPISODES} episodes, as in "0,3,10-19".')
    return Counter(chain.from_iterable(ranges))


def _parse_range(entry: str) -> range:
    """The indices of one entry, such as "3" or "10-19"."""
    match = _RANGE.fullmatch(entry)
    if match:
        first = int(match["first"])
        last = int(match["last"] or first)
        if first <= last:
            return range(first, last + 1)
    raise InputError(f'--episode-indices cannot read {entry[:50]!r}. Write them as "0,3,10-19".')


def select(available: Sequence[int] | None, listed: str | None, count: int | None) -> list[int]:
    """The indices of the episodes to run.

    Args:
        available: The episodes that the source has, or `None` if it can make any number.
        listed: The value of `--episode-indices`. Unset: all that are available.
        count: Keep only this many, from the front.
    """
    if listed is None:
        if available is None:
            return list(range(count or DEFAULT_COUNT))
        return list(available[:count])

    indices = parse_indices(listed)
    if available is not None:
        check_available(indices, available)
    return indices[:count]


def check_available(indices: list[int], available: Sequence[int]) -> None:
    """Raise `InputError` if one of these episodes is not among the `available` ones."""
    missing = set(indices).difference(available)
    if missing:
        raise InputError(
            f"Episode index {min(missing)} is out of range: there are {len(available)} episodes, "
            f"numbered from {min(available)} to {max(available)}. Change --episode-indices."
        )


def check_count(source: EpisodeSource, expected: int) -> None:
    """Raise `InputError` unless the source holds exactly the `expected` number of episodes."""
    if source.indices is None:
        raise InputError(
            "--expected-episodes checks a dataset or a saved set, and these scenes are sampled. Remove it."
        )
    if len(source.indices) != expected:
        raise InputError(
            f"{source.name} holds {len(source.indices)} episodes, and --expected-episodes is {expected}. "
            "Check that it is the right set, and that all of it was copied."
        )


def first_of_each_object(source: EpisodeSource, indices: list[int], count: int) -> list[int]:
    """The first `count` of these episodes for each object, or for each task where they name no object."""
    names = []
    for index in indices:
        groups = source.load(index).groups()
        name = groups.get("object", groups.get("task"))
        if name is None:
            raise InputError(f"Episode {index} names no object, which --per-object needs. Use --episode-indices.")
        names.append(name)
    return _first_of_each(indices, names, count)


def first_of_each_task(source: EpisodeSource, indices: list[int], count: int | None) -> list[int]:
    """The first `count` of these episodes for each task. Those that name none are of one task. Unset: all."""
    if count is None or not indices:
        return indices
    if "task" not in source.load(indices[0]).groups():
        return indices[:count]
    names = [source.load(index).groups().get("task") for index in indices]
    return _first_of_each(indices, names, count)


def _first_of_each(indices: list[int], names: list[Any], count: int) -> list[int]:
    seen: Counter[Any] = Counter()
    kept = []
    for index, name in zip(indices, names, strict=True):
        seen[name] += 1
        if seen[name] <= count:
            kept.append(index)
    return kept
