"""Scoring trials in the blocks world: the goal, the stages, drops and collisions.

A trial succeeds when its goal holds, the blocks that the goal names are still, and the gripper has let go. A collision
is any motion of a block that had no reason to move. The distances of a collision, a lift and a drop shrink with cubes
of under 3 cm.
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
from robotrial.worlds.blocks.per_slot import PerSlot
from robotrial.worlds.blocks.physics.state import BlocksState
from robotrial.worlds.blocks.scoring.movable import movable_blocks
from robotrial.worlds.blocks.scoring.predicates import Predicates, within_angle
from robotrial.worlds.blocks.scoring.push_stages import PushStages
from robotrial.worlds.blocks.scoring.releases import Releases
from robotrial.worlds.blocks.scoring.settling import Settling
from robotrial.worlds.blocks.workcell import TABLE_HALF_SIZE

# The fastest that a block of the goal may move at the moment of success.
SETTLED_SPEED = 0.1  # m/s
SETTLED_SPIN = 0.5  # rad/s

# A block that must stay in place is disturbed if it moves or turns by more than this.
COLLISION_DISTANCE = 0.02  # m
COLLISION_DEGREES = 15.0

# A grasped block is lifted once it is this far above where it started.
LIFT_HEIGHT = 0.02  # m

# A block is dropped if it falls this fast, this far below where it was last held.
DROP_HEIGHT = 0.02  # m
DROP_SPEED = 0.3  # m/s

_NO_BLOCK = -1
_NEVER = 0
"""The step of an event that has not happened. Steps count from 1."""


class Judge(PerSlot):
    """Scores the trials of all slots. The world calls `reset` when trials begin, and `advance` after every step.

    Each step is worked out for all slots, in arrays of Fortran order. NumPy then loops along the slots, which is
    several times faster than along three coordinates, or than picking rows first.

    Attributes:
        settling: Tracks the blocks that have not come to rest yet, after a captured start or a shove.
        releases: Tracks the blocks that have been set down. A fall of one of these is a topple.
    """

    _not_in_snapshots = ("_predicates", "_goals", "_goal_batch", "_most_goal_blocks")

    def __init__(self, num_envs: int, predicates: Predicates) -> None:
        per_block = (num_envs, MAX_BLOCKS)
        self.settling = Settling(num_envs)
        self.releases = Releases(num_envs)
        self._push_stages = PushStages(num_envs)
        self._predicates = predicates

        # The goals, and the blocks that each names.
        self._goals: list[Goal | None] = [None] * num_envs
        self._goal_blocks = np.full(per_block, _NO_BLOCK, order="F")
        self._most_goal_blocks = 0

        # A block is movable if the goal gives reason to move it. It is free if it may move now. The two are the same
        # until a high level gives commands, each of which frees its own block alone.
        self._movable = np.zeros(per_block, dtype=bool, order="F")
        self._free = np.zeros(per_block, dtype=bool, order="F")
        self._commanded = np.zeros(num_envs, dtype=bool)

        # Where the blocks that are not free must stay, and which of them did not.
        self._rest_pos = np.zeros((*per_block, 3), order="F")
        self._rest_quat = np.zeros((*per_block, 4), order="F")
        self._disturbed = np.zeros(per_block, dtype=bool, order="F")

        # The heights from which lifts and drops are measured.
        self._start_height = np.zeros(per_block, order="F")
        self._last_held_height = np.zeros(per_block, order="F")

        self._steps = np.zeros(num_envs, dtype=np.int64)
        self._drop_step = np.full(num_envs, _NEVER, dtype=np.int64)
        self._topple_step = np.full(num_envs, _NEVER, dtype=np.int64)
        self._collision_step = np.full(num_envs, _NEVER, dtype=np.int64)

    def reset(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode], state: BlocksState) -> None:
        """Begin a trial in each of the slots. `state` already shows their scenes."""
        self._set_goals(slots, [episode.goal for episode in episodes])
        self.settling.reset(slots, episodes)

        conjuncts = self._conjuncts(state)
        self._movable[slots] = False
        for slot, episode in zip(slots, episodes, strict=True):
            positions = state.block_pos[slot, : len(episode.blocks)]
            self._mark_movable(slot, conjuncts[slot], positions, episode.edge)
        self._free[slots] = self._movable[slots]
        self._commanded[slots] = False
        self._push_stages.reset(slots, episodes, state, self._movable)

        capacity = state.block_pos.shape[1]
        self._rest_pos[slots, :capacity] = state.block_pos[slots]
        self._rest_quat[slots, :capacity] = state.block_quat[slots]
        self._disturbed[slots] = False
        self._start_height[slots, :capacity] = state.block_pos[slots, :, 2]
        self._last_held_height[slots] = np.nan

        self._steps[slots] = 0
        self._drop_step[slots] = _NEVER
        self._topple_step[slots] = _NEVER
        self._collision_step[slots] = _NEVER

    def advance(self, slots: np.ndarray, state: BlocksState) -> None:
        """Note the drops and collisions of the step that these slots have just taken."""
        if self.settling.loose.any():
            self._follow_loose_blocks(slots[self.settling.loose[slots].any(axis=1)], state)

        has_stepped = np.zeros(len(self._steps), dtype=bool)
        has_stepped[slots] = True
        self._steps += has_stepped

        positions = np.asfortranarray(state.block_pos)
        shrink = sizes.shrink(state.edge[:, None])
        self._note_collisions(has_stepped, state, positions, shrink)
        self._note_drops(has_stepped, state, positions[..., 2], shrink)

    def evaluate(self, state: BlocksState) -> Evaluation:
        """The success, the goal's metrics, the stages and the number of disturbed blocks of every slot."""
        conjuncts = self._conjuncts(state)
        speeds = self._goal_block_speeds(state.block_lin_vel)
        spins = self._goal_block_speeds(state.block_ang_vel)
        moving = (speeds > SETTLED_SPEED) | (spins > SETTLED_SPIN)
        settled = ~moving.any(axis=1)
        goal_holds = (conjuncts != 0).all(axis=1)  # The NaN past a goal's last conjunct passes.
        success = goal_holds & settled & state.hand_open

        stats = {conjunct_key(index): values for index, values in enumerate(conjuncts.T)}
        stats["goal_success"] = success
        stats["goal_blocks_settled"] = settled
        stats["goal_gripper_open"] = state.hand_open
        stats["goal_finger_pos"] = state.finger
        for index in range(self._most_goal_blocks):
            stats[f"goal_obj_{index}_lin_vel"] = speeds[:, index]
            stats[f"goal_obj_{index}_ang_vel"] = spins[:, index]

        capacity = state.block_pos.shape[1]
        disturbed_count = self._disturbed[:, :capacity].sum(axis=1)
        stages = self._push_stages.replacing(self._stages(state), state)
        return Evaluation(success, stats, stages, disturbed_count)

    def free_only(self, slot: int, block: int | None, state: BlocksState) -> None:
        """Let only this block move, or none. Those that were free must stay where they are now."""
        was_free = np.flatnonzero(self._free[slot])
        self._rest_pos[slot, was_free] = state.block_pos[slot, was_free]
        self._rest_quat[slot, was_free] = state.block_quat[slot, was_free]

        self._free[slot] = False
        if block is not None:
            self._free[slot, block] = True
        self._commanded[slot] = True

    def excuse(self, slot: int, blocks: list[int]) -> None:
        """Hold nothing that these blocks do against a slot's trial, until each has come to rest."""
        self.settling.loose[slot, blocks] = True
        self._last_held_height[slot, blocks] = np.nan

    def progress(self, slot: int) -> tuple[int, int]:
        """How many steps a slot's trial has taken so far, and how many blocks it has disturbed."""
        return int(self._steps[slot]), int(self._disturbed[slot].sum())

    def is_commanded(self, slot: int) -> bool:
        """Whether a high level's commands, and not the goal, decide which blocks may move."""
        return bool(self._commanded[slot])

    def collision_step(self, slot: int) -> int | None:
        """The step at which a slot's trial first disturbed a block, or `None`."""
        return _step_or_none(self._collision_step[slot])

    def report(self, slot: int, episode: BlocksEpisode) -> dict[str, Any]:
        """The keys of a trial's record about drops, collisions and where the blocks started."""
        start_positions = []
        for index, block in enumerate(episode.blocks):
            x, y, _ = block.position
            is_target = bool(self._movable[slot, index])
            start_positions.append({"name": block.name, "x": round(x, 4), "y": round(y, 4), "target": is_target})

        table_x, table_y, _ = episode.table_top
        half_x, half_y = TABLE_HALF_SIZE
        table_bounds = (table_x - half_x, table_x + half_x, table_y - half_y, table_y + half_y)

        drop_step = _step_or_none(self._drop_step[slot])
        topple_step = _step_or_none(self._topple_step[slot])
        return {
            "dropped": drop_step is not None,
            "drop_step": drop_step,
            "toppled": topple_step is not None,
            "topple_step": topple_step,
            "collision_step": self.collision_step(slot),
            "start_positions": start_positions,
            "table_bounds": [round(bound, 4) for bound in table_bounds],
        }

    def _set_goals(self, slots: np.ndarray, goals: Sequence[Goal]) -> None:
        self._goal_blocks[slots] = _NO_BLOCK
        for slot, goal in zip(slots, goals, strict=True):
            self._goals[slot] = goal
            self._goal_blocks[slot, : len(goal.blocks)] = goal.blocks
            self._most_goal_blocks = max(self._most_goal_blocks, len(goal.blocks))
        self._goal_batch = GoalBatch(self._goals)

    def _conjuncts(self, state: BlocksState) -> np.ndarray:
        """(slots, conjuncts): 1 where a conjunct holds, 0 where it does not, NaN past a goal's last one."""
        return self._goal_batch.evaluate(partial(self._predicates.holds, state))

    def _mark_movable(self, slot: int, conjuncts: np.ndarray, positions: np.ndarray, edge: float) -> None:
        goal = self._goals[slot]
        assert goal is not None
        self._movable[slot, movable_blocks(goal, conjuncts, positions, edge)] = True

    def _follow_loose_blocks(self, slots: np.ndarray, state: BlocksState) -> None:
        """A loose block must stay where it comes to rest, unless the goal then gives reason to move it."""
        rows, blocks = np.nonzero(self.settling.loose[slots])
        loose = (slots[rows], blocks)
        self._rest_pos[loose] = state.block_pos[loose]
        self._rest_quat[loose] = state.block_quat[loose]
        self._start_height[loose] = np.minimum(self._start_height[loose], state.block_pos[loose][:, 2])

        landed_slots = self.settling.advance(slots, state)
        if not len(landed_slots):
            return
        conjuncts = self._conjuncts(state)
        for slot in landed_slots.tolist():
            in_scene = ~np.isnan(state.block_pos[slot, :, 0])
            self._mark_movable(slot, conjuncts[slot], state.block_pos[slot, in_scene], state.edge[slot])
            if not self._commanded[slot]:
                self._free[slot] |= self._movable[slot]

    def _note_collisions(
        self, has_stepped: np.ndarray, state: BlocksState, positions: np.ndarray, shrink: np.ndarray
    ) -> None:
        capacity = positions.shape[1]
        distances = np.linalg.norm(positions - self._rest_pos[:, :capacity], axis=-1)
        shifted = distances > COLLISION_DISTANCE * shrink
        quaternions = np.asfortranarray(state.block_quat)
        turned = ~within_angle(quaternions, self._rest_quat[:, :capacity], COLLISION_DEGREES)
        must_stay = ~np.isnan(distances) & ~self._free[:, :capacity]

        self._disturbed[:, :capacity] |= (shifted | turned) & must_stay & has_stepped[:, None]
        self._note_first_step(self._collision_step, has_stepped & self._disturbed[:, :capacity].any(axis=1))

    def _note_drops(self, has_stepped: np.ndarray, state: BlocksState, heights: np.ndarray, shrink: np.ndarray) -> None:
        held_heights = self._last_held_height[:, : heights.shape[1]]
        np.copyto(held_heights, heights, where=state.held & has_stepped[:, None])

        is_below = heights < held_heights - DROP_HEIGHT * shrink
        if not is_below.any():
            return
        is_dropping = is_below & (state.block_lin_vel[..., 2] < -DROP_SPEED)
        self._note_first_step(self._drop_step, has_stepped & is_dropping.any(axis=1))

        # A block that rolls over an edge may reach the table without the speed of a drop.
        set_down_heights = self.releases.set_down_heights[:, : heights.shape[1]]
        has_sunk = is_below & (heights < set_down_heights - DROP_HEIGHT * shrink)
        is_toppling = has_sunk | (is_dropping & ~np.isnan(set_down_heights))
        self._note_first_step(self._topple_step, has_stepped & is_toppling.any(axis=1))

    def _note_first_step(self, first_steps: np.ndarray, happening: np.ndarray) -> None:
        """Write the present step into `first_steps`, for the slots in which an event happens for the first time."""
        np.copyto(first_steps, self._steps, where=happening & (first_steps == _NEVER))

    def _stages(self, state: BlocksState) -> dict[str, np.ndarray]:
        """For each slot, whether a movable block is grasped, and whether it is also lifted."""
        capacity = state.block_pos.shape[1]
        rise = np.asfortranarray(state.block_pos[..., 2]) - self._start_height[:, :capacity]
        raised = rise > LIFT_HEIGHT * sizes.shrink(state.edge[:, None])
        grasped = state.held & self._movable[:, :capacity]
        return {"grasped": grasped.any(axis=1), "lifted": (grasped & raised).any(axis=1)}

    def _goal_block_speeds(self, velocities: np.ndarray) -> np.ndarray:
        """(slots, most goal blocks): the speed of each block that a slot's goal names, then NaN."""
        goal_blocks = self._goal_blocks[:, : self._most_goal_blocks]
        speeds = np.linalg.norm(np.asfortranarray(velocities), axis=-1)
        slots = np.arange(len(speeds))[:, None]
        return np.where(goal_blocks != _NO_BLOCK, speeds[slots, goal_blocks], np.nan)


def _step_or_none(step: np.integer) -> int | None:
    if step == _NEVER:
        return None
    return int(step)
