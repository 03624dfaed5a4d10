"""Judging the blocks world: the goal and its settle gate, the stages and collisions.

The distances of a collision, a lift and a drop shrink with cubes of under 3 cm.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from robotrial.core.world import Evaluation
from robotrial.goals.batch import GoalBatch
from robotrial.goals.goal import Goal
from robotrial.goals.progress import conjunct_key
from robotrial.worlds.blocks import sizes
from robotrial.worlds.blocks.episodes.episode import MAX_BLOCKS, BlocksEpisode
from robotrial.worlds.blocks.physics.state import BlocksState
from robotrial.worlds.blocks.scoring.movable import movable_blocks
from robotrial.worlds.blocks.scoring.predicates import Predicates, within_angle
from robotrial.worlds.blocks.scoring.settling import Settling
from robotrial.worlds.blocks.workcell import TABLE_HALF_SIZE

SETTLED_SPEED, SETTLED_SPIN = 0.1, 0.5
COLLISION_DISTANCE, COLLISION_DEGREES = 0.02, 15.0
LIFT_HEIGHT = 0.02
DROP_HEIGHT, DROP_SPEED = 0.02, 0.3
"""A block is dropped if it falls this fast, this far below where it was last held."""


class Judge:
    def __init__(self, num_envs: int, predicates: Predicates) -> None:
        self._predicates = predicates
        self._goals: list[Goal | None] = [None] * num_envs
        self._named = np.full((num_envs, MAX_BLOCKS), -1)
        self._most_named = 0
        self._movable = np.zeros((num_envs, MAX_BLOCKS), dtype=bool)
        self._disturbed = np.zeros((num_envs, MAX_BLOCKS), dtype=bool)
        # Which blocks may move now, and where the others must stay.
        self._free = np.zeros((num_envs, MAX_BLOCKS), dtype=bool)
        self._commanded = np.zeros(num_envs, dtype=bool)
        self.settling = Settling(num_envs)
        self._rest_pos = np.zeros((num_envs, MAX_BLOCKS, 3))
        self._rest_quat = np.zeros((num_envs, MAX_BLOCKS, 4))
        self._start_pos = np.zeros((num_envs, MAX_BLOCKS, 3))
        self._held_height = np.zeros((num_envs, MAX_BLOCKS))
        self._steps, self._drop_step, self._collision_step = np.zeros((3, num_envs), dtype=np.int64)

    def reset(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode], state: BlocksState) -> None:
        goals = [episode.goal for episode in episodes]
        for slot, goal in zip(slots, goals, strict=True):
            self._goals[slot] = goal
        self._batch = GoalBatch(self._goals)
        conjuncts = self._batch.evaluate(partial(self._predicates.holds, state))
        self._named[slots], self._held_height[slots] = -1, np.nan
        self._steps[slots] = self._drop_step[slots] = self._collision_step[slots] = 0
        self._movable[slots] = self._disturbed[slots] = False
        for slot, episode, goal in zip(slots, episodes, goals, strict=True):
            positions = state.block_pos[slot, : len(episode.blocks)]
            self._movable[slot, movable_blocks(goal, conjuncts[slot], positions, episode.edge)] = True
            self._named[slot, : len(goal.blocks)] = goal.blocks
            self._most_named = max(self._most_named, len(goal.blocks))
        count = state.block_pos.shape[1]
        self._start_pos[slots, :count] = self._rest_pos[slots, :count] = state.block_pos[slots]
        self._rest_quat[slots, :count] = state.block_quat[slots]
        self._free[slots], self._commanded[slots] = self._movable[slots], False
        self.settling.reset(slots, episodes)

    def free_only(self, slot: int, block: int | None, state: BlocksState) -> None:
        """Let no other block move. Those that were free must stay where they are now."""
        free = np.flatnonzero(self._free[slot])
        self._rest_pos[slot, free] = state.block_pos[slot, free]
        self._rest_quat[slot, free] = state.block_quat[slot, free]
        self._free[slot], self._commanded[slot] = np.arange(MAX_BLOCKS) == block, True

    def progress(self, slot: int) -> tuple[int, int]:
        """The steps of a slot's trial so far, and the blocks that it has disturbed."""
        return int(self._steps[slot]), int(self._disturbed[slot].sum())

    def is_commanded(self, slot: int) -> bool:
        """Whether a high level's commands, and not the goal, decide which blocks may move."""
        return bool(self._commanded[slot])

    def collision_step(self, slot: int) -> int | None:
        """The step at which a slot's trial first disturbed a block."""
        return int(self._collision_step[slot]) or None

    def advance(self, slots: np.ndarray, state: BlocksState) -> None:
        """Note the drops and collisions of a step of these slots."""
        if len(unsettled := slots[self.settling.loose[slots].any(axis=1)]):
            self._follow_loose(unsettled, state)
        count, positions = state.block_pos.shape[1], state.block_pos[slots]
        distance = np.linalg.norm(positions - self._rest_pos[slots, :count], axis=-1)
        turned = ~within_angle(state.block_quat[slots], self._rest_quat[slots, :count], COLLISION_DEGREES)
        shrink = sizes.shrink(state.edge[slots, None])
        moved = ((distance > COLLISION_DISTANCE * shrink) | turned) & ~np.isnan(distance)
        self._disturbed[slots, :count] |= moved & ~self._free[slots, :count]
        held = np.where(state.grasped[slots], positions[..., 2], self._held_height[slots, :count])
        self._held_height[slots, :count] = held
        falling = (positions[..., 2] < held - DROP_HEIGHT * shrink) & (state.block_lin_vel[slots, :, 2] < -DROP_SPEED)
        self._steps[slots] += 1
        for first, now in ((self._drop_step, falling), (self._collision_step, self._disturbed[slots])):
            new = slots[now.any(axis=1) & (first[slots] == 0)]
            first[new] = self._steps[new]

    def report(self, slot: int, episode: BlocksEpisode) -> dict[str, Any]:
        (x, y, _), (half_x, half_y) = episode.table_top, TABLE_HALF_SIZE
        return {
            "dropped": bool(self._drop_step[slot]),
            "drop_step": int(self._drop_step[slot]) or None,
            "collision_step": self.collision_step(slot),
            "start_positions": [
                {"name": block.name, "x": round(block.position[0], 4), "y": round(block.position[1], 4), "target": free}
                for block, free in zip(episode.blocks, self._movable[slot].tolist(), strict=False)
            ],
            "table_bounds": [round(side, 4) for side in (x - half_x, x + half_x, y - half_y, y + half_y)],
        }

    def evaluate(self, state: BlocksState) -> Evaluation:
        conjuncts = self._batch.evaluate(partial(self._predicates.holds, state))
        speed, spin = self._of_named(state.block_lin_vel), self._of_named(state.block_ang_vel)
        settled = ~((speed > SETTLED_SPEED) | (spin > SETTLED_SPIN)).any(axis=1)
        released = state.hand_open
        success = (conjuncts != 0).all(axis=1) & settled & released
        stats = {conjunct_key(index): values for index, values in enumerate(conjuncts.T)}
        stats |= {"goal_success": success, "goal_blocks_settled": settled, "goal_gripper_open": released}
        stats["goal_finger_pos"] = state.finger
        for index in range(self._most_named):
            stats[f"goal_obj_{index}_lin_vel"], stats[f"goal_obj_{index}_ang_vel"] = (speed[:, index], spin[:, index])

        count = state.block_pos.shape[1]
        rise = state.block_pos[..., 2] - self._start_pos[:, :count, 2]
        raised = rise > LIFT_HEIGHT * sizes.shrink(state.edge[:, None])
        grasped = state.grasped & self._movable[:, :count]
        stages = {"grasped": grasped.any(axis=1), "lifted": (grasped & raised).any(axis=1)}
        return Evaluation(success, stats, stages, self._disturbed[:, :count].sum(axis=1))

    def _follow_loose(self, slots: np.ndarray, state: BlocksState) -> None:
        """A loose block must stay where it comes to rest, unless the goal then gives reason to move it."""
        rows, blocks = np.nonzero(self.settling.loose[slots])
        loose = slots[rows], blocks
        self._rest_pos[loose], self._rest_quat[loose] = state.block_pos[loose], state.block_quat[loose]
        self._start_pos[loose] = np.minimum(self._start_pos[loose], state.block_pos[loose])
        if not len(landed := self.settling.advance(slots, state)):
            return
        conjuncts = self._batch.evaluate(partial(self._predicates.holds, state))
        for slot in landed.tolist():
            goal, positions = self._goals[slot], state.block_pos[slot]
            assert goal is not None
            positions = positions[~np.isnan(positions[:, 0])]
            self._movable[slot, movable_blocks(goal, conjuncts[slot], positions, state.edge[slot])] = True
            self._free[slot] |= self._movable[slot] & ~self._commanded[slot]

    def _of_named(self, velocities: np.ndarray) -> np.ndarray:
        """The speed of each block that a slot's goal names, then NaN."""
        named = self._named[:, : self._most_named]
        return np.where(named >= 0, np.take_along_axis(np.linalg.norm(velocities, axis=-1), named, axis=1), np.nan)
