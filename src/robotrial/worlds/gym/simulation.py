"""One episode in a Gymnasium environment of its own, so that nothing of an earlier episode can reach it."""

import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import gymnasium
import numpy as np

from robotrial.helpers.errors import InputError
from robotrial.worlds.gym import spaces
from robotrial.worlds.gym.adapters.base import Adapter, Pixels
from robotrial.worlds.gym.evaluating import has_evaluate, watching_evaluate
from robotrial.worlds.gym.generators import GlobalGenerators
from robotrial.worlds.gym.headless import explaining_missing_opengl
from robotrial.worlds.gym.opengl import free_own_context, use_own_context
from robotrial.worlds.gym.prompts import find_prompt
from robotrial.worlds.gym.verdict import EVALUATE, INFO, Verdict, as_number, judge

RGB = "rgb_array"
"""Gymnasium's render mode for frames as arrays."""


@dataclass(frozen=True)
class Recipe:
    """How to build a task's environment, and where to read its success."""

    spec: Any
    """The environment's `EnvSpec`."""
    arguments: dict[str, Any]
    """Further arguments for `gymnasium.make`."""
    success_key: str
    """The key of success in the environment's `evaluate()` or `info`."""
    rendered: bool = False
    """Whether the environment is built to render frames."""
    adapter: Adapter | None = None
    """What builds the environment, if the task has a name of its own."""
    prompt: str | None = None
    """The instruction to the policy. Unset: the environment's own."""

    def make(self) -> Any:
        """Build a new environment."""
        arguments: dict[str, Any] = {"disable_env_checker": True} | self.arguments
        if self.adapter is not None:
            return self.adapter.make(arguments)
        if not self.rendered:
            return gymnasium.make(self.spec.id, **arguments)

        with_render_mode: dict[str, Any] = arguments | {"render_mode": RGB}
        try:
            return gymnasium.make(self.spec.id, **with_render_mode)
        except TypeError:  # Meta-World's entry points do not pass the argument on.
            env = gymnasium.make(self.spec.id, **arguments)
            env.unwrapped.render_mode = RGB
            return env


class Ending(Enum):
    """What one step has decided about its episode."""

    NONE = auto()
    SUCCESS = auto()
    FAILURE = auto()


class Simulation:
    """A Gymnasium environment that is built for one episode, and reset with its seed.

    Attributes:
        env: The Gymnasium environment.
        seed: The reset seed.
        actions: The actions so far, as the environment got them.
        observation: The last observation, as nested dicts of arrays and texts.
        state: The numbers of that observation in one row.
        verdict: The success and the stats of the last step.
        reward: The last step's reward. NaN if it was not one number.
        terminated: The last step's flag of this name.
        truncated: The last step's flag of this name.
        was_judged: Whether any step has said if the task is solved.
        info_disagreed: Whether a step's `info` has ever had another success than `evaluate()`.
        first_state: The state after the reset.
        first_prompt: The instruction after the reset.
        first_ending: What the first step decided. `None` until it is taken.
    """

    def __init__(self, recipe: Recipe, seed: int) -> None:
        self.seed = seed
        self.actions: list[Any] = []
        self.reward = 0.0
        self.terminated = False
        self.truncated = False
        self.was_judged = False
        self.info_disagreed = False
        self.first_ending: Ending | None = None
        self._success_key = recipe.success_key
        self._given_prompt = recipe.prompt
        self._generators = GlobalGenerators(seed)

        with self._generators.in_use(), explaining_missing_opengl():
            self.env = recipe.make()
            # It also runs for a simulation that is dropped, as are those of a world that is no longer used.
            self._free_context = weakref.finalize(self, free_own_context, self.env)
            # A wrapper may draw from it before it passes the seed on, and an environment may ignore the seed.
            self.env.unwrapped.np_random = np.random.default_rng(seed)
            with watching_evaluate(self.env) as evaluations:
                observation, info = self.env.reset(seed=seed)
            self._store(observation, info, evaluations)

        self.first_state = self.state
        self.first_prompt = self.prompt()

    @property
    def steps(self) -> int:
        """The number of steps so far."""
        return len(self.actions)

    @property
    def is_over(self) -> bool:
        """Whether the environment has ended the episode."""
        return self.terminated or self.truncated

    def step(self, action: Any) -> None:
        """Take one step with an action of the environment's own space, and judge its result."""
        with self._in_use(self._generators):
            with watching_evaluate(self.env) as evaluations:
                # An environment may clip or scale its action in place.
                observation, reward, terminated, truncated, info = self.env.step(deepcopy(action))
            if terminated or truncated:
                observation, info = self._before_autoreset(observation, info)
            if has_evaluate(self.env) and not evaluations:
                evaluations.append(self.env.unwrapped.evaluate())
            self._store(observation, info, evaluations)

        self.actions.append(action)
        self.terminated = bool(terminated)
        self.truncated = bool(truncated)
        reward = as_number(reward)
        self.reward = np.nan if reward is None else reward

        if self.verdict.success is not None:
            self.was_judged = True
        info_success = as_number(info.get(self._success_key))
        if info_success is not None and info_success != self.verdict.success:
            self.info_disagreed = True
        if self.steps == 1:
            self.first_ending = self._ending()

    def play(self, actions: Sequence[Any]) -> None:
        """Step through the actions, as long as the episode lasts."""
        for action in actions:
            if not self.is_over:
                self.step(action)

    def evaluates_to_success(self) -> bool:
        """Whether the task is solved now, even if the environment has not said so yet.

        This may be one call of `evaluate()` more than a plain loop makes, so it is not for a trial's environment.
        """
        if not has_evaluate(self.env) or self.verdict.success is not None:
            return bool(self.verdict.success)
        with self._in_use(self._generators):
            verdict = judge(self.env.unwrapped.evaluate(), EVALUATE, self._success_key)
        return bool(verdict.success)

    def render(self) -> np.ndarray:
        """(height, width, 3) uint8: the environment's own frame."""
        # Rendering gets generators of its own, so that a trial is the same with and without pictures.
        with self._in_use(GlobalGenerators(self.steps)):
            frame = spaces.to_array(self.env.render())

        is_batch_of_one = frame.ndim == 4 and len(frame) == 1
        if is_batch_of_one:
            frame = frame[0]
        if frame.ndim != 3 or frame.shape[2] not in (3, 4) or frame.dtype != np.uint8:
            raise InputError(f"render() gave {frame.dtype} of shape {frame.shape}. Return (height, width, 3) uint8.")
        return frame[..., :3]

    def pixels(self, adapter: Adapter, size: tuple[int, int] | None) -> Pixels:
        """What an adapter's cameras see, at the width and height of `size`, or else at their own."""
        use_own_context(self.env)
        with explaining_missing_opengl():
            return adapter.pixels(self.env, size)

    def prompt(self) -> str:
        """The present instruction: the run's, or else the environment's. Empty if there is none."""
        if self._given_prompt is not None:
            return self._given_prompt
        return find_prompt(self.env, self.observation, self._info)

    def close(self) -> None:
        """Close the environment. The attributes can still be read."""
        self._free_context()
        self.env.close()

    @contextmanager
    def _in_use(self, generators: GlobalGenerators) -> Iterator[None]:
        """Give the environment what all environments of a process share: random generators, and OpenGL."""
        use_own_context(self.env)
        with generators.in_use(), explaining_missing_opengl():
            yield

    def _before_autoreset(self, observation: Any, info: Any) -> tuple[Any, Any]:
        """The last observation and info of an episode. An environment that resets itself keeps them in its info."""
        if info.get("final_info") is None:
            return observation, info
        if has_evaluate(self.env):
            raise InputError("The environment resets itself before evaluate() can run. Turn its autoreset off.")

        for key in ("final_obs", "final_observation"):
            if key in info:
                return info[key], info["final_info"]
        return observation, info["final_info"]

    def _store(self, observation: Any, info: Mapping[str, Any], evaluations: Sequence[Any]) -> None:
        """Keep the results of a reset or a step. `evaluations` are those of its calls of `evaluate()`."""
        if evaluations:
            self.verdict = judge(evaluations[-1], EVALUATE, self._success_key)
        elif has_evaluate(self.env):  # After a reset that did not call it.
            self.verdict = Verdict(success=None, stats={}, keys=(), origin=EVALUATE)
        else:
            self.verdict = judge(info, INFO, self._success_key)

        self._info = info
        self.observation = spaces.plain(observation)
        self.state = spaces.as_state(self.observation)

    def _ending(self) -> Ending:
        if self.verdict.success:
            return Ending.SUCCESS
        if self.is_over:
            return Ending.FAILURE
        return Ending.NONE
