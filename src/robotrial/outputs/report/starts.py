"""The map of where on the table the goal's blocks started, seen from above with the robot at the bottom."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

MAX_MARKS = 600
"""More marks would hide each other, so the map then shows the share of failures in each cell."""
CELL_M = 0.04
"""The side of a cell."""

_WIDTH_PX = 300
_HEIGHT_PX = 185
"""These two are the map's size on a phone, where its labels have the least room."""
_MIN_TICK_DISTANCE_PX = 34
_TICK_UNIT_M = 0.1

Cell = tuple[int, int]
"""A cell's index along x and along y."""


class Mark(NamedTuple):
    """Where one block starts in one scene, in metres, and how the scene's trials ended."""

    x: float
    y: float
    block: str
    episode_index: int
    outcomes: Counter[str]
    """The number of trials that ended in `success`, and by each cause."""

    @property
    def failures(self) -> int:
        """The number of the scene's trials that failed."""
        return self.outcomes.total() - self.outcomes["success"]

    @property
    def title(self) -> str:
        """The mark in words."""
        outcomes = ", ".join(f"{number:,} {outcome}" for outcome, number in self.outcomes.most_common())
        return f"Episode {self.episode_index}, {self.block}: {outcomes}"


class Box(NamedTuple):
    """A part of the map, in percent of its width and its height."""

    left: float
    top: float
    width: float
    height: float


class Frame(NamedTuple):
    """The part of the table that is drawn, in metres. On the page, +x is up and +y is left."""

    x0: float
    x1: float
    y0: float
    y1: float
    scale: float
    """Pixels per metre on a phone, on both axes."""

    @property
    def aspect(self) -> float:
        """The map's width over its height."""
        return round((self.y1 - self.y0) / (self.x1 - self.x0), 4)

    def left(self, y: float) -> float:
        """The percent from the map's left edge to a y on the table, which is clipped to the frame."""
        clipped = min(max(y, self.y0), self.y1)
        return round(100 * (self.y1 - clipped) / (self.y1 - self.y0), 2)

    def top(self, x: float) -> float:
        """The percent from the map's top edge to an x on the table, which is clipped to the frame."""
        clipped = min(max(x, self.x0), self.x1)
        return round(100 * (self.x1 - clipped) / (self.x1 - self.x0), 2)

    def box(self, x0: float, x1: float, y0: float, y1: float) -> Box:
        """Where a rectangle of the table lies on the map."""
        width = round(self.left(y0) - self.left(y1), 2)
        height = round(self.top(x0) - self.top(x1), 2)
        return Box(self.left(y1), self.top(x1), width, height)

    def ticks(self, low: float, high: float) -> list[float]:
        """Round positions between `low` and `high`, in metres, that leave room for their labels."""
        step_m = math.ceil(_MIN_TICK_DISTANCE_PX / self.scale / _TICK_UNIT_M) * _TICK_UNIT_M
        first = math.ceil(low / step_m)
        last = math.floor(high / step_m)
        return [number * step_m for number in range(first, last + 1)]


class StartMap:
    """Collects the start positions of the goal's blocks in the scored trials.

    Attributes:
        table: The table's lowest and highest x, then its lowest and highest y, if the records give them.
        starts: The number of trials with a start in each cell.
        failures: How many of each cell's trials ended in a failure.
    """

    cell_m = CELL_M

    def __init__(self) -> None:
        self._marks: dict[tuple[int, str], Mark] = {}
        self.table: list[float] | None = None
        self.starts: Counter[Cell] = Counter()
        self.failures: Counter[Cell] = Counter()

    @property
    def crowded(self) -> bool:
        """Whether there are too many starts to give each a mark."""
        return len(self._marks) > MAX_MARKS

    @property
    def marks(self) -> list[Mark]:
        """A mark for each block of each scene, unless it is crowded. Those that fail most come last, and lie on top."""
        return sorted(self._marks.values(), key=lambda mark: mark.failures / mark.outcomes.total())

    @property
    def has_mixed_scenes(self) -> bool:
        """Whether the seeds of any scene ended in different ways."""
        return any(len(mark.outcomes) > 1 for mark in self._marks.values())

    def add(self, record: Mapping[str, Any], outcome: str) -> None:
        """Take a trial's record, and its `outcome`: `success` or the cause of the failure. An error is left out."""
        if record["success"] is None:
            return
        if not self.table:
            self.table = record.get("table_bounds")

        for cell in cells_of(record):
            self.starts[cell] += 1
            if not record["success"]:
                self.failures[cell] += 1
        if self.crowded:
            return

        episode_index = record["episode_index"]
        for block in _blocks_to_move(record):
            unplayed = Mark(block["x"], block["y"], block["name"], episode_index, Counter())
            mark = self._marks.setdefault((episode_index, block["name"]), unplayed)
            mark.outcomes[outcome] += 1

    def frame(self) -> Frame:
        """The frame around the cells with a start, with at least one more cell on each side."""
        cells_x, cells_y = zip(*self.starts, strict=True)
        centre_x, extent_x = _centre_and_extent(cells_x)
        centre_y, extent_y = _centre_and_extent(cells_y)

        scale = min(_HEIGHT_PX / extent_x, _WIDTH_PX / extent_y)
        half_x = _HEIGHT_PX / scale / 2
        half_y = _WIDTH_PX / scale / 2
        return Frame(centre_x - half_x, centre_x + half_x, centre_y - half_y, centre_y + half_y, scale)


def cells_of(record: Mapping[str, Any]) -> list[Cell]:
    """The cells in which the blocks to be moved started in a trial, each once. An error is in none."""
    if record["success"] is None:
        return []
    cells = {(math.floor(block["x"] / CELL_M), math.floor(block["y"] / CELL_M)) for block in _blocks_to_move(record)}
    return sorted(cells)


def _blocks_to_move(record: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return [block for block in record.get("start_positions", ()) if block["target"]]


def _centre_and_extent(cells: Sequence[int]) -> tuple[float, float]:
    """The middle and the length, in metres, of these cells along one axis with one more on each side."""
    low_edge = min(cells) - 1
    high_edge = max(cells) + 2
    return (low_edge + high_edge) * CELL_M / 2, (high_edge - low_edge) * CELL_M
