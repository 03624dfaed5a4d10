"""A script for ALOHA's two tasks, and gym-aloha's own environment under lerobot's settings."""

from typing import Any

import gym_aloha
import gymnasium
import numpy as np

from examples.benchmarks.episode import Choice, Outcome, roll_out

_IDS = {"transfer_cube": "gym_aloha/AlohaTransferCube-v0", "insertion": "gym_aloha/AlohaInsertion-v0"}
_STEPS = {"lerobot": 400, "gym_aloha": 300}
_FIRST_SEED = 1000

# The arms face each other along x. Each is known by the direction in which it faces.
_LEFT = 1
_RIGHT = -1
_BASE_DISTANCE = 0.469
_MIDDLE_Y = 0.5
_SHOULDER_HEIGHT = 0.12705
_UPPER_ARM = np.hypot(0.05955, 0.3)
_UPPER_ARM_RISE = np.arctan2(0.3, 0.05955)
_FOREARM = 0.3
_WRIST_TO_FINGERTIPS = 0.21
_DOWN = np.pi / 2
_MAX_TURN = 0.06
"""How far a joint's target may lead the joint, in radians."""
_MISJUDGED = 0.3
"""A hand aims this share of the way from an object to the table's middle, so it misses those that lie far out."""
_OPEN = 1.0
_CLOSED = 0.0


def act(prompt: str, observation: Any, step: int) -> np.ndarray:
    """The 14 joint targets for one observation."""
    objects = observation["environment_state"]
    if prompt == "transfer_cube":
        goals = _hand_over(objects[:3], step)
    else:
        goals = _insert(objects[:3], objects[7:10], step)
    arms = np.split(observation["agent_pos"], 2)
    return np.concatenate([_approach(arm, goal) for arm, goal in zip(arms, goals, strict=True)]).astype(np.float32)


def play(choice: Choice, episodes: int) -> list[Outcome]:
    """Play a task's first episodes in one environment, which ends each at its success."""
    gymnasium.register_envs(gym_aloha)
    env = gymnasium.make(_IDS[choice.task], obs_type="pixels_agent_pos", max_episode_steps=_STEPS[choice.variant])
    physics = env.unwrapped._env.physics
    physics.render = lambda **_: np.zeros((480, 640, 3), np.uint8)  # The script reads none of the three pictures.

    def act_on_objects(observation: Any, step: int) -> np.ndarray:
        return act(choice.task, observation | {"environment_state": physics.data.qpos[16:].copy()}, step)

    seeds = range(_FIRST_SEED, _FIRST_SEED + episodes)
    return [roll_out(env, seed, act_on_objects, "is_success").at_goal() for seed in seeds]


def _hand_over(cube: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
    """The goals of both arms. The right one holds the cube up, and the left one takes it with its hand turned."""
    left_x = -0.12 if step < 230 else 0.0
    left = _joints(_LEFT, (left_x, _MIDDLE_Y, 0.25), 0.0, _OPEN if step < 280 else _CLOSED, roll=np.pi / 2)
    if step < 140:
        return left, _pick(_RIGHT, cube[0], cube[1], step)
    return left, _joints(_RIGHT, (0.0, _MIDDLE_Y, 0.25), 0.3, _CLOSED)


def _insert(peg: np.ndarray, socket: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
    """The goals of both arms. They pick the parts up at their outer ends, line them up, and bring them together."""
    if step < 140:
        return _pick(_LEFT, socket[0] - 0.02, socket[1], step), _pick(_RIGHT, peg[0] + 0.02, peg[1], step)
    half_gap = np.interp(step, (220, 320), (0.12, 0.055))
    left = _joints(_LEFT, (-half_gap, _MIDDLE_Y, 0.12), _DOWN, _CLOSED)
    return left, _joints(_RIGHT, (half_gap, _MIDDLE_Y, 0.133), _DOWN, _CLOSED)


def _pick(facing: int, x: float, y: float, step: int) -> np.ndarray:
    """Go above a place on the table, go down, and close the gripper."""
    height = np.interp(step, (60, 100), (0.12, 0.02))
    aimed_y = y + _MISJUDGED * (_MIDDLE_Y - y)
    return _joints(facing, (x, aimed_y, height), _DOWN, _OPEN if step < 115 else _CLOSED)


def _joints(facing: int, place: tuple[float, ...], pitch: float, gripper: float, roll: float = 0.0) -> np.ndarray:
    """An arm's 6 joints and gripper with its fingertips at `place`. A hand that points down opens along y."""
    x, y, z = place
    ahead = facing * x + _BASE_DISTANCE
    aside = facing * (y - _MIDDLE_Y)
    waist = np.arctan2(aside, ahead)

    wrist_out = np.hypot(ahead, aside) - _WRIST_TO_FINGERTIPS * np.cos(pitch)
    wrist_up = z - _SHOULDER_HEIGHT + _WRIST_TO_FINGERTIPS * np.sin(pitch)
    span = np.hypot(wrist_out, wrist_up)
    span_rise = np.arctan2(wrist_up, wrist_out)
    shoulder = _UPPER_ARM_RISE - span_rise - _angle_between(_UPPER_ARM, span, _FOREARM)
    forearm_pitch = _angle_between(_FOREARM, span, _UPPER_ARM) - span_rise
    return np.array([waist, shoulder, forearm_pitch - shoulder, 0, pitch - forearm_pitch, roll + waist, gripper])


def _angle_between(first: float, second: float, opposite: float) -> float:
    """The angle between two sides of a triangle."""
    cosine = (first**2 + second**2 - opposite**2) / (2 * first * second)
    return np.arccos(np.clip(cosine, -1, 1))


def _approach(arm: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """Targets that lead an arm toward its goal at a limited speed. The gripper goes there at once."""
    turn = goal[:6] - arm[:6]
    share = _MAX_TURN / max(np.abs(turn).max(), _MAX_TURN)
    return np.append(arm[:6] + share * turn, goal[6])
