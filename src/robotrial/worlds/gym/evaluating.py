"""Reading an environment's `evaluate()` without running it more often than a plain loop does.

The method may count its calls, as one does that wants a goal held for ten steps.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any


def has_evaluate(env: Any) -> bool:
    """Whether the environment under all its wrappers has a method `evaluate()`."""
    return callable(getattr(env.unwrapped, "evaluate", None))


@contextmanager
def watching_evaluate(env: Any, copy: Callable[[Any], Any] | None = None) -> Iterator[list[Any]]:
    """Yield a list that collects the results of the environment's own calls of `evaluate()`.

    Args:
        env: The environment. If it has no such method, the list stays empty.
        copy: Copies each result at once, because the environment may go on to change it. Unset: a shallow copy.
    """
    results: list[Any] = []
    if not has_evaluate(env):
        yield results
        return

    if copy is None:
        copy = _shallow_copy
    original = env.unwrapped.evaluate
    attributes = vars(env.unwrapped)
    was_instance_attribute = "evaluate" in attributes

    def evaluate_and_collect(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        results.append(copy(result))
        return result

    attributes["evaluate"] = evaluate_and_collect
    try:
        yield results
    finally:
        if was_instance_attribute:
            attributes["evaluate"] = original
        else:
            del attributes["evaluate"]


def _shallow_copy(result: Any) -> Any:
    if isinstance(result, Mapping):
        return dict(result)
    return result
