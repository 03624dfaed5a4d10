"""Small Gymnasium environments, with the habits that real ones have, and a policy for them."""

import random
from copy import deepcopy

import gymnasium
import numpy as np
from gymnasium import spaces

from robotrial import BasePolicy


class Reach(gymnasium.Env):
    """It draws from the global generators, counts its episodes, reuses its buffer and refuses a step after its end."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}
    observation_space = spaces.Box(-np.inf, np.inf, (4,), np.float64)
    action_space = spaces.Box(-1, 1, (2,))
    dt = 0.05
    prompt = "reach the target"

    def __init__(self, render_mode=None, key="success", value=None, only_at_end=False, breaks_at=None, unseeded=False):
        self.render_mode = render_mode
        self._key = key
        self._value = value
        self._only_at_end = only_at_end
        self._breaks_at = breaks_at
        self._unseeded = unseeded
        self._state = np.zeros(4)  # The point's x and y, and then the target's.
        self._episodes = 0
        self._speed = np.random.uniform(0.1, 0.2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self._episodes += 1
        self._seed = seed
        self._ended = False
        generator = np.random.default_rng() if self._unseeded else self.np_random
        self._state[:2] = 0
        self._state[2:] = generator.uniform(0.3, 1, 2)
        return self._state, {}

    def step(self, action):
        assert not self._ended
        assert action.dtype == np.float32
        if self._seed == self._breaks_at:
            raise RuntimeError("the solver blew up")
        noise = np.random.normal(0, 0.002, 2) + random.gauss(0, 0.002) * self._episodes
        self._state[:2] += self._speed * np.clip(action, -1, 1) + noise
        there = self.gap() < 0.05
        self._ended = there or self._state[0] < -0.5

        success = there if self._value is None else self._value
        info = {"gap": self.gap(), "label": "text", self._key: success}
        if self._only_at_end and not self._ended:
            info = {}
        return self._state, 1.0, self._ended, False, info

    def gap(self):
        return np.abs(self._state[2:] - self._state[:2]).max()

    def render(self):
        np.random.random()
        frame = np.zeros((32, 48, 3), dtype=np.uint8)
        corners = np.clip(self._state.reshape(2, 2) * 14 + 14, 0, 28).astype(int)
        for channel, (x, y) in enumerate(corners):
            frame[y : y + 4, x : x + 4, channel] = 255
        return frame


class Judged(Reach):
    """It has an `evaluate`, which is easier to satisfy than the success in its info."""

    def evaluate(self):
        return {"success": np.array([self.gap() < 0.25]), "near": self.gap() < 0.5, "stats": {"x": self._state[0]}}


class SelfResetting(Reach):
    """It starts its next episode in the step that ends one, as a vector environment does."""

    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        if terminated:
            info = {"final_obs": observation.copy(), "final_info": info, "success": False}
            self.reset()
        return observation, reward, terminated, truncated, info


class Shaped(gymnasium.Env):
    """Any spaces. It succeeds if the action lies in its space."""

    def __init__(self, observation_space, action_space):
        self.observation_space = deepcopy(observation_space)  # It holds a generator, which slots must not share.
        self.action_space = action_space

    def reset(self, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, False, False, {"success": action in self.action_space}


class Seeker(BasePolicy):
    """Heads for `Reach`'s target in chunks of two steps."""

    reproducible = True

    def infer(self, obs):
        assert "images" not in obs
        offset = obs["observation"][:, 2:] - obs["observation"][:, :2]
        return {"actions": np.tile(5 * offset, (2, 1, 1))}


_BOX = spaces.Box(-1, 1, (2,))
_CHOICE = spaces.Discrete(3, start=1)
_NESTED = spaces.Dict(
    arm=_BOX, instruction=spaces.Text(8), pixels=spaces.Box(0, 255, (8, 8, 3), np.uint8), mode=_CHOICE
)
gymnasium.register("Reach-v0", Reach, max_episode_steps=30)
gymnasium.register("Unversioned", Reach)
gymnasium.register("toy/Judged-v1", Judged, max_episode_steps=30)
gymnasium.register("SelfResetting-v0", SelfResetting, max_episode_steps=30)
gymnasium.register("Nested-v0", lambda: Shaped(_NESTED, spaces.Dict(grip=_CHOICE, move=_BOX)))
gymnasium.register("Ragged-v0", lambda: Shaped(spaces.Dict(points=spaces.Sequence(_BOX)), _BOX))
gymnasium.register("Spoken-v0", lambda: Shaped(_BOX, spaces.Text(5)))
gymnasium.register("Same-v0", lambda: Shaped(spaces.Discrete(1), _BOX))
