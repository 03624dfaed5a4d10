"""A registered Isaac Lab environment as a `Task`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from importlib.metadata import distributions
from typing import TYPE_CHECKING, Any

import numpy as np

from robotrial.config.text import flag
from robotrial.core.episode import Episode, EpisodeSource
from robotrial.core.task import Task
from robotrial.core.world import World, WorldOptions
from robotrial.helpers import extras
from robotrial.helpers.errors import InputError
from robotrial.helpers.images import resize
from robotrial.worlds.blocks.scoring.predicates import Predicates
from robotrial.worlds.gym.limits import is_longer, seconds_of, steps_within
from robotrial.worlds.gym.registry import find_environment
from robotrial.worlds.isaac.description import Description, describe_task, load_cfg
from robotrial.worlds.isaac.episodes import IsaacEpisode, RecordedStarts, SampledStarts
from robotrial.worlds.isaac.options import IsaacOptions
from robotrial.worlds.isaac.states import unflatten
from robotrial.worlds.isaac.world import IsaacWorld

if TYPE_CHECKING:
    from robotrial.worlds.isaac.scene import Scene

VERSION = 2
"""Goes up with any change to this world that can change a score."""
_PACKAGES = ("isaaclab", "isaacsim", "ovphysx", "ovrtx", "newton", "mujoco-warp", "warp-lang", "torch")


class IsaacTask(Task):
    repeats = False

    def __init__(self, config: IsaacOptions) -> None:
        for name in ("replay", "init_after_hl_action", "control_mode"):
            if getattr(config, name):
                raise InputError(f"An Isaac Lab task has its own robot and actions. Leave out {flag(name)}.")
        # A step costs about the same for any number of environments, so one scene is best.
        super().__init__(replace(config, num_workers=config.num_workers or len(config.gpus) or 1))
        self._id: str = find_environment(str(config.task)).id
        self._scene: Scene | None = None
        if config.episode_length_s is None:
            self.config = replace(self.config, episode_length_s=self._own_seconds())

    @cached_property
    def _about(self) -> Description:
        return describe_task(self.config)

    @property
    def control_hz(self) -> float:  # type: ignore[override]
        return self._about.control_hz

    def source(self) -> EpisodeSource:
        config, about = self.config, self._about
        if about.has_history and config.num_envs != 1:
            raise InputError(
                f"{self._id} stacks past observations, and resetting one environment would add to the stacks of all. "
                "Use --num-envs 1, or keep the history in the policy."
            )
        if about.layout is None:
            return SampledStarts(self._id, config.seed, about.prompt)
        extras.require("goals")
        from robotrial.goals.english import to_english
        from robotrial.goals.syntax import parse_goal
        from robotrial.worlds.blocks.episodes.dataset import DatasetSource

        if config.dataset_path is not None:
            dataset = DatasetSource(config.dataset_path, config.robot_id, config.scene_preset)
            return RecordedStarts(dataset, about.layout, config.seed)
        prompt = about.prompt or to_english(parse_goal(about.pddl_goal))
        return SampledStarts(self._id, config.seed, prompt, about.pddl_goal, about.layout.blocks)

    def make_world(self, options: WorldOptions) -> World:
        if options.control_mode is not None:
            raise InputError(f"The policy asks for {options.control_mode}, but an Isaac Lab task has its own actions.")
        scene, grader = self._open(options.num_envs), None
        if layout := self._about.layout:
            from robotrial.worlds.isaac.grading import Grader  # A task without a goal needs no PDDL parser.

            predicates = Predicates(self.config.goal_ori_yaw_tol_deg, self.config.strict_sides)
            grader = Grader(scene.num_envs, layout, predicates)
        is_extended = is_longer(self.config.episode_length_s or 0, self._about.max_steps, self.control_hz)
        return IsaacWorld(scene, grader, self.config.success_key, is_extended)

    def protocol(self) -> dict[str, Any]:
        config, installed = self.config, {item.name.lower().replace("_", "-"): item for item in distributions()}
        grading = {"goal_ori_yaw_tol_deg": float(config.goal_ori_yaw_tol_deg), "strict_sides": config.strict_sides}
        return {
            "name": "isaaclab",
            "version": VERSION,
            "id": self._id,
            "cfg_sha256": self._about.sha256,
            "physics": config.physics,
            "physics_cfg": self._about.physics,
            "simulator": {name: installed[name].version for name in _PACKAGES if name in installed},
            **(grading if self._about.layout else {"success_key": config.success_key}),
        }

    def notes(self, episodes: Sequence[IsaacEpisode]) -> list[str]:
        notes = [
            "Isaac Lab repeats only statistically: all environments share one scene, so a trajectory can change with "
            "its slot, --num-envs and the order of the queue."
        ]
        if self._about.varies_by_slot:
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
        """Videos are drawn after the last trial, so each slot is free to show one of the states."""
        if not self._about.cameras:
            return
        scene, height = self._open(1), self.config.video_height
        for rows in np.split(states, range(scene.num_envs, len(states), scene.num_envs)):
            scene.write(unflatten(rows, scene.state()), range(len(rows)))
            pictures = scene.pictures()
            views = [pictures[name]["rgb"][: len(rows)] for name in self._about.cameras]
            size = height or views[0].shape[1]
            width = round(views[0].shape[2] * size / views[0].shape[1])
            yield from np.concatenate([resize(view, width, size) for view in views], axis=2)

    def drawn_cameras(self) -> tuple[str, ...]:
        return self._about.cameras

    def _own_seconds(self) -> float:
        """The task's time limit, moved to the step on which Isaac Lab's own rounding puts it."""
        about = self._about
        if steps_within(about.episode_length_s, about.control_hz) == about.max_steps:
            return about.episode_length_s
        return seconds_of(about.max_steps, about.control_hz)

    def _open(self, num_envs: int) -> "Scene":
        if self._scene is None:
            cfg = load_cfg(self.config, num_envs)
            from robotrial.worlds.isaac.scene import Scene

            self._scene = Scene(self._id, cfg)
        return self._scene
