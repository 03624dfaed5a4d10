"""A closed-loop policy for stack3 whose aim is off, so that about half of its towers miss or topple."""

from typing import Any

import numpy as np

import robotrial
from robotrial.worlds.blocks.oracle.grasps import grasp_distance
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.physics.control import CLOSE, OPEN
from robotrial.worlds.blocks.physics.indices import ARM
from robotrial.worlds.blocks.workcell import CONTROL_HZ, rotation

_PHASES = ("reach", "reach", "descend", "close", "lift", "carry", "carry", "lower", "open", "lift off")
"""What the arm does with each cube, one chunk for each entry."""
_HOLDING_PHASES = ("close", "lift", "carry", "lower")
_CUBES_TO_MOVE = 2

HORIZON = 15
"""The steps of one chunk."""
SECONDS = _CUBES_TO_MOVE * len(_PHASES) * HORIZON / CONTROL_HZ
"""How long the policy takes for a tower."""

_MOVING_STEPS = 9
"""In how many steps of a chunk the targets reach their goal. The arm catches up in the others."""
_TRAVEL_HEIGHT_EDGES = 3.5
"""How far above the table a cube is carried."""
_DROP_HEIGHT = 0.01
"""A cube is let go this many metres above the one below."""
_QUARTER_TURN = np.pi / 2


class Stacker(robotrial.BasePolicy):
    """Puts the second cube on the first, and the third on the second, on a fixed timetable.

    Each chunk aims at where the cubes are now. A descent misses its aim by an error that follows from the call's seed.

    Args:
        aim_error: The standard deviation of that error along x and y, in metres.
    """

    batched = False
    reproducible = True

    def __init__(self, aim_error: float = 0.011) -> None:
        self._aim_error = aim_error

    @property
    def metadata(self) -> dict[str, Any]:
        """Asks for the true state, and puts the error of aim on record."""
        return {"obs_mode": "state", "action_horizon": HORIZON, "aim_error": self._aim_error}

    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        """Return the chunk of the phase that is due."""
        cubes_moved, phase_index = divmod(int(obs["__step__"]) // HORIZON, len(_PHASES))
        phase = _PHASES[phase_index]

        start = obs["agent"]["joint_targets"][ARM].astype(float)
        goal = start
        if phase not in ("close", "open"):
            goal = self._aim(obs, phase, cube=cubes_moved + 1)
        if not kinematics.within_limits(goal):  # The cube has rolled out of reach.
            goal = start

        progress = np.minimum(np.arange(1, HORIZON + 1) / _MOVING_STEPS, 1)
        arm = start + progress[:, None] * (goal - start)
        gripper = CLOSE if phase in _HOLDING_PHASES else OPEN
        return {"actions": np.column_stack([arm, np.full(HORIZON, gripper)])}

    def _aim(self, obs: dict[str, Any], phase: str, cube: int) -> np.ndarray:
        """Return the arm's joints at the end of a phase in which it moves."""
        poses = obs["objects"]["pose"].astype(float)
        edge = float(obs["objects"]["edge"])
        hand = obs["agent"]["ee_pos"].astype(float)
        joints = obs["agent"]["joint_targets"][ARM]

        position = hand
        yaw = float(joints[0] - joints[-1])
        if phase in ("reach", "descend"):
            position = poses[cube, :3] + (0, 0, grasp_distance(edge))
            yaw = _face_yaw(poses[cube, 3:])
        elif phase in ("carry", "lower"):
            cube_to_hand = hand - poses[cube, :3]
            position = poses[cube - 1, :3] + (0, 0, edge + _DROP_HEIGHT) + cube_to_hand

        if phase in ("descend", "lower"):
            position[:2] += np.random.default_rng(obs["__seed__"]).normal(0, self._aim_error, 2)
        else:
            position[2] = obs["objects"]["table_height"] + _TRAVEL_HEIGHT_EDGES * edge + grasp_distance(edge)
        return kinematics.point_down(position, yaw)


def _face_yaw(quaternion: np.ndarray) -> float:
    """Return the smallest turn about the vertical that lines the hand up with the faces of an upright cube."""
    x, y, _ = rotation(quaternion).apply((1, 0, 0))
    return float((np.arctan2(y, x) + _QUARTER_TURN / 2) % _QUARTER_TURN - _QUARTER_TURN / 2)
