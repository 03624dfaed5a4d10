"""The metrics of the joints and the hand."""

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.worlds.blocks.per_slot import PerSlot
from robotrial.worlds.blocks.physics.kinematics import JOINT_NAMES
from robotrial.worlds.blocks.physics.state import BlocksState
from robotrial.worlds.blocks.workcell import CONTROL_HZ


class MotionMetrics(PerSlot):
    """Measures the robot's motion in all slots.

    Accelerations and the hand's velocity are differences over one control step.
    """

    def __init__(self, num_envs: int) -> None:
        self._joint_accel = np.zeros((num_envs, len(JOINT_NAMES)))
        self._hand_vel = np.zeros((num_envs, 3))
        self._hand_accel = np.zeros((num_envs, 3))

    def reset(self, slots: np.ndarray) -> None:
        """Begin a trial in each of the slots, with the robot at rest."""
        self._joint_accel[slots] = 0
        self._hand_vel[slots] = 0
        self._hand_accel[slots] = 0

    def advance(self, slots: np.ndarray, before: BlocksState, after: BlocksState) -> None:
        """Update the differences with the step that these slots have just taken."""
        self._joint_accel[slots] = (after.joint_vel[slots] - before.joint_vel[slots]) * CONTROL_HZ

        hand_before, _ = before.hand_pose
        hand_after, _ = after.hand_pose
        hand_vel = (hand_after[slots] - hand_before[slots]) * CONTROL_HZ
        self._hand_accel[slots] = (hand_vel - self._hand_vel[slots]) * CONTROL_HZ
        self._hand_vel[slots] = hand_vel

    def stats(self, state: BlocksState, efforts: np.ndarray) -> dict[str, np.ndarray]:
        """The metrics by name, each with one value per slot.

        Args:
            state: The present state.
            efforts: (slots, joints) The torques that the controller applies.
        """
        stats = {}
        quantities = {"pos": state.joint_pos, "vel": state.joint_vel, "accel": self._joint_accel, "effort": efforts}
        for quantity, values in quantities.items():
            stats[f"joint_{quantity}_norm"] = np.linalg.norm(values, axis=1)
            for joint, column in zip(JOINT_NAMES, values.T, strict=True):
                stats[f"joint_{quantity}/{joint}"] = column

        position, axes = state.hand_pose
        quaternion = Rotation.from_matrix(axes, assume_valid=True).as_quat(scalar_first=True)
        for axis, column in zip("xyz", position.T, strict=True):
            stats[f"ee_pos_{axis}"] = column
        for component, column in zip("wxyz", quaternion.T, strict=True):
            stats[f"ee_quat_{component}"] = column
        stats["ee_vel_norm"] = np.linalg.norm(self._hand_vel, axis=1)
        stats["ee_accel_norm"] = np.linalg.norm(self._hand_accel, axis=1)
        return stats
