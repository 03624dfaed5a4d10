"""Policies for the blocks world whose weights have diverged."""

import numpy as np

from robotrial import BasePolicy


class NanAtOnce(BasePolicy):
    """It returns NaN from the first step on."""

    reproducible = True
    metadata = {"obs_mode": "state"}

    def infer(self, obs):
        return {"actions": np.full((len(obs["__step__"]), 8), np.nan)}
