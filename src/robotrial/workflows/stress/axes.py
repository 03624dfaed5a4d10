"""Reading `--axes`: which axes a stress test sweeps, and over which levels."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from robotrial.comparison.robustness.ladder import Ladder
from robotrial.comparison.robustness.model import Level
from robotrial.config.common import RuleOptions
from robotrial.config.conversion import is_collection
from robotrial.config.text import split_variations
from robotrial.core.task import Task
from robotrial.core.variation import Axis, Span
from robotrial.helpers import plugins
from robotrial.helpers.errors import InputError
from robotrial.results.variations import level_text
from robotrial.variations.registry import axes_of, find_axis
from robotrial.variations.settings import read_settings

logger = logging.getLogger(__name__)

Axes = str | type[Axis] | Iterable[str | type[Axis]] | Mapping[Any, Any]
"""The text of `--axes`, a list of its items or of classes, or the levels by axis. `None` is an axis's own levels."""

NO_AXES = "none"
MAX_LEVELS = 100
"""The most levels that one axis may list."""

_MAX_NAME_LENGTH = 80
_EXAMPLE = "as in --axes light,camera=0.02,0.05,0.1"


@dataclass(frozen=True)
class SweptAxis:
    """One axis of a stress test."""

    spelling: str
    """How `--vary` names it. For a user's axis, that may be `package.module:Name`."""
    ladder: Ladder
    texts: dict[str, str] = field(default_factory=dict)
    """How `--vary` gives each level that is a name."""

    def vary(self, level: Level, background: str | None) -> str:
        """The `--vary` of one of its levels, where all runs share this `background`."""
        text = self.texts[level] if isinstance(level, str) else level_text(level)
        item = f"{self.spelling}={text}"
        return f"{background},{item}" if background else item

    @property
    def own_levels(self) -> list[Level] | None:
        """The levels with which `--axes` asks for this axis again. `None` if they are the axis's own."""
        if self.texts:
            return list(self.texts.values())
        return list(self.ladder.listed) if self.ladder.plays_all else None

    def folder_name(self, level: Level) -> str:
        """The name of a level's run folder, as in `camera=0.05`."""
        return f"{_safe(self.ladder.name)}={_safe(level_text(level))}"


def _safe(text: str) -> str:
    return re.sub(r"[^\w.+-]+", "_", text)[-_MAX_NAME_LENGTH:]


def choose_axes(axes: Axes | None, tasks: Sequence[Task], background: str | None) -> list[SweptAxis]:
    """The axes that `--axes` names. Unset: those that all the tasks have, apart from those of the `background`.

    Raises:
        InputError: For an axis that a task lacks or that the background has, and for a level that is out of range.
    """
    fixed = {find_axis(name, tasks[0]).name for name, _ in split_variations(background or "")}
    if axes is None:
        return _default_axes(tasks, fixed)

    items = _items(axes)
    if [(spelling.lower(), texts) for spelling, texts in items] == [(NO_AXES, [])]:
        return []
    if not items:
        raise InputError(f"--axes names no axis. Leave it out to sweep all, or list some, {_EXAMPLE}.")

    spellings: dict[str, str] = {}
    own_levels: dict[str, list[str]] = {}
    for spelling, texts in items:
        name, *_ = [find_axis(spelling, task).name for task in tasks]
        if name in fixed:
            raise InputError(f"--vary holds {name} fixed, and --axes sweeps it. Name it in only one of them.")
        _check_same_class(spellings.setdefault(name, spelling), spelling, tasks[0])
        own_levels.setdefault(name, []).extend(texts)
    return [_swept_axis(spellings[name], texts, tasks) for name, texts in own_levels.items()]


def _check_same_class(spelling: str, other: str, task: Task) -> None:
    axis = find_axis(spelling, task)
    if type(axis) is not type(find_axis(other, task)):
        raise InputError(f"The axes {spelling} and {other} are both called {axis.name}. Give one another name.")


def _default_axes(tasks: Sequence[Task], fixed: set[str]) -> list[SweptAxis]:
    """An axis is passed over if it has no levels, or one that a task refuses, as for want of a camera."""
    first, *others = [axes_of(task) for task in tasks]
    swept = []
    for name in first:
        if name not in fixed and all(name in axes for axes in others):
            try:
                swept.append(_swept_axis(name, [], tasks))
            except InputError as error:
                logger.warning("The axis %s is left out. %s", name, error)
    return swept


def _items(axes: Axes) -> list[tuple[str, list[str]]]:
    """Each axis as it is spelled, with the levels that the user gives for it."""
    if isinstance(axes, Mapping):
        return [(str(plugins.as_name(axis)), _as_texts(levels)) for axis, levels in axes.items()]

    items: list[tuple[str, list[str]]] = []
    for word in re.split("[,;\n]", ",".join(_as_texts(plugins.as_names(axes)))):
        spelling, equals, text = (part.strip() for part in word.partition("="))
        if equals:
            items.append((spelling, [text]))
        elif not _is_level(spelling):
            items += [(name, []) for name in spelling.split()]
        elif items and items[-1][1]:
            items[-1][1].append(spelling)
        else:
            raise InputError(
                f"--axes has {spelling[:50]!r} without an axis before it. Write AXIS=LEVEL, {_EXAMPLE}, "
                "or prompt=FILE for paraphrases."
            )
    return items


def _as_texts(values: Any) -> list[str]:
    if values is None:
        return []
    if is_collection(values):
        return [str(value) for value in values]
    return [str(values)]


def _is_level(word: str) -> bool:
    """Whether a word is a number or a path. The name of an axis has a dot only in `package.module:Name`."""
    return ":" not in word and re.search(r"^[-+]?\d|[./]", word) is not None


def _swept_axis(spelling: str, own_levels: list[str], tasks: Sequence[Task]) -> SweptAxis:
    axis = find_axis(spelling, tasks[0])
    texts = list(dict.fromkeys(own_levels or _as_texts(axis.levels)))
    if len(texts) > MAX_LEVELS:
        raise InputError(f"--axes gives {axis.name} {len(texts)} levels. It takes at most {MAX_LEVELS}.")

    levels = {text: _read_level(spelling, text, tasks) for text in texts}
    levels = {text: level for text, level in levels.items() if level != 0}  # Level 0 is the plain run.
    if not levels:
        raise InputError(f"The axis {axis.name} has no level above 0 to sweep. List some, as in {spelling}=1,2,4.")

    if all(isinstance(level, int | float) for level in levels.values()):
        numbers = tuple(sorted(set(levels.values())))
        return SweptAxis(spelling, Ladder(axis.name, axis.unit, numbers, axis.is_whole, plays_all=bool(own_levels)))

    by_name = _by_name(spelling, list(levels))
    return SweptAxis(spelling, Ladder(axis.name, axis.unit, tuple(by_name)), by_name)


def _read_level(spelling: str, text: str, tasks: Sequence[Task]) -> Any:
    """A level that all the tasks take."""
    try:
        settings, *_ = [read_settings(f"{spelling}={text}", task) for task in tasks]
    except InputError as error:
        raise InputError(str(error).replace("--vary", "--axes")) from error
    if not settings:
        return 0
    if len(settings) > 1 or isinstance(settings[0].level, Span):
        raise InputError(f"--axes {spelling} is {text[:50]!r}. List single levels, {_EXAMPLE}.")
    return settings[0].level


def _by_name(spelling: str, texts: list[str]) -> dict[str, str]:
    """The text of each level by its name, which for a file is the file's. A text holds in any working directory."""
    by_name: dict[str, str] = {}
    for text in texts:
        _, _, lasting_text = RuleOptions(vary=f"{spelling}={text}").to_json()["vary"].partition("=")
        name = Path(text).name or text
        for taken, other_text in by_name.items():
            if _safe(taken).lower() == _safe(name).lower() and other_text != lasting_text:
                raise InputError(f"--axes {spelling} has two levels called {name}. Rename one, or leave it out.")
        by_name[name] = lasting_text
    return by_name
