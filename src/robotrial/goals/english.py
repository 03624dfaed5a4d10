"""A goal as the sentence that a policy is prompted with."""

from typing import TypeGuard

from robotrial.goals import domain
from robotrial.goals.goal import conjuncts_of
from robotrial.goals.syntax import Atom, Formula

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
_READABLE = "o2"


def to_english(goal: Formula) -> str:
    """For example "put the B block on the A block, then put the C block on the B block"."""
    parts = list(conjuncts_of(goal))
    below = {p.args[0]: p.args[1] for p in parts if isinstance(p, Atom) and p.predicate == "on"}

    def height(part: Formula) -> int:
        """Towers are told from the bottom up."""
        block, seen = (part.args[0] if isinstance(part, Atom) else ""), set()
        while block in below and block not in seen:
            seen.add(block)
            block = below[block]
        return len(seen)

    def is_tower_base(part: Formula) -> bool:
        return isinstance(part, Atom) and part.predicate == "on_table" and part.args[0] in below.values()

    told = [part for part in sorted(parts, key=height) if not is_tower_base(part)]
    upright = [part for part in told if _is_upright(part)]
    orders = [_order(part) for part in told if not _is_upright(part)]
    if upright:
        orders.append(f"have {' and '.join(_noun(part.args[0]) for part in upright)} upright")
    return ", then ".join(orders)


def _is_upright(formula: Formula) -> TypeGuard[Atom]:
    return isinstance(formula, Atom) and formula.predicate == "ori_of" and formula.args[1] == _READABLE


def _order(formula: Formula) -> str:
    if not isinstance(formula, Atom) or formula.predicate == "=":
        return f"make sure that {_statement(formula)}"
    subject = _noun(formula.args[0])
    if formula.predicate == "clear":
        return f"take everything off {subject}"
    return f"put {subject} {_relation(formula)}"


def _statement(formula: Formula) -> str:
    if isinstance(formula, Atom):
        return f"{_noun(formula.args[0])} is {_relation(formula)}"
    parts = [_statement(part) for part in formula.parts]
    if formula.operator == "not":
        return f"it is not the case that {parts[0]}"
    if formula.operator == "imply":
        return f"if {parts[0]} then {parts[1]}"
    if formula.operator in ("and", "or"):
        return f" {formula.operator} ".join(parts)
    amount = "every" if formula.operator == "forall" else "some"
    kinds = [(" or ".join(map(_kind, types)) or "block", _noun(name)) for name, types in formula.variables]
    return f"for {' and '.join(f'{amount} {kind} {name}' for kind, name in kinds)}, {parts[0]}"


def _relation(atom: Atom) -> str:
    return _RELATIONS[atom.predicate].format(*map(_noun, atom.args[1:]))


def _noun(name: str) -> str:
    if name.startswith("?"):
        return name[1:].upper()
    return name if name in domain.ORIENTATIONS else f"the {_kind(name)}"


def _kind(name: str) -> str:
    word = domain.glyph_of(name) or domain.color_of(name) or name.removeprefix("block").strip("_")
    return f"{word} block".strip()
