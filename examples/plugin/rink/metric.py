"""A metric: a function of the world that gives one number for each slot, after every step."""

import numpy as np

from rink.world import Ice


def puck_speed(world: Ice) -> np.ndarray:
    """The speed of each puck, in metres a second."""
    return np.linalg.norm(world.velocity, axis=1)
