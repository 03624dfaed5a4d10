"""How far a trial got, from the history of its goal's conjuncts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

GATE_FLAGS = ("goal_success", "goal_blocks_settled", "goal_gripper_open")


def conjunct_key(index: int) -> str:
    """The name of the metric that says whether a conjunct holds."""
    return f"goal_conj_{index}"


def is_goal_flag(metric: str) -> bool:
    return metric in GATE_FLAGS or metric.startswith("goal_conj_")


def partial_progress(total: int, initial: int, final: int) -> float | None:
    """The share of the missing conjuncts that were achieved, clipped at -1. `None` if none was missing."""
    return None if total == initial else max(-1.0, (final - initial) / (total - initial))


def trace(values: np.ndarray) -> list[list[float]]:
    """The [step, value] pairs at which a series changes. Its first value belongs to step 1."""
    changes = [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist()]
    return [[index + 1, float(values[index])] for index in changes]


def first_true_step(values: np.ndarray) -> int | None:
    return int(values.argmax()) + 1 if values.any() else None


def goal_record(texts: Sequence[str], metrics: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """The goal keys of a trial's record. Each metric has its value at the start, then after each step."""
    traces = {f"{name}_trace": trace(metrics[name][1:]) for name in GATE_FLAGS if name in metrics}
    if not texts:
        return traces
    history = np.transpose([metrics[conjunct_key(index)] for index in range(len(texts))])
    total, initial, final = len(texts), int(history[0].sum()), int(history[-1].sum())
    return {
        "partial_progress": partial_progress(total, initial, final),
        "num_goal_conjuncts": total,
        "num_goal_conjuncts_initial": initial,
        "num_goal_conjuncts_final": final,
        "num_goal_conjuncts_ever": int(history.any(axis=0).sum()),
        "goal_progress": [
            {
                "index": index,
                "metric_key": conjunct_key(index),
                "predicate": text,
                "initial": float(values[0]),
                "first_true_step": first_true_step(values[1:]),
                "final": float(values[-1]),
                "max": float(values.max()),
                "mean": float(values[1:].mean(dtype=float)),
                "trace": trace(values[1:]),
            }
            for index, (text, values) in enumerate(zip(texts, history.T, strict=True))
        ],
        **traces,
    }
