"""How far a trial got, from the history of its goal's conjuncts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

GATE_FLAGS = ("goal_success", "goal_blocks_settled", "goal_gripper_open")
"""The metrics of success itself, and of what it requires besides the conjuncts."""

_CONJUNCT_PREFIX = "goal_conj_"


def conjunct_key(index: int) -> str:
    """The name of the metric that says whether a conjunct holds."""
    return f"{_CONJUNCT_PREFIX}{index}"


def is_goal_flag(metric: str) -> bool:
    """Whether a metric is one of the goal's flags: a conjunct, or one of `GATE_FLAGS`."""
    return metric in GATE_FLAGS or metric.startswith(_CONJUNCT_PREFIX)


def partial_progress(total: int, initial: int, final: int) -> float | None:
    """The share of the missing conjuncts that a trial achieved, clipped at -1, or `None` if none was missing.

    Args:
        total: How many conjuncts the goal has.
        initial: How many of them held at the start.
        final: How many of them held at the end.
    """
    missing = total - initial
    if missing == 0:
        return None
    return max(-1.0, (final - initial) / missing)


def trace(values: np.ndarray) -> list[list[float]]:
    """The [step, value] pairs at which a series changes. Its first value belongs to step 1."""
    (before_changes,) = (values[1:] != values[:-1]).nonzero()
    changes = [index + 1 for index in before_changes.tolist()]
    return [[index + 1, float(values[index])] for index in [0, *changes]]


def first_true_step(values: np.ndarray) -> int | None:
    """The first step at which a series of flags is true, or `None`. Its first value belongs to step 1."""
    if not np.count_nonzero(values):
        return None
    return int(values.argmax()) + 1


def goal_record(texts: Sequence[str], metrics: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """The keys of a trial's record that describe its goal.

    Args:
        texts: Each conjunct as PDDL. It is empty for a task without such a goal.
        metrics: Each metric's value at the start, and then after each step.
    """
    traces = {f"{name}_trace": trace(metrics[name][1:]) for name in GATE_FLAGS if name in metrics}
    if not texts:
        return traces

    history = np.array([metrics[conjunct_key(index)] for index in range(len(texts))])  # (conjuncts, 1 + steps)
    total = len(texts)
    initial = int(history[:, 0].sum())
    final = int(history[:, -1].sum())
    return {
        "partial_progress": partial_progress(total, initial, final),
        "num_goal_conjuncts": total,
        "num_goal_conjuncts_initial": initial,
        "num_goal_conjuncts_final": final,
        "num_goal_conjuncts_ever": int(history.any(axis=1).sum()),
        "goal_progress": [_conjunct_record(index, text, history[index]) for index, text in enumerate(texts)],
        **traces,
    }


def _conjunct_record(index: int, text: str, values: np.ndarray) -> dict[str, Any]:
    after_steps = values[1:]
    return {
        "index": index,
        "metric_key": conjunct_key(index),
        "predicate": text,
        "initial": float(values[0]),
        "first_true_step": first_true_step(after_steps),
        "final": float(values[-1]),
        "max": float(values.max()),
        "mean": float(after_steps.mean(dtype=float)),
        "trace": trace(after_steps),
    }
