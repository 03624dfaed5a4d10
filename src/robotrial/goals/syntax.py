"""Parsing PDDL text into syntax trees.

The grammar is the `pddl` package's. Its own problem reader refuses `or`, `=` and quantifiers in a goal,
whatever the requirements say, so the tree is built here. The rule for a whole file is ours too, and more lenient.
"""

import re
from dataclasses import dataclass
from functools import cache, lru_cache

from lark import Lark, Tree, UnexpectedInput
from pddl.parser import GRAMMAR_FILE

from robotrial.helpers.errors import InputError

MAX_CHARACTERS = 2**20
"""The longest PDDL text that is read."""
MAX_DEPTH = 100
"""The deepest nesting of brackets that is read."""

_FILE_RULES = r"""
problem_file: _preamble* _problem _preamble* | _preamble+
_problem: LPAR DEFINE LPAR PROBLEM _skipped* RPAR (objects | init | goal | _skipped_section)* RPAR
_preamble: LPAR DEFINE LPAR DOMAIN _skipped* RPAR _skipped* RPAR | LPAR "in-package" _skipped* RPAR
_skipped_section: LPAR (DOMAIN_P | REQUIREMENTS | METRIC | ":length") _skipped* RPAR
_skipped: SKIPPED_WORD | LPAR _skipped* RPAR
SKIPPED_WORD: /[^\s();]+/
"""
"""A problem with its sections in any order, perhaps beside its domain. What has no bearing on a scene is skipped."""

TypedName = tuple[str, tuple[str, ...]]
"""A name and its types. A variable has several under `either`, and none if it is untyped."""


@dataclass(frozen=True)
class Atom:
    """A predicate with its arguments, such as `(on block_a ?b)`. `str` gives it back as PDDL."""

    predicate: str
    args: tuple[str, ...]

    def __str__(self) -> str:
        return _bracketed(self.predicate, *self.args)


@dataclass(frozen=True)
class Compound:
    """An `and`, `or`, `not` or `imply` over parts, or an `exists` or `forall` over one part."""

    operator: str
    parts: tuple["Formula", ...]
    variables: tuple[TypedName, ...] = ()
    """The variables that a quantifier declares, each with its leading `?`."""

    def __str__(self) -> str:
        words = [self.operator]
        if self.variables:
            words.append(_bracketed(*map(_declaration, self.variables)))
        words.extend(map(str, self.parts))
        return _bracketed(*words)


Formula = Atom | Compound


@dataclass(frozen=True)
class ProblemText:
    """The `:objects`, `:init` and `:goal` sections of a PDDL problem, parsed but not yet checked."""

    objects: tuple[TypedName, ...]
    init: tuple[Atom, ...]
    goal: Formula


@lru_cache(maxsize=4096)
def parse_goal(text: str) -> Formula:
    """Parse a goal, bare or inside `(:goal ...)`.

    Raises:
        InputError: If the text is no such goal, or is too long or too deeply nested.
    """
    if re.search(r"\(\s*:goal", text, re.IGNORECASE):
        section = _parse(text, start_rule="goal")
        return _formula(_subtrees(section)[0])
    return _formula(_parse(text, start_rule="gd"))  # The grammar's name for a goal description.


def parse_problem(text: str) -> ProblemText:
    """Parse a file with one `(define (problem ...) ...)`.

    Raises:
        InputError: If the text is no such problem, or is too long or too deeply nested.
    """
    sections = _sections(_parse(text, start_rule="problem_file"))

    objects: tuple[TypedName, ...] = ()
    if "objects" in sections:
        objects = _typed_names(_subtrees(sections["objects"])[0])

    init = []
    for literal in sections["init"].find_data("literal_name"):
        fact = literal.children[0]
        if isinstance(fact, Tree):  # A negated fact says nothing: what :init does not state is false.
            init.append(_atom(fact))

    goal = _formula(_subtrees(sections["goal"])[0])
    return ProblemText(objects, tuple(init), goal)


def _sections(problem: Tree) -> dict[str, Tree]:
    """The sections of a problem by name. It must have one `init` and one `goal`."""
    sections: dict[str, Tree] = {}
    for section in _subtrees(problem):
        name = str(section.data)
        if name in sections:
            raise InputError(f"The problem has two (:{name} ...). Join them.")
        sections[name] = section

    if not sections:
        raise InputError("The text has no (:init ...) and no (:goal ...). Name a problem's file, not the domain's.")
    for name in ("init", "goal"):
        if name not in sections:
            raise InputError(f"The problem has no (:{name} ...). Add it.")
    return sections


@cache
def _parser() -> Lark:
    return Lark(GRAMMAR_FILE.read_text() + _FILE_RULES, parser="lalr", start=["problem_file", "goal", "gd"])


def _parse(text: str, start_rule: str) -> Tree:
    _check_size(text)
    try:
        return _parser().parse(text.lower(), start=start_rule)
    except UnexpectedInput as error:
        line = text.split("\n")[error.line - 1].strip()[:200]
        raise InputError(
            f"The PDDL text cannot be read at line {error.line}, column {error.column}: {line!r}. "
            "Check the spelling and the brackets there."
        ) from error


def _check_size(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The PDDL text is over the limit of {MAX_CHARACTERS} characters. Shorten it.")

    without_comments = re.sub(r";.*", "", text)
    brackets = re.findall(r"[()]", without_comments)
    if not brackets:
        raise InputError("The PDDL text is empty or has no brackets. A goal reads like (on block_a block_b).")

    depth = 0
    for bracket in brackets:
        if bracket == "(":
            depth += 1
        else:
            depth -= 1
        if depth > MAX_DEPTH:
            raise InputError(f"The PDDL text is nested over the limit of {MAX_DEPTH} brackets. Flatten it.")


def _subtrees(tree: Tree) -> list[Tree]:
    """The children of a parse tree without its tokens, such as brackets and keywords."""
    return [child for child in tree.children if isinstance(child, Tree)]


def _atom(tree: Tree) -> Atom:
    predicate, *terms = tree.children[1:-1]  # Without the brackets.
    is_in_goal = tree.data == "atomic_formula_term"

    # In a goal the grammar wraps constants, and leaves variables as bare names without their "?".
    args = []
    for term in terms:
        if isinstance(term, Tree):
            args.append(str(term.children[0]))
        elif is_in_goal:
            args.append(f"?{term}")
        else:
            args.append(str(term))
    return Atom(str(predicate), tuple(args))


def _formula(tree: Tree) -> Formula:
    subtrees = _subtrees(tree)
    if len(tree.children) == 1:
        return _atom(subtrees[0])

    operator = str(tree.children[1])
    if operator in ("and", "or", "not", "imply"):
        return Compound(operator, tuple(map(_formula, subtrees)))
    if operator in ("exists", "forall"):
        variables = tuple((f"?{name}", types) for name, types in _typed_names(subtrees[0]))
        body = _formula(subtrees[1])
        return Compound(operator, (body,), variables)
    raise InputError("A goal cannot compare numbers. Write it with predicates.")


def _typed_names(tree: Tree) -> tuple[TypedName, ...]:
    """Read a list such as `a b - block c`, in which a type applies to all names since the last type."""
    typed_names: list[TypedName] = []
    untyped_names: list[str] = []
    children = iter(tree.children)
    for child in children:
        if child == "-":
            types = _types(next(children))
            typed_names.extend((name, types) for name in untyped_names)
            untyped_names = []
        else:
            untyped_names.append(str(child))

    typed_names.extend((name, ()) for name in untyped_names)
    return tuple(typed_names)


def _types(node: Tree | str) -> tuple[str, ...]:
    """Read what follows a `-`: one type, or `(either ...)` with several."""
    words = node.children if isinstance(node, Tree) else [node]
    return tuple(str(word) for word in words if word not in ("(", ")", "either"))


def _declaration(variable: TypedName) -> str:
    """A quantifier's variable as PDDL."""
    name, types = variable
    if not types:
        return name
    if len(types) == 1:
        return f"{name} - {types[0]}"
    return f"{name} - {_bracketed('either', *types)}"


def _bracketed(*words: str) -> str:
    return f"({' '.join(words)})"
