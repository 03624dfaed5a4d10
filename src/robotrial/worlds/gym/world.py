"""Gymnasium environments behind the batched `World` interface: a new one for every trial, stepped in turn."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from robotrial.errors import InputError, describe
from robotrial.worlds.base import Evaluation, Sensors, World
from robotrial.worlds.gym.simulation import Recipe, Simulation
from robotrial.worlds.gym.spaces import ActionCodec, stack

logger = logging.getLogger(__name__)


class GymWorld(World):
    def __init__(self, recipe: Recipe, codec: ActionCodec, num_envs: int) -> None:
        self.num_envs, self.action_space = num_envs, codec.action_space
        self._recipe, self._codec = recipe, codec
        self._slots: dict[int, Simulation] = {}
        self._broken: set[int] = set()

    @property
    def envs(self) -> list[Any]:
        """The environment of each slot, or `None`. For users' metrics."""
        return [self._slots[slot].env if slot in self._slots else None for slot in range(self.num_envs)]

    def reset(self, slots: np.ndarray, episodes: Sequence[Any]) -> dict[int, str]:
        faults = {}
        for slot, episode in zip(slots.tolist(), episodes, strict=True):
            self._broken.discard(slot)
            if slot in self._slots:
                self._slots.pop(slot).close()
            try:
                self._slots[slot] = Simulation(self._recipe, episode.reset_seed)
            except Exception as error:
                faults[slot] = _fault(f"Episode {episode.index} cannot start", error)
        return faults

    def step(self, slots: np.ndarray, actions: np.ndarray) -> dict[int, str]:
        faults = {}
        for slot, action in zip(slots.tolist(), actions, strict=True):
            try:
                self._slots[slot].step(self._codec.decode(action))
            except Exception as error:
                faults[slot] = _fault("The environment cannot step", error)
                self._broken.add(slot)
        return faults

    def observe(self, slots: np.ndarray, sensors: Sensors) -> dict[str, Any]:
        if sensors.depth:
            raise InputError("A Gymnasium task has depth only in its own observations. Leave out --depth.")
        running = [self._slots[slot] for slot in slots.tolist()]
        observation = {"observation": stack([one.observation for one in running])}
        if any(prompts := [one.prompt() for one in running]):
            observation["prompt"] = prompts
        if sensors.cameras and self._recipe.rendered:
            frames = [resized(one.render(), sensors.image_size) for one in running]
            observation["images"] = {"render": {"rgb": np.stack(frames)}}
        return observation

    def evaluate(self) -> Evaluation:
        (success, over), stats = np.zeros((2, self.num_envs), dtype=bool), dict[str, np.ndarray]()
        for slot, one in self._slots.items():
            success[slot], over[slot] = bool(one.verdict.success), one.terminated or one.truncated
            for name, value in one.verdict.stats.items():
                if name not in stats:
                    stats[name] = np.full(self.num_envs, np.nan)
                stats[name][slot] = value
        return Evaluation(success, stats, over=over)

    def record(self) -> np.ndarray:
        rows = np.full((self.num_envs, max((len(one.state) for one in self._slots.values()), default=0)), np.nan)
        for slot, one in self._slots.items():
            rows[slot, : len(one.state)] = one.state
        return rows

    def hold(self, slots: np.ndarray) -> np.ndarray:
        return np.tile(self._codec.still, (len(slots), 1))

    def report(self, slot: int) -> dict[str, Any]:
        one = self._slots[slot]
        if one.steps and not one.was_judged and slot not in self._broken:
            raise one.verdict.missing(self._recipe.success_key)
        return {"prompt": one.first_prompt, "terminated": one.terminated, "truncated": one.truncated}


def resized(frame: np.ndarray, size: tuple[int, int] | None) -> np.ndarray:
    return frame if size is None else np.asarray(Image.fromarray(frame).resize(size, Image.Resampling.BILINEAR))


def _fault(what: str, error: Exception) -> str:
    """Bad input would strike every trial, so it stops the run."""
    if isinstance(error, InputError):
        raise error
    logger.error(what, exc_info=error)
    return f"{what}: {describe(error)}"
