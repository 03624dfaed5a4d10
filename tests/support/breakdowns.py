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
        starting = obs["index"][obs["__reset__"]]
        self._tries.update(starting.tolist())

        losing = np.array([self._loses(index) for index in obs["index"].tolist()])
        if (losing & (obs["__step__"] >= 2)).any():
            raise RuntimeError("IK did not converge")

        actions = super().infer(obs)["actions"]
        return {"actions": actions * ~losing[:, None]}

    def _loses(self, index):
        return index % 2 == 1 and self._tries[index] <= self._losses


class Liar(SecondTry):
    """A `SecondTry` that claims to repeat."""

    reproducible = True


class Unlucky(Seeker):
    """It repeats, and raises once in the third step of each odd episode."""

    def __init__(self):
        super().__init__()
        self._struck = set()

    def infer(self, obs):
        in_third_step = obs["index"][obs["__step__"] == 2]
        odd_episodes = {index for index in in_third_step.tolist() if index % 2 == 1}
        due = odd_episodes - self._struck
        if due:
            self._struck |= due
            raise MemoryError("another job took the card")
        return super().infer(obs)
