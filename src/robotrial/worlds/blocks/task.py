"""The blocks world as a task: its episodes, its protocol, its oracle and its videos."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np

from robotrial.config.common import ControlMode
from robotrial.config.text import flag
from robotrial.core.actor import Actor
from robotrial.core.capabilities import (
    DrawsVideos,
    HasCameras,
    HasJoints,
    HasLevels,
    Joints,
    ReadsRecordedStates,
    RecordedStates,
    ReplaysActions,
    RestoresEpisodes,
)
from robotrial.core.columns import Columns
from robotrial.core.episode import Episode, EpisodeSource
from robotrial.core.levels import HighOracle, LowLevel
from robotrial.core.task import Task
from robotrial.core.world import World, WorldOptions
from robotrial.goals import domain
from robotrial.goals.goal import literals
from robotrial.helpers.errors import InputError, unknown
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.cameras.captions import with_commands
from robotrial.worlds.blocks.episodes.captured import EpisodeSet
from robotrial.worlds.blocks.episodes.content import from_content
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.precision import as_recorded
from robotrial.worlds.blocks.episodes.sampling import ProblemSource
from robotrial.worlds.blocks.options import BlocksOptions
from robotrial.worlds.blocks.oracle.planner import OracleHighLevel
from robotrial.worlds.blocks.oracle.skills import OracleLowLevel
from robotrial.worlds.blocks.physics.base import Physics
from robotrial.worlds.blocks.physics.control import ABSOLUTE, targets_of
from robotrial.worlds.blocks.physics.cpu import CpuPhysics
from robotrial.worlds.blocks.recordings.columns import BlocksColumns
from robotrial.worlds.blocks.recordings.replay import ReplayActor
from robotrial.worlds.blocks.scoring.notes import shape_notes, size_notes
from robotrial.worlds.blocks.scoring.predicates import Predicates
from robotrial.worlds.blocks.world import BlocksWorld

WORLD_VERSION = 3
"""Goes up with any change to the model, its pictures or its grading that can change a score."""
_FRAMES_PER_DRAW = 32


class BlocksTask(
    HasLevels, ReplaysActions, DrawsVideos, HasCameras, RestoresEpisodes, ReadsRecordedStates, HasJoints, Task
):
    config: BlocksOptions
    control_hz = workcell.CONTROL_HZ

    def __init__(self, config: BlocksOptions) -> None:
        super().__init__(config)
        self.repeats = config.physics != "gpu"
        self._all_objects: Callable[[], dict[str, tuple[str, ...]]] = dict
        self._film: Any = None
        self._renderers: dict[tuple[int, int], Any] = {}

    def source(self) -> EpisodeSource:
        config = self.config
        if config.dataset_path is not None:
            from robotrial.worlds.blocks.episodes.dataset import DatasetSource  # Workers never need pyarrow.

            dataset = DatasetSource(
                config.dataset_path,
                config.robot_id,
                config.scene_preset,
                config.init_after_hl_action,
                verify=config.verify_scene,
                replay=config.replay,
            )
            self._all_objects = dataset.objects
            return dataset
        if config.episode_set is not None:
            for name in ("init_after_hl_action", "robot_id", "scene_preset"):
                if getattr(config, name):
                    raise InputError(f"An episode set fixes its starts, robot and scene. Leave out {flag(name)}.")
            episode_set = EpisodeSet(config.episode_set)
            self._all_objects = episode_set.objects
            return episode_set
        if config.init_after_hl_action:
            raise InputError("--init-after-hl-action needs demonstrations, and --problem has none. Use --dataset-path.")
        robot_id = (config.robot_id or workcell.DEFAULT_ROBOT).lower()
        if robot_id not in workcell.ROBOTS:
            raise unknown("robot id", robot_id, workcell.ROBOTS)
        if (config.scene_preset or workcell.SCENES[0]).lower() not in workcell.SCENES:
            raise unknown("scene id", str(config.scene_preset), workcell.SCENES)
        return ProblemSource(str(config.problem), config.seed, workcell.ROBOTS[robot_id])

    def make_world(self, options: WorldOptions) -> World:
        physics: Physics
        if self.config.physics == "gpu":
            from robotrial.worlds.blocks.physics.gpu import GpuPhysics  # Warp takes a second to import.

            physics = GpuPhysics(options.num_envs)
        else:
            physics = CpuPhysics(options.num_envs, options.threads)
        predicates = Predicates(self.config.goal_ori_yaw_tol_deg, self.config.strict_sides)
        return BlocksWorld(physics, predicates, options.control_mode, self.config.collision != "off")

    def make_replayer(self) -> Actor:
        return ReplayActor()

    def make_high_oracle(self, mid_skill: bool = False, obeyed: bool = True) -> HighOracle:
        return OracleHighLevel(mid_skill, obeyed)

    def make_low_oracle(self) -> LowLevel:
        if self.config.control_mode not in (None, ABSOLUTE):
            raise InputError("The oracle sends absolute joint targets. Leave out --control-mode.")
        return OracleLowLevel(self.config.go_home)

    def protocol(self) -> dict[str, Any]:
        return {
            "name": "blocks",
            "version": WORLD_VERSION,
            "physics": self.config.physics,
            "simulator": {name: version(name) for name in ("mujoco-core", "mujoco-warp", "warp-lang")},
            "goal_ori_yaw_tol_deg": float(self.config.goal_ori_yaw_tol_deg),
            "strict_sides": self.config.strict_sides,
        }

    def notes(self, episodes: Sequence[BlocksEpisode]) -> list[str]:
        used = {item for episode in episodes for part in episode.goal.conjuncts for item in literals(part)}
        objects = {block.name: block.types for episode in episodes for block in episode.blocks}
        notes = [*shape_notes(self._all_objects() | objects), *size_notes(episodes)]
        if self.config.physics == "gpu":
            notes.append("GPU physics repeats only statistically: a rerun gives other trajectories.")
        if self.config.init_after_hl_action and not all(item.provenance["init_frame_index"] for item in episodes):
            notes.append("Some episodes have no action that --init-after-hl-action names. They run from the beginning.")
        if not self.config.strict_sides and any(item.predicate in domain.SIDES for item in used):
            notes.append(
                "As in ToyBlocks, on_left, on_right, on_front and on_back are graded without regard to the side. "
                "--strict-sides checks it."
            )
        if any(item.predicate == "ori_of" and item.other < 0 for item in used):
            notes.append("A goal names an orientation other than o1 to o24. No block ever has it.")
        return notes

    def draw(self, episode: Episode, states: np.ndarray) -> Iterator[np.ndarray]:
        from robotrial.worlds.blocks.cameras.video import Film  # Warp takes a second to import.

        assert isinstance(episode, BlocksEpisode)
        self._film = self._film or Film(self.config.video_height)
        return self._film.frames(episode, states)

    def drawn_cameras(self) -> tuple[str, ...]:
        return tuple(camera.name for camera in workcell.CAMERAS)

    def columns(self) -> Columns:
        return BlocksColumns()

    def restore(self, content: Mapping[str, Any]) -> Episode:
        return from_content(content)

    def recorded_states(self) -> RecordedStates:
        from robotrial.worlds.blocks.recordings import states  # Workers never need pyarrow.

        assert self.config.dataset_path is not None
        return states.RecordedStates(self.config.dataset_path)

    def camera_sizes(self, size: tuple[int, int] | None, names: Sequence[str] = ()) -> dict[str, tuple[int, int]]:
        for name in set(names).difference(self.drawn_cameras()):
            raise unknown("camera", name, self.drawn_cameras())
        return dict.fromkeys(names or self.drawn_cameras(), size or workcell.IMAGE_SIZE)

    def film(
        self, episode: Episode, states: np.ndarray, sizes: Mapping[str, tuple[int, int]]
    ) -> Iterator[dict[str, np.ndarray]]:
        from robotrial.worlds.blocks.cameras.renderer import Renderer  # Warp takes a second to import.

        assert isinstance(episode, BlocksEpisode)
        (size,), episode = set(sizes.values()), as_recorded(episode)
        if size not in self._renderers:
            self._renderers[size] = Renderer(workcell.IMAGE_SIZE, batch_size=_FRAMES_PER_DRAW, resized=size)
        for batch in np.split(states, range(_FRAMES_PER_DRAW, len(states), _FRAMES_PER_DRAW)):
            views = self._renderers[size].draw([episode] * len(batch), batch)
            yield from ({name: views[name]["rgb"][row] for name in sizes} for row in range(len(batch)))

    def annotate(self, frames: Iterator[np.ndarray], record: dict[str, Any]) -> Iterator[np.ndarray]:
        return with_commands(frames, record.get("commands", ()))

    def joints(
        self, episode: Episode, states: np.ndarray, actions: np.ndarray, control_mode: ControlMode | None
    ) -> Joints:
        assert isinstance(episode, BlocksEpisode)
        positions = states[:, 7:15].astype(float)
        targets = targets_of(control_mode or ABSOLUTE, episode, positions[:-1], actions)
        targets[:, 7] *= episode.gains.finger_closed
        return Joints([*(f"joint {number}" for number in range(1, 8)), "finger"], targets, positions[1:])
