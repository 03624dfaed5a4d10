"""Gymnasium environments behind the batched `World` interface: a new one for every trial, stepped in turn."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from robotrial.core.world import Evaluation, InvalidAction, Sensors, World
from robotrial.helpers.errors import InputError, describe
from robotrial.worlds.gym.facts import Facts
from robotrial.worlds.gym.probes import Probes
from robotrial.worlds.gym.simulation import RGB, Ending, Recipe, Simulation
from robotrial.worlds.gym.spaces import NoSuchActionError, stack

logger = logging.getLogger(__name__)


class GymWorld(World):
    def __init__(self, recipe: Recipe, facts: Facts, num_envs: int, step_limit: int) -> None:
        self.num_envs = num_envs
        self.action_space = facts.codec.action_space
        self._recipe = recipe
        self._facts = facts
        self._codec = facts.codec
        self._step_limit = step_limit
        self._probes = Probes(recipe, facts.codec)
        self._lacks_frames = False
        self._slots: dict[int, Simulation] = {}

    @property
    def envs(self) -> list[Any]:
        """The environment of each slot, or `None`. For users' metrics."""
        return [self._slots[slot].env if slot in self._slots else None for slot in range(self.num_envs)]

    def reset(self, slots: np.ndarray, episodes: Sequence[Any]) -> dict[int, str]:
        faults = {}
        for slot, episode in zip(slots.tolist(), episodes, strict=True):
            if slot in self._slots:
                self._slots.pop(slot).close()
            try:
                self._slots[slot] = Simulation(self._recipe, episode.reset_seed)
            except Exception as error:
                faults[slot] = _fault(f"Episode {episode.index} cannot start", error)
        return faults

    def step(self, slots: np.ndarray, actions: np.ndarray) -> dict[int, str]:
        faults = {}
        for slot, row in zip(slots.tolist(), actions, strict=True):
            reason = self._step(self._slots[slot], row)
            if reason is not None:
                faults[slot] = reason
        return faults

    def observe(self, slots: np.ndarray, sensors: Sensors) -> dict[str, Any]:
        if sensors.depth:
            raise InputError("A Gymnasium task has depth only in its own observations. Leave out --depth.")
        if sensors.cameras_demanded and not self._recipe.rendered:
            self._start_rendering()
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
        reward = np.zeros(self.num_envs)
        for slot, one in self._slots.items():
            success[slot] = bool(one.verdict.success)
            over[slot] = one.is_over
            reward[slot] = one.reward
            for name, value in one.verdict.stats.items():
                if name not in stats:
                    stats[name] = np.full(self.num_envs, np.nan)
                stats[name][slot] = value
        return Evaluation(success, stats, over=over, reward=reward)

    def record(self) -> np.ndarray:
        rows = np.full((self.num_envs, max((len(one.state) for one in self._slots.values()), default=0)), np.nan)
        for slot, one in self._slots.items():
            rows[slot, : len(one.state)] = one.state
        return rows

    def hold(self, slots: np.ndarray) -> np.ndarray:
        return np.tile(self._codec.still, (len(slots), 1))

    def outcome_at_start(self, slot: int) -> bool | None:
        return self._probes.outcome_at_start(self._slots[slot])

    def report(self, slot: int) -> dict[str, Any]:
        one = self._slots[slot]
        was_cut = one.steps >= self._step_limit and not one.is_over
        if (one.is_over or was_cut) and not one.was_judged:
            raise one.verdict.missing(self._recipe.success_key, was_cut)
        report = {"prompt": one.first_prompt, "terminated": one.terminated, "truncated": one.truncated}
        notes = self._notes(one, was_cut)
        return report | {"notes": notes} if notes else report

    def _step(self, trial: Simulation, row: np.ndarray) -> str | None:
        """The reason why the step could not be taken, if it could not."""
        try:
            action = self._codec.decode(row)
        except NoSuchActionError as error:
            return InvalidAction(str(error))
        try:
            trial.step(action)
        except InputError:
            raise
        except Exception as error:
            if self._probes.is_rejected(trial, row):
                return InvalidAction(f"The environment rejected an action outside its space: {describe(error)}")
            return _fault("The environment cannot step", error)
        return None

    def _start_rendering(self) -> None:
        """An environment gets its render mode when it is built, so those that have begun are built again."""
        if not self._facts.can_render:
            self._lacks_frames = True
            return
        self._recipe = replace(self._recipe, rendered=True)
        for slot, unrendered in self._slots.items():
            unrendered.close()
            self._slots[slot] = Simulation(self._recipe, unrendered.seed)
            self._slots[slot].play(unrendered.actions)

    def _notes(self, trial: Simulation, was_cut: bool) -> list[str]:
        notes = []
        if self._lacks_frames:
            notes.append(
                f"The policy asks for rgb, but the environment has no render mode {RGB}. The policy got only the "
                "environment's own observation."
            )
        if trial.info_disagreed:
            notes.append("The step's info and evaluate() disagreed about success. evaluate() counts.")
        if was_cut and self._step_limit == self._facts.max_steps:
            notes.append(
                f"The environment states a limit of {self._step_limit} steps, but had not ended the episode by then. "
                "If it goes on for longer, raise --episode-length-s."
            )
        if trial.first_ending is Ending.FAILURE and not self._codec.probes_are_all and self._probes.lasts_one_step:
            notes.append(
                "The environment ended the episode in its first step, without success, as it ends others under an "
                "action of zero. Unless this is a task of one step, the policy had no chance."
            )
        return notes


def resized(frame: np.ndarray, size: tuple[int, int] | None) -> np.ndarray:
    return frame if size is None else np.asarray(Image.fromarray(frame).resize(size, Image.Resampling.BILINEAR))


def _fault(what: str, error: Exception) -> str:
    """Bad input would strike every trial, so it stops the run."""
    if isinstance(error, InputError):
        raise error
    logger.error(what, exc_info=error)
    return f"{what}: {describe(error)}"
