"""A PDDL problem, as the description that scenes are sampled from."""

import re
from dataclasses import dataclass, field
from math import nan
from pathlib import Path

from robotrial.goals import domain
from robotrial.goals.goal import Literal, load_goal, neighbours
from robotrial.goals.syntax import Atom, TypedName, parse_problem
from robotrial.helpers.errors import InputError, unknown
from robotrial.helpers.files import read_text
from robotrial.worlds.blocks.episodes import episode

Range = tuple[float, float]

_NOT_BLOCKS = {"table", "gripper", "robot", "orientation", "direction", "face"}
"""The types of the other objects in ToyBlocks' problems."""
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
_PLANNER_FACTS = (
    *("handempty", "at", "gripper_at_init", "initialized", "on_table_side", "cant_flip", "cant_rotate"),
    *("place_obstructs", "push_obstructs", "reorient_obstructs", "rotate_obstructs"),
    *("up_face", "front_face", "top_align", "yaw_next", "flip_next", "ori_pnp_reachable"),
)
"""Facts of ToyBlocks' planner, which say nothing about where blocks are."""


@dataclass(frozen=True)
class Ranges:
    """What varies between scenes. A file sets each in a comment: `;block_size_range = [0.03, 0.05]`."""

    block_size_range: Range = (0.04, 0.04)
    table_height_range: Range = (0.0, 0.0)
    friction_range: Range = (0.3, 0.3)
    block_x_range: Range = (-0.1, 0.25)
    block_y_range: Range = (-0.3, 0.3)
    camera_shift_range: Range = (0.0, 0.0)
    """Metres along each axis, for the front camera."""
    camera_turn_range: Range = (0.0, 0.0)
    """Radians about each axis, for the front camera."""


_LIMITS = Ranges(
    episode.EDGE_RANGE,
    episode.TABLE_DELTA_RANGE,
    episode.FRICTION_RANGE,
    (-0.3, 0.3),
    (-0.4, 0.4),
    (-0.5, 0.5),
    (-0.5, 0.5),
)


@dataclass(frozen=True)
class Problem:
    blocks: tuple[TypedName, ...]
    goal: str
    below: dict[int, int] = field(default_factory=dict)
    """The block under each block that does not stand on the table."""
    beside: dict[int, tuple[str, int, int]] = field(default_factory=dict)
    """See `neighbours`."""
    side_facts: list[Literal] = field(default_factory=list)
    """Every fact that puts one block beside another."""
    orientations: dict[int, int] = field(default_factory=dict)
    """Other blocks stand upright, turned at random."""
    ranges: Ranges = Ranges()

    def placing_order(self) -> list[int]:
        """The blocks, each after the one that it stands on or beside."""
        anchors = {block: neighbour for block, (_, neighbour, _) in self.beside.items()} | self.below
        order = [block for block in range(len(self.blocks)) if block not in anchors]
        for placed in order:
            order.extend(sorted(block for block, anchor in anchors.items() if anchor == placed))
        if len(order) < len(self.blocks):
            names = ", ".join(name for block, (name, _) in enumerate(self.blocks) if block not in order)
            raise InputError(f":init places {names} on or beside each other in a circle. Remove one fact.")
        return order


def read_problem(path: Path) -> Problem:
    text = read_text(path, limit_mb=1)
    try:
        parsed = parse_problem(text)
        blocks = tuple(
            (name, types)
            for name, types in dict(parsed.objects).items()
            if name not in ("robot", *domain.TABLES, *domain.ORIENTATIONS) and not _NOT_BLOCKS.intersection(types)
        )
        episode.check_block_count(len(blocks))
        load_goal(str(parsed.goal), blocks)
        return _arrange(Problem(blocks, str(parsed.goal), ranges=_read_ranges(text)), parsed.init)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _arrange(problem: Problem, init: tuple[Atom, ...]) -> Problem:
    facts = [fact for atom in init if (fact := _read_fact(atom, problem.blocks))]
    names = [name for name, _ in problem.blocks]
    on_table = {fact.subject for fact in facts if fact.predicate == "on_table"}
    for fact in facts:
        block, other = fact.subject, fact.other
        if fact.predicate == "on":
            taken = any(under == other and over != block for over, under in problem.below.items())
            if problem.below.setdefault(block, other) != other or block in on_table or taken:
                raise InputError(
                    f"(on {names[block]} {names[other]}) contradicts another fact of :init. "
                    "Give each block one support, and at most one block on top."
                )
        elif fact.predicate == "ori_of" and (problem.orientations.setdefault(block, other) != other or other < 0):
            raise InputError(f"{names[block]} needs a single orientation in :init, from o1 to o24.")
    for fact in facts:
        if fact.predicate == "clear" and fact.subject in problem.below.values():
            raise InputError(f"(clear {names[fact.subject]}) contradicts a block on it in :init. Remove one fact.")
    problem.side_facts.extend(fact for fact in facts if fact.predicate in domain.BESIDE)
    problem.beside.update(neighbours(f for f in problem.side_facts if not problem.below.keys() & set(f.blocks)))
    problem.placing_order()
    return problem


def _read_fact(atom: Atom, blocks: tuple[TypedName, ...]) -> Literal | None:
    if atom.predicate in _PLANNER_FACTS:
        return None
    if atom.predicate == "holding":
        raise InputError(f"A scene cannot start with {atom}. Put the block on the table or on another block.")
    fact = load_goal(str(atom), blocks).conjuncts[0]
    if not isinstance(fact, Literal):
        raise InputError(f"{atom} in :init relates a block to itself. Remove it.")
    return fact


def _read_ranges(text: str) -> Ranges:
    ranges: dict[str, Range] = {}
    for name, value in re.findall(r";[^\S\n]*(\w+_range)[^\S\n]*(?:[=:]|(?=[\[(\d]))([^;#\n]*)", text.lower()):
        if name not in vars(_LIMITS):
            raise unknown("range", name, vars(_LIMITS))
        lowest, highest = getattr(_LIMITS, name)
        words = re.findall(r"[^\s,\[\]()]+", value)
        numbers = [float(word) if re.fullmatch(_NUMBER, word) else nan for word in words]
        if len(numbers) != 2 or not lowest <= numbers[0] <= numbers[1] <= highest:
            raise InputError(
                f"{name} is {value.strip()[:80]!r}. Write it as [low, high], within [{lowest}, {highest}]."
            )
        if ranges.setdefault(name, (numbers[0], numbers[1])) != tuple(numbers):
            raise InputError(f"{name} is set twice. Remove one of the lines.")
    return Ranges(**ranges)
