"""Rollouts of RoboCasa and robosuite as the columns of a dataset."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from robotrial.core.columns import Column, Columns, Repeated, lengths_of
from robotrial.core.trial import Rollout

_NO_ID = -1


class RobosuiteColumns(Columns):
    """The columns of a dataset whose `observation.state` is MuJoCo's flattened state.

    The width of that state varies with the scene, so `state_size` says how much of each row is used.
    """

    def build(self, rollouts: Sequence[Rollout]) -> dict[str, Column]:
        """The states and actions, with each trial's end, success, state size, kitchen layout and style."""
        lengths = lengths_of(rollouts)
        records = [rollout.record for rollout in rollouts]

        # A trial's very last row has a state, and no action. One that ended before its first step has only that row.
        first_rows = lengths.cumsum() - lengths
        last_action_rows = first_rows + np.maximum(lengths - 2, 0)
        done = np.zeros(lengths.sum(), dtype=bool)
        done[last_action_rows] = True
        reward = np.zeros(lengths.sum(), dtype=np.float32)
        reward[last_action_rows] = [record["success"] for record in records]
        columns = super().build(rollouts) | {"next.done": done, "next.reward": reward}

        state_sizes = [rollout.states.shape[1] for rollout in rollouts]
        columns["state_size"] = Repeated(np.array(state_sizes), lengths)
        for key in ("layout_id", "style_id"):
            ids = [_kitchen_id(record, key) for record in records]
            columns[key] = Repeated(np.array(ids), lengths)
        return columns


def _kitchen_id(record: Mapping[str, Any], key: str) -> int:
    """The number of a trial's layout or style. A custom one has none, and neither has a task without a kitchen."""
    value = record.get(key)
    if isinstance(value, int):
        return value
    return _NO_ID
