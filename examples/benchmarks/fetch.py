"""A script for the Fetch tasks, and the loop of HER's baselines."""

from typing import Any

import gymnasium
import gymnasium_robotics
import numpy as np

from examples.benchmarks.episode import Choice, Outcome, roll_out

_IDS = {
    "reach": "FetchReach-v4",
    "push": "FetchPush-v4",
    "slide": "FetchSlide-v4",
    "pick_and_place": "FetchPickAndPlace-v4",
}
_OPEN = 1.0
_CLOSED = -1.0
_GAIN = 12.0
_CLOSE_ENOUGH = 0.04
_STRIKE = 0.1
_ABOVE = np.array([0, 0, 0.07])


def act(prompt: str, observation: Any, step: int) -> np.ndarray:
    """The action for one observation: the hand's velocity, and the gripper."""
    hand = observation["observation"][:3]
    block = observation["achieved_goal"]
    goal = observation["desired_goal"]
    if prompt == "reach":
        return _move(goal - hand, _CLOSED)
    if prompt == "pick_and_place":
        return _pick_and_place(hand, block, goal, step)

    to_goal = (goal - block) * [1, 1, 0]
    distance = np.linalg.norm(to_goal)
    direction = to_goal / max(distance, 1e-6)
    behind = block - 0.06 * direction
    if step < 3:
        return _move(_ABOVE, _CLOSED)
    if step < 11:
        return _move(behind + _ABOVE - hand, _CLOSED)
    if step < 17:
        return _move(behind - hand, _CLOSED)
    if distance < _CLOSE_ENOUGH:
        return _move(np.zeros(3), _CLOSED)
    if prompt == "slide":
        speed = _STRIKE * np.sqrt(distance) if step < 22 else 0.0
        return _move(speed * direction, _CLOSED)
    contact = block - 0.04 * direction
    return _move(contact + min(distance, 0.03) * direction - hand, _CLOSED)


def play(choice: Choice, episodes: int) -> list[Outcome]:
    """Play a task's first episodes in one environment. The last step decides."""
    gymnasium.register_envs(gymnasium_robotics)
    env = gymnasium.make(_IDS[choice.task])
    rollouts = [roll_out(env, seed, lambda *seen: act(choice.task, *seen), "is_success") for seed in range(episodes)]
    return [rollout.at_last_step() for rollout in rollouts]


def _pick_and_place(hand: np.ndarray, block: np.ndarray, goal: np.ndarray, step: int) -> np.ndarray:
    if step < 8:
        return _move(block + _ABOVE - hand, _OPEN)
    if step < 14:
        return _move(block - hand, _OPEN)
    if step < 18:
        return _move(block - hand, _CLOSED)
    return _move(goal - block, _CLOSED)


def _move(offset: np.ndarray, gripper: float) -> np.ndarray:
    velocity = np.clip(_GAIN * offset, -1, 1)
    return np.append(velocity, gripper).astype(np.float32)
