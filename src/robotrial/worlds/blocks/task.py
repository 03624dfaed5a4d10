"""The blocks world behind the `Task` interface: its episodes, its protocol, its oracle and its videos."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from robotrial.config.common import ControlMode
from robotrial.core.actor import Actor
from robotrial.core.capabilities import (
    DrawsVideos,
    HasCameras,
    HasJoints,
    HasLevels,
    Joints,
    MovesArmAside,
    ReadsRecordedStates,
    RecordedStates,
    ReplaysActions,
    RestoresEpisodes,
)
from robotrial.core.columns import Columns
from robotrial.core.episode import FORMER_SHA256, Episode, EpisodeSource
from robotrial.core.factors import DescribesStarts, Values
from robotrial.core.features import Feature, HasFeatures
from robotrial.core.levels import HighOracle, LowLevel
from robotrial.core.task import Task
from robotrial.core.variation import SceneAxis, VariesScenes
from robotrial.core.world import World, WorldOptions
from robotrial.helpers.errors import InputError, unknown
from robotrial.worlds.blocks import retreats, workcell
from robotrial.worlds.blocks.adjusting import AdjustedSource, adjustments
from robotrial.worlds.blocks.axes.registry import AXES
from robotrial.worlds.blocks.cameras.captions import with_commands
from robotrial.worlds.blocks.contact_filters import ContactFilters
from robotrial.worlds.blocks.episodes.content import from_content
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.sampling import ProblemSource
from robotrial.worlds.blocks.exact_world import ExactBlocksWorld
from robotrial.worlds.blocks.features import lerobot_features
from robotrial.worlds.blocks.options import WORLD_NAME, BlocksOptions
from robotrial.worlds.blocks.oracle.high_level import OracleHighLevel
from robotrial.worlds.blocks.oracle.low_level import OracleLowLevel
from robotrial.worlds.blocks.physics.base import Physics
from robotrial.worlds.blocks.physics.control import ABSOLUTE, targets_of
from robotrial.worlds.blocks.physics.cpu import CpuPhysics
from robotrial.worlds.blocks.physics.indices import DRIVEN_JOINTS, FINGER, RECORDED_QPOS
from robotrial.worlds.blocks.recordings.columns import BlocksColumns
from robotrial.worlds.blocks.recordings.replay import ReplayActor
from robotrial.worlds.blocks.run_notes import run_notes
from robotrial.worlds.blocks.scoring.motion import EeFrame
from robotrial.worlds.blocks.scoring.predicates import Predicates
from robotrial.worlds.blocks.sources import open_source
from robotrial.worlds.blocks.starts import describe_start
from robotrial.worlds.blocks.time_limit import fitting_time_limit
from robotrial.worlds.blocks.workcell import ARM_JOINTS
from robotrial.worlds.blocks.world import BlocksWorld

if TYPE_CHECKING:
    from robotrial.worlds.blocks.cameras.video import ObservationRenderer, VideoRenderer

WORLD_VERSION = 4
"""The world's version in protocols. It goes up with any change to the model, its pictures or its grading that can
change a score."""

_SIMULATOR_PACKAGES = ("mujoco-core", "mujoco-warp", "warp-lang")


class BlocksTask(
    HasLevels,
    MovesArmAside,
    ReplaysActions,
    DrawsVideos,
    HasCameras,
    RestoresEpisodes,
    ReadsRecordedStates,
    HasJoints,
    HasFeatures,
    VariesScenes,
    DescribesStarts,
    Task,
):
    """Arranging cubes as a PDDL goal says, from the starts of a problem, a dataset or an episode set."""

    config: BlocksOptions
    control_hz = workcell.CONTROL_HZ

    def __init__(self, config: BlocksOptions) -> None:
        if config.episode_length_s is None:
            limit_s = fitting_time_limit(config.problem, config.blocksworld, config.eval_table_z_offset)
            config = replace(config, episode_length_s=limit_s)
        super().__init__(config)
        self.repeats = config.physics != "gpu"
        if config.physics == "gpu":
            self.step_cost = "fixed"
        self._contact_filters = ContactFilters.of(
            config.collision_filter_body_names, config.collision_filter_prim_paths
        )
        self._list_source_objects: Callable[[], dict[str, tuple[str, ...]]] = dict
        self._observation_renderers: dict[tuple[int, int], ObservationRenderer] = {}

    def source(self) -> EpisodeSource:
        """The episodes of the dataset, the episode set or the problem that the options name."""
        source = open_source(self.config)
        if not isinstance(source, ProblemSource):  # The notes also cover objects that only later episodes have.
            self._list_source_objects = source.objects
        if adjustments(self.config):
            return AdjustedSource(source, self.config)
        return source

    def make_world(self, options: WorldOptions) -> World:
        """A blocks world on the physics that the options name."""
        physics = self._make_physics(options)
        count_collisions = self.config.collision != "off"
        world_class = ExactBlocksWorld if isinstance(physics, CpuPhysics) else BlocksWorld
        ee_frame: EeFrame = "tool" if self.config.toyblocks_results else "hand"
        return world_class(
            physics, self._predicates, options.control_mode, count_collisions, self._contact_filters, ee_frame
        )

    def describe_start(self, episode: BlocksEpisode) -> Values:
        """The scene's sizes, and where its target and the target's destination are."""
        return describe_start(episode, self._predicates)

    def scene_axes(self) -> Sequence[SceneAxis]:
        """The axes along which a scene can be varied."""
        return AXES

    def make_replayer(self) -> Actor:
        """An actor that plays the actions which the dataset has recorded."""
        return ReplayActor()

    def make_high_oracle(self, mid_skill: bool = False, obeyed: bool = True) -> HighOracle:
        """The planner, which gives the commands that lead to the goal."""
        return OracleHighLevel(mid_skill, obeyed)

    def make_low_oracle(self) -> LowLevel:
        """The scripted skills. Raises `InputError` in a relative control mode."""
        if self.config.control_mode not in (None, ABSOLUTE):
            raise InputError("The oracle sends absolute joint targets. Leave out --control-mode.")
        return OracleLowLevel(self.config.go_home)

    def way_home(self, action: np.ndarray) -> np.ndarray:
        """The actions of `--go-home` under a learned low level."""
        return retreats.way_home(action)

    def way_up(self, action: np.ndarray, height_m: float) -> np.ndarray:
        """The actions of `--post-place-lift`."""
        return retreats.way_up(action, height_m)

    def has_arrived(self, world: World, slot: int, action: np.ndarray) -> bool:
        """Whether a slot's arm is where an action sends it."""
        assert isinstance(world, BlocksWorld)
        return retreats.has_arrived(world.state.joint_pos[slot], action)

    def lerobot_features(self, observation: dict[str, Any]) -> dict[str, Feature]:
        """An observation under the names that it has in a dataset of `robotrial generate`."""
        return lerobot_features(observation)

    def protocol(self) -> dict[str, Any]:
        """The world's version, the physics and its packages' versions, and the options of the grading."""
        return {
            "name": WORLD_NAME,
            "version": WORLD_VERSION,
            "physics": self.config.physics,
            "simulator": {package: version(package) for package in _SIMULATOR_PACKAGES},
            "goal_ori_yaw_tol_deg": float(self.config.goal_ori_yaw_tol_deg),
            "strict_sides": self.config.strict_sides,
            **adjustments(self.config),
        }

    def protocol_of_episodes(self, episodes: Sequence[BlocksEpisode]) -> dict[str, Any]:
        """The presets that the episodes are drawn in, unless that is the default, and whether ranges are separate."""
        protocol = {}
        presets = {episode.preset for episode in episodes}
        if presets - {workcell.DEFAULT_PRESET}:
            protocol["scene_preset"] = " and ".join(sorted(presets))
        if any(FORMER_SHA256 in episode.provenance for episode in episodes):
            protocol["problem_ranges"] = "separate"
        return protocol

    def notes(self, episodes: Sequence[BlocksEpisode]) -> list[str]:
        """What a reader should know about the run's objects, options and goals.

        Raises:
            InputError: If a collision filter names a block that the run does not have.
        """
        source_objects = self._list_source_objects()
        block_names = {block.name for episode in episodes for block in episode.blocks}
        self._contact_filters.check_targets(sorted(block_names | source_objects.keys()))
        return run_notes(self.config, episodes, source_objects)

    def columns(self) -> Columns:
        """The columns of a dataset in ToyBlocks' layout."""
        return BlocksColumns(with_gripper_gains=self.config.toyblocks_results)

    def restore(self, content: Mapping[str, Any]) -> Episode:
        """The episode with this `content()`, which holds the whole scene."""
        return from_content(content)

    def recorded_states(self) -> RecordedStates:
        """The states of the episodes of `--dataset-path`."""
        from robotrial.worlds.blocks.recordings import states  # Workers never need pyarrow.

        assert self.config.dataset_path is not None
        return states.RecordedStates(self.config.dataset_path)

    def draw(self, episode: Episode, states: np.ndarray) -> Iterator[np.ndarray]:
        """One frame per state, with the front and the wrist camera side by side."""
        assert isinstance(episode, BlocksEpisode)
        return self._video_renderer.frames(episode, states)

    def drawn_cameras(self) -> tuple[str, ...]:
        """The names of the front and the wrist camera."""
        return tuple(camera.name for camera in workcell.CAMERAS)

    def annotate(self, frames: Iterator[np.ndarray], record: dict[str, Any]) -> Iterator[np.ndarray]:
        """The frames with the high level's commands drawn in, if the trial had any."""
        return with_commands(frames, record.get("commands", ()))

    def camera_sizes(self, size: tuple[int, int] | None, names: Sequence[str] = ()) -> dict[str, tuple[int, int]]:
        """The same size for each of the named cameras. Raises `InputError` for an unknown name."""
        cameras = self.drawn_cameras()
        for name in names:
            if name not in cameras:
                raise unknown("camera", name, cameras)
        return dict.fromkeys(names or cameras, size or workcell.IMAGE_SIZE)

    def film(
        self, episode: Episode, states: np.ndarray, sizes: Mapping[str, tuple[int, int]]
    ) -> Iterator[dict[str, np.ndarray]]:
        """For each state, the images that a policy would get, by camera. All `sizes` must be the same."""
        from robotrial.worlds.blocks.cameras.video import ObservationRenderer  # Warp takes a second to import.

        assert isinstance(episode, BlocksEpisode)
        (size,) = set(sizes.values())
        if size not in self._observation_renderers:
            self._observation_renderers[size] = ObservationRenderer(size)
        yield from self._observation_renderers[size].images(episode, states, cameras=sizes.keys())

    def joints(
        self, episode: Episode, states: np.ndarray, actions: np.ndarray, control_mode: ControlMode | None
    ) -> Joints:
        """The commanded and the reached angles of the arm's joints and of the finger joint."""
        assert isinstance(episode, BlocksEpisode)
        qpos = states[:, RECORDED_QPOS]
        positions = qpos[:, :DRIVEN_JOINTS].astype(float)
        targets = targets_of(control_mode or ABSOLUTE, episode, positions[:-1], actions)
        targets[:, FINGER] *= episode.gains.finger_closed

        arm_names = [f"joint {number}" for number in range(1, ARM_JOINTS + 1)]
        return Joints(names=[*arm_names, "finger"], commanded=targets, reached=positions[1:])

    def _make_physics(self, options: WorldOptions) -> Physics:
        if self.config.physics == "gpu":
            from robotrial.worlds.blocks.physics.gpu import GpuPhysics  # Warp takes a second to import.

            return GpuPhysics(options.num_envs, lock=options.gpu_lock, keeps_contacts=self.config.track_collisions)
        return CpuPhysics(options.num_envs, options.threads, keeps_contacts=self.config.track_collisions)

    @cached_property
    def _predicates(self) -> Predicates:
        return Predicates(self.config.goal_ori_yaw_tol_deg, self.config.strict_sides)

    @cached_property
    def _video_renderer(self) -> "VideoRenderer":
        from robotrial.worlds.blocks.cameras.video import VideoRenderer  # Warp takes a second to import.

        return VideoRenderer(self.config.video_height)
