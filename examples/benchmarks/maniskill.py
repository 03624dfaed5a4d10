"""A script for ManiSkill's tasks, and the evaluation on the CPU that ManiSkill's manual gives.

The script picks, pushes and pulls the cube. In the other tasks it only waves, which still earns a dense reward.
"""

from typing import Any

import gymnasium
import numpy as np
from mani_skill.utils.wrappers import CPUGymWrapper
from scipy.spatial.transform import Rotation

from examples.benchmarks.episode import Choice, Outcome, roll_out

_SOLVED = ("PickCube-v1", "PushCube-v1", "PullCube-v1")
_WIDTHS = {"PickCubeSO100-v1": 6, "PushT-v1": 7, "TwoRobotPickCube-v1": 16, "TwoRobotStackCube-v1": 16}
"""The width of an action, where it is not the 8 of one Panda."""
_PANDA = (
    (0, 0, 0.333),
    (0, -90, 0),
    (0, 90, 0.316),
    (0.0825, 90, 0),
    (-0.0825, -90, 0.384),
    (0, 90, 0),
    (0.088, 90, 0),
)
"""For each joint, its modified Denavit-Hartenberg parameters a, alpha in degrees, and d."""
_LAST_JOINT_TO_FINGERTIPS = 0.2104
_MAX_TURN = 0.1
"""The radians by which an action of 1 turns a joint's target."""
_JOINT_VALUES = 18
"""A state begins with the positions and velocities of the Panda's 9 joints."""
_ABOVE = np.array([0, 0, 0.06])
_OPEN = 1.0
_CLOSED = -1.0


def act(prompt: str, observation: Any, step: int) -> np.ndarray:
    """The action for one observation: a turn of each joint, and the gripper."""
    state = observation["environment_state"]
    if prompt not in _SOLVED:
        phases = np.arange(_WIDTHS.get(prompt, 8))
        return np.sin(0.2 * step + phases + state.sum()).astype(np.float32)

    shift, gripper = _plan(prompt, state[_JOINT_VALUES:], step)
    turns = np.linalg.pinv(_jacobian(state[:7])) @ np.append(shift, np.zeros(3))
    turns /= max(_MAX_TURN, np.abs(turns).max())
    return np.append(turns, gripper).astype(np.float32)


def play(choice: Choice, episodes: int) -> list[Outcome]:
    """Play a task's first episodes in one environment, each to its step limit."""
    env_id = f"{choice.task}-v1"
    env = gymnasium.make(env_id, obs_mode="state", reconfiguration_freq=1, render_backend="cpu")
    env = CPUGymWrapper(env, ignore_terminations=True)

    def act_on_state(state: np.ndarray, step: int) -> Any:
        row = act(env_id, {"environment_state": state}, step)
        return gymnasium.spaces.unflatten(env.action_space, row)

    rollouts = [roll_out(env, seed, act_on_state, "success") for seed in range(episodes)]
    env.close()
    if choice.variant == "success_at_end":
        return [rollout.at_last_step() for rollout in rollouts]
    return [rollout.at_goal() for rollout in rollouts]


def _plan(env_id: str, extra: np.ndarray, step: int) -> tuple[np.ndarray, float]:
    """The hand's shift, and the gripper."""
    if env_id == "PickCube-v1":
        extra = extra[1:]  # Its first value says whether the cube is grasped.
    hand = extra[:3]
    goal = extra[7:10]
    cube = extra[10:13]

    if env_id == "PickCube-v1":
        if step < 8:
            return cube + _ABOVE - hand, _OPEN
        if step < 20:
            return cube - hand, _OPEN if step < 16 else _CLOSED
        return goal - cube, _CLOSED

    to_goal = (goal - cube) * [1, 1, 0]
    behind = cube - 0.05 * to_goal / np.linalg.norm(to_goal)
    if step < 10:
        return behind + _ABOVE - hand, _CLOSED
    if step < 18:
        return behind - hand, _CLOSED
    return 0.35 * to_goal, _CLOSED


def _jacobian(joints: np.ndarray) -> np.ndarray:
    """(6, 7): how the fingertips move and turn with each joint."""
    place = np.zeros(3)
    frame = Rotation.identity()
    places = []
    axes = []
    for (a, alpha, d), angle in zip(_PANDA, joints, strict=True):
        place = place + frame.apply([a, 0, 0])
        frame = frame * Rotation.from_euler("XZ", [np.radians(alpha), angle])
        axis = frame.apply([0, 0, 1])
        place = place + d * axis
        places.append(place)
        axes.append(axis)

    fingertips = place + _LAST_JOINT_TO_FINGERTIPS * axes[-1]
    return np.hstack([np.cross(axes, fingertips - np.array(places)), axes]).T
