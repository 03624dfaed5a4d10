"""A Gymnasium environment as a `Task`."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from robotrial.core.capabilities import DrawsVideos
from robotrial.core.episode import Episode
from robotrial.core.factors import DescribesStarts, Values
from robotrial.core.features import Feature, HasFeatures
from robotrial.core.task import Task
from robotrial.core.world import World, WorldOptions
from robotrial.helpers.errors import InputError, RobotrialError
from robotrial.worlds.gym.adapters import open_adapter
from robotrial.worlds.gym.episodes import GymEpisode, ResetSeeds
from robotrial.worlds.gym.facts import read_facts
from robotrial.worlds.gym.features import lerobot_features
from robotrial.worlds.gym.frames import resized
from robotrial.worlds.gym.headless import set_up_without_display
from robotrial.worlds.gym.limits import is_longer, seconds_of, steps_within
from robotrial.worlds.gym.maniskill import prepare_if_maniskill
from robotrial.worlds.gym.options import GymTaskOptions
from robotrial.worlds.gym.probes import Probes
from robotrial.worlds.gym.registry import find_environment, parse_task_args
from robotrial.worlds.gym.simulation import RGB, Recipe, Simulation
from robotrial.worlds.gym.starts import describe_start
from robotrial.worlds.gym.success_key import find_success_key
from robotrial.worlds.gym.world import GymWorld

VERSION = 3
"""Goes up with any change to this world that can change a score."""
CONTROL_HZ = 10.0
"""The control rate of an environment that states none."""
NUM_ENVS = 8
"""The default number of slots of a worker."""
_COMPARED_STARTS = 5
"""How many first episodes must start alike for the warning that the environment may ignore its seed."""


class GymTask(DrawsVideos, HasFeatures, DescribesStarts, Task):
    """A registered Gymnasium environment. Building the task builds one environment, to read its spaces and limits."""

    config: GymTaskOptions
    starts_per_trial = 10  # Each takes a new environment.

    def __init__(self, config: GymTaskOptions) -> None:
        if config.physics == "gpu":
            raise InputError("A Gymnasium environment chooses its own physics, by --task-args. Leave out --physics.")
        recipe = _read_recipe(config)
        prepare_if_maniskill(recipe.spec.id)
        self._arguments = recipe.arguments
        self._facts = read_facts(recipe)
        self.control_hz = self._facts.control_hz or CONTROL_HZ

        own_limit = self._facts.max_steps
        if config.episode_length_s is None and own_limit:
            config = replace(config, episode_length_s=seconds_of(own_limit, self.control_hz))
        super().__init__(replace(config, num_envs=config.num_envs or NUM_ENVS))

        seconds = config.with_defaults().episode_length_s or 0
        self._step_limit = steps_within(seconds, self.control_hz)
        if own_limit and is_longer(seconds, own_limit, self.control_hz):
            recipe = replace(recipe, arguments=self._arguments | {"max_episode_steps": self._step_limit})
        elif own_limit:
            self._step_limit = min(self._step_limit, own_limit)

        wants_frames = "rgb" in (config.obs_mode or "") or self._arguments.get("render_mode") == RGB
        if wants_frames and not self._facts.can_render:
            raise InputError(f"{recipe.spec.id} has no render mode {RGB}. Use --obs-mode state, without a render_mode.")
        self._recipe = replace(recipe, rendered=wants_frames)

        if recipe.adapter is None and not config.is_given("success_key"):
            first_seed = self.source().load(0).reset_seed
            success_key = find_success_key(recipe, self._facts.codec, first_seed, self._step_limit)
            self._recipe = replace(self._recipe, success_key=success_key)
        self.config = replace(self.config, success_key=self._recipe.success_key)  # The workers need not look again.

    @property
    def repeats(self) -> bool:  # type: ignore[override]
        """Whether the same episode and actions give the same trajectory, as far as the first episode shows."""
        return self._recipe.adapter is not None or bool(self._first_episode_repeats)

    def source(self) -> ResetSeeds:
        """The environment's episodes under the run's seed."""
        adapter = self._recipe.adapter
        if adapter is None:
            return ResetSeeds(self._recipe.spec.id, self.config.seed, self.config.first_seed)
        return ResetSeeds(adapter.name, self.config.seed, self.config.first_seed, adapter.num_starts)

    def make_world(self, options: WorldOptions) -> World:
        """Build a world whose slots each hold one environment."""
        if options.control_mode is not None:
            raise InputError(
                f"The control mode {options.control_mode} is for the blocks world. A Gymnasium environment takes its "
                "own actions: choose them with --task-args."
            )
        return GymWorld(self._recipe, self._facts, options.num_envs, self._step_limit)

    def protocol(self) -> dict[str, Any]:
        """The environment's id, arguments and packages, and where its success is read."""
        success_origin = "evaluate" if self._facts.has_evaluate else "info"
        protocol = {
            "name": "gymnasium",
            "version": VERSION,
            "id": self._recipe.spec.id,
            "arguments": {name: value for name, value in self._arguments.items() if name != "render_mode"},
            "success": {"from": success_origin, "key": self.config.success_key},
            "packages": self._facts.packages(),
        }
        if self._recipe.adapter is not None:
            protocol["benchmark"] = self._recipe.adapter.name
        if self.config.prompt is not None:
            protocol["prompt"] = self.config.prompt
        return protocol

    def lerobot_features(self, observation: dict[str, Any]) -> dict[str, Feature]:
        """The observation under the names that LeRobot's own evaluation gives its parts."""
        features = lerobot_features(observation)
        adapter = self._recipe.adapter
        sources = {} if adapter is None else adapter.feature_sources()
        return {name: replace(feature, source=sources.get(name, feature.source)) for name, feature in features.items()}

    def describe_start(self, episode: GymEpisode) -> Values:
        """The instruction and the numbers of the episode's first observation."""
        return describe_start(replace(self._recipe, rendered=False), episode)

    def notes(self, episodes: Sequence[GymEpisode]) -> list[str]:
        """Warnings about an assumed rate, a changed step limit, and an environment that does not follow its seed."""
        notes = []
        if self._facts.control_hz is None:
            notes.append(f"The environment states no control rate. Seconds are counted at {CONTROL_HZ:g} steps each.")

        own_limit = self._facts.max_steps
        if own_limit != self._step_limit:
            run_limit = f"Trials last at most {self._step_limit} steps (--episode-length-s)."
            if own_limit:
                notes.append(f"{run_limit} The environment's own limit is {own_limit}.")
            else:
                notes.append(f"{run_limit} The environment states no limit.")

        if self._recipe.adapter is not None:
            return notes + self._recipe.adapter.notes
        if self._first_episode_repeats is False:
            notes.append(
                "The environment does not repeat under its reset seed, so a rerun plays other episodes, and two runs "
                "are not truly paired. robotrial check-world looks for the cause."
            )
        if len(episodes) > 1 and self._start_alike(episodes[:_COMPARED_STARTS]):
            notes.append(
                "The first episodes all start with the same observation. If the environment ignores the reset seed, "
                "they are one episode, and the interval is too narrow."
            )
        return notes

    def draw(self, episode: Episode, states: np.ndarray) -> Iterator[np.ndarray]:
        """No frames, because an environment cannot be set to a state. `draw_trial` draws the videos."""
        return iter(())

    def draw_trial(self, episode: Any, states: np.ndarray, actions: np.ndarray) -> Iterator[np.ndarray]:
        """Play a trial's actions again in a new environment, and yield its frames, if it renders.

        Raises:
            RobotrialError: If that environment does not pass through the recorded `states`.
        """
        if not self._facts.can_render:
            return
        recipe = replace(self._recipe, rendered=True)
        with closing(Simulation(recipe, episode.reset_seed)) as simulation:
            for step, state in enumerate(states):
                if step > 0:
                    simulation.step(self._facts.codec.decode(actions[step - 1]))
                if not np.allclose(simulation.state, state, rtol=1e-3, atol=1e-3):
                    raise RobotrialError(
                        f"Episode {episode.index} does not repeat from step {step} on, so its video would show "
                        "another trial. robotrial check-world looks for the cause."
                    )
                yield self._at_video_height(simulation.render())

    def cameras_in_frame(self, episode: Episode) -> tuple[str, ...]:
        """The name under which a policy gets the frames of `render()`."""
        return ("render",)

    def _at_video_height(self, frame: np.ndarray) -> np.ndarray:
        height = self.config.video_height
        if not height:
            return frame
        width = round(frame.shape[1] * height / frame.shape[0])
        return resized(frame, (width, height))

    @cached_property
    def _first_episode_repeats(self) -> bool | None:
        """Whether the first episode plays the same twice. `None` if it cannot be played.

        Many environments draw from a generator that the reset seed does not reach.
        """
        first_episode = self.source().load(0)
        probes = Probes(replace(self._recipe, rendered=False), self._facts.codec)
        return probes.repeats(first_episode.reset_seed)

    def _start_alike(self, episodes: Sequence[GymEpisode]) -> bool:
        """Whether all these episodes have the same first observation and prompt."""
        recipe = replace(self._recipe, rendered=False)
        starts = set()
        for episode in episodes:
            try:
                with closing(Simulation(recipe, episode.reset_seed)) as simulation:
                    starts.add((simulation.state.tobytes(), simulation.first_prompt))
            except InputError:
                raise
            except Exception:  # Its trial ends as an error, with the reason.
                return False
            if len(starts) > 1:
                return False
        return True


def _read_recipe(config: GymTaskOptions) -> Recipe:
    """How to build the environment that `--task` names, by its adapter or its id."""
    set_up_without_display()
    adapter = open_adapter(config)
    if adapter is None:
        spec = find_environment(str(config.task))
        return Recipe(spec, parse_task_args(config.task_args), config.success_key, prompt=config.prompt)

    spec = find_environment(adapter.env_id)
    success_key = config.success_key if config.is_given("success_key") else adapter.success_key
    return Recipe(spec, adapter.arguments, success_key, adapter=adapter, prompt=config.prompt)
