"""A point that must reach a target: a world that starts at once, with policies, metrics and faults for it.

Faults that come and go are switched by files in the working directory, which the workers share with the test.
"""

import os
import signal
import time
from dataclasses import dataclass
from functools import partialmethod
from pathlib import Path

import numpy as np

from robotrial import ActionSpace, BasePolicy, Episode, EpisodeSource, Evaluation, InputError, Task, World
from robotrial.policies.websocket import WebSocketClient

STEP = 0.1
"""The longest move along an axis."""
REACH = 0.06
"""The distance along each axis that counts as there."""
BAD = 3
"""The episode that faults strike."""
TOY = "support.toy:Toy"
SEEKER = "support.toy:Seeker"


@dataclass(frozen=True, kw_only=True)
class ToyEpisode(Episode):
    """A target, with one conjunct for each axis."""

    target: tuple[float, float]

    @property
    def conjuncts(self):
        return "(at x)", "(at y)"


class ToySource(EpisodeSource):
    """Random targets. The file `unreadable_<index>` damages an episode, and `other_scenes` changes them all."""

    name = "toy"

    def __init__(self, seed):
        self._seed = seed

    def load(self, index):
        if Path(f"unreadable_{index}").exists():
            raise InputError(f"Episode {index} is damaged.")
        low = 0.4 if Path("other_scenes").exists() else 0.3
        target = np.random.default_rng([self._seed, index]).uniform(low, 1, 2)
        return ToyEpisode(index=index, prompt='=1+1, "go"\nthere é', target=tuple(target.tolist()))


class ToyWorld(World):
    """One point in each slot, which starts at the origin. `on_reset` is called with each new episode."""

    action_space = ActionSpace(-np.ones(2), np.ones(2), "x and y")

    def __init__(self, num_envs, on_reset):
        self.num_envs = num_envs
        self._on_reset = on_reset
        self.position = np.zeros((num_envs, 2))
        self.target = np.zeros((num_envs, 2))
        self.index = np.full(num_envs, -1)
        self._knocked = np.zeros(num_envs, dtype=int)

    def reset(self, slots, episodes):
        for slot, episode in zip(slots, episodes, strict=True):
            self._on_reset(episode)
            self._knocked[slot] = 0
            self.position[slot] = 0
            self.target[slot] = episode.target
            self.index[slot] = episode.index

    def step(self, slots, actions):
        self.position[slots] += STEP * np.clip(actions, -1, 1)
        self._knocked |= self.position.min(axis=1) < -0.25
        return {slot: "The point left the table." for slot in slots.tolist() if self.position[slot].min() < -5}

    def observe(self, slots, sensors):
        return {"offset": (self.target - self.position)[slots], "index": self.index[slots]}

    def evaluate(self):
        gap = np.abs(self.target - self.position)
        there = gap < REACH
        stats = {"goal_conj_0": there[:, 0], "goal_conj_1": there[:, 1], "gap": gap.max(axis=1)}
        stages = {"moved": self.position.any(axis=1), "near": gap.max(axis=1) < 0.2}
        return Evaluation(there.all(axis=1), stats, stages, self._knocked)

    def record(self):
        return self.position.copy()


class Toy(Task):
    """While the file `hold` exists, a worker stalls at its fifth episode, and says so with `held_<pid>`."""

    control_hz = 10
    _resets = 0

    def source(self):
        return ToySource(self.config.seed)

    def make_world(self, options):
        return ToyWorld(options.num_envs, self.on_reset)

    def on_reset(self, episode):
        self._resets += 1
        while self._resets == 5 and Path("hold").exists():
            Path(f"held_{os.getpid()}").touch()
            time.sleep(0.02)

    def protocol(self):
        return {"name": "toy", "version": 2 if Path("other_world").exists() else 1}

    def draw(self, episode, states):
        if Path("no_paint").exists():
            raise RuntimeError("out of paint")
        for x, y in np.clip(states * 28, 0, 28).astype(int):
            frame = np.zeros((32, 32, 3), dtype=np.uint8)
            frame[y : y + 4, x : x + 4] = 255
            yield frame


class UnstableWorld(ToyWorld):
    """A world that reports a fault in each step of these `episodes`."""

    def __init__(self, num_envs, on_reset, episodes):
        super().__init__(num_envs, on_reset)
        self._episodes = episodes

    def step(self, slots, actions):
        faults = super().step(slots, actions)
        return faults | {slot: "The solver diverged." for slot in slots.tolist() if self.index[slot] in self._episodes}


class Unstable(Toy):
    """Its world breaks down in these `episodes`, whatever the policy does."""

    episodes = (BAD,)

    def make_world(self, options):
        return UnstableWorld(options.num_envs, self.on_reset, self.episodes)


class Wrecked(Unstable):
    """Its world breaks down in all episodes but the first."""

    episodes = range(1, 1000)


class Crashing(Toy):
    """It kills its worker at the start of the episode `BAD`."""

    def on_reset(self, episode):
        if episode.index == BAD:
            os.kill(os.getpid(), signal.SIGKILL)


class Impatient(Toy):
    """Shortens the waits between reconnects, for good. Use it only in a command's own process."""

    def __init__(self, config):
        super().__init__(config)
        WebSocketClient.__init__ = partialmethod(WebSocketClient.__init__, reconnect_waits_s=(0.1, 0.1))


class Unbuildable(Toy):
    """It raises when a worker makes its world."""

    def make_world(self, options):
        raise RuntimeError("no licence")


class Placed(Toy):
    """Writes down the GPU that each worker sees."""

    def __init__(self, config):
        super().__init__(config)
        Path(f"gpu_{os.getpid()}").write_text(os.environ.get("CUDA_VISIBLE_DEVICES", ""))

    def on_reset(self, episode):
        while len(list(Path().glob("gpu_*"))) <= self.config.num_workers:  # The run itself writes one too.
            time.sleep(0.02)


class StagedSource(ToySource):
    """Its episodes take turns in three scenes."""

    def scene_of(self, index):
        return index % 3


class Staged(Toy):
    """Writes the scene of each episode that starts to the file `scenes`."""

    def source(self):
        return StagedSource(self.config.seed)

    def on_reset(self, episode):
        with Path("scenes").open("a") as file:
            file.write(str(episode.index % 3))


class Seeker(BasePolicy):
    """Heads for the target in chunks of two steps, with noise from its seeds."""

    reproducible = True

    def __init__(self, checkpoint="a"):
        self.checkpoint = checkpoint

    @property
    def metadata(self):
        return {"checkpoint": self.checkpoint}

    def infer(self, obs):
        noise = np.stack([np.random.default_rng(seed).normal(0, 0.1, (2, 2)) for seed in obs["__seed__"]], axis=1)
        return {"actions": obs["offset"] / (2 * STEP) + noise}


class Faulty(Seeker):
    """Calls `fault(actions, rows)` when one of the `episodes` is in the batch."""

    def __init__(self, fault, episodes=(BAD,)):
        super().__init__()
        self._fault = fault
        self._episodes = episodes

    def infer(self, obs):
        reply = super().infer(obs)
        rows = np.isin(obs["index"], self._episodes)
        if rows.any():
            self._fault(reply["actions"], rows)
        return reply


class WrongShape(Seeker):
    """It returns five columns where the world takes two."""

    def infer(self, obs):
        return {"actions": np.zeros((2, len(obs["offset"]), 5))}


class NotANumber(Faulty):
    """It returns NaN in the episode `BAD`."""

    def __init__(self):
        super().__init__(lambda actions, rows: np.copyto(actions, np.nan, where=rows[:, None]))


def height(world):
    """A metric with one value for each slot."""
    return world.position[:, 1]


def several(world):
    """A metric with several awkward parts: a name like a formula, NaNs and infinities."""
    return {"=index": world.index, "odd_only": np.where(world.index % 2, 1, np.nan), "far": world.index + np.inf}


def one_number(world):
    """A faulty metric, with one value for all slots together."""
    return 1.0


def taken_name(world):
    """A faulty metric, whose name is that of a stat of the world."""
    return {"gap": world.index}
