"""The columns in which a task's rollouts are written to a dataset.

Row t pairs state t with the action that leads to state t + 1. Trainers read every row, also the closing one that no
action follows, and normalise every column of observations. So that row repeats the last action, and no such column
has NaN.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from robotrial.core.trial import Rollout

_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


class Repeated(NamedTuple):
    """A column that changes seldom: each of the values fills `counts` rows. Text is always given this way."""

    values: np.ndarray | list[str]
    counts: np.ndarray


Column = np.ndarray | Repeated
"""The values of one column. An array is (rows,) or (rows, width)."""


class Columns:
    """Writes the recorded states and actions as they are. A world with a layout of its own derives from this.

    Zeros fill the rows that are narrower than the widest.
    """

    robot_type: str | None = None
    info: dict[str, Any] | None = None
    """Further keys for `meta/info.json`."""
    thread_safe: bool = False
    """Whether several threads may build the columns of different rollouts at once."""

    def __init__(self) -> None:
        self._state_width = 1
        self._action_width = 1

    def survey(self, rollout: Rollout) -> None:
        """Take note of a rollout. All pass here before `build`, as all files of a dataset have the same columns."""
        self._state_width = max(self._state_width, rollout.states.shape[1])
        self._action_width = max(self._action_width, rollout.actions.shape[1])

    def build(self, rollouts: Sequence[Rollout]) -> dict[str, Column]:
        """The columns for these rollouts, one after the other, with one row per state."""
        states = [rollout.states for rollout in rollouts]
        actions = [rollout.actions for rollout in rollouts]
        return {
            "observation.state": joined(states, self._state_width),
            "action": joined(actions, self._action_width, closing_row=True),
        }

    def build_lean(self, rollouts: Sequence[Rollout]) -> dict[str, Column]:
        """Only the columns that lerobot's policies read. Its loader converts every column, so others slow it."""
        return {
            name: column for name, column in self.build(rollouts).items() if name in ("observation.state", "action")
        }

    def names(self) -> dict[str, list[str]]:
        """What the components of the columns are called, as far as the world knows."""
        return {}

    def least_deviations(self) -> dict[str, float]:
        """For some columns, the least standard deviation to state of a component, which trainers divide it by."""
        return {}

    def scene_state(self, rollouts: Sequence[Rollout]) -> np.ndarray | None:
        """What a policy without cameras needs to know of the scene, as (rows, width). `None` if the world has none."""
        return None

    def video_key(self, camera: str) -> str:
        """The name of the dataset's feature that holds a camera's videos."""
        return f"observation.images.{camera}"


def rows_of(column: Column) -> np.ndarray:
    """A column of numbers as an array with one entry for each row."""
    if isinstance(column, Repeated):
        return np.repeat(column.values, column.counts, axis=0)
    return column


def lengths_of(rollouts: Iterable[Rollout]) -> np.ndarray:
    """The number of rows that each rollout has in a dataset."""
    return np.array([len(rollout.states) for rollout in rollouts])


def joined(parts: Sequence[np.ndarray], width: int, closing_row: bool = False) -> np.ndarray:
    """The (rows, columns) arrays one after the other, as finite float32.

    A value beyond that type's range is clipped, and NaN becomes zero.

    Args:
        width: The number of columns. A narrower part is filled with zeros.
        closing_row: Repeat the last row of each part, as a rollout has one action less than states. An empty part
            gets zeros.
    """
    gap = 1 if closing_row else 0
    num_rows = sum(len(part) + gap for part in parts)
    rows = np.zeros((num_rows, width), dtype=np.float32)
    start = 0
    for part in parts:
        end = start + len(part)
        used_width = min(width, part.shape[1])
        rows[start:end, :used_width] = part[:, :used_width].clip(-_LARGEST_FLOAT32, _LARGEST_FLOAT32)
        if closing_row and len(part):
            rows[end] = rows[end - 1]
        start = end + gap
    return np.nan_to_num(rows, copy=False)
