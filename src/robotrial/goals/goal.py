"""A goal grounded in one scene: quantifiers are expanded, negations pushed inwards and names made indices."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from math import prod

from robotrial.goals import domain
from robotrial.goals.syntax import Atom, Compound, Formula, TypedName, parse_goal
from robotrial.helpers.errors import InputError, unknown

MAX_GROUND_SIZE = 200_000


@dataclass(frozen=True)
class Literal:
    predicate: str
    subject: int
    other: int = -1
    """A block, an orientation for `ori_of`, or -1 where there is no second argument."""
    positive: bool = True

    @property
    def blocks(self) -> tuple[int, ...]:
        binary = domain.PREDICATES[self.predicate] == ("block", "block")
        return (self.subject, self.other) if binary else (self.subject,)


@dataclass(frozen=True)
class Gate:
    """Holds when all of its parts do (`every`), or when any does."""

    every: bool
    parts: tuple["Condition", ...]


Condition = Literal | Gate
TRUE, FALSE = Gate(True, ()), Gate(False, ())


@dataclass(frozen=True, eq=False)
class Goal:
    texts: tuple[str, ...]
    """Each conjunct as PDDL."""
    conjuncts: tuple[Condition, ...]

    @cached_property
    def blocks(self) -> tuple[int, ...]:
        """The blocks that the goal names."""
        return tuple(sorted({b for part in self.conjuncts for item in literals(part) for b in item.blocks}))


def literals(condition: Condition) -> Iterator[Literal]:
    if isinstance(condition, Literal):
        yield condition
    else:
        for part in condition.parts:
            yield from literals(part)


def neighbours(facts: Iterable[Literal]) -> dict[int, tuple[str, int, int]]:
    """Which block is placed beside which to make the facts true.

    For each such block: the relation, the neighbour, and -1 if the fact has the two the other way round.
    """
    placed: dict[int, tuple[str, int, int]] = {}
    pairs: list[set[int]] = []
    for fact in facts:
        # A relation is often stated from both sides.
        if fact.positive and fact.predicate in domain.BESIDE and set(fact.blocks) not in pairs:
            pairs.append(set(fact.blocks))
            if fact.subject in placed:
                placed.setdefault(fact.other, (fact.predicate, fact.subject, -1))
            else:
                placed[fact.subject] = (fact.predicate, fact.other, 1)
    return placed


def conjuncts_of(formula: Formula) -> Iterator[Formula]:
    """The parts of nested top-level `and`s. Anything else counts as one conjunct."""
    if isinstance(formula, Compound) and formula.operator == "and":
        for part in formula.parts:
            yield from conjuncts_of(part)
    else:
        yield formula


@lru_cache(maxsize=4096)
def load_goal(text: str, blocks: tuple[TypedName, ...]) -> Goal:
    """Ground a PDDL goal over `blocks`, each given as its name and its declared types."""
    grounder = _Grounder(blocks)
    grounded = [(str(part), grounder.ground(part, {}, True)) for part in conjuncts_of(parse_goal(text))]
    kept = [(part, condition) for part, condition in grounded if condition != TRUE]
    if not kept:
        raise InputError(f"The goal {text[:200]!r} holds in any state. Give it something to achieve.")
    return Goal(*zip(*kept, strict=True))


class _Grounder:
    def __init__(self, blocks: tuple[TypedName, ...]) -> None:
        self._types = {name: domain.types_of(name) | set(declared) for name, declared in blocks}
        self._index = {name: index for index, name in enumerate(self._types)}
        self._size = 0

    def ground(self, formula: Formula, bound: Mapping[str, str], positive: bool) -> Condition:
        self._size += 1
        self._check_room(0)
        if isinstance(formula, Atom):
            return self._atom(formula, bound, positive)
        if formula.operator == "not":
            return self.ground(formula.parts[0], bound, not positive)
        if formula.operator == "imply":
            premise, conclusion = formula.parts
            parts = [self.ground(premise, bound, not positive), self.ground(conclusion, bound, positive)]
            return _gate(not positive, parts)
        names = [name for name, _ in formula.variables]
        members = [self._members(types) for _, types in formula.variables]
        self._check_room(prod(map(len, members)))
        if not all(members):  # Nothing is bound, but a mistake in the body is still a mistake.
            stand_ins = [(found or list(self._index))[0] for found in members]
            self.ground(formula.parts[0], {**bound, **dict(zip(names, stand_ins, strict=True))}, positive)
        parts = [
            self.ground(part, {**bound, **dict(zip(names, values, strict=True))}, positive)
            for values in product(*members)
            for part in formula.parts
        ]
        return _gate((formula.operator in ("and", "forall")) == positive, parts)

    def _check_room(self, terms: int) -> None:
        if self._size + terms > MAX_GROUND_SIZE:
            raise InputError(
                f"The goal expands to over {MAX_GROUND_SIZE} terms. Use fewer variables or narrower types."
            )

    def _members(self, types: tuple[str, ...]) -> list[str]:
        if types == ("table",):
            return [domain.TABLES[0]]
        if types == ("orientation",):
            return list(domain.ORIENTATIONS)
        known = set(domain.BLOCK_TYPES).union(*self._types.values())
        for name in types:
            if name not in known and not domain.glyph_of(name):
                raise unknown("type", name, sorted(known))
        return [name for name, own in self._types.items() if not types or own.intersection(types)]

    def _atom(self, atom: Atom, bound: Mapping[str, str], positive: bool) -> Condition:
        args = [bound.get(arg, arg) for arg in atom.args]
        for arg in args:
            if arg.startswith("?"):
                raise InputError(f"{arg} in {atom} is not declared. Put it in an exists or a forall.")
        if atom.predicate == "=":
            for arg in args:
                if arg not in (*self._index, *domain.TABLES, *domain.ORIENTATIONS):
                    raise unknown("object", arg, self._index)
            return TRUE if (args[0] == args[1]) == positive else FALSE
        if atom.predicate not in domain.PREDICATES:
            raise unknown("predicate", atom.predicate, domain.PREDICATES)
        kinds = domain.PREDICATES[atom.predicate]
        if atom.predicate == "on_table" and len(args) == 1:
            args.append(domain.TABLES[0])
        if len(args) != len(kinds):
            raise InputError(f"{atom} has the wrong arguments. Write ({atom.predicate} {' '.join(kinds)}).")
        indices = [self._resolve(kind, arg) for kind, arg in zip(kinds, args, strict=True)]
        if kinds == ("block", "block") and indices[0] == indices[1]:
            return FALSE if positive else TRUE  # No block is on, beside or in the way of itself.
        return Literal(atom.predicate, indices[0], indices[1] if len(indices) > 1 else -1, positive)

    def _resolve(self, kind: str, name: str) -> int:
        if kind == "orientation":  # As in ToyBlocks, no block has an orientation of unknown name.
            return domain.ORIENTATIONS.index(name) if name in domain.ORIENTATIONS else -1
        known = dict.fromkeys(domain.TABLES, -1) if kind == "table" else self._index
        if name not in known:
            raise unknown("object", name, known)
        return known[name]


def _gate(every: bool, parts: list[Condition]) -> Condition:
    neutral, decisive = (TRUE, FALSE) if every else (FALSE, TRUE)
    if decisive in parts:
        return decisive
    kept = tuple(part for part in parts if part != neutral)
    return kept[0] if len(kept) == 1 else Gate(every, kept)
