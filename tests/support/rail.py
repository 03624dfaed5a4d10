"""A cart on a rail, under the kinds of rules that benchmarks have, and policies that break them."""

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit

from robotrial import BasePolicy


class Rail(gymnasium.Env):
    """The cart starts at 1 + seed % 4 and must reach 0. `starts` gives some seeds another start."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = spaces.Box(-1, 1, (1,), np.float32)

    def __init__(self, starts=None, strict=False, breaks_in_step=None, tells_start=False, attributes=None):
        self._starts = starts or {}
        self._strict = strict
        self._breaks_in_step = breaks_in_step
        self._tells_start = tells_start
        if attributes is None:
            attributes = {"dt": 0.1}
        vars(self).update(attributes)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self._starts.get(str(seed), 1.0 + seed % 4)
        self.steps = 0
        info = self.info() if self._tells_start else {}
        return np.array([self.position]), info

    def step(self, action):
        if self._strict and action not in self.action_space:
            raise ValueError("the motor cannot do that")
        self.steps += 1
        if self.steps == self._breaks_in_step:
            raise RuntimeError("the solver blew up")
        self.move(float(np.clip(action[0], -1, 1)))
        derailed = abs(self.position) > 50
        return np.array([self.position]), -abs(self.position), derailed, False, self.info()

    def move(self, distance):
        self.position += distance

    def info(self):
        return {"success": abs(self.position) < 0.1}


class Puck(Rail):
    """As with a puck that an arm has to reach first, no action has an effect in the first step."""

    def move(self, distance):
        if self.steps > 1:
            self.position += distance


class Held(Rail):
    """Its evaluate() counts. The goal must hold for `needed` steps, and holds in the first six."""

    def __init__(self, needed, called_by_step):
        super().__init__()
        self._needed = needed
        self._called_by_step = called_by_step
        self._held = 0

    def evaluate(self):
        self._held = self._held + 1 if self.steps <= 6 else 0
        return {"success": self._held >= self._needed, "held": self._held}

    def info(self):
        return self.evaluate() if self._called_by_step else {}


class Driver(BasePolicy):
    """Drives to 0 as fast as the action space allows."""

    reproducible = True

    def infer(self, obs):
        return {"actions": np.clip(-obs["observation"], -1, 1)}


class Reckless(BasePolicy):
    """It asks for the whole distance at once, which lies outside the space unless the cart starts at 1."""

    reproducible = True

    def infer(self, obs):
        return {"actions": -obs["observation"]}


class Huge(BasePolicy):
    """Its action is finite, but not as a float32."""

    def infer(self, obs):
        return {"actions": np.full_like(obs["observation"], -1e300)}


gymnasium.register("Rail-v0", Rail, max_episode_steps=8)
gymnasium.register("Endless-v0", Rail)
gymnasium.register("Brief-v0", lambda **arguments: TimeLimit(Rail(**arguments), 3), max_episode_steps=8)
gymnasium.register("Puck-v0", Puck, max_episode_steps=8)
gymnasium.register("Held-v0", Held, max_episode_steps=12)
gymnasium.register("IsaacRail-v0", Rail, kwargs={"env_cfg_entry_point": "support.rail:Rail"})
