"""PDDL text to syntax trees.

The grammar is the `pddl` package's. Its own problem reader refuses `or`, `=` and quantifiers in a goal,
whatever the requirements say, so the tree is built here.
"""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import accumulate

from lark import Lark, Tree, UnexpectedInput
from pddl.parser import GRAMMAR_FILE

from robotrial.helpers.errors import InputError

MAX_CHARACTERS = 2**20
MAX_DEPTH = 100

TypedName = tuple[str, tuple[str, ...]]
"""A name and its types. A variable has several under `either`, and none if it is untyped."""


@dataclass(frozen=True)
class Atom:
    predicate: str
    args: tuple[str, ...]

    def __str__(self) -> str:
        return f"({' '.join((self.predicate, *self.args))})"


@dataclass(frozen=True)
class Compound:
    """`and`, `or`, `not` or `imply` over parts, or `exists` or `forall` over one part."""

    operator: str
    parts: tuple["Formula", ...]
    variables: tuple[TypedName, ...] = ()

    def __str__(self) -> str:
        variables = [f"({' '.join(map(_declaration, self.variables))})"] if self.variables else []
        return f"({' '.join((self.operator, *variables, *map(str, self.parts)))})"


Formula = Atom | Compound


@dataclass(frozen=True)
class ProblemText:
    objects: tuple[TypedName, ...]
    init: tuple[Atom, ...]
    goal: Formula


@lru_cache(maxsize=4096)
def parse_goal(text: str) -> Formula:
    """Parse a goal, bare or inside `(:goal ...)`."""
    if re.search(r"\(\s*:goal", text, re.IGNORECASE):
        return _formula(_subtrees(_parse(text, "goal"))[0])
    return _formula(_parse(text, "gd"))


def parse_problem(text: str) -> ProblemText:
    sections = {str(tree.data): tree for tree in _subtrees(_parse(text, "problem"))}
    objects = _typed_names(_subtrees(sections["objects"])[0]) if "objects" in sections else ()
    # A negated fact says nothing: what :init does not state is false.
    facts = [literal.children[0] for literal in sections["init"].find_data("literal_name")]
    init = tuple(_atom(fact) for fact in facts if isinstance(fact, Tree))
    return ProblemText(objects, init, _formula(_subtrees(sections["goal"])[0]))


@cache
def _parser() -> Lark:
    return Lark(GRAMMAR_FILE.read_text(), parser="lalr", start=["problem", "goal", "gd"])


def _parse(text: str, start: str) -> Tree:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The PDDL text is over the limit of {MAX_CHARACTERS} characters. Shorten it.")
    brackets = re.findall(r"[()]", re.sub(r";.*", "", text))
    if not brackets:
        raise InputError("The PDDL text is empty or has no brackets. A goal reads like (on block_a block_b).")
    if max(accumulate(1 if bracket == "(" else -1 for bracket in brackets)) > MAX_DEPTH:
        raise InputError(f"The PDDL text is nested over the limit of {MAX_DEPTH} brackets. Flatten it.")
    try:
        return _parser().parse(text.lower(), start=start)
    except UnexpectedInput as error:
        line = text.split("\n")[error.line - 1].strip()[:200]
        raise InputError(
            f"The PDDL text cannot be read at line {error.line}, column {error.column}: {line!r}. "
            "Check the spelling and the brackets there."
        ) from error


def _subtrees(tree: Tree) -> list[Tree]:
    return [child for child in tree.children if isinstance(child, Tree)]


def _atom(tree: Tree) -> Atom:
    _, predicate, *terms, _ = tree.children
    # In a goal the grammar wraps constants, and leaves variables as bare names without their "?".
    mark = "?" if tree.data == "atomic_formula_term" else ""
    args = (str(term.children[0]) if isinstance(term, Tree) else f"{mark}{term}" for term in terms)
    return Atom(str(predicate), tuple(args))


def _formula(tree: Tree) -> Formula:
    subtrees = _subtrees(tree)
    if len(tree.children) == 1:
        return _atom(subtrees[0])
    operator = str(tree.children[1])
    if operator in ("exists", "forall"):
        variables = tuple((f"?{name}", types) for name, types in _typed_names(subtrees[0]))
        return Compound(operator, (_formula(subtrees[1]),), variables)
    if operator not in ("and", "or", "not", "imply"):
        raise InputError("A goal cannot compare numbers. Write it with predicates.")
    return Compound(operator, tuple(map(_formula, subtrees)))


def _typed_names(tree: Tree) -> tuple[TypedName, ...]:
    typed: list[TypedName] = []
    waiting: list[str] = []
    children = iter(tree.children)
    for child in children:
        if child != "-":
            waiting.append(str(child))
            continue
        declared = next(children)
        words = declared.children if isinstance(declared, Tree) else [declared]
        types = tuple(str(word) for word in words if word not in ("(", ")", "either"))
        typed += [(name, types) for name in waiting]
        waiting = []
    return (*typed, *((name, ()) for name in waiting))


def _declaration(variable: TypedName) -> str:
    name, types = variable
    if len(types) > 1:
        return f"{name} - (either {' '.join(types)})"
    return " - ".join((name, *types))
