"""A user's world, transform and metric, written against the release. A stored run names them, so they must not change.

Their arithmetic gives the same bits on every processor.
"""

from dataclasses import dataclass

import numpy as np

from robotrial import ActionSpace, BaseObsTransform, BasePolicy, Episode, EpisodeSource, Evaluation, Task, World

CONTROL_HZ = 10


@dataclass(frozen=True, kw_only=True)
class Start(Episode):
    position: tuple[float, ...]

    def groups(self):
        return {"side": "left" if self.position[0] < 0 else "right"}

    def details(self):
        return {"start_x": self.position[0]}


class Starts(EpisodeSource):
    name = "puck"

    def __init__(self, seed):
        self._seed = seed

    def load(self, index):
        position = np.random.default_rng([self._seed, index]).integers(-64, 64, 2) / 64
        prompt = "stop the puck in the middle"
        return Start(index=index, prompt=prompt, position=tuple(position.tolist()), provenance={"rink": "north"})

    def fingerprint(self):
        return f"puck {self._seed}"


class Table(World):
    action_space = ActionSpace(-np.ones(2), np.ones(2), "the force along x and y")

    def __init__(self, num_envs):
        self.num_envs = num_envs
        self.position = np.zeros((num_envs, 2))
        self.velocity = np.zeros((num_envs, 2))
        self.sides = np.full(num_envs, "", dtype=object)

    def reset(self, slots, episodes):
        self.position[slots] = [episode.position for episode in episodes]
        self.velocity[slots] = 0
        self.sides[slots] = [episode.groups()["side"] for episode in episodes]

    def step(self, slots, actions):
        self.velocity[slots] += np.clip(actions, -1, 1) / CONTROL_HZ
        self.position[slots] += self.velocity[slots] / CONTROL_HZ
        return {}

    def observe(self, slots, sensors):
        return {"position": self.position[slots], "velocity": self.velocity[slots]}

    def evaluate(self):
        gap = np.abs(self.position).max(axis=1)
        has_arrived = gap < 0.02
        is_still = speed(self) < 0.02
        return Evaluation(has_arrived & is_still, {"gap": gap}, {"arrived": has_arrived})

    def record(self):
        return np.hstack([self.position, self.velocity])

    def report(self, slot):
        return {"final_x": float(self.position[slot, 0]), "groups": {"side": self.sides[slot], "ice": "smooth"}}


class Puck(Task):
    control_hz = CONTROL_HZ

    def source(self):
        return Starts(self.config.seed)

    def make_world(self, options):
        return Table(options.num_envs)

    def protocol(self):
        return {"name": "puck", "version": 1}


class JoinedState(BaseObsTransform):
    def transform(self, obs):
        return {"state": np.hstack([obs["position"], obs["velocity"]])}

    def action_postprocess(self, actions):
        return 4 * actions


class Damper(BasePolicy):
    """Needs `JoinedState`."""

    reproducible = True

    def infer(self, obs):
        position, velocity = np.hsplit(obs["state"], 2)
        return {"actions": -position - velocity}


def speed(world):
    return np.abs(world.velocity).max(axis=1)
