"""All that a world shows of one slot, and how two such snapshots differ."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from robotrial.core.world import Evaluation, Sensors, World
from robotrial.helpers.nested import row_of

Snapshot = dict[str, np.ndarray]


def leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key, part in value.items():
            yield from leaves(part, f"{name}.{key}")
    elif value is not None:
        yield name, value


def judged(evaluation: Evaluation, slot: int) -> Snapshot:
    """A stat that is NaN, or a stage that is not reached, is the same as one that is absent."""
    values = {name: np.array(array[slot]) for name, array in leaves(vars(evaluation), "evaluation")}
    return {name: value for name, value in values.items() if value == value and (value or ".stages." not in name)}


def recorded(world: World, slot: int) -> Snapshot:
    row = np.array(world.record()[slot], dtype=float)
    return {"record": row[: np.flatnonzero(~np.isnan(row)).max(initial=-1) + 1]}


def observed(world: World, slot: int, sensors: Sensors, among: Sequence[int] = ()) -> Snapshot:
    slots = list(among) or [slot]
    row = row_of(world.observe(np.array(slots), sensors), slots.index(slot), len(slots))
    return {
        name: np.array(repr(value) if isinstance(value, list) else value) for name, value in leaves(row, "observation")
    }


def is_image(value: np.ndarray) -> bool:
    return value.dtype == np.uint8 and value.ndim > 1


def difference(one: Snapshot, other: Snapshot, tolerance: float) -> str | None:
    """The first, in words."""
    for name in one | other:
        if name not in one or name not in other:
            return f"{name} is there only once"
        a, b = one[name], other[name]
        if a.shape != b.shape:
            return f"{name} has the shapes {a.shape} and {b.shape}"
        if a.dtype.kind not in "iuf" or b.dtype.kind not in "iuf":
            if not np.array_equal(a, b):
                return f"{name} differs"
        elif not (gap := _gap(a, b)) <= tolerance:
            return f"{name} differs by {gap:.3g}"
    return None


def _gap(a: np.ndarray, b: np.ndarray) -> float:
    """Images are compared by their mean, as the smallest motion turns an edge's pixel from dark to light."""
    unequal = (a != b) & ~(np.isnan(a) & np.isnan(b))
    gaps = np.abs(a[unequal].astype(float) - b[unequal])
    return float(gaps.sum() / a.size / 255 if is_image(a) else gaps.max(initial=0))
