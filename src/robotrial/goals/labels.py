"""The letters and digits by which a camera can tell apart blocks whose names give them no look, such as `b1`."""

import re
from collections.abc import Iterable, Mapping
from string import ascii_uppercase, digits

from robotrial.goals import domain
from robotrial.goals.syntax import Atom, Compound, Formula

_ONE_CHARACTER = re.compile(r"(?:block|cube)?[-_]?([a-z0-9])|[a-z]+[-_]?0*([0-9])")
"""A name that is one character, as `a` and `block-a` are, or that has a number of one digit, as `b1` has."""
_EASILY_MISTAKEN = "IOSZ"
"""The letters that look like digits."""
_SPARE_GLYPHS = sorted(ascii_uppercase + digits, key=lambda glyph: (glyph.isdigit(), glyph in _EASILY_MISTAKEN))


def has_look(name: str) -> bool:
    """Whether a block's name gives it a colour or a glyph."""
    return bool(domain.glyph_of(name) or domain.color_of(name))


def choose_labels(names: Iterable[str]) -> dict[str, str]:
    """A glyph of its own for each of up to 36 blocks, except those whose name has a colour or a glyph.

    That is the name's one letter or digit, or else a word's initial, or else the first letter that is free.
    """
    names = sorted(names, key=lambda name: (len(name), name))
    taken = {domain.glyph_of(name) for name in names}
    unlabelled = [name for name in names if not has_look(name)]

    labels: dict[str, str] = {}
    for candidates_for in (_own_character, _initial, lambda name: _SPARE_GLYPHS):
        for name in unlabelled:
            free = [glyph for glyph in candidates_for(name) if glyph not in taken]
            if free and name not in labels:
                labels[name] = free[0]
                taken.add(free[0])
    return {name: labels[name] for name in unlabelled}


def with_labels(formula: Formula, labels: Mapping[str, str]) -> Formula:
    """A goal in which each labelled block is named after its label, as `block_a` is after an A."""
    if isinstance(formula, Compound):
        parts = tuple(with_labels(part, labels) for part in formula.parts)
        return Compound(formula.operator, parts, formula.variables)

    args = [f"block_{labels[arg].lower()}" if arg in labels else arg for arg in formula.args]
    if formula.predicate == "ori_of":  # A block may have the name of an orientation.
        args[1] = formula.args[1]
    return Atom(formula.predicate, tuple(args))


def _own_character(name: str) -> list[str]:
    match = _ONE_CHARACTER.fullmatch(name)
    if match is None:
        return []
    return [(match[1] or match[2]).upper()]


def _initial(name: str) -> list[str]:
    word = re.sub("^(block|cube)[-_]?", "", name)
    if not word.isalpha():
        return []
    return [word[0].upper()]
