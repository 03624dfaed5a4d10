"""What an action means. Its five columns move the targets of x, y, z, yaw and each finger's travel."""

STEP = (0.03, 0.03, 0.03, 0.15, 0.008)
"""How far an action of 1 moves each target, in metres and radians."""
CLOSED = 0.028
LOW = (0.1, -0.45, 0.025, -3.0, 0.0)
HIGH = (0.9, 0.45, 0.4, 3.0, CLOSED)
HOME = (0.49, 0.0, 0.18, 0.0, 0.0)
