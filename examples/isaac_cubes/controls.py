"""What an action means. Its five columns move the targets of x, y, z, yaw and each finger's travel."""

STEP = (0.03, 0.03, 0.03, 0.15, 0.008)
"""How far an action of 1 moves each target, in metres and radians."""
OPEN = 0.0
CLOSED = 0.028
"""Each finger's travel when the gripper is closed, in metres."""
LOW = (0.1, -0.45, 0.025, -3.0, OPEN)
"""The least value of each target."""
HIGH = (0.9, 0.45, 0.4, 3.0, CLOSED)
"""The greatest value of each target."""
HOME = (0.49, 0.0, 0.18, 0.0, OPEN)
"""The targets at the start of an episode."""
