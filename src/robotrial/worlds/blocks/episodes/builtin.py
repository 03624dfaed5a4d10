"""The built-in problems. Each draws its blocks and its goal anew for every episode."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from robotrial.goals import domain
from robotrial.helpers.errors import InputError, unknown
from robotrial.worlds.blocks.episodes.problem import Problem, Ranges

Family = Callable[[np.random.Generator], Problem]
Towers = Sequence[Sequence[int]]
"""Blocks by index, each tower from the bottom up."""

_RANGES = Ranges((0.03, 0.05), (-0.05, 0.05), (0.5, 0.5))
_MIX_RANGES = replace(
    _RANGES, friction_range=(0.3, 0.8), camera_shift_range=(-0.02, 0.02), camera_turn_range=(-0.03, 0.03)
)
_PRIMARY = ("red", "green", "blue", "yellow")
_LETTERS = "abcdefghijklmnopqrstuvwxyz"
_WORDS = (
    *("arm", "bot", "box", "cat", "cup", "dog", "fly", "hat", "jar", "key", "map", "sun", "toy", "zip"),
    *("cube", "flip", "goal", "grip", "hand", "lift", "move", "pick", "play", "quiz", "turn", "work"),
)
_READABLE = domain.ORIENTATIONS.index("o2")


def family(name: str) -> Family:
    kind, colon, word = name.lower().partition(":")
    if colon and kind in _SPELLINGS:
        if not re.fullmatch("[a-z0-9]{2,6}", word) or len(set(word)) < len(word):
            raise InputError(f"Cannot spell {word!r}. Give 2 to 6 different letters or digits, as in {kind}:CAT.")
        return partial(_SPELLINGS[kind], word=word)
    if name.lower() not in FAMILIES:
        raise unknown("problem", name, [*FAMILIES, *(f"{kind}:WORD" for kind in _SPELLINGS), "a .pddl file"])
    return FAMILIES[name.lower()]


def _problem(looks: Sequence[str], start: Towers, goal: Towers) -> Problem:
    names = [f"block_{look}" for look in looks]
    facts = []
    for tower in goal:
        facts.append(f"(on_table {names[tower[0]]} workspace_table)")
        facts += [f"(on {names[upper]} {names[lower]})" for lower, upper in pairwise(tower)]
    return Problem(
        blocks=tuple((name, ()) for name in names),
        goal=f"(and {' '.join(facts)})",
        below={upper: lower for tower in start for lower, upper in pairwise(tower)},
        orientations={block: _READABLE for block, name in enumerate(names) if domain.glyph_of(name)},
        ranges=_RANGES,
    )


def _draw(rng: np.random.Generator, pool: Sequence[str], count: int) -> list[str]:
    return [pool[index] for index in rng.permutation(len(pool))[:count]]


def _stack(rng: np.random.Generator, height: int) -> Problem:
    """Build one tower, and leave one more block alone."""
    return _problem(_draw(rng, _PRIMARY, height + 1), start=[], goal=[range(height)])


def _unstack(rng: np.random.Generator) -> Problem:
    """Take a tower of three apart, and leave one more block alone."""
    return _problem(_draw(rng, _PRIMARY, 4), start=[range(3)], goal=[[0], [1], [2]])


def _spell(rng: np.random.Generator, word: str | None = None) -> Problem:
    """Stack letters so that they read as a word from the top down, and leave one more letter alone."""
    word = word or _draw(rng, _WORDS, 1)[0]
    spare = _draw(rng, [letter for letter in _LETTERS if letter not in word], 1)
    problem = _problem([*reversed(word), *spare], start=[], goal=[range(len(word))])
    readable = " ".join(f"(ori_of block_{letter} o2)" for letter in word)
    return replace(problem, goal=f"{problem.goal[:-1]} {readable})")


def _spell_turned(rng: np.random.Generator, word: str | None = None) -> Problem:
    """The same, from letters that start in any of the 24 orientations."""
    problem = _spell(rng, word)
    turned = rng.integers(len(domain.ORIENTATIONS), size=len(problem.blocks))
    return replace(problem, orientations=dict(enumerate(turned.tolist())))


def _mix(rng: np.random.Generator) -> Problem:
    """3 to 8 coloured and lettered blocks. Go from random towers to others, of 2 to 4 of the blocks."""
    looks = _draw(rng, [*domain.COLORS, *_LETTERS[:12]], int(rng.integers(3, 9)))
    start = _towers(rng, len(looks), stack_chance=0.3, max_height=3)
    while True:
        goal = _towers(rng, len(looks), stack_chance=0.7, max_height=4, count=int(rng.integers(2, 5)))
        if not _supports(goal) <= _supports(start):
            return replace(_problem(looks, start, goal), ranges=_MIX_RANGES)


def _supports(towers: Towers) -> set[tuple[int | None, int]]:
    """Each block with the block under it, or with `None` for the table."""
    return {pair for tower in towers for pair in zip((None, *tower), tower, strict=False)}


def _towers(
    rng: np.random.Generator, blocks: int, stack_chance: float, max_height: int, count: int | None = None
) -> Towers:
    towers: list[list[int]] = []
    for block in rng.permutation(blocks)[:count].tolist():
        if towers and len(towers[-1]) < max_height and rng.random() < stack_chance:
            towers[-1].append(block)
        else:
            towers.append([block])
    return towers


_SPELLINGS = {"spell": _spell, "spell_turned": _spell_turned}
FAMILIES: dict[str, Family] = {
    "stack2": partial(_stack, height=2),
    "stack3": partial(_stack, height=3),
    "unstack": _unstack,
    **_SPELLINGS,
    "mix": _mix,
}
