"""Reading an environment's `evaluate()` without running it more often than a plain loop does.

The method may count its calls, as one does that wants a goal held for ten steps.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any


def has_evaluate(env: Any) -> bool:
    return callable(getattr(env.unwrapped, "evaluate", None))


@contextmanager
def watching_evaluate(env: Any, copy: Callable[[Any], Any] | None = None) -> Iterator[list[Any]]:
    """Yields a list that collects the results of the environment's own calls of `evaluate()`.

    Each result is passed through `copy` at once, because the environment may go on to change it.
    """
    results: list[Any] = []
    if not has_evaluate(env):
        yield results
        return
    inner = env.unwrapped
    original = inner.evaluate
    is_own_attribute = "evaluate" in vars(inner)

    def watched(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        results.append((copy or _shallow_copy)(result))
        return result

    vars(inner)["evaluate"] = watched
    try:
        yield results
    finally:
        if is_own_attribute:
            vars(inner)["evaluate"] = original
        else:
            del vars(inner)["evaluate"]


def _shallow_copy(result: Any) -> Any:
    return dict(result) if isinstance(result, Mapping) else result
