"""What a world says about its rollouts in a dataset. Row t pairs state t with the action that leads to state t + 1."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from robotrial.core.trial import Rollout

_LARGEST = float(np.finfo(np.float32).max)


class Repeated(NamedTuple):
    """A column that changes seldom: each of the values fills `counts` rows. Text is always given this way."""

    values: np.ndarray | list[str]
    counts: np.ndarray


Column = np.ndarray | Repeated
"""An array is (rows,) or (rows, width)."""


class Columns:
    """The recorded states and actions as they are. NaN fills the rows that are narrower than the widest."""

    robot_type: str | None = None
    info: dict[str, Any] | None = None
    """Further keys for `meta/info.json`."""

    def __init__(self) -> None:
        self._state_width = self._action_width = 1

    def survey(self, rollout: "Rollout") -> None:
        """Sees every rollout before `build` does, as all files of a dataset have the same columns."""
        self._state_width = max(self._state_width, rollout.states.shape[1])
        self._action_width = max(self._action_width, rollout.actions.shape[1])

    def build(self, rollouts: Sequence["Rollout"]) -> dict[str, Column]:
        """One row per state, for these rollouts one after the other."""
        return {
            "observation.state": joined([rollout.states for rollout in rollouts], self._state_width),
            "action": joined([rollout.actions for rollout in rollouts], self._action_width, closing_row=True),
        }

    def video_key(self, camera: str) -> str:
        return f"observation.images.{camera}"


def lengths_of(rollouts: Iterable["Rollout"]) -> np.ndarray:
    return np.array([len(rollout.states) for rollout in rollouts])


def joined(parts: Sequence[np.ndarray], width: int, closing_row: bool = False) -> np.ndarray:
    """One float32 array. A `closing_row` of zeros follows each part, as there is one action less than states.

    A value that is too large for float32 becomes the largest that is not.
    """
    rows, start = np.zeros((sum(len(part) + closing_row for part in parts), width), dtype=np.float32), 0
    for part in parts:
        end, used = start + len(part), min(width, part.shape[1])
        rows[start:end, :used] = part[:, :used].clip(-_LARGEST, _LARGEST)
        rows[start:end, used:] = np.nan
        start = end + closing_row
    return rows
