"""The metrics of the joints and the end effector."""

from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.worlds.blocks.per_slot import PerSlot
from robotrial.worlds.blocks.physics.kinematics import JOINT_NAMES, TOOL_DEPTH
from robotrial.worlds.blocks.physics.state import BlocksState
from robotrial.worlds.blocks.workcell import CONTROL_HZ

EeFrame = Literal["hand", "tool"]
"""The gripper's base, or ToyBlocks' tool point between the fingertips, which has the axes of the arm's last link."""

_LAST_LINK_IN_HAND = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])


class MotionMetrics(PerSlot):
    """Measures the robot's motion in all slots.

    Accelerations and the end effector's velocity are differences over one control step.
    """

    _not_in_snapshots = ("_frame",)

    def __init__(self, num_envs: int, frame: EeFrame = "hand") -> None:
        self._frame = frame
        self._joint_accel = np.zeros((num_envs, len(JOINT_NAMES)))
        self._ee_vel = np.zeros((num_envs, 3))
        self._ee_accel = np.zeros((num_envs, 3))

    def reset(self, slots: np.ndarray) -> None:
        """Begin a trial in each of the slots, with the robot at rest."""
        self._joint_accel[slots] = 0
        self._ee_vel[slots] = 0
        self._ee_accel[slots] = 0

    def advance(self, slots: np.ndarray, before: BlocksState, after: BlocksState) -> None:
        """Update the differences with the step that these slots have just taken."""
        self._joint_accel[slots] = (after.joint_vel[slots] - before.joint_vel[slots]) * CONTROL_HZ

        ee_before, _ = self._pose(before)
        ee_after, _ = self._pose(after)
        ee_vel = (ee_after[slots] - ee_before[slots]) * CONTROL_HZ
        self._ee_accel[slots] = (ee_vel - self._ee_vel[slots]) * CONTROL_HZ
        self._ee_vel[slots] = ee_vel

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

        position, axes = self._pose(state)
        quaternion = Rotation.from_matrix(axes, assume_valid=True).as_quat(scalar_first=True)
        for axis, column in zip("xyz", position.T, strict=True):
            stats[f"ee_pos_{axis}"] = column
        for component, column in zip("wxyz", quaternion.T, strict=True):
            stats[f"ee_quat_{component}"] = column
        stats["ee_vel_norm"] = np.linalg.norm(self._ee_vel, axis=1)
        stats["ee_accel_norm"] = np.linalg.norm(self._ee_accel, axis=1)
        return stats

    def _pose(self, state: BlocksState) -> tuple[np.ndarray, np.ndarray]:
        """The end effector's position (slots, 3) and rotation matrix (slots, 3, 3)."""
        position, axes = state.hand_pose
        if self._frame == "hand":
            return position, axes
        return position + TOOL_DEPTH * axes[:, :, 2], axes @ _LAST_LINK_IN_HAND
