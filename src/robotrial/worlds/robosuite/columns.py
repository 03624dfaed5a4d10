"""Rollouts of RoboCasa and robosuite as a dataset."""

from collections.abc import Sequence

import numpy as np

from robotrial.core.columns import Column, Columns, Repeated, lengths_of
from robotrial.core.trial import Rollout


class RobosuiteColumns(Columns):
    """`observation.state` is MuJoCo's flattened state, whose width varies with the scene."""

    def build(self, rollouts: Sequence[Rollout]) -> dict[str, Column]:
        lengths, records = lengths_of(rollouts), [rollout.record for rollout in rollouts]
        done, reward = np.zeros(lengths.sum(), dtype=bool), np.zeros(lengths.sum(), dtype=np.float32)
        last_actions = lengths.cumsum() - 2
        done[last_actions], reward[last_actions] = True, [record["success"] for record in records]
        columns = super().build(rollouts) | {"next.done": done, "next.reward": reward}
        columns["state_size"] = Repeated(np.array([rollout.states.shape[1] for rollout in rollouts]), lengths)
        for key in ("layout_id", "style_id"):
            ids = [record[key] if isinstance(record.get(key), int) else -1 for record in records]
            columns[key] = Repeated(np.array(ids), lengths)
        return columns
