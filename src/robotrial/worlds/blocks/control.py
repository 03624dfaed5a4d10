"""From a policy's actions to the targets of the joint controllers, in ToyBlocks' control modes."""

from collections.abc import Sequence

import numpy as np

from robotrial.config import ControlMode
from robotrial.episodes.blocks.episode import BlocksEpisode
from robotrial.episodes.blocks.setup import CONTROL_HZ
from robotrial.worlds.base import ActionSpace
from robotrial.worlds.blocks.kinematics import JOINT_HIGH, JOINT_LOW
from robotrial.worlds.blocks.state import FINGER_OPEN_BELOW

ABSOLUTE: ControlMode = "arm_joint_gripper_binary"
OPEN, CLOSE = 1.0, -1.0

_RELATIVE_SCALE = 0.2
_MAX_TARGET_LEAD = 0.1
_FINGER_STIFFNESS, _FINGER_EFFORT = 100.0, 1.0


class Controller:
    def __init__(self, num_envs: int, mode: ControlMode) -> None:
        self._mode = mode
        self._has_gripper = mode != "arm_relative_joint_no_gripper"
        self.targets = np.zeros((num_envs, 8))
        self._stiffness, self._damping, self._effort_limit, self._max_lead = np.ones((4, num_envs, 8))
        self._finger_closed = np.zeros(num_envs)
        self._sent = np.zeros((num_envs, 8))

    def action_space(self) -> ActionSpace:
        low, high = (JOINT_LOW, JOINT_HIGH) if self._mode == ABSOLUTE else (-np.ones(7), np.ones(7))
        joints = "7 absolute joint targets" if self._mode == ABSOLUTE else "7 joint changes"
        if not self._has_gripper:
            return ActionSpace(low, high, joints)
        description = f"{joints}, the gripper (negative closes) and optionally ToyBlocks' mode column"
        return ActionSpace(np.append(low, CLOSE), np.append(high, OPEN), description, optional_columns=1)

    def reset(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        for slot, episode in zip(slots, episodes, strict=True):
            gains = episode.gains
            closed = episode.finger >= FINGER_OPEN_BELOW if episode.gripper_closed is None else episode.gripper_closed
            finger = gains.finger_closed if closed else 0.0
            self.targets[slot] = self._sent[slot] = (*episode.joints, finger)
            self._finger_closed[slot] = gains.finger_closed
        self.tune(slots, episodes)

    def tune(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        """Take the arm's gains from these episodes."""
        for slot, episode in zip(slots, episodes, strict=True):
            gains = episode.gains
            self._stiffness[slot] = (*gains.stiffness, _FINGER_STIFFNESS)
            self._damping[slot] = (*gains.damping, 0)
            self._effort_limit[slot] = (*gains.effort_limit, _FINGER_EFFORT)
            self._max_lead[slot] = (*gains.velocity_limit, np.inf)
        # MuJoCo has no velocity limits. A PD joint moves at lead * stiffness / damping, so the lead is limited.
        self._max_lead[slots] *= self._damping[slots] / self._stiffness[slots] + 0.5 / CONTROL_HZ

    def command(self, slots: np.ndarray, actions: np.ndarray, joint_pos: np.ndarray) -> np.ndarray:
        """The controls for the next step. `joint_pos` is (len(slots), 8)."""
        targets, arm, change = self.targets[slots], joint_pos[:, :7], actions[:, :7]
        if self._mode == ABSOLUTE:
            targets[:, :7] = change
        elif self._mode == "arm_raw_relative_joint_gripper_binary":
            targets[:, :7] += change
        elif self._mode == "arm_relative_joint_target_gripper_binary":
            moved = targets[:, :7] + _RELATIVE_SCALE * change.clip(-1, 1)
            targets[:, :7] = moved.clip(arm - _MAX_TARGET_LEAD, arm + _MAX_TARGET_LEAD)
        else:
            targets[:, :7] = arm + _RELATIVE_SCALE * change.clip(-1, 1)
        targets[:, :7] = targets[:, :7].clip(JOINT_LOW, JOINT_HIGH)
        if self._has_gripper:
            targets[:, 7] = np.where(actions[:, 7] < 0, self._finger_closed[slots], 0)
        self.targets[slots] = targets
        lead = self._max_lead[slots]
        self._sent[slots] = controls = targets.clip(joint_pos - lead, joint_pos + lead)
        return controls

    def hold(self, slots: np.ndarray) -> np.ndarray:
        targets = self.targets[slots]
        arm = targets[:, :7] if self._mode == ABSOLUTE else np.zeros((len(slots), 7))
        return np.column_stack([arm, np.where(targets[:, 7] > 0, CLOSE, OPEN)]) if self._has_gripper else arm

    def efforts(self, joint_pos: np.ndarray, joint_vel: np.ndarray) -> np.ndarray:
        """The torque of every slot's joint controllers."""
        torque = self._stiffness * (self._sent - joint_pos) - self._damping * joint_vel
        return torque.clip(-self._effort_limit, self._effort_limit)
