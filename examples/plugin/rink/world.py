"""A world with an option of its own: a puck on ice, which is to be stopped in the middle of the rink."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from robotrial import ActionSpace, Episode, EpisodeSource, Evaluation, Options, Role, Task, World, option
from robotrial.core.world import Sensors, WorldOptions

CONTROL_HZ = 10
GOAL_RADIUS_M = 0.05
RESTING_SPEED_M_S = 0.05


@dataclass(frozen=True, kw_only=True)
class RinkOptions(Options):
    """A puck on ice."""

    topic = "rink"

    friction: float = option(0.1, Role.RULES, between=(0, 5))
    """How strongly the ice slows the puck, in 1/s."""


@dataclass(frozen=True, kw_only=True)
class Start(Episode):
    """Where the puck lies at first."""

    position: tuple[float, ...]


class Starts(EpisodeSource):
    """Any number of starts. Each depends only on the seed and on its index."""

    name = "rink"

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def load(self, index: int) -> Start:
        """The start with this index."""
        random = np.random.default_rng([self._seed, index])
        position = random.uniform(-1, 1, size=2)
        return Start(index=index, prompt="stop the puck in the middle", position=tuple(position.tolist()))

    def fingerprint(self) -> str:
        """The seed, which decides all starts."""
        return f"rink {self._seed}"


class Ice(World):
    """One puck in each slot."""

    action_space = ActionSpace(-np.ones(2), np.ones(2), "the acceleration along x and y")

    def __init__(self, num_envs: int, friction: float) -> None:
        self.num_envs = num_envs
        self.position = np.zeros((num_envs, 2))
        self.velocity = np.zeros((num_envs, 2))
        self._friction = friction

    def reset(self, slots: np.ndarray, episodes: Sequence[Start]) -> None:
        """Lay each puck down at its start."""
        self.position[slots] = [episode.position for episode in episodes]
        self.velocity[slots] = 0

    def step(self, slots: np.ndarray, actions: np.ndarray) -> dict[int, str]:
        """Push the pucks for one control step. No slot can break down."""
        acceleration = actions.clip(-1, 1) - self._friction * self.velocity[slots]
        self.velocity[slots] += acceleration / CONTROL_HZ
        self.position[slots] += self.velocity[slots] / CONTROL_HZ
        return {}

    def observe(self, slots: np.ndarray, sensors: Sensors) -> dict[str, Any]:
        """The positions and the velocities of the pucks."""
        return {"position": self.position[slots], "velocity": self.velocity[slots]}

    def evaluate(self) -> Evaluation:
        """A trial succeeds when its puck rests in the middle."""
        has_arrived = np.linalg.norm(self.position, axis=1) < GOAL_RADIUS_M
        is_resting = np.linalg.norm(self.velocity, axis=1) < RESTING_SPEED_M_S
        return Evaluation(success=has_arrived & is_resting, stages={"arrived": has_arrived})

    def record(self) -> np.ndarray:
        """The whole state of each slot."""
        return np.hstack([self.position, self.velocity])


class Rink(Task):
    """The task that `--task rink` names."""

    control_hz = CONTROL_HZ
    options_class = RinkOptions

    def source(self) -> Starts:
        """The starts that `--seed` gives."""
        return Starts(self.config.seed)

    def make_world(self, options: WorldOptions) -> Ice:
        """The ice of one worker."""
        return Ice(options.num_envs, self.config.friction)

    def protocol(self) -> dict[str, Any]:
        """The world's name and version. robotrial adds the friction itself, as that option is a rule."""
        return {"name": "rink", "version": 1}
