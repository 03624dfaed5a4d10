"""Choosing the episodes of a run."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from robotrial.config.common import MAX_EPISODES
from robotrial.core.episode import EpisodeSource
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import read_text

DEFAULT_COUNT = 100


def parse_indices(text: str) -> list[int]:
    """The sorted, distinct indices of "0,3,10-19", or of the file that "@path" names."""
    if text.startswith("@"):
        text = re.sub(r"#.*", "", read_text(Path(text[1:]).expanduser(), limit_mb=100))
    ranges = []
    for item in re.findall(r"[^\s,;\[\]\"]+", re.sub(r"(?<=\d)[ \t]*-[ \t]*", "-", text)):
        match = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", item)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise InputError(f'--episode-indices cannot read {item[:50]!r}. Write them as "0,3,10-19".')
        ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1))
    if not 0 < sum(map(len, ranges)) <= MAX_EPISODES:
        raise InputError(f'--episode-indices must list 1 to {MAX_EPISODES} episodes, as in "0,3,10-19".')
    return sorted(set().union(*ranges))


def select(available: Sequence[int] | None, listed: str | None, count: int | None) -> list[int]:
    """The first `count` of the `listed` episodes, or of all that are `available`."""
    if listed is None:
        return list(range(count or DEFAULT_COUNT) if available is None else available[:count])
    indices = parse_indices(listed)
    if available is not None and (missing := set(indices).difference(available)):
        raise InputError(
            f"Episode index {min(missing)} is out of range: there are {len(available)} episodes, "
            f"numbered from {min(available)} to {max(available)}. Change --episode-indices."
        )
    return indices[:count]


def check_count(source: EpisodeSource, expected: int) -> None:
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
    seen: Counter[str] = Counter()
    kept = []
    for index in indices:
        groups = source.load(index).groups()
        name = groups.get("object", groups.get("task"))
        if name is None:
            raise InputError(f"Episode {index} names no object, which --per-object needs. Use --episode-indices.")
        seen[name] += 1
        if seen[name] <= count:
            kept.append(index)
    return kept
