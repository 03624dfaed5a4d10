"""A LIBERO task's BDDL goal, and the subtasks that it leaves to do at the start of a trial."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from robotrial.worlds.robosuite.libero import installation

_PLACING_PREDICATES = ("on", "in")
_FINAL_STAGES = {"open": "opened", "close": "closed", "turnon": "turned_on", "turnoff": "turned_off"}
"""The stage that each predicate of a drawer, door or knob stands for."""


@dataclass(frozen=True)
class Move:
    """An object that must be brought to its place."""

    name: str
    conjuncts: tuple[int, ...]
    """The conjuncts that all hold once it is there."""


@dataclass(frozen=True)
class Operation:
    """A drawer, door or knob that must be moved."""

    joints: tuple[str, ...]
    stage: str
    """What it is once it has been moved, such as `opened`."""
    conjunct: int | None
    """The conjunct that says so. `None` for a container that the goal only implies must be opened."""
    is_last: bool = False
    """Whether it closes a container, and so has to wait until that is filled."""


@dataclass(frozen=True)
class Subtasks:
    """All that is left to do at the start of a trial."""

    moves: tuple[Move, ...]
    operations: tuple[Operation, ...]
    pushes: bool
    """Whether the task says to push its object, which then need not be grasped."""
    wrong_parts: tuple[str, ...]
    """The names of the objects that the goal does not move, and the joints of the drawers that it does not use."""


@cache
def read_conjuncts(goal_file: Path) -> tuple[str, ...]:
    """The conjuncts of the goal in a BDDL file, as in `(on bowl_1 plate_1)`. LIBERO's own parser reads them."""
    problem = installation.env_wrapper().BDDLUtils.robosuite_parse_problem(str(goal_file))
    return conjunct_texts(problem)


def conjunct_texts(problem: dict[str, Any]) -> tuple[str, ...]:
    """The conjuncts of a problem that LIBERO has parsed, as text."""
    return tuple(f"({' '.join(words)})" for words in problem["goal_state"])


def find_subtasks(env: Any, holds: Sequence[bool], open_joints: set[str]) -> Subtasks:
    """Derive the subtasks from the goal of a LIBERO environment. A conjunct that holds at the start gives none.

    Args:
        env: The environment.
        holds: Whether each conjunct holds at the start.
        open_joints: The joints of the drawers and doors that are open far enough to put something in.
    """
    goal = env.parsed_problem["goal_state"]
    placings: dict[str, list[int]] = {}
    containers: list[tuple[str, ...]] = []
    for index, (predicate, *names) in enumerate(goal):
        if predicate in _PLACING_PREDICATES and names[0] in env.objects_dict:
            placings.setdefault(names[0], []).append(index)
        if predicate == "in" and not holds[index]:
            containers.append(_joints_of(env, names[1]))

    moves = []
    for name, indices in placings.items():
        if not all(holds[index] for index in indices):
            moves.append(Move(name, tuple(indices)))

    operations = []
    for index, (predicate, *names) in enumerate(goal):
        if predicate in _FINAL_STAGES and not holds[index]:
            joints = _joints_of(env, names[0])
            is_last = predicate == "close" and joints in containers
            operations.append(Operation(joints, _FINAL_STAGES[predicate], index, is_last))

    opened_by_goal = [operation.joints for operation in operations if operation.stage == "opened"]
    for joints in dict.fromkeys(containers):
        is_shut = bool(joints) and open_joints.isdisjoint(joints)
        if is_shut and joints not in opened_by_goal:
            operations.append(Operation(joints, "opened", None))

    wrong_objects = [name for name in env.objects_dict if name not in placings]
    instruction = env.parsed_problem["language_instruction"]
    return Subtasks(
        moves=tuple(moves),
        operations=tuple(operations),
        pushes="push" in instruction[:1],
        wrong_parts=(*wrong_objects, *_unused_drawers(env, operations)),
    )


def _joints_of(env: Any, name: str) -> tuple[str, ...]:
    """The joints that open or switch a fixture or a region: those of a drawer, or else all of the fixture's."""
    region = env.object_sites_dict.get(name)
    if region is not None:
        if region.joints:
            return tuple(region.joints)
        name = region.parent_name
    if name in env.fixtures_dict:
        return tuple(env.fixtures_dict[name].joints)
    return ()


def _unused_drawers(env: Any, operations: Sequence[Operation]) -> list[str]:
    """The other joints of each fixture that has one to be moved."""
    used = {joint for operation in operations for joint in operation.joints}
    unused = []
    for fixture in env.fixtures_dict.values():
        if not used.isdisjoint(fixture.joints):
            unused += [joint for joint in fixture.joints if joint not in used]
    return unused
