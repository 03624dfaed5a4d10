"""A Gymnasium environment as a `Task`. An episode is a reset seed."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from robotrial.config.common import MAX_EPISODES
from robotrial.core.episode import Episode, EpisodeSource
from robotrial.core.task import Task
from robotrial.core.world import World, WorldOptions
from robotrial.helpers.errors import InputError, RobotrialError
from robotrial.worlds.gym.facts import read_facts
from robotrial.worlds.gym.limits import is_longer, seconds_of, steps_within
from robotrial.worlds.gym.options import GymOptions
from robotrial.worlds.gym.probes import Probes
from robotrial.worlds.gym.registry import find_environment, parse_task_args
from robotrial.worlds.gym.simulation import RGB, Recipe, Simulation
from robotrial.worlds.gym.world import GymWorld, resized

VERSION = 2
"""Goes up with any change to this world that can change a score."""
CONTROL_HZ, NUM_ENVS = 10.0, 8


@dataclass(frozen=True, kw_only=True)
class GymEpisode(Episode):
    task: str
    reset_seed: int

    def details(self) -> dict[str, Any]:
        return {"reset_seed": self.reset_seed}


class ResetSeeds(EpisodeSource):
    def __init__(self, env_id: str, seed: int) -> None:
        self.name, self._seed = env_id, seed

    def load(self, index: int) -> GymEpisode:
        return GymEpisode(index=index, task=self.name, reset_seed=(self._seed * MAX_EPISODES + index) % (2**31 - 1))

    def fingerprint(self) -> str:
        return f"{self.name} {self._seed}"


class GymTask(Task):
    def __init__(self, config: GymOptions) -> None:
        if config.physics == "gpu":
            raise InputError("A Gymnasium environment chooses its own physics, by --task-args. Leave out --physics.")
        self._arguments = arguments = parse_task_args(config.task_args)
        recipe = Recipe(find_environment(str(config.task)), arguments, config.success_key)
        self._facts = facts = read_facts(recipe)
        self.control_hz = facts.control_hz or CONTROL_HZ
        if config.episode_length_s is None and facts.max_steps:
            config = replace(config, episode_length_s=seconds_of(facts.max_steps, self.control_hz))
        super().__init__(replace(config, num_envs=config.num_envs or NUM_ENVS))
        seconds = config.with_defaults().episode_length_s or 0
        self._steps = steps_within(seconds, self.control_hz)
        if facts.max_steps and is_longer(seconds, facts.max_steps, self.control_hz):
            arguments = arguments | {"max_episode_steps": self._steps}
        elif facts.max_steps:
            self._steps = min(self._steps, facts.max_steps)
        rendered = "rgb" in (config.obs_mode or "") or arguments.get("render_mode") == RGB
        if rendered and not facts.can_render:
            raise InputError(f"{recipe.spec.id} has no render mode {RGB}. Use --obs-mode state, without a render_mode.")
        self._recipe = replace(recipe, arguments=arguments, rendered=rendered)

    @property
    def repeats(self) -> bool:  # type: ignore[override]
        return bool(self._first_episode_repeats)

    @cached_property
    def _first_episode_repeats(self) -> bool | None:
        """Many environments draw from a generator that the reset seed does not reach."""
        first = self.source().load(0)
        return Probes(replace(self._recipe, rendered=False), self._facts.codec).repeats(first.reset_seed)

    def source(self) -> ResetSeeds:
        return ResetSeeds(self._recipe.spec.id, self.config.seed)

    def make_world(self, options: WorldOptions) -> World:
        if options.control_mode is not None:
            raise InputError(
                f"The control mode {options.control_mode} is for the blocks world. A Gymnasium environment takes its "
                "own actions: choose them with --task-args."
            )
        return GymWorld(self._recipe, self._facts, options.num_envs, self._steps)

    def protocol(self) -> dict[str, Any]:
        return {
            "name": "gymnasium",
            "version": VERSION,
            "id": self._recipe.spec.id,
            "arguments": {name: value for name, value in self._arguments.items() if name != "render_mode"},
            "success": {"from": "evaluate" if self._facts.has_evaluate else "info", "key": self.config.success_key},
            "packages": self._facts.packages(),
        }

    def notes(self, episodes: Sequence[GymEpisode]) -> list[str]:
        notes, own = [], self._facts.max_steps
        if self._facts.control_hz is None:
            notes.append(f"The environment states no control rate. Seconds are counted at {CONTROL_HZ:g} steps each.")
        if own != self._steps:
            theirs = f"The environment's own limit is {own}" if own else "The environment states no limit"
            notes.append(f"Trials last at most {self._steps} steps (--episode-length-s). {theirs}.")
        if self._first_episode_repeats is False:
            notes.append(
                "The environment does not repeat under its reset seed, so a rerun plays other episodes, and two runs "
                "are not truly paired. robotrial check-world looks for the cause."
            )
        if len(episodes) > 1 and self._start_alike(episodes[:5]):
            notes.append(
                "The first episodes all start with the same observation. If the environment ignores the reset seed, "
                "they are one episode, and the interval is too narrow."
            )
        return notes

    def draw_trial(self, episode: Any, states: np.ndarray, actions: np.ndarray) -> Iterator[np.ndarray]:
        """An environment cannot be set to a state, so the actions are played again."""
        if not self._facts.can_render:
            return
        with closing(Simulation(replace(self._recipe, rendered=True), episode.reset_seed)) as again:
            for step, state in enumerate(states):
                if step:
                    again.step(self._facts.codec.decode(actions[step - 1]))
                if not np.allclose(again.state, state, rtol=1e-3, atol=1e-3):
                    raise RobotrialError(
                        f"Episode {episode.index} does not repeat from step {step} on, so its video would show "
                        "another trial. robotrial check-world looks for the cause."
                    )
                frame, height = again.render(), self.config.video_height
                yield resized(frame, (round(frame.shape[1] * height / len(frame)), height) if height else None)

    def _start_alike(self, episodes: Sequence[GymEpisode]) -> bool:
        starts = set()
        for episode in episodes:
            try:
                with closing(Simulation(replace(self._recipe, rendered=False), episode.reset_seed)) as start:
                    starts.add((start.state.tobytes(), start.first_prompt))
            except InputError:
                raise
            except Exception:  # Its trial ends as an error, with the reason.
                return False
            if len(starts) > 1:
                return False
        return True
