"""RoboCasa and robosuite as a `Task`: saved episodes or sampled scenes, in whole chunks."""

import math
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import distributions
from importlib.util import find_spec
from typing import Any

import numpy as np

from robotrial.config import RunConfig, parse_object
from robotrial.episodes.base import EpisodeSource
from robotrial.episodes.replay.episode import SavedEpisode
from robotrial.episodes.replay.source import ReplaySet
from robotrial.errors import InputError
from robotrial.recording.columns import Columns
from robotrial.worlds.base import Task, World, WorldOptions
from robotrial.worlds.robosuite.columns import RobosuiteColumns
from robotrial.worlds.robosuite.sampled import TARGETS, SampledScenes
from robotrial.worlds.robosuite.stages import load_stages

VERSION = 1
"""Goes up with any change to this world that can change a score."""
CONTROL_HZ, HORIZON, CHUNK = 20, 750, 16


class RobosuiteTask(Task):
    views = ("center", "wrist")
    packages = "mujoco|robo(s|c)"
    """Matches the distributions whose versions are part of the protocol."""

    def __init__(self, config: RunConfig) -> None:
        if config.physics == "gpu":
            raise InputError("robosuite simulates on the CPU. Leave out --physics gpu.")
        self._arguments = parse_arguments(config.robosuite_args)
        self.control_hz = self._arguments.get("control_freq", CONTROL_HZ)
        super().__init__(replace(self.with_budget(config), num_envs=config.num_envs or 1))
        if sys.platform == "linux" and find_spec("robosuite"):  # MuJoCo reads this when it is imported.
            os.environ.setdefault("MUJOCO_GL", "egl" if shutil.which("nvidia-smi") else "osmesa")

    def with_budget(self, config: RunConfig) -> RunConfig:
        """The configuration with its time limit filled in, in whole chunks."""
        chunk = CHUNK if config.action_horizon is None else max(1, config.action_horizon)
        steps = HORIZON if config.episode_length_s is None else config.episode_length_s * self.control_hz
        seconds = max(1, math.ceil(round(steps / chunk, 6))) * chunk / self.control_hz
        return replace(config, action_horizon=chunk, episode_length_s=seconds)

    def source(self) -> EpisodeSource:
        config = self.config
        if config.replay_state_root is None:
            return SampledScenes(str(config.task), self._arguments, config.seed, config.per_object)
        if TARGETS in self._arguments:
            raise InputError("Saved episodes have their objects. To choose among them, use robotrial slice.")
        saved = ReplaySet(config.replay_state_root, config.task, self._arguments)
        if saved.task is None:
            raise InputError(f"{saved.name} does not name its task. Add it, as in --task PickPlaceCounterToCabinet.")
        if (rate := saved.arguments.get("control_freq", CONTROL_HZ)) != self.control_hz:
            raise InputError(f"{saved.name} runs at {rate} Hz. Add --robosuite-args '{{\"control_freq\": {rate}}}'.")
        saved.fingerprint()  # It reads every episode, so a damaged set is refused before anything else.
        return saved

    def protocol(self) -> dict[str, Any]:
        if find_spec("robosuite") is None:
            raise InputError(
                "robosuite is not installed here. In a clone of robotrial, `./dev env robocasa` builds an environment "
                "that has it and RoboCasa. Run the robotrial of that environment."
            )
        load_stages(self.config.stages)
        versions = {item.name.lower(): item.version for item in distributions()}
        return {
            "name": "robosuite",
            "version": VERSION,
            "packages": {name: versions[name] for name in sorted(versions) if re.search(self.packages, name)},
            "repair_masses": self.config.repair_masses,
            "stages": list(self.config.stages),
        }

    def notes(self, episodes: Sequence[Any]) -> list[str]:
        if any(isinstance(episode, SavedEpisode) and not episode.snapshot for episode in episodes):
            return [
                "These episodes lack the controller's state, so they get the stock restore. That repeats exactly, "
                "but it is not the run that they were saved from: compare replays only with replays."
            ]
        return []

    def make_world(self, options: WorldOptions) -> World:
        from robotrial.worlds.robosuite.world import RobosuiteWorld

        if options.control_mode is not None:
            raise InputError(
                f"The control mode {options.control_mode} is for the blocks world. A robosuite task takes its own "
                "actions: choose the controller with controller_configs in --robosuite-args."
            )
        return RobosuiteWorld(self.config, options.num_envs)

    def draw(self, episode: Any, states: np.ndarray) -> Iterator[np.ndarray]:
        from robotrial.worlds.robosuite.cameras import film
        from robotrial.worlds.robosuite.scene import Scene

        scene = Scene(episode, self.config.repair_masses)
        try:
            yield from film(scene.env, scene.family, states, self.config.video_height or 256)
        finally:
            scene.close()

    def columns(self) -> Columns:
        return RobosuiteColumns()

    def camera_sizes(self, size: tuple[int, int] | None, names: Sequence[str] = ()) -> dict[str, tuple[int, int]]:
        self.protocol()  # It says so if robosuite is missing.
        from robotrial.worlds.robosuite.families import family_of
        from robotrial.worlds.robosuite.world import IMAGE_SIZE, camera_sizes

        source = self.source()
        episode: Any = source.load(source.indices[0] if source.indices else 0)
        own = camera_sizes(episode.arguments, family_of(str(episode.task)).cameras, size)
        return {name: size or own.get(name, (IMAGE_SIZE, IMAGE_SIZE)) for name in names or own}

    def film(
        self, episode: Any, states: np.ndarray, sizes: Mapping[str, tuple[int, int]]
    ) -> Iterator[dict[str, np.ndarray]]:
        from robotrial.worlds.robosuite.scene import Scene

        scene = Scene(episode, self.config.repair_masses)
        try:
            for state in states:
                scene.family.pose(scene.env, state)
                yield {name: scene.cameras.render(name, *size) for name, size in sizes.items()}
        finally:
            scene.close()


def parse_arguments(text: str) -> dict[str, Any]:
    arguments = parse_object("robosuite_args", text, '{"robots": "Panda"}')
    rate, targets = arguments.get("control_freq", CONTROL_HZ), arguments.get(TARGETS, [])
    if not isinstance(rate, int | float) or not 1 <= rate <= 500:
        raise InputError(f"control_freq in --robosuite-args is {rate!r}. It must lie between 1 and 500.")
    if not isinstance(targets, list) or not all(isinstance(name, str) for name in targets):
        raise InputError(f'{TARGETS} in --robosuite-args must be a list of names, as in ["donut/donut_5"].')
    return arguments
