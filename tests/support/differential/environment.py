"""A point that must reach the origin, with a random mix of the habits that real environments have."""

import random
from dataclasses import dataclass

import gymnasium
import numpy as np
from gymnasium import spaces

ID = "Generated-v0"
_POSITION = spaces.Box(-np.inf, np.inf, (2,), np.float32)
_CLOCK = spaces.Discrete(1000)
_PIXELS = spaces.Box(0, 255, (2, 2, 3), np.uint8)
_OBSERVATIONS = {
    "box": _POSITION,
    "tuple": spaces.Tuple([_POSITION, _CLOCK]),
    "dict": spaces.Dict(position=_POSITION, extra=spaces.Dict(clock=_CLOCK, pixels=_PIXELS, word=spaces.Text(9))),
}
_MOVE = spaces.Box(-1, 1, (2,), np.float32)
_GEAR = spaces.Discrete(3, start=1)
_REWARD_TYPES = {"float": float, "float32": np.float32, "int": round, "array": lambda value: np.array([value])}


class RejectedError(Exception):
    """The action lies outside the space."""


class CrashError(Exception):
    """The simulator has failed, whatever the action."""


@dataclass(frozen=True)
class Habits:
    """How one generated environment observes, acts, reports success and ends."""

    observation: str
    has_gear: bool
    """Whether an action is a dict of a discrete gear and a move, and not only the move."""
    is_strict: bool
    success_from: str
    """info, info at the start too, last info, evaluate, or evaluate in step."""
    success_key: str
    held_steps: int
    """For how many calls in a row the goal must hold."""
    flicker: float
    radius: float
    ends_on_success: bool
    arena: float
    own_limit: int | None
    """It truncates an episode by itself, after a random number of steps up to this."""
    resets_itself: bool
    reward_type: str
    crash_rate: float
    dt: float

    @classmethod
    def draw(cls, rng, limit):
        """Return random habits, for an environment that is registered with this step limit."""
        source = rng.choice(["info", "info at the start too", "last info", "evaluate", "evaluate in step"])
        return cls(
            observation=rng.choice(list(_OBSERVATIONS)),
            has_gear=rng.random() < 0.3,
            is_strict=rng.random() < 0.5,
            success_from=source,
            success_key=rng.choice(["success", "is_success"]),
            held_steps=rng.choice([1, 1, 2, 4]),
            flicker=rng.choice([0, 0.2, 0.5]),
            radius=rng.choice([0.3, 0.6, 1.2]),
            ends_on_success=rng.random() < 0.3,
            arena=rng.choice([1.7, 2.2, 99]),
            own_limit=limit if source == "last info" or rng.random() < 0.3 else None,
            resets_itself="evaluate" not in source and rng.random() < 0.2,
            reward_type=rng.choice(list(_REWARD_TYPES)),
            crash_rate=rng.choice([0, 0, 0.02]),
            dt=rng.choice([0.1, 0.05, 0.015, 1 / 30, 0.07]),
        )


class Point(gymnasium.Env):
    """It draws from the global generators, reuses its observation's buffer and scales its action in place."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}

    def __init__(self, habits, render_mode=None):
        self.habits = habits
        self.render_mode = render_mode
        self.dt = habits.dt
        self.observation_space = _OBSERVATIONS[habits.observation]
        self.action_space = spaces.Dict(gear=_GEAR, move=_MOVE) if habits.has_gear else _MOVE
        self._position = np.zeros(2, np.float32)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self._position[:] = self.np_random.uniform(-2, 2, 2)
        self._limit = None
        if self.habits.own_limit:
            self._limit = self.np_random.integers(self.habits.own_limit) + 1
        self._steps = 0
        self._held = 0
        self._is_blind = False
        tells_start = self.habits.success_from in ("info at the start too", "evaluate in step")
        info = self._info() if tells_start else {}
        return self._observe(), info

    def step(self, action):
        habits = self.habits
        if self.np_random.random() < habits.crash_rate:
            raise CrashError("the solver blew up")
        if habits.is_strict and action not in self.action_space:
            raise RejectedError("the motors cannot do that")

        if habits.has_gear:
            move = action["move"]
            move *= 0.25 * action["gear"]
        else:
            move = action
            move *= 0.5
        self._position += np.clip(move, -1, 1) + np.random.normal(0, 0.05, 2)
        self._is_blind = random.random() < habits.flicker
        self._steps += 1

        terminated = self._gap() > habits.arena or (habits.ends_on_success and self._gap() < habits.radius)
        truncated = self._steps == self._limit
        is_over = terminated or truncated
        reward = _REWARD_TYPES[habits.reward_type](1 - 3 * self._gap())
        is_silent = habits.success_from == "evaluate" or (habits.success_from == "last info" and not is_over)
        info = {} if is_silent else self._info()
        if is_over and habits.resets_itself:
            info = {"final_info": info, habits.success_key: False}
            self.reset()
        return self._observe(), reward, terminated, truncated, info

    def render(self):
        return np.random.randint(256, size=(16, 16, 3), dtype=np.uint8)

    def _gap(self):
        return float(np.abs(self._position).max())

    def _info(self):
        return self._judge()

    def _judge(self):
        """Check success. Each call counts towards the steps for which the goal must hold."""
        is_there = self._gap() < self.habits.radius and not self._is_blind
        self._held = self._held + 1 if is_there else 0
        return {self.habits.success_key: np.bool_(self._held >= self.habits.held_steps), "gap": self._gap()}

    def _observe(self):
        if self.habits.observation == "box":
            return self._position
        if self.habits.observation == "tuple":
            return self._position, self._steps
        pixels = np.full(_PIXELS.shape, 7 * self._steps % 256, np.uint8)
        extra = {"clock": self._steps, "pixels": pixels, "word": "a" * (1 + self._steps % 9)}
        return {"position": self._position, "extra": extra}


class JudgedPoint(Point):
    """A point that reports success through `evaluate`."""

    def evaluate(self):
        return self._judge()

    def _info(self):
        return self.evaluate()


def make(render_mode=None, **arguments):
    """Make the environment that has these habits."""
    habits = Habits(**arguments)
    kind = JudgedPoint if "evaluate" in habits.success_from else Point
    return kind(habits, render_mode)


make.metadata = Point.metadata
gymnasium.register(ID, make)
