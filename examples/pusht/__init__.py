"""A small LeRobot checkpoint for PushT, and the expert and the script that made it."""
