"""Judging the blocks world: the goal and its settle gate, the stages and collisions."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from robotrial.episodes.blocks.episode import MAX_BLOCKS, BlocksEpisode
from robotrial.goals.batch import GoalBatch
from robotrial.goals.goal import Goal
from robotrial.goals.progress import conjunct_key
from robotrial.worlds.base import Evaluation
from robotrial.worlds.blocks.movable import movable_blocks
from robotrial.worlds.blocks.predicates import Predicates, within_angle
from robotrial.worlds.blocks.state import FINGER_OPEN_BELOW, BlocksState

SETTLED_SPEED, SETTLED_SPIN = 0.1, 0.5
COLLISION_DISTANCE, COLLISION_DEGREES = 0.02, 15.0
LIFT_HEIGHT = 0.02


class Judge:
    def __init__(self, num_envs: int, predicates: Predicates) -> None:
        self._predicates = predicates
        self._goals: list[Goal | None] = [None] * num_envs
        self._named = np.full((num_envs, MAX_BLOCKS), -1)
        self._most_named = 0
        self._movable = np.zeros((num_envs, MAX_BLOCKS), dtype=bool)
        self._disturbed = np.zeros((num_envs, MAX_BLOCKS), dtype=bool)
        self._start_pos = np.zeros((num_envs, MAX_BLOCKS, 3))
        self._start_quat = np.zeros((num_envs, MAX_BLOCKS, 4))

    def reset(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode], state: BlocksState) -> None:
        goals = [episode.goal for episode in episodes]
        for slot, goal in zip(slots, goals, strict=True):
            self._goals[slot] = goal
        self._batch = GoalBatch(self._goals)
        conjuncts = self._batch.evaluate(partial(self._predicates.holds, state))
        self._named[slots] = -1
        self._movable[slots] = self._disturbed[slots] = False
        for slot, episode, goal in zip(slots, episodes, goals, strict=True):
            positions = state.block_pos[slot, : len(episode.blocks)]
            self._movable[slot, movable_blocks(goal, conjuncts[slot], positions, episode.edge)] = True
            self._named[slot, : len(goal.blocks)] = goal.blocks
            self._most_named = max(self._most_named, len(goal.blocks))
        count = state.block_pos.shape[1]
        self._start_pos[slots, :count] = state.block_pos[slots]
        self._start_quat[slots, :count] = state.block_quat[slots]

    def evaluate(self, state: BlocksState) -> Evaluation:
        conjuncts = self._batch.evaluate(partial(self._predicates.holds, state))
        speed, spin = self._of_named(state.block_lin_vel), self._of_named(state.block_ang_vel)
        settled = ~((speed > SETTLED_SPEED) | (spin > SETTLED_SPIN)).any(axis=1)
        released = state.finger < FINGER_OPEN_BELOW
        success = (conjuncts != 0).all(axis=1) & settled & released
        stats = {conjunct_key(index): values for index, values in enumerate(conjuncts.T)}
        stats |= {"goal_success": success, "goal_blocks_settled": settled, "goal_gripper_open": released}
        stats["goal_finger_pos"] = state.finger
        for index in range(self._most_named):
            stats[f"goal_obj_{index}_lin_vel"], stats[f"goal_obj_{index}_ang_vel"] = (speed[:, index], spin[:, index])

        count = state.block_pos.shape[1]
        shift, movable = state.block_pos - self._start_pos[:, :count], self._movable[:, :count]
        distance = np.linalg.norm(shift, axis=-1)
        turned = ~within_angle(state.block_quat, self._start_quat[:, :count], COLLISION_DEGREES)
        self._disturbed[:, :count] |= ((distance > COLLISION_DISTANCE) | turned) & ~movable & ~np.isnan(distance)
        grasped = state.grasped & movable
        stages = {"grasped": grasped.any(axis=1), "lifted": (grasped & (shift[..., 2] > LIFT_HEIGHT)).any(axis=1)}
        return Evaluation(success, stats, stages, self._disturbed[:, :count].sum(axis=1))

    def _of_named(self, velocities: np.ndarray) -> np.ndarray:
        """The speed of each block that a slot's goal names, then NaN."""
        named = self._named[:, : self._most_named]
        return np.where(named >= 0, np.take_along_axis(np.linalg.norm(velocities, axis=-1), named, axis=1), np.nan)
