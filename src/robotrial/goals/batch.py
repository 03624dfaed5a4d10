"""Evaluating a different goal in every slot with a few array operations.

A goal compiles to a circuit. Its leaves are predicates, and each gate holds when enough of its inputs do.
The circuits of all slots are laid end to end, so a step costs one call per predicate and one per level.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from robotrial.goals.domain import PREDICATES
from robotrial.goals.goal import Condition, Gate, Goal, Literal

Truth = Callable[[str, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""Whether a predicate holds, for each (slot, subject, other) of three equally long arrays."""

_NAMES = tuple(PREDICATES)


@dataclass(frozen=True)
class _Circuit:
    nodes: np.ndarray
    """Rows of (level, predicate, subject, other, inputs needed). Leaves are at level 0."""
    wires: np.ndarray
    """Rows of (from node, to gate, the value that counts)."""
    roots: np.ndarray
    """Rows of (gate, conjunct)."""


@lru_cache(maxsize=4096)
def _compile(goal: Goal) -> _Circuit:
    nodes: list[tuple[int, ...]] = []
    wires: list[tuple[int, int, bool]] = []
    leaves: dict[tuple[int, ...], int] = {}

    def add(condition: Condition) -> tuple[int, bool]:
        if isinstance(condition, Literal):
            leaf = (0, _NAMES.index(condition.predicate), condition.subject, condition.other, 0)
            if leaf not in leaves:
                leaves[leaf] = len(nodes)
                nodes.append(leaf)
            return leaves[leaf], condition.positive
        inputs = [add(part) for part in condition.parts]
        wires.extend((node, len(nodes), value) for node, value in inputs)
        level = 1 + max((nodes[node][0] for node, _ in inputs), default=0)
        nodes.append((level, -1, -1, -1, len(inputs) if condition.every else 1))
        return len(nodes) - 1, True

    gates = [part if isinstance(part, Gate) else Gate(True, (part,)) for part in goal.conjuncts]
    roots = [(add(gate)[0], index) for index, gate in enumerate(gates)]
    return _Circuit(np.array(nodes), np.array(wires, dtype=int).reshape(-1, 3), np.array(roots))


class GoalBatch:
    """The goals of all slots. An empty slot has `None`; at least one slot must have a goal."""

    def __init__(self, goals: Sequence[Goal | None]) -> None:
        slots = [slot for slot, goal in enumerate(goals) if goal is not None]
        circuits = [_compile(goal) for goal in goals if goal is not None]
        sizes = np.array([len(circuit.nodes) for circuit in circuits])
        starts = np.cumsum(sizes) - sizes
        level, predicate, subject, other, needed = np.concatenate([c.nodes for c in circuits]).T
        slot = np.repeat(slots, sizes)
        source, target, counts = np.concatenate([c.wires for c in circuits]).T
        shift = np.repeat(starts, [len(c.wires) for c in circuits])
        source, target = source + shift, target + shift
        root, self._conjunct = np.concatenate([c.roots for c in circuits]).T
        self._root = root + np.repeat(starts, [len(c.roots) for c in circuits])
        self._slot = slot[self._root]
        self._shape = (len(goals), self._conjunct.max() + 1)
        self._size = len(level)

        self._leaves = []
        for index in np.unique(predicate[level == 0]):
            at = np.flatnonzero(predicate == index)
            self._leaves.append((at, _NAMES[index], slot[at], subject[at], other[at]))
        self._levels = []
        for height in range(1, level.max() + 1):
            at, into = np.flatnonzero(level == height), level[target] == height
            self._levels.append((at, needed[at], source[into], target[into], counts[into].astype(bool)))

    def evaluate(self, truth: Truth) -> np.ndarray:
        """(slots, conjuncts): 1 where a conjunct holds, 0 where it does not, NaN past a goal's last one."""
        value = np.zeros(self._size, dtype=bool)
        for at, name, slot, subject, other in self._leaves:
            value[at] = truth(name, slot, subject, other)
        for at, needed, source, target, counts in self._levels:
            value[at] = np.bincount(target[value[source] == counts], minlength=self._size)[at] >= needed
        conjuncts = np.full(self._shape, np.nan)
        conjuncts[self._slot, self._conjunct] = value[self._root]
        return conjuncts
