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
"""Says whether the named predicate holds, for each (slot, subject, other) of three equally long arrays."""

_PREDICATE_NAMES = tuple(PREDICATES)
_UNUSED = -1
"""What a gate's row has in the columns that describe a predicate."""


class GoalBatch:
    """The goals of all slots, as one circuit.

    Args:
        goals: The goal of each slot, or `None` for an empty slot. At least one slot must have a goal.
    """

    def __init__(self, goals: Sequence[Goal | None]) -> None:
        occupied_slots = [slot for slot, goal in enumerate(goals) if goal is not None]
        circuits = [_compile(goal) for goal in goals if goal is not None]
        node_slots = np.repeat(occupied_slots, [len(circuit.nodes) for circuit in circuits])
        joined = _join(circuits)

        self._node_count = len(joined.nodes)
        self._leaves = _leaves_by_predicate(joined, node_slots)
        self._levels = _gates_by_level(joined)

        self._roots, self._root_conjuncts = joined.roots.T
        self._root_slots = node_slots[self._roots]
        self._result_shape = (len(goals), self._root_conjuncts.max() + 1)

    def evaluate(self, truth: Truth) -> np.ndarray:
        """Evaluate every conjunct of every slot's goal.

        Args:
            truth: Evaluates the predicates in the present state.

        Returns:
            (slots, conjuncts): 1 where a conjunct holds, 0 where it does not, NaN past a goal's last one.
        """
        values = np.zeros(self._node_count, dtype=bool)
        for leaves in self._leaves:
            values[leaves.nodes] = truth(leaves.predicate, leaves.slots, leaves.subjects, leaves.others)

        for level in self._levels:
            satisfied = values[level.sources] == level.wanted_values
            satisfied_inputs = np.bincount(level.targets[satisfied], minlength=self._node_count)
            values[level.gates] = satisfied_inputs[level.gates] >= level.inputs_needed

        conjuncts = np.full(self._result_shape, np.nan, order="F")  # Callers reduce over the short axis.
        conjuncts[self._root_slots, self._root_conjuncts] = values[self._roots]
        return conjuncts


@dataclass(frozen=True)
class _Circuit:
    """One or more goals as tables of integers. A node is known by its row in `nodes`."""

    nodes: np.ndarray
    """Rows of (level, predicate, subject, other, inputs needed). Leaves are at level 0."""
    wires: np.ndarray
    """Rows of (source node, target gate, the value that the gate wants of the source)."""
    roots: np.ndarray
    """Rows of (gate, the conjunct that it stands for)."""


@dataclass(frozen=True)
class _Leaves:
    """All leaves of one predicate. Each array has one entry per leaf."""

    predicate: str
    nodes: np.ndarray
    slots: np.ndarray
    subjects: np.ndarray
    others: np.ndarray


@dataclass(frozen=True)
class _Level:
    """All gates of one level, and the wires that lead into them."""

    gates: np.ndarray
    inputs_needed: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    wanted_values: np.ndarray


@lru_cache(maxsize=4096)
def _compile(goal: Goal) -> _Circuit:
    """The circuit of one goal. A predicate that occurs several times gets one leaf."""
    nodes: list[tuple[int, ...]] = []
    wires: list[tuple[int, int, bool]] = []
    leaf_nodes: dict[tuple[int, ...], int] = {}

    def add_leaf(literal: Literal) -> int:
        row = (0, _PREDICATE_NAMES.index(literal.predicate), literal.subject, literal.other, 0)
        if row not in leaf_nodes:
            leaf_nodes[row] = len(nodes)
            nodes.append(row)
        return leaf_nodes[row]

    def add_gate(parts: Sequence[Condition], every: bool) -> int:
        inputs = []
        for part in parts:
            if isinstance(part, Literal):
                inputs.append((add_leaf(part), part.positive))
            else:
                inputs.append((add_gate(part.parts, part.every), True))

        gate = len(nodes)
        level = 1 + max((nodes[source][0] for source, _ in inputs), default=0)
        inputs_needed = len(inputs) if every else 1
        nodes.append((level, _UNUSED, _UNUSED, _UNUSED, inputs_needed))
        wires.extend((source, gate, wanted_value) for source, wanted_value in inputs)
        return gate

    roots = []
    for index, conjunct in enumerate(goal.conjuncts):
        if isinstance(conjunct, Gate):
            root = add_gate(conjunct.parts, conjunct.every)
        else:  # A literal gets a gate of its own, because a negation is a property of a wire.
            root = add_gate([conjunct], every=True)
        roots.append((root, index))
    return _Circuit(np.array(nodes), np.array(wires, dtype=int).reshape(-1, 3), np.array(roots))


def _join(circuits: Sequence[_Circuit]) -> _Circuit:
    """The circuits laid end to end, with their nodes renumbered."""
    node_counts = np.array([len(circuit.nodes) for circuit in circuits])
    first_nodes = np.cumsum(node_counts) - node_counts
    nodes = np.concatenate([circuit.nodes for circuit in circuits])

    wires = np.concatenate([circuit.wires for circuit in circuits])
    wire_counts = [len(circuit.wires) for circuit in circuits]
    wires[:, :2] += np.repeat(first_nodes, wire_counts)[:, None]

    roots = np.concatenate([circuit.roots for circuit in circuits])
    root_counts = [len(circuit.roots) for circuit in circuits]
    roots[:, 0] += np.repeat(first_nodes, root_counts)
    return _Circuit(nodes, wires, roots)


def _leaves_by_predicate(circuit: _Circuit, node_slots: np.ndarray) -> list[_Leaves]:
    levels, predicates, subjects, others, _ = circuit.nodes.T
    groups = []
    for predicate in np.unique(predicates[levels == 0]):
        nodes = np.flatnonzero(predicates == predicate)
        groups.append(_Leaves(_PREDICATE_NAMES[predicate], nodes, node_slots[nodes], subjects[nodes], others[nodes]))
    return groups


def _gates_by_level(circuit: _Circuit) -> list[_Level]:
    """The lowest level comes first, so that each gate's inputs are known when its turn comes."""
    levels, _, _, _, inputs_needed = circuit.nodes.T
    sources, targets, wanted_values = circuit.wires.T
    groups = []
    for level in range(1, levels.max() + 1):
        gates = np.flatnonzero(levels == level)
        incoming = levels[targets] == level
        group = _Level(
            gates=gates,
            inputs_needed=inputs_needed[gates],
            sources=sources[incoming],
            targets=targets[incoming],
            wanted_values=wanted_values[incoming].astype(bool),
        )
        groups.append(group)
    return groups
