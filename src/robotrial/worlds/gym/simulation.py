"""One trial's own environment."""

import random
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
from robotrial.worlds.gym.evaluating import has_evaluate, watching_evaluate
from robotrial.worlds.gym.verdict import EVALUATE, INFO, Verdict, as_number, judge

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


class Ending(Enum):
    """What one step has decided about its episode."""

    NONE = auto()
    SUCCESS = auto()
    FAILURE = auto()


class Simulation:
    def __init__(self, recipe: Recipe, seed: int) -> None:
        self.seed = seed
        self.actions: list[Any] = []
        self.reward = 0.0
        self.terminated = False
        self.truncated = False
        self.was_judged = False
        self.info_disagreed = False
        """Whether a step's `info` has ever had another success than `evaluate()`."""
        self.first_ending: Ending | None = None
        self._key = recipe.success_key
        self._generators = GlobalGenerators(seed)
        with self._generators.in_use():
            self.env = recipe.make()
            # A wrapper may draw from it before it passes the seed on, and an environment may ignore the seed.
            self.env.unwrapped.np_random = np.random.default_rng(seed)
            with watching_evaluate(self.env) as evaluations:
                observation, info = self.env.reset(seed=seed)
            self._take(observation, info, evaluations)
        self.first_state = self.state
        self.first_prompt = self.prompt()

    @property
    def steps(self) -> int:
        return len(self.actions)

    @property
    def is_over(self) -> bool:
        return self.terminated or self.truncated

    def step(self, action: Any) -> None:
        with self._generators.in_use():
            with watching_evaluate(self.env) as evaluations:
                # An environment may clip or scale its action in place.
                observation, reward, terminated, truncated, info = self.env.step(deepcopy(action))
            if (terminated or truncated) and info.get("final_info") is not None:
                if has_evaluate(self.env):
                    raise InputError("The environment resets itself before evaluate() can run. Turn its autoreset off.")
                observation = info.get("final_obs", info.get("final_observation", observation))
                info = info["final_info"]
            if has_evaluate(self.env) and not evaluations:
                evaluations.append(self.env.unwrapped.evaluate())
            self._take(observation, info, evaluations)
        self.actions.append(action)
        self.terminated = bool(terminated)
        self.truncated = bool(truncated)
        number = as_number(reward)
        self.reward = np.nan if number is None else number
        self.was_judged |= self.verdict.success is not None
        self.info_disagreed |= as_number(info.get(self._key)) not in (None, self.verdict.success)
        if self.steps == 1:
            self.first_ending = self._ending()

    def play(self, actions: Sequence[Any]) -> None:
        """Step through the actions, as long as the episode lasts."""
        for action in actions:
            if not self.is_over:
                self.step(action)

    def evaluates_to_success(self) -> bool:
        """This is one call of `evaluate()` more than a plain loop makes, so it is not for a trial's environment."""
        if not has_evaluate(self.env) or self.verdict.success is not None:
            return bool(self.verdict.success)
        with self._generators.in_use():
            return bool(judge(self.env.unwrapped.evaluate(), EVALUATE, self._key).success)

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

    def _take(self, observation: Any, info: Mapping[str, Any], evaluations: Sequence[Any]) -> None:
        if evaluations:
            self.verdict = judge(evaluations[-1], EVALUATE, self._key)
        elif has_evaluate(self.env):  # After a reset that did not call it.
            self.verdict = Verdict(None, {}, (), EVALUATE)
        else:
            self.verdict = judge(info, INFO, self._key)
        self._info = info
        self.observation = spaces.plain(observation)
        self.state = spaces.as_state(self.observation)

    def _ending(self) -> Ending:
        if self.verdict.success:
            return Ending.SUCCESS
        return Ending.FAILURE if self.is_over else Ending.NONE
