"""A goal as the sentence that a policy is prompted with."""

from typing import TypeGuard

from robotrial.goals import domain
from robotrial.goals.goal import conjuncts_of
from robotrial.goals.syntax import Atom, Formula, TypedName

_RELATIONS = {
    "on": "on {}",
    "on_table": "on the table",
    "on_left": "to the left of {}",
    "on_right": "to the right of {}",
    "on_front": "in front of {}",
    "on_back": "behind {}",
    "next_to": "next to {}",
    "pick_obstructs": "close to {}",
    "ori_of": "in orientation {}",
    "clear": "clear",
    "=": "{}",
}
"""What each predicate says about its first argument. The braces take the second."""


def to_english(goal: Formula, says_bases: bool = False) -> str:
    """The goal as an instruction. Towers are described from the bottom up, and upright glyphs come last.

    Args:
        goal: The goal.
        says_bases: Whether to say that a tower's lowest block goes on the table, where the goal does.

    Example:
        "put the B block on the A block, then put the C block on the B block"
    """
    conjuncts = list(conjuncts_of(goal))
    supports = {part.args[0]: part.args[1] for part in conjuncts if _has_predicate(part, "on")}
    conjuncts.sort(key=lambda part: _level_in_tower(part, supports))

    instructions = []
    upright_blocks = []
    for part in conjuncts:
        is_base = _has_predicate(part, "on_table") and part.args[0] in supports.values()
        if is_base and not says_bases:
            continue
        if _has_predicate(part, "ori_of") and part.args[1] == domain.UPRIGHT:
            upright_blocks.append(_noun(part.args[0]))
        else:
            instructions.append(_instruction(part))

    if upright_blocks:
        instructions.append(f"have {' and '.join(upright_blocks)} upright")
    return ", then ".join(instructions)


def _has_predicate(formula: Formula, predicate: str) -> TypeGuard[Atom]:
    return isinstance(formula, Atom) and formula.predicate == predicate


def _level_in_tower(formula: Formula, supports: dict[str, str]) -> int:
    """How many blocks the goal puts under the subject of an atom. It is 0 for any other formula."""
    if not isinstance(formula, Atom):
        return 0
    block = formula.args[0]
    visited = set()  # A goal may stack blocks in a cycle.
    while block in supports and block not in visited:
        visited.add(block)
        block = supports[block]
    return len(visited)


def _instruction(formula: Formula) -> str:
    """A formula in the imperative, as in "put the A block on the table"."""
    if not isinstance(formula, Atom) or formula.predicate == "=":
        return f"make sure that {_statement(formula)}"
    subject = _noun(formula.args[0])
    if formula.predicate == "clear":
        return f"take everything off {subject}"
    return f"put {subject} {_relation(formula)}"


def _statement(formula: Formula) -> str:
    """A formula as a clause, as in "the A block is on the table"."""
    if isinstance(formula, Atom):
        return f"{_noun(formula.args[0])} is {_relation(formula)}"

    clauses = [_statement(part) for part in formula.parts]
    if formula.operator == "not":
        return f"it is not the case that {clauses[0]}"
    if formula.operator == "imply":
        return f"if {clauses[0]} then {clauses[1]}"
    if formula.operator in ("and", "or"):
        return f" {formula.operator} ".join(clauses)

    quantifier = "every" if formula.operator == "forall" else "some"
    variables = [f"{quantifier} {_variable(variable)}" for variable in formula.variables]
    return f"for {' and '.join(variables)}, {clauses[0]}"


def _variable(variable: TypedName) -> str:
    """A variable with its types, as in "red block B"."""
    name, types = variable
    if not types:
        return f"block {_noun(name)}"
    return f"{' or '.join(map(_kind, types))} {_noun(name)}"


def _relation(atom: Atom) -> str:
    """What an atom says about its subject, as in "on the table"."""
    return _RELATIONS[atom.predicate].format(*map(_noun, atom.args[1:]))


def _noun(name: str) -> str:
    """An argument in words: "B" for `?b`, "o2" for `o2`, "the red block" for `block_red`."""
    if name.startswith("?"):
        return name[1:].upper()
    if name in domain.ORIENTATIONS:
        return name
    return f"the {_kind(name)}"


def _kind(name: str) -> str:
    """The name of a block or a type in words, as in "red block"."""
    adjective = domain.glyph_of(name) or domain.color_of(name) or name.removeprefix("block").strip("_")
    return f"{adjective} block".strip()
