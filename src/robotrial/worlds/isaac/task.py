"""A registered Isaac Lab environment as a `Task`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from importlib.metadata import distributions
from typing import TYPE_CHECKING, Any

import numpy as np

from robotrial.config.text import flag
from robotrial.core.capabilities import DrawsVideos
from robotrial.core.episode import Episode, EpisodeSource
from robotrial.core.task import Task
from robotrial.core.world import World, WorldOptions
from robotrial.helpers import extras
from robotrial.helpers.errors import InputError
from robotrial.helpers.images import resize
from robotrial.worlds.blocks.options import BlocksOptions
from robotrial.worlds.blocks.scoring.predicates import Predicates
from robotrial.worlds.gym.limits import is_longer, seconds_of, steps_within
from robotrial.worlds.gym.registry import find_environment
from robotrial.worlds.isaac.description import Description, describe_task, load_cfg
from robotrial.worlds.isaac.episodes import IsaacEpisode, RecordedStarts, SampledStarts
from robotrial.worlds.isaac.options import IsaacOptions
from robotrial.worlds.isaac.states import unflatten
from robotrial.worlds.isaac.world import IsaacWorld

if TYPE_CHECKING:
    from robotrial.worlds.isaac.grading import Grader
    from robotrial.worlds.isaac.scene import Scene

VERSION = 2
"""Goes up with any change to this world that can change a score."""
_PACKAGES = ("isaaclab", "isaacsim", "ovphysx", "ovrtx", "newton", "mujoco-warp", "warp-lang", "torch")
"""The distributions whose versions are part of the protocol, if they are installed."""


class IsaacTask(DrawsVideos, Task):
    """An Isaac Lab task. The simulator is started only when a world is made or a video is drawn."""

    config: IsaacOptions
    repeats = False
    step_cost = "fixed"

    def __init__(self, config: IsaacOptions) -> None:
        for name in ("replay", "init_after_hl_action", "control_mode"):
            if getattr(config, name):
                raise InputError(f"An Isaac Lab task has its own robot and actions. Leave out {flag(name)}.")
        for name, declared in BlocksOptions.declared().items():
            if declared.traits.elsewhere and config.is_given(name):
                raise InputError(f"{flag(name)} {declared.traits.elsewhere}")

        # A step costs about the same for any number of environments, so one scene for each GPU is best.
        default_workers = max(1, len(config.gpus))
        super().__init__(replace(config, num_workers=config.num_workers or default_workers))

        self._id: str = find_environment(str(config.task)).id
        self._scene: Scene | None = None
        if config.episode_length_s is None:
            self.config = replace(self.config, episode_length_s=self._own_time_limit())

    @property
    def control_hz(self) -> float:  # type: ignore[override]
        """The number of control steps in a simulated second, from the task's configuration."""
        return self._description.control_hz

    def source(self) -> EpisodeSource:
        """The starts of the dataset if one is named, and otherwise those that the task's own reset samples."""
        config = self.config
        if (config.scene_preset or "").lower() == "lab":
            raise InputError("The preset lab is one of the blocks world. An Isaac Lab task has its own scene.")

        description = self._description
        if description.has_history and config.num_envs != 1:
            raise InputError(
                f"{self._id} stacks past observations, and resetting one environment would add to the stacks of all. "
                "Use --num-envs 1, or keep the history in the policy."
            )
        if description.layout is None:
            return SampledStarts(self._id, config.seed, description.prompt)

        extras.require("goals")
        from robotrial.goals.english import to_english
        from robotrial.goals.syntax import parse_goal
        from robotrial.worlds.blocks.episodes.dataset import DatasetSource

        if config.dataset_path is not None:
            dataset = DatasetSource(config.dataset_path, config.robot_id, config.scene_preset)
            return RecordedStarts(dataset, description.layout, config.seed)

        prompt = description.prompt
        if not prompt:
            prompt = to_english(parse_goal(description.pddl_goal))
        return SampledStarts(self._id, config.seed, prompt, description.pddl_goal, description.layout.blocks)

    def make_world(self, options: WorldOptions) -> World:
        """Start the simulator if it is not running yet, and build a world on its scene."""
        if options.control_mode is not None:
            raise InputError(f"The policy asks for {options.control_mode}, but an Isaac Lab task has its own actions.")
        scene = self._open(options.num_envs)
        grader = self._make_grader(scene.num_envs)

        seconds = self.config.episode_length_s or 0
        is_extended = is_longer(seconds, self._description.max_steps, self.control_hz)
        return IsaacWorld(scene, grader, self.config.success_key, is_extended)

    def protocol(self) -> dict[str, Any]:
        """The task's id and configuration, the simulator's packages, and the rules by which success is judged."""
        config = self.config
        protocol = {
            "name": "isaaclab",
            "version": VERSION,
            "id": self._id,
            "cfg_sha256": self._description.sha256,
            "physics": config.physics,
            "physics_cfg": self._description.physics,
            "simulator": _package_versions(),
        }
        if self._description.layout is None:
            protocol["success_key"] = config.success_key
        else:
            protocol["goal_ori_yaw_tol_deg"] = float(config.goal_ori_yaw_tol_deg)
            protocol["strict_sides"] = config.strict_sides
        return protocol

    def notes(self, episodes: Sequence[IsaacEpisode]) -> list[str]:
        """Warnings about what does not repeat, and about what a dataset does not set."""
        notes = [
            "Isaac Lab repeats only statistically: all environments share one scene, so a trajectory can change with "
            "its slot, --num-envs and the order of the queue."
        ]
        if self._description.varies_by_slot:
            notes.append(
                "The task has start-up events or a curriculum. What they set follows the slot, not the episode."
            )
        if self.config.dataset_path is not None:
            notes.append(
                "The dataset gives the blocks' poses, the arm's joints and the goal. The robot, its gains and the "
                "cameras are the task's own, and the scene is not verified against the recording."
            )
        return notes

    def draw(self, episode: Episode, states: np.ndarray) -> Iterator[np.ndarray]:
        """For each recorded state, the images of the task's RGB cameras side by side."""
        cameras = self._description.cameras
        if not cameras:
            return

        # Videos are drawn after the last trial, so each slot is free to show one of the states.
        scene = self._open(1)
        batch_starts = range(scene.num_envs, len(states), scene.num_envs)
        for rows in np.split(states, batch_starts):
            scene.write(unflatten(rows, scene.state()), range(len(rows)))
            pictures = scene.pictures()
            views = [pictures[name]["rgb"][: len(rows)] for name in cameras]
            yield from _side_by_side(views, self.config.video_height)

    def drawn_cameras(self) -> tuple[str, ...]:
        """The names of the task's RGB cameras, in the order of their images in a frame."""
        return self._description.cameras

    @cached_property
    def _description(self) -> Description:
        return describe_task(self.config)

    def _own_time_limit(self) -> float:
        """The task's time limit in seconds, moved to the step on which Isaac Lab's own rounding puts it."""
        description = self._description
        if steps_within(description.episode_length_s, description.control_hz) == description.max_steps:
            return description.episode_length_s
        return seconds_of(description.max_steps, description.control_hz)

    def _open(self, num_envs: int) -> "Scene":
        """The process's scene. The first call starts it, and only then does `num_envs` count."""
        if self._scene is None:
            cfg = load_cfg(self.config, num_envs)
            from robotrial.worlds.isaac.scene import Scene

            self._scene = Scene(self._id, cfg)
        return self._scene

    def _make_grader(self, num_envs: int) -> "Grader | None":
        """The grader of PDDL goals, or `None` for a task that has none."""
        layout = self._description.layout
        if layout is None:
            return None
        from robotrial.worlds.isaac.grading import Grader  # A task without a goal needs no PDDL parser.

        predicates = Predicates(self.config.goal_ori_yaw_tol_deg, self.config.strict_sides)
        return Grader(num_envs, layout, predicates)


def _package_versions() -> dict[str, str]:
    installed = {package.name.lower().replace("_", "-"): package for package in distributions()}
    return {name: installed[name].version for name in _PACKAGES if name in installed}


def _side_by_side(views: Sequence[np.ndarray], height: int | None) -> np.ndarray:
    """Join the (frames, height, width, 3) images of several cameras, each in the shape of the first camera's."""
    first_height, first_width = views[0].shape[1:3]
    if not height:
        height = first_height
    width = round(first_width * height / first_height)
    return np.concatenate([resize(view, width, height) for view in views], axis=2)
