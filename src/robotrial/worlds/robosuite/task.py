"""RoboCasa and robosuite as a `Task`: saved episodes or sampled scenes."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import distributions
from importlib.util import find_spec
from typing import Any

import numpy as np

from robotrial.config.text import parse_object
from robotrial.core.columns import Columns
from robotrial.core.episode import EpisodeSource
from robotrial.core.task import Task
from robotrial.core.world import World, WorldOptions
from robotrial.helpers.errors import InputError
from robotrial.helpers.gpus import gpus
from robotrial.worlds.robosuite.columns import RobosuiteColumns
from robotrial.worlds.robosuite.episodes.episode import SavedEpisode
from robotrial.worlds.robosuite.episodes.sampled import TARGETS, SampledScenes
from robotrial.worlds.robosuite.episodes.source import ReplaySet
from robotrial.worlds.robosuite.limits import CHUNK, Limit, first_version_limit, own_limit
from robotrial.worlds.robosuite.options import RobosuiteOptions
from robotrial.worlds.robosuite.stages import load_stages

VERSION = 2
"""Goes up with any change to this world that can change a score."""
CONTROL_HZ = 20


class RobosuiteTask(Task):
    views = ("center", "wrist")
    action_horizon: int | None = CHUNK
    packages = "mujoco|robo(s|c)"
    """Matches the distributions whose versions are part of the protocol."""

    def __init__(self, config: RobosuiteOptions) -> None:
        if config.physics == "gpu":
            raise InputError("robosuite simulates on the CPU. Leave out --physics gpu.")
        self._arguments = parse_arguments(config.robosuite_args)
        self.control_hz = self._arguments.get("control_freq", CONTROL_HZ)
        if sys.platform == "linux" and find_spec("robosuite"):  # MuJoCo reads this when it is imported.
            os.environ.setdefault("MUJOCO_GL", "egl" if gpus() else "osmesa")
        self._notes: list[str] = []
        super().__init__(replace(self.with_budget(config), num_envs=config.num_envs or 1))

    def with_budget(self, config: RobosuiteOptions) -> RobosuiteOptions:
        """The configuration with its time limit filled in."""
        saved = self._readable_set(config)
        limit = self._limit(config, saved)
        if limit is None:
            return config
        if limit.note:
            self._notes.append(limit.note)
        collected = saved and saved.step_limit
        if collected and collected != limit.steps:
            self._notes.append(
                f"Trials last at most {limit.steps} steps, the task's own limit. The set was collected with "
                f"{collected}: to repeat that run, add --episode-length-s {collected / self.control_hz:g}."
            )
        return replace(config, episode_length_s=limit.steps / self.control_hz)

    def _limit(self, config: RobosuiteOptions, saved: ReplaySet | None) -> Limit | None:
        """`None` if the configuration has its limit, or if `source` or `protocol` is going to refuse it."""
        if saved is not None and saved.load(saved.indices[0]).is_of_first_version:
            return first_version_limit(config, self.control_hz)
        if config.episode_length_s is not None or find_spec("robosuite") is None:
            return None
        if config.replay_state_root is None:
            return own_limit(str(config.task), self._arguments)
        if saved is None or saved.task is None:
            return None
        return own_limit(saved.task, saved.arguments)

    def _readable_set(self, config: RobosuiteOptions) -> ReplaySet | None:
        """A worker on another machine may not see the set. Its limit is filled in already."""
        if config.replay_state_root is None:
            return None
        try:
            return ReplaySet(config.replay_state_root, config.task, self._arguments)
        except (InputError, OSError):
            return None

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
        notes = list(self._notes)
        is_of_first_version = any(isinstance(item, SavedEpisode) and item.is_of_first_version for item in episodes)
        if is_of_first_version and self.config.action_horizon is None:
            notes.append(
                f"When this set was collected, {CHUNK} actions of a chunk were played whatever the policy asked for. "
                f"If it asks for another number, add --action-horizon {CHUNK} to repeat that run."
            )
        if any(isinstance(episode, SavedEpisode) and not episode.snapshot for episode in episodes):
            notes.append(
                "These episodes lack the controller's state, so they get the stock restore. That repeats exactly, "
                "but it is not the run that they were saved from: compare replays only with replays."
            )
        return notes

    def make_world(self, options: WorldOptions) -> World:
        from robotrial.worlds.robosuite.world import RobosuiteWorld

        if options.control_mode is not None:
            raise InputError(
                f"The control mode {options.control_mode} is for the blocks world. A robosuite task takes its own "
                "actions: choose the controller with controller_configs in --robosuite-args."
            )
        return RobosuiteWorld(self.config, options.num_envs, self.control_hz)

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
    horizon = arguments.get("horizon", 1)
    if isinstance(horizon, bool) or not isinstance(horizon, int) or horizon < 1:
        raise InputError(f"horizon in --robosuite-args is {horizon!r}. It takes a number of steps from 1 up.")
    if not isinstance(targets, list) or not all(isinstance(name, str) for name in targets):
        raise InputError(f'{TARGETS} in --robosuite-args must be a list of names, as in ["donut/donut_5"].')
    return arguments
