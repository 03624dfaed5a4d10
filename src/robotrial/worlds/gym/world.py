"""Gymnasium environments behind the batched `World` interface."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from robotrial.core.capabilities import KnowsOutcomeAtStart
from robotrial.core.world import Evaluation, InvalidAction, Sensors, World
from robotrial.helpers.errors import InputError, describe
from robotrial.worlds.gym.facts import Facts
from robotrial.worlds.gym.features import PIXELS
from robotrial.worlds.gym.frames import resized
from robotrial.worlds.gym.probes import Probes
from robotrial.worlds.gym.simulation import RGB, Ending, Recipe, Simulation
from robotrial.worlds.gym.spaces import NoSuchActionError, stack

logger = logging.getLogger(__name__)


class GymWorld(KnowsOutcomeAtStart, World):
    """A world that builds a new Gymnasium environment for every trial, and steps its slots one after another."""

    def __init__(self, recipe: Recipe, facts: Facts, num_envs: int, step_limit: int) -> None:
        """Set up empty slots.

        Args:
            recipe: How to build an environment.
            facts: What the environment says about itself.
            num_envs: The number of slots.
            step_limit: The number of steps after which the loop ends a trial.
        """
        self.num_envs = num_envs
        self.action_space = facts.codec.action_space
        self._recipe = recipe
        self._facts = facts
        self._codec = facts.codec
        self._step_limit = step_limit
        self._probes = Probes(recipe, facts.codec)
        self._simulations: dict[int, Simulation] = {}
        self._lacks_frames = False
        """Whether the policy has asked for images that the environment cannot render."""

    @property
    def envs(self) -> list[Any]:
        """The Gymnasium environment of each slot, or `None` for an empty slot. For users' metrics."""
        envs = [None] * self.num_envs
        for slot, simulation in self._simulations.items():
            envs[slot] = simulation.env
        return envs

    def reset(self, slots: np.ndarray, episodes: Sequence[Any]) -> dict[int, str]:
        """Build an environment for each episode. Returns the reason for each slot whose episode cannot start."""
        faults = {}
        for slot, episode in zip(slots.tolist(), episodes, strict=True):
            if slot in self._simulations:
                self._simulations.pop(slot).close()
            try:
                self._simulations[slot] = Simulation(self._recipe, episode.reset_seed)
            except InputError:  # Bad input would strike every trial, so it stops the run.
                raise
            except Exception as error:
                faults[slot] = _log_fault(f"Episode {episode.index} cannot start", error)
        return faults

    def step(self, slots: np.ndarray, actions: np.ndarray) -> dict[int, str]:
        """Step these slots in turn. Returns the reason for each whose step could not be taken."""
        faults = {}
        for slot, row in zip(slots.tolist(), actions, strict=True):
            reason = self._step(self._simulations[slot], row)
            if reason is not None:
                faults[slot] = reason
        return faults

    def observe(self, slots: np.ndarray, sensors: Sensors) -> dict[str, Any]:
        """The environments' own observations, with their prompts and rendered frames where there are any."""
        if sensors.depth:
            raise InputError("A Gymnasium task has depth only in its own observations. Leave out --depth.")
        adapter = self._recipe.adapter
        reads_own_picture = sensors.as_features and self._facts.has_picture
        reads_frames = adapter is None and not reads_own_picture
        if reads_frames and sensors.cameras_demanded and not self._recipe.rendered:
            self._start_rendering()

        simulations = [self._simulations[slot] for slot in slots.tolist()]
        observation: dict[str, Any] = {"observation": stack([simulation.observation for simulation in simulations])}

        prompts = [simulation.prompt() for simulation in simulations]
        if any(prompts):
            observation["prompt"] = prompts

        is_asked_for_pictures = sensors.cameras_demanded or self._recipe.rendered
        if not (sensors.cameras and is_asked_for_pictures):
            return observation
        if adapter is not None:
            pixels = [simulation.pixels(adapter, sensors.image_size) for simulation in simulations]
            observation["observation"][PIXELS] = stack(pixels)
        elif reads_frames and self._recipe.rendered:
            frames = [resized(simulation.render(), sensors.image_size) for simulation in simulations]
            observation["images"] = {"render": {"rgb": np.stack(frames)}}
        return observation

    def evaluate(self) -> Evaluation:
        """What each slot's environment said of its last step."""
        success = np.zeros(self.num_envs, dtype=bool)
        over = np.zeros(self.num_envs, dtype=bool)
        reward = np.zeros(self.num_envs)
        stats: dict[str, np.ndarray] = {}

        for slot, simulation in self._simulations.items():
            success[slot] = bool(simulation.verdict.success)
            over[slot] = simulation.is_over
            reward[slot] = simulation.reward
            for name, value in simulation.verdict.stats.items():
                if name not in stats:
                    stats[name] = np.full(self.num_envs, np.nan)
                stats[name][slot] = value
        return Evaluation(success, stats, over=over, reward=reward)

    def record(self) -> np.ndarray:
        """(num_envs, width): the numbers of each slot's observation. Shorter rows end in NaN."""
        width = max((len(simulation.state) for simulation in self._simulations.values()), default=0)
        rows = np.full((self.num_envs, width), np.nan)
        for slot, simulation in self._simulations.items():
            rows[slot, : len(simulation.state)] = simulation.state
        return rows

    def hold(self, slots: np.ndarray) -> np.ndarray:
        """For each of these slots, the action of the space that is nearest to zero."""
        return np.tile(self._codec.still, (len(slots), 1))

    def outcome_at_start(self, slot: int) -> bool | None:
        """The success of a slot's trial if its first step decides it whatever the action, and otherwise `None`."""
        return self._probes.outcome_at_start(self._simulations[slot])

    def report(self, slot: int) -> dict[str, Any]:
        """The trial's prompt, how the environment ended it, and any warnings.

        Raises:
            InputError: If the trial has run to its end, and the environment has never said whether it succeeded.
        """
        simulation = self._simulations[slot]
        was_cut = simulation.steps >= self._step_limit and not simulation.is_over
        has_ended = simulation.is_over or was_cut
        if has_ended and not simulation.was_judged:
            raise simulation.verdict.missing(self._recipe.success_key, was_cut)

        report: dict[str, Any] = {
            "prompt": simulation.first_prompt,
            "terminated": simulation.terminated,
            "truncated": simulation.truncated,
        }
        notes = self._notes(simulation, was_cut)
        if notes:
            report["notes"] = notes
        return report

    def close(self) -> None:
        """Close the environment of every slot."""
        while self._simulations:
            _, simulation = self._simulations.popitem()
            simulation.close()

    def _step(self, simulation: Simulation, row: np.ndarray) -> str | None:
        """Step one simulation. Returns the reason if the step could not be taken, and otherwise `None`."""
        try:
            action = self._codec.decode(row)
        except NoSuchActionError as error:
            return InvalidAction(str(error))

        try:
            simulation.step(action)
        except InputError:
            raise
        except Exception as error:
            if self._probes.is_rejected(simulation, row):
                return InvalidAction(f"The environment rejected an action outside its space: {describe(error)}")
            return _log_fault("The environment cannot step", error)
        return None

    def _start_rendering(self) -> None:
        """Switch to environments that render.

        An environment gets its render mode when it is built, so those that have begun are built and played again.
        """
        if not self._facts.can_render:
            self._lacks_frames = True
            return

        self._recipe = replace(self._recipe, rendered=True)
        for slot, unrendered in self._simulations.items():
            unrendered.close()
            self._simulations[slot] = Simulation(self._recipe, unrendered.seed)
            self._simulations[slot].play(unrendered.actions)

    def _notes(self, simulation: Simulation, was_cut: bool) -> list[str]:
        """Warnings about a trial that has ended. `was_cut` says that the step limit ended it."""
        notes = []
        if self._lacks_frames:
            notes.append(
                f"The policy asks for rgb, but the environment has no render mode {RGB}. The policy got only the "
                "environment's own observation."
            )
        if simulation.info_disagreed:
            notes.append("The step's info and evaluate() disagreed about success. evaluate() counts.")
        if was_cut and self._step_limit == self._facts.max_steps:
            notes.append(
                f"The environment states a limit of {self._step_limit} steps, but had not ended the episode by then. "
                "If it goes on for longer, raise --episode-length-s."
            )

        failed_at_once = simulation.first_ending is Ending.FAILURE
        if failed_at_once and not self._codec.probes_are_all and self._probes.lasts_one_step:
            notes.append(
                "The environment ended the episode in its first step, without success, as it ends others under an "
                "action of zero. Unless this is a task of one step, the policy had no chance."
            )
        return notes


def _log_fault(summary: str, error: Exception) -> str:
    """Log an environment's exception with its traceback, and return one line for the trial's record."""
    logger.error(summary, exc_info=error)
    return f"{summary}: {describe(error)}"
