"""A policy that knows a dataset by heart."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from robotrial import BasePolicy


class ActionColumn(BasePolicy):
    """Returns, as it is, the rest of the column `action` of the episode that has the observed state and prompt."""

    def __init__(self, root):
        self._rows = pq.read_table(sorted(Path(root).glob("data/*/*.parquet"))).to_pydict()

    def infer(self, obs):
        chunks = [self._chunk(*row) for row in zip(obs["agent"]["joint_pos"], obs["prompt"], strict=True)]
        return {"actions": np.stack(chunks, axis=1)}

    def _chunk(self, state, prompt, steps=200):
        rows = np.flatnonzero(np.array(self._rows["goal.hl_prompt"]) == prompt)
        first = np.abs(np.array(self._rows["observation.state"])[rows] - state).max(axis=1).argmin()
        chosen = rows[np.minimum(first + np.arange(steps), len(rows) - 1)]
        return np.array(self._rows["action"])[chosen]
