"""Where each quantity lies in the arrays of the blocks world.

The columns, in their order:

    qpos             7 arm joints, 4 gripper joints, then each block's pose
    qvel             7 arm joints, 4 gripper joints, then each block's twist
    controls         7 arm joints, the finger joint
    actions          7 arm joints, the gripper, and optionally ToyBlocks' mode of the gains
    recorded states  the velocities of the 7 arm joints, then qpos
"""

from robotrial.worlds.blocks.workcell import ARM_JOINTS

DRIVEN_JOINTS = 8
"""The joints that have a controller: the arm's, then the finger joint."""
ROBOT_JOINTS = 11
"""The driven joints, and the three of the gripper that follow the finger joint."""

LINK_NAMES = (
    *(f"panda_link{number}" for number in range(ARM_JOINTS + 1)),
    *("robotiq_arg2f_base_link", "left_outer_finger", "left_inner_finger", "right_outer_finger", "right_inner_finger"),
)
"""The robot's bodies in the model's order. Those of the fingers have Robotiq's names, and the inner ones the pads."""

TWIST_SIZE = 6
"""A linear velocity, then an angular one."""

ARM = slice(ARM_JOINTS)
"""The arm's columns in `qpos`, `qvel`, controls and actions."""
FINGER = 7
"""The finger joint's column in `qpos`, `qvel` and controls."""
GRIPPER = 7
"""The gripper's column in actions."""
PD_MODE = 8
"""The optional column of actions that chooses between the compliant and the stiff gains."""
RECORDED_QPOS = slice(ARM_JOINTS, None)
"""The columns of a recorded state that hold `qpos`."""
