"""The built-in problems. Each draws its blocks and its goal anew for every episode."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from string import ascii_lowercase

import numpy as np

from robotrial.goals import domain
from robotrial.helpers.errors import InputError, unknown
from robotrial.worlds.blocks import pushes
from robotrial.worlds.blocks.episodes.problem import Problem, Ranges

Family = Callable[[np.random.Generator], Problem]
"""A function that draws one problem of a kind."""
Towers = Sequence[Sequence[int]]
"""Blocks by index, each tower from the bottom up."""

_RANGES = Ranges(block_size_range=(0.03, 0.05), table_height_range=(-0.05, 0.05), friction_range=(0.5, 0.5))
_MIX_RANGES = replace(
    _RANGES,
    friction_range=(0.3, 0.8),
    camera_shift_range=(-0.02, 0.02),
    camera_turn_range=(-0.03, 0.03),
)
_PUSH_RANGES = replace(_RANGES, friction_range=(0.3, 0.8))

_STACKING_COLORS = ("red", "green", "blue", "yellow")
_MIX_LETTERS = ascii_lowercase[:12]
# fmt: off
_WORDS = (
    "arm", "bot", "box", "cat", "cup", "dog", "fly", "hat", "jar", "key", "map", "sun", "toy", "zip",
    "cube", "flip", "goal", "grip", "hand", "lift", "move", "pick", "play", "quiz", "turn", "work",
)
# fmt: on


def family(name: str) -> Family:
    """Look up a built-in problem.

    Args:
        name: A key of `FAMILIES`, or a spelling problem with its word, as in `spell:CAT`. Case does not matter.

    Raises:
        InputError: If there is no such problem, or if the word cannot be spelt with blocks.
    """
    kind, colon, word = name.lower().partition(":")
    if colon and kind in _SPELLINGS:
        repeats_a_letter = len(set(word)) < len(word)
        if repeats_a_letter or not re.fullmatch("[a-z0-9]{2,6}", word):
            raise InputError(f"Cannot spell {word!r}. Give 2 to 6 different letters or digits, as in {kind}:CAT.")
        return partial(_SPELLINGS[kind], word=word)

    if name.lower() not in FAMILIES:
        with_word = [f"{spelling}:WORD" for spelling in _SPELLINGS]
        raise unknown("problem", name, [*FAMILIES, *with_word, "a .pddl file"])
    return FAMILIES[name.lower()]


def _stack(rng: np.random.Generator, height: int) -> Problem:
    """Build one tower, and leave one more block alone."""
    colors = _choose(rng, _STACKING_COLORS, height + 1)
    return _tower_problem(colors, start=[], goal=[range(height)])


def _unstack(rng: np.random.Generator) -> Problem:
    """Take a tower of three apart, and leave one more block alone."""
    colors = _choose(rng, _STACKING_COLORS, 4)
    return _tower_problem(colors, start=[[0, 1, 2]], goal=[[0], [1], [2]])


def _spell(rng: np.random.Generator, word: str | None = None) -> Problem:
    """Stack letters so that they read as a word from the top down, and leave one more letter alone."""
    if not word:
        word = _choose(rng, _WORDS, 1)[0]
    unused_letters = [letter for letter in ascii_lowercase if letter not in word]
    spare = _choose(rng, unused_letters, 1)[0]

    readable = [f"(ori_of block_{letter} {domain.UPRIGHT})" for letter in word]
    return _tower_problem([*reversed(word), spare], start=[], goal=[range(len(word))], further_goals=readable)


def _spell_turned(rng: np.random.Generator, word: str | None = None) -> Problem:
    """Spell a word from letters that start in any of the 24 orientations."""
    problem = _spell(rng, word)
    orientations = rng.integers(len(domain.ORIENTATIONS), size=len(problem.blocks)).tolist()
    return replace(problem, orientations=dict(enumerate(orientations)))


def _mix(rng: np.random.Generator) -> Problem:
    """Go from random towers of 3 to 8 coloured and lettered blocks to other towers, of 2 to 4 of the blocks."""
    block_count = int(rng.integers(3, 9))
    looks = _choose(rng, [*domain.COLORS, *_MIX_LETTERS], block_count)
    start = _random_towers(rng, block_count, used_count=block_count, stack_chance=0.3, max_height=3)

    while True:
        goal_count = int(rng.integers(2, 5))
        goal = _random_towers(rng, block_count, used_count=goal_count, stack_chance=0.7, max_height=4)
        holds_at_start = _supports(goal) <= _supports(start)
        if not holds_at_start:
            return replace(_tower_problem(looks, start, goal), ranges=_MIX_RANGES)


def _push(rng: np.random.Generator) -> Problem:
    """Push one block to the right of another or next to it, and leave one more block alone."""
    pushed, neighbour, spare = (f"block_{color}" for color in _choose(rng, _STACKING_COLORS, 3))
    relation = _choose(rng, pushes.EFFECTS, 1)[0]
    return Problem(
        blocks=((pushed, (pushes.PUSHABLE,)), (neighbour, ()), (spare, ())),
        goal=f"(and ({relation} {pushed} {neighbour}))",
        ranges=_PUSH_RANGES,
    )


def _tower_problem(looks: Sequence[str], start: Towers, goal: Towers, further_goals: Sequence[str] = ()) -> Problem:
    """The problem of turning some towers into others.

    Args:
        looks: Each block's colour or letter.
        start: The towers at the start. The other blocks stand alone.
        goal: The towers to build. The other blocks may end anywhere.
        further_goals: PDDL facts that must hold as well.
    """
    names = [f"block_{look}" for look in looks]

    goal_facts = []
    for tower in goal:
        goal_facts.append(f"(on_table {names[tower[0]]} workspace_table)")
        for lower, upper in pairwise(tower):
            goal_facts.append(f"(on {names[upper]} {names[lower]})")
    goal_facts.extend(further_goals)

    below = {}
    for tower in start:
        for lower, upper in pairwise(tower):
            below[upper] = lower

    lettered_blocks = [block for block, name in enumerate(names) if domain.glyph_of(name)]
    return Problem(
        blocks=tuple((name, ()) for name in names),
        goal=f"(and {' '.join(goal_facts)})",
        below=below,
        orientations=dict.fromkeys(lettered_blocks, domain.ORIENTATIONS.index(domain.UPRIGHT)),
        ranges=_RANGES,
    )


def _choose(rng: np.random.Generator, pool: Sequence[str], count: int) -> list[str]:
    """Draw `count` different members of `pool`."""
    shuffled = rng.permutation(len(pool))
    return [pool[index] for index in shuffled[:count]]


def _random_towers(
    rng: np.random.Generator, block_count: int, used_count: int, stack_chance: float, max_height: int
) -> Towers:
    """Build towers from `used_count` of the blocks. Each goes on the latest tower with `stack_chance`."""
    towers: list[list[int]] = []
    for block in rng.permutation(block_count)[:used_count].tolist():
        can_stack = bool(towers) and len(towers[-1]) < max_height
        if can_stack and rng.random() < stack_chance:
            towers[-1].append(block)
        else:
            towers.append([block])
    return towers


def _supports(towers: Towers) -> set[tuple[int | None, int]]:
    """The pairs of a support and the block on it. `None` stands for the table."""
    pairs: set[tuple[int | None, int]] = set()
    for tower in towers:
        pairs.add((None, tower[0]))
        pairs.update(pairwise(tower))
    return pairs


_SPELLINGS = {"spell": _spell, "spell_turned": _spell_turned}
FAMILIES: dict[str, Family] = {
    "stack2": partial(_stack, height=2),
    "stack3": partial(_stack, height=3),
    "unstack": _unstack,
    **_SPELLINGS,
    "mix": _mix,
    "push": _push,
}
"""The built-in problems, by the name that `--problem` takes."""
