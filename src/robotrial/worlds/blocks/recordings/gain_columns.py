"""The gains of ToyBlocks' 13 joints: the arm's 7, the finger joint, and 5 of the gripper that follow it."""

import numpy as np

from robotrial.worlds.blocks.physics.control import FINGER_EFFORT_NM, FINGER_STIFFNESS_NM_PER_RAD

FOLLOWING_JOINTS = [
    "right_knuckle_joint",
    "left_finger_joint",
    "right_finger_joint",
    "left_inner_joint",
    "right_inner_joint",
]
"""The gripper's joints that have no drive, as `robot.xml` names them."""

_FINGER_DAMPING_NMS_PER_RAD = 1.0
"""It is the joint's own in `robot.xml`, and not its controller's."""
_FINGER_SPEED_RAD_S = FINGER_EFFORT_NM / _FINGER_DAMPING_NMS_PER_RAD
_UNDRIVEN = [0.0] * len(FOLLOWING_JOINTS)
_GRIPPER_GAINS = {
    "stiffness": [FINGER_STIFFNESS_NM_PER_RAD, *_UNDRIVEN],
    "damping": [_FINGER_DAMPING_NMS_PER_RAD, *_UNDRIVEN],
    "effort_limit": [FINGER_EFFORT_NM, *_UNDRIVEN],
    "velocity_limit": [_FINGER_SPEED_RAD_S] * (1 + len(FOLLOWING_JOINTS)),
}


def with_gripper(field: str, arm_gains: np.ndarray) -> np.ndarray:
    """One field of `Gains` for all joints (rows, 13), given that of the arm (rows, 7)."""
    gripper_gains = np.tile(_GRIPPER_GAINS[field], (len(arm_gains), 1))
    return np.hstack([arm_gains, gripper_gains], dtype=np.float32)
