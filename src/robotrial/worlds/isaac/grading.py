"""PDDL goals, graded on a scene's poses by the blocks world's predicates."""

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
    def __init__(self, num_envs: int, layout: Layout, predicates: Predicates) -> None:
        self.layout = layout
        self._predicates = replace(predicates, table_half_size=layout.table_half_size)
        self._goals: list[Goal | None] = [None] * num_envs
        self._named = np.zeros((num_envs, len(layout.blocks)), dtype=bool)

    def reset(self, slots: np.ndarray, episodes: Sequence[IsaacEpisode]) -> None:
        for slot, episode in zip(slots, episodes, strict=True):
            self._goals[slot] = episode.goal
            self._named[slot] = np.isin(range(len(self.layout.blocks)), episode.goal.blocks)
        self._batch = GoalBatch(self._goals)

    def grade(self, state: states.State, released: np.ndarray | None) -> dict[str, np.ndarray]:
        """The goal's stats. `released` says whether the grippers are open, if the task tells."""
        layout, count = self.layout, len(self._goals)
        poses, twists = states.block_poses(state, layout.blocks), states.block_velocities(state, layout.blocks)
        no_robot = np.empty((count, 0))
        blocks = BlocksState(
            joint_pos=no_robot,
            joint_vel=no_robot,
            block_pos=poses[..., :3],
            block_quat=poses[..., 3:],
            block_lin_vel=twists[..., :3],
            block_ang_vel=twists[..., 3:],
            edge=np.full(count, layout.edge),
            table_top=np.tile(layout.table_top, (count, 1)),
        )
        conjuncts = self._batch.evaluate(partial(self._predicates.holds, blocks))
        speed, spin = np.linalg.norm(blocks.block_lin_vel, axis=-1), np.linalg.norm(blocks.block_ang_vel, axis=-1)
        gates = {"goal_blocks_settled": ~(((speed > SETTLED_SPEED) | (spin > SETTLED_SPIN)) & self._named).any(axis=1)}
        if released is not None:
            gates["goal_gripper_open"] = released > 0
        success = (conjuncts != 0).all(axis=1) & np.all(list(gates.values()), axis=0)
        return {conjunct_key(i): values for i, values in enumerate(conjuncts.T)} | gates | {"goal_success": success}
