"""Where on the table the goal's blocks started, seen from above with the robot at the bottom."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

MAX_MARKS = 600
"""More would hide each other, so the map then shows the share of failures in each cell."""
CELL_M = 0.04
_WIDTH, _HEIGHT = 470, 250


class Mark(NamedTuple):
    x: float
    y: float
    block: str
    outcome: str
    episode_index: int
    policy_seed: int


class Frame(NamedTuple):
    """The part of the table that is drawn, at one scale for both axes. +x is up and +y is left."""

    x0: float
    x1: float
    y0: float
    y1: float
    scale: float

    def left(self, y: float) -> float:
        return round((self.y1 - min(max(y, self.y0), self.y1)) * self.scale, 1)

    def top(self, x: float) -> float:
        return round((self.x1 - min(max(x, self.x0), self.x1)) * self.scale, 1)

    def ticks(self, low: float, high: float) -> list[float]:
        step = math.ceil(40 / self.scale / 0.1) * 0.1
        return [number * step for number in range(math.ceil(low / step), math.floor(high / step) + 1)]


class StartMap:
    cell_m = CELL_M

    def __init__(self) -> None:
        self.marks: list[Mark] = []
        self.table: list[float] | None = None
        self.starts, self.failures = Counter[tuple[int, int]](), Counter[tuple[int, int]]()

    @property
    def crowded(self) -> bool:
        return len(self.marks) > MAX_MARKS

    def add(self, record: Mapping[str, Any], outcome: str) -> None:
        if record["success"] is None:
            return
        self.table = self.table or record.get("table_bounds")
        for block in record.get("start_positions", ()):
            if block["target"]:
                x, y = block["x"], block["y"]
                cell = math.floor(x / CELL_M), math.floor(y / CELL_M)
                self.starts[cell] += 1
                self.failures[cell] += not record["success"]
                if not self.crowded:
                    self.marks.append(
                        Mark(x, y, block["name"], outcome, record["episode_index"], record["policy_seed"])
                    )

    def frame(self) -> Frame:
        """The cells with a start, and at least one more on each side."""
        xs, ys = zip(*self.starts, strict=True)
        height, width = ((max(cells) - min(cells) + 3) * CELL_M for cells in (xs, ys))
        x, y = ((max(cells) + min(cells) + 1) * CELL_M / 2 for cells in (xs, ys))
        scale = min(_HEIGHT / height, _WIDTH / width)
        half_x, half_y = _HEIGHT / scale / 2, _WIDTH / scale / 2
        return Frame(x - half_x, x + half_x, y - half_y, y + half_y, scale)
