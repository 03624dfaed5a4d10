"""A PDDL problem, as the description that scenes are sampled from."""

import logging
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from robotrial.goals import blocksworld, domain
from robotrial.goals.goal import Goal, Literal, load_goal, neighbours
from robotrial.goals.labels import choose_labels
from robotrial.goals.syntax import Atom, ProblemText, TypedName, parse_problem
from robotrial.goals.towers import blocks_to_move, required_supports
from robotrial.helpers.errors import InputError, unknown
from robotrial.helpers.files import read_text
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.episode import EDGE_RANGE, FRICTION_RANGE, TABLE_DELTA_RANGE, check_block_count
from robotrial.worlds.blocks.episodes.tower_limits import check_table, check_towers

logger = logging.getLogger(__name__)

Range = tuple[float, float]
"""The lowest and the highest value of a uniform draw."""

_OTHER_NAMES = ("robot", *domain.TABLES, *domain.ORIENTATIONS)
"""The names of the objects in ToyBlocks' problems that are no blocks."""
_OTHER_TYPES = {"table", "gripper", "robot", "orientation", "direction", "face"}
"""The types of those objects."""
# fmt: off
_PLANNER_FACTS = (
    "handempty", "at", "gripper_at_init", "initialized", "on_table_side", "cant_flip", "cant_rotate",
    "place_obstructs", "push_obstructs", "reorient_obstructs", "rotate_obstructs",
    "up_face", "front_face", "top_align", "yaw_next", "flip_next", "ori_pnp_reachable",
)
"""Facts of ToyBlocks' planner, which say nothing about where blocks are."""
# fmt: on

_UPRIGHT = domain.ORIENTATIONS.index(domain.UPRIGHT)
_HAND_TYPES = {"hand", "arm", "agent"}
"""Further types of objects that are no blocks, in a blocksworld problem."""

_RANGE_COMMENT = re.compile(
    r"""
    ; [^\S\n]* (\w+_range) [^\S\n]*  # A comment that starts with the name,
    (?: [=:] | (?=[\[(\d]) )         # then = or :, or at once a bracket or a digit,
    ([^;\#\n]*)                      # then the value, up to the line's end or another comment.
    """,
    re.VERBOSE,
)
_UNREAD_RANGE = re.compile(r";[^\S\n]*(\w+_range)[^\S\n]+[-+.]\.?\d")
"""A range without = that begins with a sign or a point. It stays a comment, as stored runs rely on their scenes."""
_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?")


@dataclass(frozen=True)
class Ranges:
    """What varies between scenes. A file sets each in a comment: `;block_size_range = [0.03, 0.05]`."""

    block_size_range: Range = (0.04, 0.04)
    """The edge length of the cubes, in metres."""
    table_height_range: Range = (0.0, 0.0)
    """How far the table is above its usual height, in metres."""
    friction_range: Range = (0.3, 0.3)
    """The coefficient of friction of the blocks and of the table."""
    block_x_range: Range = (-0.1, 0.25)
    """Where towers stand along x, in metres from the table's centre."""
    block_y_range: Range = (-0.3, 0.3)
    """Where towers stand along y, in metres from the table's centre."""
    camera_shift_range: Range = (0.0, 0.0)
    """How far the front camera moves along each axis, in metres."""
    camera_turn_range: Range = (0.0, 0.0)
    """How far the front camera turns about each axis, in radians."""

    @property
    def can_move_blocks(self) -> bool:
        """Whether a size, a height or a camera may be drawn for which other spots are free and in view."""
        return self != Ranges(
            friction_range=self.friction_range, block_x_range=self.block_x_range, block_y_range=self.block_y_range
        )


_WIDEST_RANGES: dict[str, Range] = {
    "block_size_range": EDGE_RANGE,
    "table_height_range": TABLE_DELTA_RANGE,
    "friction_range": FRICTION_RANGE,
    "block_x_range": (-0.3, 0.3),
    "block_y_range": (-0.4, 0.4),
    "camera_shift_range": (-0.5, 0.5),
    "camera_turn_range": (-0.5, 0.5),
}


@dataclass(frozen=True)
class Problem:
    """The blocks, how they stand at the start, and the goal. The other fields refer to a block by its index.

    The `repr` of a problem from a file is hashed into the protocol, so the fields keep their names and order.
    """

    blocks: tuple[TypedName, ...]
    goal: str
    below: dict[int, int] = field(default_factory=dict)
    """The block under each block that does not stand on the table."""
    beside: dict[int, tuple[str, int, int]] = field(default_factory=dict)
    """For each block that is placed beside another: the relation, the neighbour and a sign, as `neighbours` gives."""
    side_facts: list[Literal] = field(default_factory=list)
    """Every fact that puts one block beside another."""
    orientations: dict[int, int] = field(default_factory=dict)
    """The index of the orientation of each block that is given one. Other blocks stand upright, turned at random."""
    ranges: Ranges = Ranges()
    is_blocksworld: bool = field(default=False, repr=False)
    """Whether it is read as a problem of the blocksworld domain, and not as one of ToyBlocks."""
    labels: dict[str, str] = field(default_factory=dict, repr=False)
    """The glyph of each block whose name gives it no look, by name. Only a blocksworld problem has any."""
    held: int | None = field(default=None, repr=False)
    """The block that starts in the hand."""

    @property
    def identity(self) -> str:
        """A text that differs between any two problems."""
        if self.is_blocksworld:
            return repr((self, self.labels, self.held))
        return repr(self)

    @property
    def grounded_goal(self) -> Goal:
        """The goal, parsed and bound to the blocks."""
        return load_goal(self.goal, self.blocks)

    def placing_order(self) -> list[int]:
        """The blocks, each after the one that it stands on or beside.

        Raises:
            InputError: If some blocks stand on or beside each other in a circle.
        """
        anchors = {block: neighbour for block, (_, neighbour, _) in self.beside.items()}
        anchors.update(self.below)

        order = [block for block in range(len(self.blocks)) if block not in anchors]
        for placed in order:  # The list grows while it is walked, breadth first.
            dependents = [block for block, anchor in anchors.items() if anchor == placed]
            order.extend(sorted(dependents))

        if len(order) < len(self.blocks):
            names = ", ".join(name for block, (name, _) in enumerate(self.blocks) if block not in order)
            raise InputError(f":init places {names} on or beside each other in a circle. Remove one fact.")
        return order


def is_problem_file(problem: str) -> bool:
    """Whether the value of `--problem` is a path, and not the name of a built-in problem."""
    path = Path(problem).expanduser()
    return path.suffix.lower() == ".pddl" or path.is_file()


def read_problem(path: Path, as_blocksworld: bool = False, raised_by: float = 0.0) -> Problem:
    """Read a PDDL problem file, with the ranges that its comments set.

    Args:
        path: The file.
        as_blocksworld: Whether it is a blocksworld problem even if all its words are ToyBlocks'.
        raised_by: How far the run raises the table above the problem's own height, in metres.

    Raises:
        InputError: If the file is not valid, if no scene can satisfy its `:init`, or if it is beyond a limit.
    """
    text = read_text(path, limit_mb=1)
    try:
        return _parse(text, as_blocksworld, raised_by)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def warn_of_unread_ranges(path: Path) -> None:
    """Log each comment of a problem file that looks as if it set a range, and does not."""
    for name in _UNREAD_RANGE.findall(read_text(path, limit_mb=1).lower()):
        logger.warning("The line on %s is read as a plain comment. To set it, write ;%s = [low, high].", name, name)


def _parse(text: str, as_blocksworld: bool, raised_by: float) -> Problem:
    as_written = parse_problem(text)
    parsed = blocksworld.translate(as_written)
    holdings = [atom for atom in parsed.init if atom.predicate == blocksworld.HOLDING]
    is_blocksworld = as_blocksworld or parsed != as_written or bool(holdings)

    blocks = _blocks_of(as_written, is_blocksworld)
    check_block_count(len(blocks))
    goal = str(parsed.goal)
    load_goal(goal, blocks)  # Refuses a bad goal.
    problem = Problem(blocks, goal, ranges=_read_ranges(text))

    ignored = (*_PLANNER_FACTS, blocksworld.HOLDING)
    facts = [_read_fact(atom, blocks) for atom in parsed.init if atom.predicate not in ignored]
    _add_facts(problem, facts)
    problem.placing_order()  # Refuses a circle.
    _check_limits(problem, is_blocksworld, raised_by)

    if holdings:
        problem = replace(problem, held=_held_block(parsed, blocks, facts))
    if is_blocksworld:
        problem = _labelled(problem)
    return problem


def _blocks_of(parsed: ProblemText, is_blocksworld: bool) -> tuple[TypedName, ...]:
    """The objects that are blocks. `parsed` is the problem as it is written."""
    other_names = set(_OTHER_NAMES)
    other_types = _OTHER_TYPES
    if is_blocksworld:
        other_names |= blocksworld.non_blocks(parsed)
        other_names -= set(domain.ORIENTATIONS) & blocksworld.stacked_objects(parsed)
        other_types = _OTHER_TYPES | _HAND_TYPES

    objects = dict(parsed.objects).items()
    return tuple((name, types) for name, types in objects if name not in other_names and other_types.isdisjoint(types))


def _check_limits(problem: Problem, is_blocksworld: bool, raised_by: float) -> None:
    """Refuse towers that are too tall, and a blocksworld problem that needs more of the table than there is."""
    goal = problem.grounded_goal
    edge_range = problem.ranges.block_size_range
    highest_table = workcell.TABLE_TOP + max(problem.ranges.table_height_range) + raised_by
    check_towers({":init": problem.below, ":goal": required_supports(goal)}, edge_range, highest_table)

    if is_blocksworld:
        staying_on_others = problem.below.keys() - blocks_to_move(problem.below, goal)
        check_table(len(problem.blocks) - len(staying_on_others), max(edge_range))


def _labelled(problem: Problem) -> Problem:
    """The problem as one of blocksworld: each block without a look gets a label, and stands so that it can be read."""
    names = [name for name, _ in problem.blocks]
    labels = choose_labels(names)
    upright = {block: _UPRIGHT for block, name in enumerate(names) if name in labels}
    return replace(problem, is_blocksworld=True, labels=labels, orientations=upright | problem.orientations)


def _held_block(parsed: ProblemText, blocks: tuple[TypedName, ...], facts: list[Literal]) -> int:
    """The block that `:init` puts into the hand. No other fact may contradict that."""
    holding, *others = dict.fromkeys(atom for atom in parsed.init if atom.predicate == blocksworld.HOLDING)
    others += [atom for atom in parsed.init if atom.predicate == blocksworld.HAND_EMPTY]
    if others:
        raise InputError(f"{holding} contradicts {others[0]} in :init, as the robot has one hand. Remove one fact.")

    names = [name for name, _ in blocks]
    name = "".join(holding.args)
    if name not in names:
        raise unknown("object", name, names)
    held = names.index(name)
    if any(held in fact.blocks and fact.predicate not in ("clear", "ori_of") for fact in facts):
        raise InputError(f"{holding} contradicts a fact of :init about where {name} stands. Remove one of them.")
    return held


def _read_fact(atom: Atom, blocks: tuple[TypedName, ...]) -> Literal:
    fact = load_goal(str(atom), blocks).conjuncts[0]
    if not isinstance(fact, Literal):
        raise InputError(f"{atom} in :init relates a block to itself. Remove it.")
    return fact


def _add_facts(problem: Problem, facts: list[Literal]) -> None:
    """Fill in how the problem's blocks stand, from the facts of `:init`. They must not contradict each other."""
    on_table = {fact.subject for fact in facts if fact.predicate == "on_table"}
    for fact in facts:
        if fact.predicate == "on":
            _add_support(problem, fact.subject, fact.other, on_table)
        elif fact.predicate == "ori_of":
            _add_orientation(problem, fact.subject, fact.other)
        elif fact.predicate in domain.BESIDE:
            problem.side_facts.append(fact)

    for fact in facts:
        if fact.predicate == "clear" and fact.subject in problem.below.values():
            name = _name_of(problem, fact.subject)
            raise InputError(f"(clear {name}) contradicts a block on it in :init. Remove one fact.")

    # A block that stands on another is placed by its support, and not by a neighbour.
    stacked = problem.below.keys()
    facts_on_table = [fact for fact in problem.side_facts if stacked.isdisjoint(fact.blocks)]
    problem.beside.update(neighbours(facts_on_table))


def _add_support(problem: Problem, upper: int, lower: int, on_table: set[int]) -> None:
    has_other_support = upper in on_table or problem.below.get(upper, lower) != lower
    carries_another = any(under == lower and over != upper for over, under in problem.below.items())
    if has_other_support or carries_another:
        raise InputError(
            f"(on {_name_of(problem, upper)} {_name_of(problem, lower)}) contradicts another fact of :init. "
            "Give each block one support, and at most one block on top."
        )
    problem.below[upper] = lower


def _add_orientation(problem: Problem, block: int, orientation: int) -> None:
    has_another = problem.orientations.get(block, orientation) != orientation
    if has_another or orientation < 0:
        raise InputError(f"{_name_of(problem, block)} needs a single orientation in :init, from o1 to o24.")
    problem.orientations[block] = orientation


def _name_of(problem: Problem, block: int) -> str:
    name, _ = problem.blocks[block]
    return name


def _read_ranges(text: str) -> Ranges:
    """The ranges that the comments of a problem file set."""
    ranges: dict[str, Range] = {}
    for name, value in _RANGE_COMMENT.findall(text.lower()):
        bounds = _read_range(name, value)
        if ranges.setdefault(name, bounds) != bounds:
            raise InputError(f"{name} is set twice. Remove one of the lines.")
    return Ranges(**ranges)


def _read_range(name: str, value: str) -> Range:
    if name not in _WIDEST_RANGES:
        raise unknown("range", name, _WIDEST_RANGES)
    lowest, highest = _WIDEST_RANGES[name]

    words = re.findall(r"[^\s,\[\]()]+", value)
    if len(words) == 2 and all(_NUMBER.fullmatch(word) for word in words):
        low, high = map(float, words)
        if lowest <= low <= high <= highest:
            return low, high
    raise InputError(f"{name} is {value.strip()[:80]!r}. Write it as [low, high], within [{lowest}, {highest}].")
