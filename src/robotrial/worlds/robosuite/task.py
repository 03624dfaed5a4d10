"""RoboCasa and robosuite as a `Task`, whose episodes come from a replay set or an HDF5 file, or are sampled."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from robotrial.core.capabilities import DrawsVideos, HasCameras
from robotrial.core.columns import Columns
from robotrial.core.episode import EpisodeSource
from robotrial.core.factors import DescribesStarts, Values
from robotrial.core.features import Feature, HasFeatures
from robotrial.core.replay_sets import CollectsReplaySets
from robotrial.core.task import Task
from robotrial.core.variation import SceneAxis, VariesScenes
from robotrial.core.world import World, WorldOptions
from robotrial.helpers.errors import InputError
from robotrial.helpers.gpus import choose_opengl_backend
from robotrial.worlds.robosuite.arguments import CONTROL_HZ, TARGETS, parse_arguments
from robotrial.worlds.robosuite.columns import RobosuiteColumns
from robotrial.worlds.robosuite.episodes.demonstrations import Demonstrations
from robotrial.worlds.robosuite.episodes.episode import SavedEpisode
from robotrial.worlds.robosuite.episodes.hdf5 import is_hdf5
from robotrial.worlds.robosuite.episodes.sampled import SampledScenes
from robotrial.worlds.robosuite.episodes.source import ReplaySet, SavedEpisodes
from robotrial.worlds.robosuite.features import from_lerobot_actions, robosuite_features
from robotrial.worlds.robosuite.limits import CHUNK, Limit, first_version_limit, own_limit
from robotrial.worlds.robosuite.options import RobosuiteOptions
from robotrial.worlds.robosuite.stages import load_stages

VERSION = 2
"""Goes up with any change to this world that can change a score."""
_DEFAULT_VIDEO_HEIGHT = 256
_MOBILE_BASES = ("Omron", "Mobile")
"""How the name of an arm on RoboCasa's base ends, as in PandaOmron, or PandaMobile in RoboCasa 0.2."""


class RobosuiteTask(DrawsVideos, HasCameras, CollectsReplaySets, HasFeatures, VariesScenes, DescribesStarts, Task):
    """A RoboCasa or robosuite task. It can be built, and can read its episodes, where neither is installed."""

    config: RobosuiteOptions
    views = ("center", "wrist")
    action_horizon: int | None = CHUNK
    max_envs = 2
    step_cost = "per_slot"
    starts_per_trial = 5  # Each takes a new environment.
    packages = "mujoco|robo(s|c)"
    """A pattern for the names of the distributions whose versions are part of the protocol."""

    def __init__(self, config: RobosuiteOptions) -> None:
        if config.physics == "gpu":
            raise InputError("robosuite simulates on the CPU. Leave out --physics gpu.")
        self._arguments = parse_arguments(config.robosuite_args)
        self._notes: list[str] = []
        self.control_hz = self._arguments.get("control_freq", CONTROL_HZ)

        if find_spec("robosuite"):
            choose_opengl_backend()
        if config.has_metrics:  # One reads `world.envs`, and need not expect an empty slot there.
            self.max_envs = 1
        super().__init__(self.with_budget(self._with_stepping(config)))

    def with_budget(self, config: RobosuiteOptions) -> RobosuiteOptions:
        """A copy of `config` whose time limit is filled in, where the limit can be found."""
        replay_set = self._readable_replay_set(config)
        limit = self._find_limit(config, replay_set)
        if limit is None:
            return config

        if limit.note:
            self._notes.append(limit.note)
        collected_steps = None if replay_set is None else replay_set.step_limit
        if collected_steps and collected_steps != limit.steps:
            collected_seconds = collected_steps / self.control_hz
            self._notes.append(
                f"Trials last at most {limit.steps} steps, the task's own limit. The set was collected with "
                f"{collected_steps}: to repeat that run, add --episode-length-s {collected_seconds:g}."
            )
        return replace(config, episode_length_s=limit.steps / self.control_hz)

    def source(self) -> EpisodeSource:
        """The replay set or HDF5 file if one is named, and otherwise the episodes that the task itself offers."""
        config = self.config
        root = config.replay_state_root
        if config.demo_mask is not None and (root is None or not is_hdf5(root)):
            raise InputError("--demo-mask is for an HDF5 file under --replay-state-root. Leave it out.")
        if root is None:
            return self._own_episodes()
        if config.libero_loop is not None:
            raise InputError("Saved episodes have their own scenes. Leave out --libero-loop.")
        if TARGETS in self._arguments:
            raise InputError("Saved episodes have their objects. To choose among them, use robotrial slice.")

        replay_set = self._saved_episodes(root, config)
        name = replay_set.name
        if replay_set.task is None:
            raise InputError(f"{name} does not name its task. Add it, as in --task PickPlaceCounterToCabinet.")
        rate = replay_set.arguments.get("control_freq", CONTROL_HZ)
        if rate != self.control_hz:
            raise InputError(f"{name} runs at {rate} Hz. Add --robosuite-args '{{\"control_freq\": {rate}}}'.")

        replay_set.fingerprint()  # It reads every episode, so a damaged set is refused before anything else.
        return replay_set

    def lerobot_features(self, observation: dict[str, Any]) -> dict[str, Feature]:
        """An observation as lerobot's RoboCasa environment gives it."""
        return robosuite_features(observation)

    def from_lerobot_actions(self, actions: np.ndarray) -> np.ndarray:
        """A checkpoint's actions as lerobot's RoboCasa environment plays them. Another robot's stay as they are."""
        if self._has_other_robots:
            return actions
        return from_lerobot_actions(actions)

    def protocol(self) -> dict[str, Any]:
        """The simulator's packages, and this world's rules. Raises `InputError` if robosuite is not installed."""
        if find_spec("robosuite") is None:
            raise InputError(
                "robosuite is not installed here. In a clone of robotrial, `./dev env robocasa` builds an environment "
                "that has it and RoboCasa. Run the robotrial of that environment."
            )
        load_stages(self.config.stages)  # A misspelt stage is refused before any worker starts.

        versions = {package.name.lower(): package.version for package in distributions()}
        protocol = {
            "name": "robosuite",
            "version": VERSION,
            "packages": {name: versions[name] for name in sorted(versions) if re.search(self.packages, name)},
            "repair_masses": self.config.repair_masses,
            "stages": list(self.config.stages),
        }
        if self.config.stepping == "fast":
            protocol["stepping"] = "fast"
        return protocol

    def notes(self, episodes: Sequence[Any]) -> list[str]:
        """Warnings about the step limit, and about replays that may differ from the run that saved their episodes."""
        notes = list(self._notes)
        saved_episodes = [episode for episode in episodes if isinstance(episode, SavedEpisode)]

        is_of_first_version = any(episode.is_of_first_version for episode in saved_episodes)
        if is_of_first_version and self.config.action_horizon is None:
            notes.append(
                f"When this set was collected, {CHUNK} actions of a chunk were played whatever the policy asked for. "
                f"If it asks for another number, add --action-horizon {CHUNK} to repeat that run."
            )
        if not all(episode.snapshot for episode in saved_episodes):
            notes.append(
                "These episodes lack the controller's state, so they get the stock restore. That repeats exactly, "
                "but it is not the run that they were saved from: compare replays only with replays."
            )
        return notes

    def make_world(self, options: WorldOptions) -> World:
        """Build a world whose slots each hold one robosuite environment."""
        if options.control_mode is not None:
            raise InputError(
                f"The control mode {options.control_mode} is for the blocks world. A robosuite task takes its own "
                "actions: choose the controller with controller_configs in --robosuite-args."
            )
        return self._build_world(options.num_envs)

    def scene_axes(self) -> Sequence[SceneAxis]:
        """The axes of the cameras, the light, the surfaces, the start and the objects' physics."""
        from robotrial.worlds.robosuite.axes.registry import AXIS_CLASSES

        return [axis_class(self.config) for axis_class in AXIS_CLASSES]

    def describe_start(self, episode: Any) -> Values:
        """Where the goal's objects start, in a scene that is built for that."""
        from robotrial.worlds.robosuite.starts import describe_start

        return describe_start(episode, self.config)

    def columns(self) -> Columns:
        """The dataset columns of MuJoCo's flattened states."""
        return RobosuiteColumns()

    def options_for_objects(self, objects: Sequence[str]) -> dict[str, Any]:
        """`--robosuite-args` with these objects as its targets, each once and in their order."""
        targets = list(dict.fromkeys(objects))
        return {"robosuite_args": json.dumps(self._arguments | {TARGETS: targets})}

    def draw(self, episode: Any, states: np.ndarray) -> Iterator[np.ndarray]:
        """For each recorded state, the view of the scene and that from the wrist, side by side."""
        from robotrial.worlds.robosuite.cameras import draw_views

        with self._simulate(episode) as simulation:
            height = self.config.video_height or _DEFAULT_VIDEO_HEIGHT
            yield from draw_views(simulation.env, simulation.family, states, height, simulation.cameras.look)

    def cameras_in_frame(self, episode: Any) -> tuple[str, ...]:
        """The cameras of the scene and of the wrist that `draw` shows."""
        from robotrial.worlds.robosuite.families import family_of

        return family_of(str(episode.task)).views

    def camera_sizes(self, size: tuple[int, int] | None, names: Sequence[str] = ()) -> dict[str, tuple[int, int]]:
        """The width and height of each named camera, or of all that a policy sees. A `size` holds for all of them."""
        self.protocol()  # It says so if robosuite is missing.
        from robotrial.worlds.robosuite.cameras import IMAGE_SIZE, camera_sizes
        from robotrial.worlds.robosuite.families import family_of

        source = self.source()
        first_index = source.indices[0] if source.indices else 0
        episode: Any = source.load(first_index)
        family = family_of(str(episode.task))

        policy_sizes = camera_sizes(episode.arguments, family.cameras, size)
        if not names:
            return policy_sizes
        default_size = size or (IMAGE_SIZE, IMAGE_SIZE)
        return {name: policy_sizes.get(name, default_size) for name in names}

    def film(
        self, episode: Any, states: np.ndarray, sizes: Mapping[str, tuple[int, int]]
    ) -> Iterator[dict[str, np.ndarray]]:
        """For each recorded state, the images that a policy would get, by camera."""
        with self._simulate(episode) as simulation:
            for state in states:
                simulation.family.pose(simulation.env, state)
                yield {name: simulation.cameras.render(name, *size) for name, size in sizes.items()}

    @cached_property
    def _has_other_robots(self) -> bool:
        """Whether the arguments name any robots but one mobile arm. Two arms without grippers have as many columns."""
        replay_set = self._readable_replay_set(self.config)
        arguments = self._arguments if replay_set is None else replay_set.arguments
        if "robots" not in arguments:
            return False
        robots = np.ravel(arguments["robots"]).tolist()
        return len(robots) != 1 or not robots[0].endswith(_MOBILE_BASES)

    def _simulate(self, episode: Any) -> "closing[Any]":
        """An episode's simulation, for drawing. A varied one must settle as in its trial, to draw the same changes."""
        from robotrial.worlds.robosuite.simulation import Simulation

        is_fast = bool(episode.changes) and self.config.stepping == "fast"
        return closing(Simulation(episode, self.config.repair_masses, is_fast))

    def _with_stepping(self, config: RobosuiteOptions) -> RobosuiteOptions:
        """A copy of `config` whose stepping is filled in. Saved episodes keep that of the run which saved them."""
        if config.replay_state_root is None:
            return replace(config, stepping=config.stepping or "fast")

        replay_set = self._readable_replay_set(config)
        if replay_set is None:
            return config
        if config.stepping is None:
            return replace(config, stepping=replay_set.stepping)
        if config.stepping != replay_set.stepping:
            self._notes.append(
                f"These episodes were saved under {replay_set.stepping} stepping. Under {config.stepping} stepping, "
                "their trials are those of that run only up to rounding."
            )
        return config

    def _build_world(self, num_envs: int) -> World:
        from robotrial.worlds.robosuite.world import RobosuiteWorld

        return RobosuiteWorld(self.config, num_envs, self.control_hz)

    def _own_episodes(self) -> EpisodeSource:
        """The scenes that the task's own reset samples."""
        config = self.config
        if config.libero_loop is not None:
            raise InputError("--libero-loop is for LIBERO's suites. Leave it out.")
        return SampledScenes(str(config.task), self._arguments, config.seed, config.per_object)

    def _saved_episodes(self, root: Path, config: RobosuiteOptions) -> SavedEpisodes:
        """The episodes of an HDF5 file, or of a replay set's folder."""
        if is_hdf5(root):
            return Demonstrations(root, config.task, self._arguments, config.demo_mask)
        return ReplaySet(root, config.task, self._arguments)

    def _readable_replay_set(self, config: RobosuiteOptions) -> SavedEpisodes | None:
        """The replay set that `config` names, if there is one that can be read here.

        A worker on another machine may not see the set. Its limit is filled in already.
        """
        if config.replay_state_root is None:
            return None
        try:
            return self._saved_episodes(config.replay_state_root, config)
        except (InputError, OSError):
            return None

    def _find_limit(self, config: RobosuiteOptions, replay_set: SavedEpisodes | None) -> Limit | None:
        """The limit to fill in. `None` if `config` has its own, or if `source` or `protocol` is going to refuse it."""
        if replay_set is not None:
            first_episode = replay_set.load(replay_set.indices[0])
            if first_episode.is_of_first_version:
                return first_version_limit(config, self.control_hz)

        if config.episode_length_s is not None or find_spec("robosuite") is None:
            return None
        if config.replay_state_root is None:
            return own_limit(str(config.task), self._arguments)
        if replay_set is None or replay_set.task is None:
            return None
        return own_limit(replay_set.task, replay_set.arguments)
