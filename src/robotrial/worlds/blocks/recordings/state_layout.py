"""Where the parts of a state are in the rows that `BlocksWorld.record` gives."""

import numpy as np

from robotrial.worlds.blocks.physics.indices import ROBOT_JOINTS
from robotrial.worlds.blocks.workcell import ARM_JOINTS, POSE_SIZE

ARM_VELOCITIES = slice(0, ARM_JOINTS)
ARM_ANGLES = slice(ARM_JOINTS, 2 * ARM_JOINTS)
FINGER_ANGLE = ARM_ANGLES.stop
ARM_AND_FINGER_ANGLES = slice(ARM_ANGLES.start, FINGER_ANGLE + 1)

ROBOT_WIDTH = ARM_JOINTS + ROBOT_JOINTS
"""The number of values that describe the robot. The poses of the blocks follow them."""
LINKAGE_ANGLES = slice(FINGER_ANGLE + 1, ROBOT_WIDTH)
"""The gripper's joints that follow the finger."""
LINKAGE_JOINTS = LINKAGE_ANGLES.stop - LINKAGE_ANGLES.start


def block_poses(states: np.ndarray, block: int) -> np.ndarray:
    """The poses (rows, 7) of the block with this index, as a view of the states (rows, width)."""
    first = ROBOT_WIDTH + POSE_SIZE * block
    return states[:, first : first + POSE_SIZE]


def all_block_poses(states: np.ndarray, block_count: int) -> np.ndarray:
    """The poses (..., blocks, 7) of an episode's blocks in states (..., width), which may have padding after them."""
    poses = states[..., ROBOT_WIDTH : ROBOT_WIDTH + POSE_SIZE * block_count]
    return poses.reshape(*states.shape[:-1], block_count, POSE_SIZE)
