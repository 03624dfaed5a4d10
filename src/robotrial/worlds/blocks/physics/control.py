"""From a policy's actions to the targets of the joint controllers, in ToyBlocks' control modes."""

from collections.abc import Sequence

import numpy as np

from robotrial.config.common import ControlMode
from robotrial.core.world import ActionSpace
from robotrial.worlds.blocks import sizes
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.per_slot import PerSlot
from robotrial.worlds.blocks.physics.grip import is_gripping
from robotrial.worlds.blocks.physics.indices import ARM, DRIVEN_JOINTS, FINGER, GRIPPER
from robotrial.worlds.blocks.physics.kinematics import JOINT_HIGH, JOINT_LOW, hand_pose
from robotrial.worlds.blocks.physics.state import FINGER_OPEN_BELOW
from robotrial.worlds.blocks.workcell import ARM_JOINTS, CONTROL_HZ

ABSOLUTE: ControlMode = "arm_joint_gripper_binary"
"""The default mode, in which an action holds the joints' targets themselves."""
_RAW = "arm_raw_relative_joint_gripper_binary"
"""An action is added to the last targets as it is."""
_FROM_TARGET = "arm_relative_joint_target_gripper_binary"
"""An action is scaled and added to the last targets. The two remaining modes add it to the joints' positions."""
_NO_GRIPPER = "arm_relative_joint_no_gripper"

OPEN = 1.0
"""The value of an action's gripper column that opens the gripper."""
CLOSE = -1.0
"""The value of an action's gripper column that closes the gripper. So does any other negative value."""

FINGER_STIFFNESS_NM_PER_RAD = 100.0
FINGER_EFFORT_NM = 1.0
FULLY_OPEN_BELOW_RAD = 0.01

_RELATIVE_SCALE_RAD = 0.2
_MAX_TARGET_LEAD_RAD = 0.1
_HALF_STEP_S = 0.5 / CONTROL_HZ

_PerJoint = np.ndarray | float


class Controller(PerSlot):
    """Turns the actions of every slot into the controls of its 8 PD controllers.

    Attributes:
        mode: How actions are read. It may change between steps.
        targets: (slots, 8): where the actions have told the joints to go. The controls that the physics gets lie
            closer to the joints' positions, which keeps the joints within their velocity limits.
    """

    _not_in_snapshots = ("mode",)

    def __init__(self, num_envs: int, mode: ControlMode) -> None:
        self.mode = mode

        shape = (num_envs, DRIVEN_JOINTS)
        self.targets = np.zeros(shape)
        self._controls = np.zeros(shape)
        self._stiffness = np.ones(shape)
        self._damping = np.ones(shape)
        self._effort_limit = np.ones(shape)
        self._max_lead = np.ones(shape)
        self._finger_closed = np.zeros(num_envs)

    def action_space(self) -> ActionSpace:
        """The bounds and the meaning of an action's columns in this control mode."""
        if self.mode == ABSOLUTE:
            arm = ActionSpace(JOINT_LOW, JOINT_HIGH, "7 absolute joint targets")
        else:
            arm = ActionSpace(-np.ones(ARM_JOINTS), np.ones(ARM_JOINTS), "7 joint changes")
        if not self._has_gripper:
            return arm

        return ActionSpace(
            low=np.append(arm.low, CLOSE),
            high=np.append(arm.high, OPEN),
            description=f"{arm.description}, the gripper (negative closes) and optionally ToyBlocks' mode column",
            optional_columns=1,
            is_switch=np.arange(DRIVEN_JOINTS) == GRIPPER,
            closing_sign=np.where(np.arange(DRIVEN_JOINTS) == GRIPPER, CLOSE, 0),
        )

    def reset(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        """Set the targets of these slots to their episodes' starts, and take the episodes' gains."""
        for slot, episode in zip(slots, episodes, strict=True):
            self.targets[slot] = (*episode.joints, start_finger_target(episode))
            self._controls[slot] = self.targets[slot]
            self._finger_closed[slot] = episode.gains.finger_closed
        self.tune(slots, episodes)

    def tune(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        """Give these slots the arm's gains of these episodes."""
        for slot, episode in zip(slots, episodes, strict=True):
            gains = episode.gains
            self._stiffness[slot] = (*gains.stiffness, FINGER_STIFFNESS_NM_PER_RAD)
            self._damping[slot] = (*gains.damping, 0)
            self._effort_limit[slot] = (*gains.effort_limit, FINGER_EFFORT_NM)
            velocity_limit = np.append(gains.velocity_limit, np.inf)
            self._max_lead[slot] = max_lead(self._stiffness[slot], self._damping[slot], velocity_limit)

    def command(
        self, slots: np.ndarray, actions: np.ndarray, joint_pos: np.ndarray, seen: np.ndarray | None = None
    ) -> np.ndarray:
        """Update the targets of these slots from their actions.

        Args:
            slots: The slots that are about to be stepped.
            actions: One row for each of the slots.
            joint_pos: (len(slots), 8): where the joints are now.
            seen: Where the joints were in the last recorded state, which is what a relative action builds on.
                It differs from `joint_pos` only after a switch of gains.

        Returns:
            (len(slots), 8): the controls for the next step.
        """
        if seen is None:
            seen = joint_pos

        targets = self.targets[slots]
        targets[:, ARM] = _arm_targets(self.mode, targets[:, ARM], seen[:, ARM], actions[:, ARM])
        if self._has_gripper:
            targets[:, FINGER] = np.where(actions[:, GRIPPER] < 0, self._finger_closed[slots], 0)
        self.targets[slots] = targets

        leads = self._max_lead[slots]
        controls = targets.clip(joint_pos - leads, joint_pos + leads)
        self._controls[slots] = controls
        return controls

    def is_closing(self, slots: np.ndarray) -> np.ndarray:
        """For each of these slots, whether its gripper was last told to close."""
        return self.targets[slots, FINGER] > 0

    def hold(self, slots: np.ndarray) -> np.ndarray:
        """The actions that ask these slots for no motion, and leave their grippers open or closed."""
        targets = self.targets[slots]
        arm = np.zeros((len(slots), ARM_JOINTS))
        if self.mode == ABSOLUTE:
            arm = targets[:, ARM]
        if not self._has_gripper:
            return arm

        gripper = np.where(self.is_closing(slots), CLOSE, OPEN)
        return np.column_stack([arm, gripper])

    def efforts(self, joint_pos: np.ndarray, joint_vel: np.ndarray) -> np.ndarray:
        """(slots, 8): the torques that the controllers of all slots exert at these positions and velocities."""
        return pd_torques(self._controls - joint_pos, joint_vel, self._stiffness, self._damping, self._effort_limit)

    @property
    def _has_gripper(self) -> bool:
        return self.mode != _NO_GRIPPER


def max_lead(stiffness: np.ndarray, damping: np.ndarray, velocity_limit: np.ndarray) -> np.ndarray:
    """How far each joint's control may be ahead of its position.

    MuJoCo has no velocity limits. A PD joint moves at lead * stiffness / damping, so a limit on the lead stands in.
    """
    lag_s = damping / stiffness + _HALF_STEP_S
    return velocity_limit * lag_s


def pd_torques(
    lead: np.ndarray, velocity: _PerJoint, stiffness: _PerJoint, damping: _PerJoint, effort_limit: _PerJoint
) -> np.ndarray:
    """The torques of PD controllers whose controls are `lead` ahead of their joints."""
    torque = stiffness * lead - damping * velocity
    return torque.clip(-effort_limit, effort_limit)


def start_finger_target(episode: BlocksEpisode) -> float:
    """The angle that the finger is told to go to at an episode's start."""
    return episode.gains.finger_closed if _starts_closed(episode) else 0.0


def targets_of(mode: ControlMode, episode: BlocksEpisode, positions: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """The absolute targets that the actions of a recorded trial stood for.

    Args:
        mode: The control mode that the trial was played in.
        episode: The episode that it played.
        positions: The positions of the joints before each action.
        actions: The trial's actions.

    Returns:
        (steps, 8): the arm's targets, then 1 for a closed gripper and 0 for an open one.
    """
    targets = np.empty((len(actions), DRIVEN_JOINTS))
    if not len(actions):
        return targets

    arm = positions[:, ARM].astype(float)
    if mode in (_RAW, _FROM_TARGET):
        last_targets = arm[0]
        for step, action in enumerate(actions[:, ARM]):  # Each target is rounded before the next builds on it.
            last_targets = _arm_targets(mode, last_targets, arm[step], action)
            targets[step, ARM] = last_targets
    else:
        targets[:, ARM] = _arm_targets(mode, arm, arm, actions[:, ARM])

    if mode == _NO_GRIPPER:
        targets[:, FINGER] = _starts_closed(episode)
    else:
        targets[:, FINGER] = actions[:, GRIPPER] < 0
    return targets


def _starts_closed(episode: BlocksEpisode) -> bool:
    """Whether the gripper is told to close at an episode's start."""
    if episode.gripper_closed is not None:
        return episode.gripper_closed
    if episode.finger >= FINGER_OPEN_BELOW:
        return True

    # Around a large cube the finger's angle stays small, so only its contacts can tell.
    is_in_doubt = episode.finger >= FULLY_OPEN_BELOW_RAD and not sizes.is_usual(episode.edge)
    return is_in_doubt and _starts_gripping(episode)


def _starts_gripping(episode: BlocksEpisode) -> bool:
    """Whether both pads touch a block at an episode's start."""
    hand = hand_pose(np.array([episode.joints]))
    positions = np.array([[block.position for block in episode.blocks]])
    quaternions = np.array([[block.quaternion for block in episode.blocks]])
    (gripping,) = is_gripping(hand, np.array([episode.finger]), positions, quaternions, np.array([episode.edge]))
    return bool(gripping)


def _arm_targets(mode: ControlMode, last_targets: np.ndarray, positions: np.ndarray, action: np.ndarray) -> np.ndarray:
    """The arm's targets after an action. The arrays have the arm's 7 columns.

    Positions and targets count as the float32 that they are recorded as, so that a recording replays exactly.
    """
    if mode == ABSOLUTE:
        targets = action
    elif mode == _RAW:
        targets = last_targets + action
    else:
        positions = _round_to_float32(positions)
        change = _RELATIVE_SCALE_RAD * action.astype(float).clip(-1, 1)
        if mode == _FROM_TARGET:
            targets = (last_targets + change).clip(positions - _MAX_TARGET_LEAD_RAD, positions + _MAX_TARGET_LEAD_RAD)
        else:
            targets = positions + change
    return _round_to_float32(targets.clip(JOINT_LOW, JOINT_HIGH))


def _round_to_float32(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32).astype(float)
