"""The joint and hand metrics. Accelerations and the hand's velocity are differences over one control step."""

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.worlds.blocks.physics.kinematics import JOINT_NAMES
from robotrial.worlds.blocks.physics.state import BlocksState
from robotrial.worlds.blocks.workcell import CONTROL_HZ


class MotionMetrics:
    def __init__(self, num_envs: int) -> None:
        self._joint_accel = np.zeros((num_envs, 8))
        self._hand_vel, self._hand_accel = np.zeros((2, num_envs, 3))

    def reset(self, slots: np.ndarray) -> None:
        self._joint_accel[slots] = self._hand_vel[slots] = self._hand_accel[slots] = 0

    def advance(self, slots: np.ndarray, before: BlocksState, after: BlocksState) -> None:
        self._joint_accel[slots] = (after.joint_vel[slots] - before.joint_vel[slots]) * CONTROL_HZ
        velocity = (after.hand_pose[0][slots] - before.hand_pose[0][slots]) * CONTROL_HZ
        self._hand_accel[slots] = (velocity - self._hand_vel[slots]) * CONTROL_HZ
        self._hand_vel[slots] = velocity

    def stats(self, state: BlocksState, efforts: np.ndarray) -> dict[str, np.ndarray]:
        stats = {}
        joints = {"pos": state.joint_pos, "vel": state.joint_vel, "accel": self._joint_accel, "effort": efforts}
        for kind, values in joints.items():
            stats[f"joint_{kind}_norm"] = np.linalg.norm(values, axis=1)
            stats |= {f"joint_{kind}/{name}": column for name, column in zip(JOINT_NAMES, values.T, strict=True)}
        position, axes = state.hand_pose
        quaternion = Rotation.from_matrix(axes, assume_valid=True).as_quat(scalar_first=True)
        stats |= {f"ee_pos_{axis}": column for axis, column in zip("xyz", position.T, strict=True)}
        stats |= {f"ee_quat_{axis}": column for axis, column in zip("wxyz", quaternion.T, strict=True)}
        stats["ee_vel_norm"] = np.linalg.norm(self._hand_vel, axis=1)
        stats["ee_accel_norm"] = np.linalg.norm(self._hand_accel, axis=1)
        return stats
