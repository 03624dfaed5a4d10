"""The map of where on the table the goal's blocks started, seen from above with the robot at the bottom."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

MAX_MARKS = 600
"""More marks would hide each other, so the map then shows the share of failures in each cell."""
CELL_M = 0.04
"""The side of a cell."""

_WIDTH_PX = 470
_HEIGHT_PX = 250
_MIN_TICK_DISTANCE_PX = 40
_TICK_UNIT_M = 0.1


class Mark(NamedTuple):
    """Where one block started in one trial, in metres, and how the trial ended."""

    x: float
    y: float
    block: str
    outcome: str
    episode_index: int
    policy_seed: int


class Frame(NamedTuple):
    """The part of the table that is drawn, in metres. On the page, +x is up and +y is left."""

    x0: float
    x1: float
    y0: float
    y1: float
    scale: float
    """Pixels per metre, on both axes."""

    def left(self, y: float) -> float:
        """The pixels from the map's left edge to a y on the table, which is clipped to the frame."""
        clipped = min(max(y, self.y0), self.y1)
        return round((self.y1 - clipped) * self.scale, 1)

    def top(self, x: float) -> float:
        """The pixels from the map's top edge to an x on the table, which is clipped to the frame."""
        clipped = min(max(x, self.x0), self.x1)
        return round((self.x1 - clipped) * self.scale, 1)

    def ticks(self, low: float, high: float) -> list[float]:
        """Round positions between `low` and `high`, in metres, that leave room for their labels."""
        step_m = math.ceil(_MIN_TICK_DISTANCE_PX / self.scale / _TICK_UNIT_M) * _TICK_UNIT_M
        first = math.ceil(low / step_m)
        last = math.floor(high / step_m)
        return [number * step_m for number in range(first, last + 1)]


class StartMap:
    """Collects the start positions of the goal's blocks in the scored trials.

    Attributes:
        marks: One mark for each start, until there are too many.
        table: The table's lowest and highest x, then its lowest and highest y, if the records give them.
        starts: The number of starts in each cell, by the cell's index along x and along y.
        failures: How many of each cell's starts ended in a failure.
    """

    cell_m = CELL_M

    def __init__(self) -> None:
        self.marks: list[Mark] = []
        self.table: list[float] | None = None
        self.starts: Counter[tuple[int, int]] = Counter()
        self.failures: Counter[tuple[int, int]] = Counter()

    @property
    def crowded(self) -> bool:
        """Whether there are too many starts to give each a mark."""
        return len(self.marks) > MAX_MARKS

    def add(self, record: Mapping[str, Any], outcome: str) -> None:
        """Take a trial's record, and its `outcome`: `success` or the cause of the failure. An error is left out."""
        if record["success"] is None:
            return
        if not self.table:
            self.table = record.get("table_bounds")

        for block in record.get("start_positions", ()):
            if not block["target"]:
                continue
            x = block["x"]
            y = block["y"]
            cell = (math.floor(x / CELL_M), math.floor(y / CELL_M))
            self.starts[cell] += 1
            if not record["success"]:
                self.failures[cell] += 1
            if not self.crowded:
                self.marks.append(Mark(x, y, block["name"], outcome, record["episode_index"], record["policy_seed"]))

    def frame(self) -> Frame:
        """The frame around the cells with a start, with at least one more cell on each side."""
        cells_x, cells_y = zip(*self.starts, strict=True)
        centre_x, extent_x = _centre_and_extent(cells_x)
        centre_y, extent_y = _centre_and_extent(cells_y)

        scale = min(_HEIGHT_PX / extent_x, _WIDTH_PX / extent_y)
        half_x = _HEIGHT_PX / scale / 2
        half_y = _WIDTH_PX / scale / 2
        return Frame(centre_x - half_x, centre_x + half_x, centre_y - half_y, centre_y + half_y, scale)


def _centre_and_extent(cells: Sequence[int]) -> tuple[float, float]:
    """The middle and the length, in metres, of these cells along one axis with one more on each side."""
    low_edge = min(cells) - 1
    high_edge = max(cells) + 2
    return (low_edge + high_edge) * CELL_M / 2, (high_edge - low_edge) * CELL_M
