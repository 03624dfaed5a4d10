"""The robosuite world with what only LIBERO has: suites, and a controller that can take absolute poses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.core.benchmarks import TakesHandPoses
from robotrial.core.world import ActionSpace
from robotrial.helpers.errors import InputError
from robotrial.worlds.robosuite.libero.suites import parse_name
from robotrial.worlds.robosuite.world import RobosuiteWorld

_POSE_CONTROLLER = "OSC_POSE"
_REACH_M = 2.0
"""No table of LIBERO's is further from the origin along any axis."""
_HIGHEST_POSE_ACTION = np.array([*[_REACH_M] * 3, *[2 * np.pi] * 3, 1.0])
_POSE_SPACE = ActionSpace(
    -_HIGHEST_POSE_ACTION, _HIGHEST_POSE_ACTION, "the hand's absolute position and rotation vector, and the gripper"
)


class LiberoWorld(TakesHandPoses, RobosuiteWorld):
    """A robosuite world whose episodes are LIBERO's."""

    _takes_poses = False

    def reset(self, slots: np.ndarray, episodes: Sequence[Any]) -> dict[int, str]:
        """Build an environment for each episode. Its objects always settle under relative actions."""
        faults = super().reset(slots, episodes)
        if self._takes_poses:
            self.use_hand_poses()
        return faults

    def use_hand_poses(self) -> None:
        """Switch the controller of each running trial, and of each later one, to absolute poses."""
        self._takes_poses = True
        self.action_space = _POSE_SPACE
        for slot in self._trials:
            controller = self._controller(slot)
            if controller.name != _POSE_CONTROLLER:
                raise InputError(
                    f"The policy gives poses of the hand, which the controller {controller.name} does not take. "
                    "Leave controller out of --robosuite-args."
                )
            controller.use_delta = False

    def hand_poses(self, slots: np.ndarray) -> np.ndarray:
        """The poses of the controllers' grip sites, which are a quarter turn from the observations' `eef_quat`."""
        poses = []
        for slot in slots.tolist():
            controller = self._controller(slot)
            rotation = Rotation.from_matrix(controller.ee_ori_mat).as_rotvec()
            poses.append([*controller.ee_pos, *rotation])
        return np.array(poses)

    def hold(self, slots: np.ndarray) -> np.ndarray:
        """The actions that keep the arms still."""
        actions = super().hold(slots)
        if self._takes_poses:
            actions[:, :-1] = self.hand_poses(slots)
        return actions

    def benchmark_task(self, slot: int) -> dict[str, Any]:
        """The task's instruction, suite and number, and the number of its start state."""
        simulation = self._trials[slot].simulation
        episode: Any = simulation.episode
        suite, number = parse_name(episode.task)
        return {"name": simulation.prompt, "suite": suite, "task_id": number, "episode_idx": episode.seed}

    def _controller(self, slot: int) -> Any:
        robot = self._trials[slot].simulation.env.robots[0]
        return robot.controller
