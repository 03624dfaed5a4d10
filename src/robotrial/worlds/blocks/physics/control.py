"""From a policy's actions to the targets of the joint controllers, in ToyBlocks' control modes."""

from collections.abc import Sequence

import numpy as np

from robotrial.config.common import ControlMode
from robotrial.core.world import ActionSpace
from robotrial.worlds.blocks import sizes
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.physics.kinematics import JOINT_HIGH, JOINT_LOW, hand_pose
from robotrial.worlds.blocks.physics.state import FINGER_OPEN_BELOW
from robotrial.worlds.blocks.scoring.grip import is_gripping
from robotrial.worlds.blocks.workcell import CONTROL_HZ

ABSOLUTE: ControlMode = "arm_joint_gripper_binary"
OPEN, CLOSE = 1.0, -1.0

_NO_GRIPPER = "arm_relative_joint_no_gripper"
_RAW, _FROM_TARGET = "arm_raw_relative_joint_gripper_binary", "arm_relative_joint_target_gripper_binary"
_RELATIVE_SCALE = 0.2
_MAX_TARGET_LEAD = 0.1
_FULLY_OPEN_BELOW = 0.01
_FINGER_STIFFNESS, _FINGER_EFFORT = 100.0, 1.0


class Controller:
    def __init__(self, num_envs: int, mode: ControlMode) -> None:
        self._mode = mode
        self._has_gripper = mode != _NO_GRIPPER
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
            closed = _starts_closed(episode)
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

    def command(
        self, slots: np.ndarray, actions: np.ndarray, joint_pos: np.ndarray, seen: np.ndarray | None = None
    ) -> np.ndarray:
        """The controls for the next step. `joint_pos` is (len(slots), 8), and `seen` is that of the last record."""
        targets, arm = self.targets[slots], (joint_pos if seen is None else seen)[:, :7]
        targets[:, :7] = _arm_targets(self._mode, targets[:, :7], arm, actions[:, :7])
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


def targets_of(mode: ControlMode, episode: BlocksEpisode, positions: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """A recorded trial's absolute targets (steps, 8), with 1 for a closed gripper. `positions` precede the actions."""
    targets, arm = np.empty((len(actions), 8)), positions[:, :7].astype(float)
    if not len(actions):
        return targets
    if mode in (_RAW, _FROM_TARGET):
        last = arm[0]
        for step, change in enumerate(actions[:, :7]):  # Each is rounded before the next builds on it.
            targets[step, :7] = last = _arm_targets(mode, last, arm[step], change)
    else:
        targets[:, :7] = _arm_targets(mode, arm, arm, actions[:, :7])
    targets[:, 7] = _starts_closed(episode) if mode == _NO_GRIPPER else actions[:, 7] < 0
    return targets


def _starts_closed(episode: BlocksEpisode) -> bool:
    if episode.gripper_closed is not None:
        return episode.gripper_closed
    if episode.finger >= FINGER_OPEN_BELOW:
        return True
    return episode.finger >= _FULLY_OPEN_BELOW and not sizes.is_usual(episode.edge) and _starts_gripping(episode)


def _starts_gripping(episode: BlocksEpisode) -> bool:
    hand = hand_pose(np.array([episode.joints]))
    positions = np.array([[block.position for block in episode.blocks]])
    quaternions = np.array([[block.quaternion for block in episode.blocks]])
    return bool(is_gripping(hand, np.array([episode.finger]), positions, quaternions, np.array([episode.edge]))[0])


def _arm_targets(mode: ControlMode, last: np.ndarray, arm: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Joints and targets count as the float32 that they are recorded as, so that a recording replays exactly."""
    if mode == ABSOLUTE:
        targets = change
    elif mode == _RAW:
        targets = last + change
    else:
        arm, change = _single(arm), _RELATIVE_SCALE * change.astype(float).clip(-1, 1)
        lead = _MAX_TARGET_LEAD
        targets = (last + change).clip(arm - lead, arm + lead) if mode == _FROM_TARGET else arm + change
    return _single(targets.clip(JOINT_LOW, JOINT_HIGH))


def _single(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32).astype(float)
