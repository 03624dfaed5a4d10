"""How two protocols differ, and which differences are corrected rules or shortcuts, which keep runs comparable."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from robotrial.core.simulator import simulators

VARIATIONS = "variations"
"""The key under which a varied task's protocol has its axes."""
VARIED_BY = "varied by "
"""How a variation begins among the changes to a benchmark."""


@dataclass(frozen=True)
class Correction:
    """A rule that was wrong. Runs from before it still resume, and compare with later ones under a note."""

    world: str | None
    """The name of the world in the protocol, or `None` for the scoring of every world."""
    version: int
    """The first version of that part of the protocol that has the right rule."""
    rule: str
    """The right rule, in words for a note."""
    added_keys: tuple[tuple[str, ...], ...] = ()
    """The paths of the keys that protocols have from then on."""
    explains_limit: Callable[[float, float], bool] | None = None
    """For a rule on time limits: whether it accounts for an earlier run's number of steps, given a later run's."""

    @property
    def part(self) -> str:
        """The key of the part of a protocol that has this rule."""
        return "scoring" if self.world is None else "world"

    def version_in(self, protocol: Mapping[str, Any]) -> int | None:
        """The version of the corrected part in this protocol, or `None` if it has no such part."""
        part = protocol.get(self.part)
        if not isinstance(part, dict) or self.world not in (None, part.get("name")):
            return None
        version = part.get("version")
        if not isinstance(version, int):
            return None
        return version

    def is_lacking_in(self, protocol: Mapping[str, Any]) -> bool:
        """Whether a run under this protocol had the wrong rule."""
        version = self.version_in(protocol)
        return version is not None and version < self.version


@dataclass(frozen=True)
class Shortcut:
    """A newer way to run a world, such as a faster one that changes its trajectories only by rounding.

    Runs with and without it compare under a note. The world's protocol has the key `option` only if it was taken.
    """

    world: str
    """The name of the world in the protocol."""
    option: str
    """The option that chooses it."""
    without: str
    """The option's value for doing without it, as runs from before the option did."""
    name: str
    """What it is called in notes and tables."""
    effect: str = "The two differ only by rounding, which can still turn a single trial."
    """The sentence of the note that says what it changes."""
    bears_on: Callable[[Mapping[str, Any]], bool] = lambda args: True
    """Whether it can change a run that has these stored options."""

    def is_offered_in(self, protocol: Mapping[str, Any]) -> bool:
        """Whether this protocol of one task is of the shortcut's world."""
        world = protocol.get("world")
        return isinstance(world, dict) and world.get("name") == self.world

    def is_taken_in(self, protocol: Mapping[str, Any]) -> bool:
        """Whether a task under this protocol took the shortcut."""
        return self.is_offered_in(protocol) and self.option in protocol["world"]


_SCORING_CORRECTIONS = (
    Correction(
        world=None,
        version=2,
        rule="an invalid action is a failure and no longer an error, and restarted trials are on record",
        added_keys=(("episodes", "content_sha256"), ("options",)),
    ),
    Correction(
        world=None,
        version=2,
        rule="a policy or transform that states its control rate, such as droid, is played at that rate",
    ),
)


def corrections() -> list[Correction]:
    """The corrected rules of the scoring and of every world. A version without an entry makes runs incomparable."""
    of_worlds = [correction for simulator in simulators() for correction in simulator.corrections]
    return [*_SCORING_CORRECTIONS, *of_worlds]


def shortcuts() -> list[Shortcut]:
    """The shortcuts of every world."""
    return [shortcut for simulator in simulators() for shortcut in simulator.shortcuts]


def with_later_options(args: dict[str, Any], protocol: Mapping[str, Any]) -> dict[str, Any]:
    """A stored run's options, with a value for each shortcut that its world has gained since. It did without them."""
    completed = dict(args)
    for shortcut in shortcuts():
        if any(map(shortcut.is_offered_in, task_protocols(protocol))) and shortcut.bears_on(args):
            completed.setdefault(shortcut.option, shortcut.without)
    return completed


def task_protocols(protocol: Mapping[str, Any]) -> list[Any]:
    """The `scoring` and the `world` of each task of a run. A run of one task has them at the top of its protocol."""
    if "tasks" in protocol:
        return list(protocol["tasks"].values())
    return [protocol]


def corrected_since(protocol: Mapping[str, Any]) -> list[str]:
    """The rules that have been corrected since a run under this protocol began."""
    of_tasks = task_protocols(protocol)
    return [correction.rule for correction in corrections() if any(map(correction.is_lacking_in, of_tasks))]


def protocol_changes(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """The differences between two protocols, apart from the corrections and shortcuts that only one of them has."""
    old = deepcopy(old)
    new = deepcopy(new)
    for task in [*task_protocols(old), *task_protocols(new)]:
        for shortcut in shortcuts():
            if shortcut.is_taken_in(task):
                del task["world"][shortcut.option]

    for old_task, new_task in zip(task_protocols(old), task_protocols(new), strict=False):
        for correction in corrections():
            _even_out(correction, earlier=old_task, later=new_task)
            _even_out(correction, earlier=new_task, later=old_task)
    return list(differences(old, new))


def without_variations(protocol: dict[str, Any]) -> dict[str, Any]:
    """The protocol of the same run without `--vary`. Runs that agree in it can be paired scene by scene."""
    plain = deepcopy(protocol)
    for task in task_protocols(plain):
        task.pop(VARIATIONS, None)
    if "benchmark" in plain:
        changes = plain["benchmark"]["changes"]
        plain["benchmark"]["changes"] = [change for change in changes if not change.startswith(VARIED_BY)]
    return plain


def differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    """A sentence for each value that differs between two nested dicts."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            inner_path = f"{path}.{key}" if path else key
            yield from differences(old.get(key), new.get(key), inner_path)
    elif old != new:
        yield f"{path} was {str(old)[:40]} and is now {str(new)[:40]}"


def _even_out(correction: Correction, earlier: dict[str, Any], later: dict[str, Any]) -> None:
    """If a correction is the next that `earlier` lacks and `later` has, remove the differences that it explains."""
    is_next = correction.version_in(earlier) == correction.version - 1
    later_version = correction.version_in(later) or 0
    if not is_next or later_version < correction.version:
        return

    earlier[correction.part]["version"] = correction.version
    for path in correction.added_keys:
        _remove(later, path)
    if correction.explains_limit and correction.explains_limit(limit_in_steps(earlier), limit_in_steps(later)):
        earlier["scoring"]["episode_length_s"] = later["scoring"]["episode_length_s"]


def limit_in_steps(protocol: Mapping[str, Any]) -> float:
    """The time limit of one task's protocol in steps, before it is rounded up to whole ones."""
    scoring = protocol["scoring"]
    return round(scoring["episode_length_s"] * scoring["control_hz"], 6)


def _remove(protocol: dict[str, Any], path: tuple[str, ...]) -> None:
    *parents, key = path
    for parent in parents:
        protocol = protocol.get(parent) or {}
    protocol.pop(key, None)
