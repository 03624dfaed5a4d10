"""Policies for the toy world that show what they are sent: a history of observations, their slots, their arguments."""

import numpy as np

from robotrial import BasePolicy
from support.toy import Seeker

SPEED = 0.1
PACED = "support.remembering:Paced"


class Historian(BasePolicy):
    """Moves at an even speed, and keeps the first x offsets that it is sent, by episode and step."""

    reproducible = True

    def __init__(self, history_steps, chunk_size):
        self._history_steps = history_steps
        self._chunk_size = chunk_size
        self.offsets = {}

    @property
    def metadata(self):
        return {"history_steps": self._history_steps}

    def infer(self, obs):
        for index, step, offsets in zip(obs["index"], obs["__step__"], obs["offset"], strict=True):
            self.offsets.setdefault((int(index[0]), int(step)), offsets[:, 0].copy())
        return {"actions": np.full((self._chunk_size, len(obs["offset"]), 2), SPEED)}


class SlotKeeper(Seeker):
    """Keeps the trials that each slot has played, and counts the calls in which a slot had another's."""

    stateful = True

    def __init__(self):
        super().__init__()
        self.trials_by_slot = {}
        self.mix_ups = 0

    def infer(self, obs):
        for slot, trial_id, is_start in zip(obs["__slot__"], obs["__trial_id__"], obs["__reset__"], strict=True):
            trials = self.trials_by_slot.setdefault(int(slot), [])
            if is_start:
                trials.append(int(trial_id))
            self.mix_ups += trials[-1:] != [trial_id]
        return super().infer(obs)


class Paced(Seeker):
    """A `Seeker` whose moves are scaled."""

    def __init__(self, pace=1.0):
        super().__init__()
        self._pace = pace

    def infer(self, obs):
        return {"actions": self._pace * super().infer(obs)["actions"]}
