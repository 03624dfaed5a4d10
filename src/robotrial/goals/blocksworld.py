"""Translating a problem in the usual words of the blocksworld domain into ToyBlocks' words.

A problem that is in ToyBlocks' words already comes out as it went in.
"""

import re

from robotrial.goals import domain
from robotrial.goals.goal import conjuncts_of
from robotrial.goals.syntax import Atom, Compound, Formula, ProblemText
from robotrial.helpers.errors import InputError

HOLDING = "holding"
HAND_EMPTY = "handempty"

_OTHER_WORDS = {
    "onfloor": "on_table",
    "armempty": HAND_EMPTY,
    "gripperempty": HAND_EMPTY,
    "emptyhand": HAND_EMPTY,
    "inhand": HOLDING,
}
_PREDICATES = {name.replace("_", ""): name for name in (*domain.PREDICATES, HOLDING, HAND_EMPTY)} | _OTHER_WORDS
"""The predicate for each spelling, without the spelling's hyphens and underscores."""
_KINDS = ("block", "table")
"""The predicates that stand in for types in an untyped problem, as in `(block a)`."""
_BOOKKEEPING = ("pickup", "putdown", "stack", "unstack", "handfull")
"""PDDLGym lists every possible action among the facts of `:init`, and has `handfull` beside `holding`."""


def translate(problem: ProblemText) -> ProblemText:
    """The problem with ToyBlocks' predicates, and without the facts that say nothing about a scene.

    `holding` keeps only the block as its argument. The goal no longer asks for an empty hand, as every success has one.

    Raises:
        InputError: If the goal asks anything else of the hand.
    """
    stated_kinds = [atom for atom in problem.init if atom.predicate in _KINDS and len(atom.args) == 1]
    tables = set(domain.TABLES)
    tables.update(name for name, types in problem.objects if "table" in types)
    tables.update(atom.args[0] for atom in stated_kinds if atom.predicate == "table")

    init = []
    for atom in problem.init:
        is_bookkeeping = _squeezed(atom.predicate) in _BOOKKEEPING
        is_about_table = atom.predicate == "clear" and tables.intersection(atom.args)
        if not (atom in stated_kinds or is_bookkeeping or is_about_table):
            init.append(_respelt(atom, tables))

    goal = _translated_goal(problem.goal, tables)
    return ProblemText(problem.objects, tuple(init), goal)


def non_blocks(problem: ProblemText) -> set[str]:
    """The objects that the facts of `:init` show to be a table or a hand, in a problem that is not yet translated."""
    names: set[str] = set()
    for atom in problem.init:
        if atom.predicate == "table" or _predicate_of(atom) == HAND_EMPTY:
            names.update(atom.args)
        elif _predicate_of(atom) == HOLDING:
            names.update(atom.args[:-1])
    return names


def stacked_objects(problem: ProblemText) -> set[str]:
    """The objects that the facts of `:init` put on something or into the hand."""
    names: set[str] = set()
    for atom in problem.init:
        if _predicate_of(atom) in ("on", "on_table"):
            names.update(atom.args[:1])
        elif _predicate_of(atom) == HOLDING:
            names.update(atom.args[-1:])
    return names


def _squeezed(predicate: str) -> str:
    return re.sub("[-_]", "", predicate)


def _predicate_of(atom: Atom) -> str:
    return _PREDICATES.get(_squeezed(atom.predicate), atom.predicate)


def _respelt(atom: Atom, tables: set[str]) -> Atom:
    """An atom with ToyBlocks' predicate. `tables` are the problem's names for the table."""
    predicate = _predicate_of(atom)
    if predicate == HOLDING:
        return Atom(HOLDING, atom.args[-1:])

    if predicate in ("on", "on_table") and len(atom.args) == 2:
        block, support = atom.args
        is_in_own_words = predicate == "on_table" and support in domain.TABLES
        if support in tables and not is_in_own_words:
            return Atom("on_table", (block,))
    return Atom(predicate, atom.args)


def _translated_goal(formula: Formula, tables: set[str]) -> Formula:
    """A part of the goal in ToyBlocks' words, without the parts of an `and` that ask for an empty hand."""
    if isinstance(formula, Compound):
        parts = formula.parts
        if formula.operator == "and":
            parts = tuple(part for part in parts if not _asks_for_empty_hand(part))
        return Compound(formula.operator, tuple(_translated_goal(part, tables) for part in parts), formula.variables)

    if _predicate_of(formula) in (HAND_EMPTY, HOLDING):
        raise InputError(
            f"The goal cannot depend on {formula}, as a trial succeeds only when the gripper has let go. "
            "Say where the blocks are to stand."
        )
    return _respelt(formula, tables)


def _asks_for_empty_hand(formula: Formula) -> bool:
    """Whether a formula is `(handempty)` or `(not (holding a))`, or a `forall` over nothing but those."""
    if isinstance(formula, Atom):
        return _predicate_of(formula) == HAND_EMPTY
    if formula.operator == "forall":
        body = list(conjuncts_of(formula.parts[0]))
        return bool(body) and all(map(_asks_for_empty_hand, body))
    if formula.operator == "not":
        (denied,) = formula.parts
        return isinstance(denied, Atom) and _predicate_of(denied) == HOLDING
    return False
