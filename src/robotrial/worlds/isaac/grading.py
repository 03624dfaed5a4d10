"""Grading PDDL goals on the poses in an Isaac Lab scene, with the predicates of the blocks world."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from robotrial.goals.batch import GoalBatch
from robotrial.goals.goal import Goal
from robotrial.goals.progress import conjunct_key
from robotrial.worlds.blocks.physics.state import BlocksState
from robotrial.worlds.blocks.scoring.judge import SETTLED_SPEED, SETTLED_SPIN
from robotrial.worlds.blocks.scoring.predicates import Predicates
from robotrial.worlds.isaac import states
from robotrial.worlds.isaac.episodes import IsaacEpisode
from robotrial.worlds.isaac.layout import Layout


class Grader:
    """Grades the goal of every slot.

    A slot succeeds when all parts of its goal hold, the goal's blocks are at rest, and the gripper is open.

    Attributes:
        layout: The scene's cubes and table.
    """

    def __init__(self, num_envs: int, layout: Layout, predicates: Predicates) -> None:
        self.layout = layout
        self._num_envs = num_envs
        self._predicates = replace(predicates, table_half_size=layout.table_half_size)
        self._goals: list[Goal | None] = [None] * num_envs
        self._is_goal_block = np.zeros((num_envs, len(layout.blocks)), dtype=bool)

    def reset(self, slots: np.ndarray, episodes: Sequence[IsaacEpisode]) -> None:
        """Give these slots the goals of their new episodes."""
        block_numbers = range(len(self.layout.blocks))
        for slot, episode in zip(slots, episodes, strict=True):
            goal = episode.goal
            self._goals[slot] = goal
            self._is_goal_block[slot] = np.isin(block_numbers, goal.blocks)
        self._goal_batch = GoalBatch(self._goals)

    def grade(self, state: states.State, released: np.ndarray | None) -> dict[str, np.ndarray]:
        """Grade all slots.

        Args:
            state: The scene's present state.
            released: (slots,): whether each gripper is open. `None` if the task does not say, and it is not required.

        Returns:
            (slots,) arrays by name: one for each part of the goal, one for each further condition, and `goal_success`.
        """
        blocks = self._blocks_state(state)
        conjuncts = self._goal_batch.evaluate(partial(self._predicates.holds, blocks))
        stats = {conjunct_key(number): values for number, values in enumerate(conjuncts.T)}
        success = (conjuncts != 0).all(axis=1)

        stats["goal_blocks_settled"] = self._are_settled(blocks)
        success &= stats["goal_blocks_settled"]
        if released is not None:
            stats["goal_gripper_open"] = released > 0
            success &= stats["goal_gripper_open"]

        stats["goal_success"] = success
        return stats

    def _blocks_state(self, state: states.State) -> BlocksState:
        """The scene's cubes and table as a state of the blocks world, without a robot."""
        layout = self.layout
        poses = states.block_poses(state, layout.blocks)
        velocities = states.block_velocities(state, layout.blocks)
        no_joints = np.empty((self._num_envs, 0))
        return BlocksState(
            joint_pos=no_joints,
            joint_vel=no_joints,
            block_pos=poses[..., :3],
            block_quat=poses[..., 3:],
            block_lin_vel=velocities[..., :3],
            block_ang_vel=velocities[..., 3:],
            edge=np.full(self._num_envs, layout.edge),
            table_top=np.tile(layout.table_top, (self._num_envs, 1)),
        )

    def _are_settled(self, blocks: BlocksState) -> np.ndarray:
        """(slots,): whether all blocks that the goal names are at rest."""
        speed = np.linalg.norm(blocks.block_lin_vel, axis=-1)
        spin = np.linalg.norm(blocks.block_ang_vel, axis=-1)
        is_moving = (speed > SETTLED_SPEED) | (spin > SETTLED_SPIN)
        return ~(is_moving & self._is_goal_block).any(axis=1)
