"""A policy for the generated environments, with chunks, memory and ways of breaking down."""

import json
import os
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from robotrial import BasePolicy

TRAITS_FILE = Path("traits.json")
"""A policy that is named as module:Class takes no arguments, so it reads them from the working directory."""


class PolicyError(Exception):
    """The policy raises, and would again for the same input."""


@dataclass(frozen=True)
class Traits:
    """How one generated policy batches, chunks, remembers and breaks down."""

    has_gear: bool
    is_batched: bool
    chunk: int | None
    """The length of a chunk, which an unbatched policy varies. `None` gives one step, without the axis."""
    horizon: int | None
    """What its metadata asks for."""
    memory: float
    gain: float
    invalid_rate: float
    """The share of steps whose action is NaN, infinite or far outside the space."""
    error_rate: float
    mishap_rate: float
    """The share of calls that go wrong only the first time, which must leave no trace in a score."""

    @classmethod
    def draw(cls, rng, has_gear, raises):
        """Return random traits. Unless it `raises`, the policy has neither errors nor mishaps."""
        return cls(
            has_gear=has_gear,
            is_batched=rng.random() < 0.65,
            chunk=rng.choice([None, 1, 2, 3, 5]),
            horizon=rng.choice([None, None, 1, 2, 4]),
            memory=rng.choice([0, 0.5]),
            gain=rng.choice([0.1, 0.5, 1.5]),
            invalid_rate=rng.choice([0, 0.03, 0.15]),
            error_rate=rng.choice([0, 0, 0.03]) if raises else 0,
            mishap_rate=rng.choice([0, 0.02, 0.04]) if raises else 0,
        )


class Mind:
    """One trial's decisions. They depend on every part of the observation, on the seed and on all earlier calls."""

    def __init__(self, traits):
        self._traits = traits
        self._remembered = np.zeros(2)

    def decide(self, observation, seed):
        """Return (T, D) actions, for one environment's observation."""
        traits = self._traits
        position, others = _read(observation)
        self._remembered = traits.memory * self._remembered + position
        rng = random.Random(seed)
        if rng.random() < traits.error_rate:
            raise PolicyError("the planner found no path")
        length = traits.chunk or 1
        if not traits.is_batched:
            length = rng.randint(1, length)
        return np.array([self._action(rng, others) for _ in range(length)])

    def _action(self, rng, others):
        noise = np.array([rng.gauss(0, 0.2), 0.01 * (others % 7)])
        action = np.clip(noise - self._traits.gain * self._remembered, -1, 1).tolist()
        if self._traits.has_gear:
            action.insert(0, rng.uniform(0.6, 3.4))
        if rng.random() < self._traits.invalid_rate:
            action[rng.randrange(len(action))] = rng.choice([np.nan, np.inf, -np.inf, 1e200, 5, -5])
        return action


def mishap(traits, seed):
    """Return what goes wrong the first time that a call has this seed, or `None`."""
    rng = random.Random(f"mishap {seed}")
    if rng.random() < traits.mishap_rate:
        return rng.choice(["raise", "exit", "garble"])
    return None


class Generated(BasePolicy):
    """A `Mind` for each trial. `may_exit` is false where it shares its process with the test."""

    reproducible = True

    def __init__(self, may_exit=True):
        self._traits = Traits(**json.loads(TRAITS_FILE.read_text()))
        self._may_exit = may_exit
        self._minds = {}
        self.batched = self._traits.is_batched
        self.stateful = bool(self._traits.memory)

    @property
    def metadata(self):
        return {"checkpoint": "generated", "action_horizon": self._traits.horizon}

    def infer(self, obs):
        rows = [obs]
        if self.batched:
            rows = [_row(obs, index) for index in range(len(obs["__seed__"]))]

        chunks = []
        for row in rows:
            chunks.append(self._decide(row))
            if self._garbles(int(row["__seed__"])):
                return {"actions": np.zeros((1, len(rows), 9))}
        actions = np.stack(chunks, axis=1) if self.batched else chunks[0]
        return {"actions": actions if self._traits.chunk else actions[0]}

    def _decide(self, row):
        trial = int(row["__trial_id__"])
        if row["__reset__"] or not self.stateful:
            self._minds[trial] = Mind(self._traits)
        return self._minds[trial].decide(row["observation"], int(row["__seed__"]))

    def _garbles(self, seed):
        """Suffer this seed's mishap, unless some process has. Returns whether it is a reply that stops the run."""
        kind = mishap(self._traits, seed)
        if kind is None:
            return False
        try:
            Path(f"mishap-{seed}").touch(exist_ok=False)
        except FileExistsError:
            return False
        if kind == "garble":
            return True
        if kind == "exit" and self._may_exit:
            os._exit(1)
        raise MemoryError("the card is full")


def _row(batch, index):
    """Return one environment's part of a nested batch."""
    if isinstance(batch, dict):
        return {key: _row(part, index) for key, part in batch.items()}
    return batch[index]


def _read(observation):
    """Return an observation's position, and a number that is made from all its other parts."""
    if isinstance(observation, tuple):
        observation = {"0": observation[0], "1": observation[1]}
    if not isinstance(observation, dict):
        return np.array(observation, float), 0
    if "0" in observation:
        return np.array(observation["0"], float), int(observation["1"])
    extra = observation["extra"]
    others = int(extra["clock"]) + int(extra["pixels"].sum()) + len(extra["word"])
    return np.array(observation["position"], float), others
