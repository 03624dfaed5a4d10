"""Snapshots of all that a world shows of one slot, and how two of them differ."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from robotrial.core.world import Evaluation, Sensors, World
from robotrial.helpers.nested import row_of

Snapshot = dict[str, np.ndarray]
"""Copies of a slot's values, by dotted names such as observation.agent.joint_pos."""

_NUMERIC_KINDS = "iuf"
"""The `dtype.kind` of signed integers, unsigned integers and floats."""
_BRIGHTEST = 255


def leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The values in nested mappings that are not `None`, each with its dotted path, which begins with `name`."""
    if isinstance(value, Mapping):
        for key, part in value.items():
            yield from leaves(part, f"{name}.{key}")
    elif value is not None:
        yield name, value


def evaluation_snapshot(evaluation: Evaluation, slot: int) -> Snapshot:
    """A slot's part of an evaluation.

    A stat that is NaN, or a stage that is not reached, is left out: it means the same as one that is absent.
    """
    snapshot = {}
    for name, values in leaves(vars(evaluation), "evaluation"):
        value = np.array(values[slot])
        is_nan = value != value  # Unlike np.isnan, this takes any dtype.
        if is_nan:
            continue
        if ".stages." in name and not value:
            continue
        snapshot[name] = value
    return snapshot


def record_snapshot(world: World, slot: int) -> Snapshot:
    """A slot's recorded state, without the NaN that pads it to the width of the batch."""
    row = np.array(world.record()[slot], dtype=float)
    last_used = np.flatnonzero(~np.isnan(row)).max(initial=-1)
    return {"record": row[: last_used + 1]}


def observation_snapshot(world: World, slot: int, sensors: Sensors, among: Sequence[int] = ()) -> Snapshot:
    """A slot's observation. It is observed alone, or in one call with the slots `among`, which include it."""
    slots = list(among) or [slot]
    observation = world.observe(np.array(slots), sensors)
    row = row_of(observation, slots.index(slot), len(slots))

    snapshot = {}
    for name, value in leaves(row, "observation"):
        if isinstance(value, list):  # It may be ragged, so it is compared as text.
            value = repr(value)
        snapshot[name] = np.array(value)
    return snapshot


def report_snapshot(world: World, slot: int) -> Snapshot:
    """The keys that a world adds to the record of a slot's trial. They may be ragged, so they are compared as text."""
    return {name: np.array(repr(value)) for name, value in leaves(world.report(slot), "report")}


def is_image(value: np.ndarray) -> bool:
    """Whether a value of a snapshot is a picture: bytes in two or more dimensions."""
    return value.dtype == np.uint8 and value.ndim > 1


def difference(one: Snapshot, other: Snapshot, tolerance: float) -> str | None:
    """A clause that describes the first difference between two snapshots, or `None` if they agree."""
    for name in one | other:
        if name not in one or name not in other:
            return f"{name} is there only once"
        mismatch = _mismatch(one[name], other[name], tolerance)
        if mismatch:
            return f"{name} {mismatch}"
    return None


def _mismatch(first: np.ndarray, second: np.ndarray, tolerance: float) -> str | None:
    """How two arrays differ, as the rest of a clause that begins with their name."""
    if first.shape != second.shape:
        return f"has the shapes {first.shape} and {second.shape}"

    are_numeric = first.dtype.kind in _NUMERIC_KINDS and second.dtype.kind in _NUMERIC_KINDS
    if not are_numeric:
        return None if np.array_equal(first, second) else "differs"

    distance = _distance(first, second)
    if distance <= tolerance:
        return None
    return f"differs by {distance:.3g}"


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    """The largest difference between two arrays. It is NaN if only one of them has a NaN in some place.

    Images are compared by their mean, as the smallest motion turns an edge's pixel from dark to light.
    """
    both_nan = np.isnan(first) & np.isnan(second)
    unequal = (first != second) & ~both_nan
    differences = np.abs(first[unequal].astype(float) - second[unequal])
    if is_image(first):
        return float(differences.sum() / first.size / _BRIGHTEST)
    return float(differences.max(initial=0))
