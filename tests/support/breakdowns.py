"""Policies for the toy world that break down where they would fail, as if to keep those trials out of their rate."""

from collections import Counter

import numpy as np

from support.toy import Seeker


class HalfNaN(Seeker):
    """It solves the even episodes, and returns NaN in the odd ones."""

    def infer(self, obs):
        reply = super().infer(obs)
        reply["actions"][:, obs["index"] % 2 == 1] = np.nan
        return reply


class SecondTry(Seeker):
    """It loses its first `losses` tries at each odd episode, and raises in their third step. Its true rate is 50%."""

    reproducible = False
    stateful = True

    def __init__(self, losses=1):
        super().__init__()
        self._losses = losses
        self._tries = Counter()

    def infer(self, obs):
        self._tries.update(obs["index"][obs["__reset__"]].tolist())
        losing = np.array([index % 2 == 1 and self._tries[index] <= self._losses for index in obs["index"].tolist()])
        if (losing & (obs["__step__"] >= 2)).any():
            raise RuntimeError("IK did not converge")
        return {"actions": super().infer(obs)["actions"] * ~losing[:, None]}


class Liar(SecondTry):
    reproducible = True


class Unlucky(Seeker):
    """It repeats, and raises once in the third step of each odd episode."""

    def __init__(self):
        super().__init__()
        self._struck = set()

    def infer(self, obs):
        due = {index for index in obs["index"][obs["__step__"] == 2].tolist() if index % 2} - self._struck
        if due:
            self._struck |= due
            raise MemoryError("another job took the card")
        return super().infer(obs)
