"""An FR3 arm with a two-finger gripper, and cubes on a table, in MuJoCo."""
