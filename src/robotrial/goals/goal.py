"""A goal grounded in one scene: quantifiers are expanded, negations pushed inwards and names made indices."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import product
from math import prod

from robotrial.goals import domain
from robotrial.goals.syntax import Atom, Compound, Formula, TypedName, parse_goal
from robotrial.helpers.errors import InputError, unknown

MAX_GROUND_SIZE = 200_000
"""The most terms that a goal may expand to."""

_NO_INDEX = -1
"""Stands for a missing argument, for the table, and for an orientation of unknown name."""


@dataclass(frozen=True)
class Literal:
    """A predicate about blocks of a scene, or its negation. A positive literal is called a fact."""

    predicate: str
    subject: int
    """The block that is the first argument, by its index in the scene."""
    other: int = _NO_INDEX
    """The second argument: a block, an orientation for `ori_of`, or -1 where there is none."""
    positive: bool = True
    """Whether the predicate is to hold."""

    @property
    def blocks(self) -> tuple[int, ...]:
        """The arguments that are blocks."""
        if domain.PREDICATES[self.predicate] == ("block", "block"):
            return (self.subject, self.other)
        return (self.subject,)

    def negated(self) -> "Literal":
        """The literal that holds exactly when this one does not."""
        return replace(self, positive=not self.positive)


@dataclass(frozen=True)
class Gate:
    """An `and` or an `or` of conditions."""

    every: bool
    """Whether all of the parts must hold. If not, any one is enough."""
    parts: tuple["Condition", ...]

    @property
    def literal_parts(self) -> list[Literal]:
        """The direct parts that are literals."""
        return [part for part in self.parts if isinstance(part, Literal)]

    @property
    def gate_parts(self) -> list["Gate"]:
        """The direct parts that are gates themselves."""
        return [part for part in self.parts if isinstance(part, Gate)]


Condition = Literal | Gate
TRUE = Gate(every=True, parts=())
FALSE = Gate(every=False, parts=())


@dataclass(frozen=True, eq=False)
class Goal:
    """The conditions that must all hold for a trial to succeed. `load_goal` makes one from PDDL."""

    texts: tuple[str, ...]
    """Each conjunct as PDDL."""
    conjuncts: tuple[Condition, ...]

    @property
    def condition(self) -> Gate:
        """The whole goal as one condition."""
        return Gate(every=True, parts=self.conjuncts)

    @cached_property
    def blocks(self) -> tuple[int, ...]:
        """The blocks that the goal names, in ascending order."""
        return tuple(sorted(blocks_of(self.condition)))


@lru_cache(maxsize=4096)
def load_goal(text: str, blocks: tuple[TypedName, ...]) -> Goal:
    """Parse a goal and ground it in a scene. Conjuncts that hold in any state are dropped.

    Args:
        text: The goal as PDDL.
        blocks: The name and the declared types of each block of the scene.

    Raises:
        InputError: If the goal cannot be read, names something unknown, is too large or holds in any state.
    """
    grounder = _Grounder(blocks)
    texts = []
    conjuncts = []
    for formula in conjuncts_of(parse_goal(text)):
        condition = grounder.ground(formula, bindings={}, positive=True)
        if condition != TRUE:
            texts.append(str(formula))
            conjuncts.append(condition)

    if not conjuncts:
        raise InputError(f"The goal {text[:200]!r} holds in any state. Give it something to achieve.")
    return Goal(tuple(texts), tuple(conjuncts))


def conjuncts_of(formula: Formula) -> Iterator[Formula]:
    """The parts of a formula's nested top-level `and`s. Any other formula counts as one conjunct."""
    if isinstance(formula, Compound) and formula.operator == "and":
        for part in formula.parts:
            yield from conjuncts_of(part)
    else:
        yield formula


def literals(condition: Condition) -> Iterator[Literal]:
    """All literals of a condition, at any depth."""
    if isinstance(condition, Literal):
        yield condition
    else:
        for part in condition.parts:
            yield from literals(part)


def blocks_of(condition: Condition) -> set[int]:
    """The blocks that a condition names."""
    named: set[int] = set()
    for literal in literals(condition):
        named.update(literal.blocks)
    return named


def facts_of(candidates: Iterable[Literal], *predicates: str) -> list[Literal]:
    """The positive literals among the candidates that have one of these predicates."""
    return [literal for literal in candidates if literal.positive and literal.predicate in predicates]


def neighbours(facts: Iterable[Literal]) -> dict[int, tuple[str, int, int]]:
    """Choose which block is placed beside which, to make the facts true.

    Returns:
        For each block that is placed beside another: the predicate, that neighbour, and a sign. The sign is 1 if the
        block is the fact's subject, and -1 if the neighbour is.
    """
    placements: dict[int, tuple[str, int, int]] = {}
    seen_pairs: list[set[int]] = []
    for fact in facts_of(facts, *domain.BESIDE):
        pair = set(fact.blocks)
        if pair in seen_pairs:  # A relation is often stated from both sides.
            continue
        seen_pairs.append(pair)

        if fact.subject not in placements:
            placements[fact.subject] = (fact.predicate, fact.other, 1)
        elif fact.other not in placements:
            placements[fact.other] = (fact.predicate, fact.subject, -1)
    return placements


class _Grounder:
    """Turns formulas into conditions about the blocks of one scene, and keeps count of their size."""

    def __init__(self, blocks: tuple[TypedName, ...]) -> None:
        self._block_types = {name: domain.types_of(name) | set(declared) for name, declared in blocks}
        self._block_indices = {name: index for index, name in enumerate(self._block_types)}
        self._term_count = 0

    def ground(self, formula: Formula, bindings: Mapping[str, str], positive: bool) -> Condition:
        """The condition for a formula, or for its negation unless `positive`.

        Args:
            formula: The formula to ground.
            bindings: The object that each variable stands for.
            positive: False under an odd number of negations.
        """
        self._term_count += 1
        self._check_size()

        if isinstance(formula, Atom):
            return self._ground_atom(formula, bindings, positive)
        if formula.operator == "not":
            return self.ground(formula.parts[0], bindings, not positive)

        if formula.operator == "imply":
            premise, conclusion = formula.parts
            parts = [self.ground(premise, bindings, not positive), self.ground(conclusion, bindings, positive)]
        else:
            parts = self._ground_parts(formula, bindings, positive)

        is_conjunction = formula.operator in ("and", "forall")
        if not positive:  # De Morgan's laws.
            is_conjunction = not is_conjunction
        return _simplified_gate(is_conjunction, parts)

    def _ground_parts(self, formula: Compound, bindings: Mapping[str, str], positive: bool) -> list[Condition]:
        """Each part, under each binding of the formula's variables. An `and` or an `or` has one empty binding."""
        variables = [name for name, _ in formula.variables]
        candidates = [self._objects_of(types) for _, types in formula.variables]
        self._check_size(further_terms=prod(map(len, candidates)))

        def bind(objects: Iterable[str]) -> dict[str, str]:
            return {**bindings, **dict(zip(variables, objects, strict=True))}

        if not all(candidates):  # Nothing is bound, but a mistake in the body is still a mistake.
            all_blocks = list(self._block_indices)
            stand_ins = [(objects or all_blocks)[0] for objects in candidates]
            self.ground(formula.parts[0], bind(stand_ins), positive)

        parts = []
        for objects in product(*candidates):
            for part in formula.parts:
                parts.append(self.ground(part, bind(objects), positive))
        return parts

    def _check_size(self, further_terms: int = 0) -> None:
        if self._term_count + further_terms > MAX_GROUND_SIZE:
            raise InputError(
                f"The goal expands to over {MAX_GROUND_SIZE} terms. Use fewer variables or narrower types."
            )

    def _objects_of(self, types: tuple[str, ...]) -> list[str]:
        """The objects that have any of these types. An untyped variable ranges over all blocks."""
        if not types:
            return list(self._block_types)
        if types == ("table",):
            return [domain.TABLES[0]]
        if types == ("orientation",):
            return list(domain.ORIENTATIONS)

        known_types = set(domain.BLOCK_TYPES).union(*self._block_types.values())
        for name in types:
            if name not in known_types and not domain.glyph_of(name):
                raise unknown("type", name, sorted(known_types))
        return [block for block, block_types in self._block_types.items() if block_types.intersection(types)]

    def _ground_atom(self, atom: Atom, bindings: Mapping[str, str], positive: bool) -> Condition:
        args = [bindings.get(arg, arg) for arg in atom.args]
        for arg in args:
            if arg.startswith("?"):
                raise InputError(f"{arg} in {atom} is not declared. Put it in an exists or a forall.")

        if atom.predicate == "=":
            for arg in args:
                if arg not in (*self._block_indices, *domain.TABLES, *domain.ORIENTATIONS):
                    raise unknown("object", arg, self._block_indices)
            are_equal = args[0] == args[1]
            return _constant(are_equal == positive)

        if atom.predicate not in domain.PREDICATES:
            raise unknown("predicate", atom.predicate, domain.PREDICATES)
        kinds = domain.PREDICATES[atom.predicate]
        if atom.predicate == "on_table" and len(args) == 1:
            args.append(domain.TABLES[0])
        if len(args) != len(kinds):
            raise InputError(f"{atom} has the wrong arguments. Write ({atom.predicate} {' '.join(kinds)}).")

        indices = [self._index_of(kind, arg) for kind, arg in zip(kinds, args, strict=True)]
        if len(indices) == 1:
            return Literal(atom.predicate, indices[0], positive=positive)
        subject, other = indices
        if kinds == ("block", "block") and subject == other:
            return _constant(not positive)  # No block is on, beside or in the way of itself.
        return Literal(atom.predicate, subject, other, positive)

    def _index_of(self, kind: str, name: str) -> int:
        """The number that stands for an argument in a `Literal`."""
        if kind == "orientation":
            if name not in domain.ORIENTATIONS:  # As in ToyBlocks, no block has an orientation of unknown name.
                return _NO_INDEX
            return domain.ORIENTATIONS.index(name)
        if kind == "table":
            if name not in domain.TABLES:
                raise unknown("object", name, domain.TABLES)
            return _NO_INDEX
        if name not in self._block_indices:
            raise unknown("object", name, self._block_indices)
        return self._block_indices[name]


def _constant(value: bool) -> Gate:
    return TRUE if value else FALSE


def _simplified_gate(every: bool, parts: list[Condition]) -> Condition:
    """An `and` or an `or` of the parts, with the constants among them folded away."""
    neutral = _constant(every)
    decisive = _constant(not every)
    if decisive in parts:
        return decisive

    open_parts = tuple(part for part in parts if part != neutral)
    if len(open_parts) == 1:
        return open_parts[0]
    return Gate(every, open_parts)
