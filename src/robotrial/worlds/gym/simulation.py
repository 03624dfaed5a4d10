"""One trial's own environment."""

import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from robotrial.errors import InputError
from robotrial.worlds.gym import spaces
from robotrial.worlds.gym.verdict import has_evaluate, judge

RGB = "rgb_array"
_PROMPTS = ("prompt", "instruction", "language_instruction", "task_description", "get_language_instruction")


@dataclass(frozen=True)
class Recipe:
    spec: Any
    arguments: dict[str, Any]
    success_key: str
    rendered: bool = False

    def make(self) -> Any:
        arguments: dict[str, Any] = {"disable_env_checker": True} | self.arguments
        if not self.rendered:
            return gymnasium.make(self.spec.id, **arguments)
        rendering: dict[str, Any] = arguments | {"render_mode": RGB}
        try:
            return gymnasium.make(self.spec.id, **rendering)
        except TypeError:  # Meta-World's entry points do not pass the argument on.
            env = gymnasium.make(self.spec.id, **arguments)
            env.unwrapped.render_mode = RGB
            return env


class GlobalGenerators:
    """A state of its own for `random` and `np.random`, which all environments of a process would otherwise share."""

    def __init__(self, seed: int) -> None:
        self._states: tuple[Any, Any] = random.Random(seed).getstate(), np.random.RandomState(seed).get_state()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        (python, numpy), self._states = self._states, (random.getstate(), np.random.get_state())
        random.setstate(python)
        np.random.set_state(numpy)


class Simulation:
    def __init__(self, recipe: Recipe, seed: int) -> None:
        self._key, self._generators = recipe.success_key, GlobalGenerators(seed)
        self.steps, self.terminated, self.truncated, self.was_judged = 0, False, False, False
        with self._generators.in_use():
            self.env = recipe.make()
            # A wrapper may draw from it before it passes the seed on, and an environment may ignore the seed.
            self.env.unwrapped.np_random = np.random.default_rng(seed)
            self._take(*self.env.reset(seed=seed))
        self.first_prompt = self.prompt()

    def step(self, action: Any) -> None:
        with self._generators.in_use():
            observation, _, terminated, truncated, info = self.env.step(action)
            self.steps, self.terminated, self.truncated = self.steps + 1, bool(terminated), bool(truncated)
            if (self.terminated or self.truncated) and info.get("final_info") is not None:
                if has_evaluate(self.env):
                    raise InputError("The environment resets itself before evaluate() can run. Turn its autoreset off.")
                observation = info.get("final_obs", info.get("final_observation", observation))
                info = info["final_info"]
            self._take(observation, info)
        self.was_judged |= self.verdict.success is not None

    def render(self) -> np.ndarray:
        """What it draws from the global generators is undone, so that a trial is the same with and without pictures."""
        with GlobalGenerators(self.steps).in_use():
            frame = spaces.to_array(self.env.render())
        frame = frame[0] if frame.ndim == 4 and len(frame) == 1 else frame
        if frame.ndim != 3 or frame.shape[2] not in (3, 4) or frame.dtype != np.uint8:
            raise InputError(f"render() gave {frame.dtype} of shape {frame.shape}. Return (height, width, 3) uint8.")
        return frame[..., :3]

    def prompt(self) -> str:
        said = [source for source in (self.observation, self._info) if isinstance(source, Mapping)]
        for name in _PROMPTS:
            own = getattr(self.env.unwrapped, name, None)
            for value in (*(source.get(name) for source in said), own() if own and name.startswith("get_") else own):
                if isinstance(value, str):
                    return value
        return ""

    def close(self) -> None:
        self.env.close()

    def _take(self, observation: Any, info: Mapping[str, Any]) -> None:
        self.observation, self._info = spaces.plain(observation), info
        self.state, self.verdict = spaces.as_state(self.observation), judge(self.env, info, self._key)
