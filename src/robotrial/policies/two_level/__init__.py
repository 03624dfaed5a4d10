"""Policies with a high level, which gives commands, over a low level, which moves the robot."""
