"""The docstrings under the fields of a dataclass. Python keeps none of them, so they are read from the source."""

import ast
import inspect
import itertools
import sys
from functools import cache


@cache
def field_docstrings(kind: type) -> dict[str, str]:
    """The docstring of each field that a class declares itself, by the field's name."""
    docstrings = {}
    statements = _class_bodies(kind.__module__).get(kind.__name__, [])
    for statement, following in itertools.pairwise(statements):
        match statement, following:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                docstrings[name] = inspect.cleandoc(text)
    return docstrings


@cache
def _class_bodies(module: str) -> dict[str, list[ast.stmt]]:
    """The statements of each class at the top level of a module, by the class's name."""
    tree = ast.parse(inspect.getsource(sys.modules[module]))
    return {node.name: node.body for node in tree.body if isinstance(node, ast.ClassDef)}
