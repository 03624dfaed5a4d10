"""Each command of a high level as a goal of its own: which block it means, and whether it was carried out."""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from robotrial.core.commands import PICK, PIXEL_TOLERANCE, PLACE, PLACE_ON_TABLE, Command
from robotrial.worlds.blocks import sizes, workcell
from robotrial.worlds.blocks.cameras import pointing
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.oracle.orientations import AFTER, nearest
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.physics.state import BlocksState
from robotrial.worlds.blocks.scoring.judge import LIFT_HEIGHT, SETTLED_SPEED, SETTLED_SPIN, Judge
from robotrial.worlds.blocks.scoring.predicates import Predicates, stacked_pairs, top_of_tower

_HELD_WITHIN = 0.1
_NONE = -1
_ON, _ON_TABLE, _ORIENTED = range(3)
_PREDICATES = ("on", "on_table", "ori_of")


@dataclass
class _Attempt:
    command: Command
    block: int
    start_step: int
    disturbed_before: int
    from_block: bool
    support: int = _NONE
    reached: bool = False


class SubGoals:
    """An attempt lasts until the next begins. A pick may also be reached during the place that follows it."""

    def __init__(self, num_envs: int, predicates: Predicates, judge: Judge, count_collisions: bool) -> None:
        self._predicates, self._judge, self._count_collisions = predicates, judge, count_collisions
        self._episodes: dict[int, BlocksEpisode] = {}
        self._attempts: dict[int, list[_Attempt]] = {}
        self._commands: dict[int, Command] = {}
        self._picks: dict[int, _Attempt] = {}
        # What is still awaited: a block above a height, and a predicate of a block that has been let go.
        self._lifting, self._awaited, self._subject, self._other = np.full((4, num_envs), _NONE)
        self._height = np.zeros(num_envs)

    def reset(self, slots: np.ndarray) -> None:
        self._lifting[slots] = self._awaited[slots] = _NONE
        for slot in slots.tolist():
            for by_slot in (self._episodes, self._attempts, self._commands, self._picks):
                by_slot.pop(slot, None)

    def announce(self, slot: int, episode: BlocksEpisode, state: BlocksState, command: Command, anew: bool) -> None:
        """A command that means no block changes nothing, except that the goal no longer frees any."""
        if slot not in self._attempts:
            self._episodes[slot], self._attempts[slot] = episode, []
            self._judge.free_only(slot, None, state)
        if not anew and command == self._commands.get(slot):  # By now the block may have left the point.
            return
        self._commands[slot] = command
        positions, attempts = state.block_pos[slot, : len(episode.blocks)], self._attempts[slot]
        block = self._block_meant(slot, state, command, positions)
        if block is None:
            return
        support = _support(episode, positions, command, block) if command.skill == PLACE else _NONE
        if support is None:
            return
        if anew or not attempts or (attempts[-1].command.skill, attempts[-1].block) != (command.skill, block):
            from_block = block in dict(stacked_pairs(positions, episode.edge))
            attempts.append(_Attempt(command, block, *self._judge.progress(slot), from_block, support))
            self._judge.free_only(slot, block, state)
            self._await(slot, attempts[-1], state)
        elif self._awaited[slot] in (_ON, _ON_TABLE):
            attempts[-1].command, attempts[-1].support, self._other[slot] = command, support, support

    def advance(self, slots: np.ndarray, state: BlocksState) -> None:
        if self._attempts:
            hand_open = state.hand_open[slots]
            self._check_picks(slots[(self._lifting[slots] != _NONE) & ~hand_open], state)
            self._check_rest(slots[(self._awaited[slots] != _NONE) & hand_open], state)

    def report(self, slot: int) -> dict[str, Any]:
        if slot not in self._attempts:
            return {}
        attempts = self._attempts[slot]
        ends = [*((attempt.start_step, attempt.disturbed_before) for attempt in attempts), self._judge.progress(slot)]
        goals = [self._describe(slot, attempt, *end) for attempt, end in zip(attempts, ends[1:], strict=True)]
        record: dict[str, Any] = {"sub_goals": goals}
        for variant in ("", "_ignore_collision") if self._count_collisions else ("",):
            record[f"sub_goal_success{variant}"] = flags = [goal[f"success{variant}"] for goal in goals]
            kinds = [goal["skill"].split()[0] for goal in goals]
            for kind in dict.fromkeys(kinds):
                own = [flag for flag, other in zip(flags, kinds, strict=True) if other == kind]
                record[f"sub_goal_success_{kind}{variant}"] = fmean(own)
        return record

    def _block_meant(self, slot: int, state: BlocksState, command: Command, positions: np.ndarray) -> int | None:
        if command.skill not in (PLACE, PLACE_ON_TABLE):
            return pointing.block_at(self._episodes[slot], positions, command.point) if command.point else None
        picked = self._picks[slot].block if slot in self._picks else None
        return next(iter(np.flatnonzero(state.grasped[slot]).tolist()), picked)

    def _await(self, slot: int, attempt: _Attempt, state: BlocksState) -> None:
        skill, block = attempt.command.skill, attempt.block
        self._subject[slot] = block
        if skill in AFTER or self._lifting[slot] != block:
            self._lifting[slot] = _NONE
        if skill == PICK:
            self._picks[slot], self._lifting[slot], self._awaited[slot] = attempt, block, _NONE
            self._height[slot] = state.block_pos[slot, block, 2] + LIFT_HEIGHT * sizes.shrink(state.edge[slot])
        elif skill in AFTER:
            start = nearest(workcell.rotation(state.block_quat[slot, block]).as_matrix())
            self._awaited[slot], self._other[slot] = _ORIENTED, AFTER[skill][start]
        else:
            self._awaited[slot], self._other[slot] = _ON if skill == PLACE else _ON_TABLE, attempt.support

    def _check_picks(self, slots: np.ndarray, state: BlocksState) -> None:
        if not len(slots):
            return
        positions, (hand, axes) = state.block_pos[slots, self._lifting[slots]], state.hand_pose
        pads = hand[slots] + kinematics.pad_depth(state.finger[slots])[:, None] * axes[slots, :, 2]
        held = (positions[:, 2] > self._height[slots]) & (np.linalg.norm(positions - pads, axis=1) < _HELD_WITHIN)
        for slot in slots[held].tolist():
            self._picks[slot].reached, self._lifting[slot] = True, _NONE

    def _check_rest(self, slots: np.ndarray, state: BlocksState) -> None:
        for kind in set(self._awaited[slots].tolist()):
            own = slots[self._awaited[slots] == kind]
            blocks = self._subject[own]
            holds = self._predicates.holds(state, _PREDICATES[kind], own, blocks, self._other[own])
            holds &= np.linalg.norm(state.block_lin_vel[own, blocks], axis=1) <= SETTLED_SPEED
            holds &= np.linalg.norm(state.block_ang_vel[own, blocks], axis=1) <= SETTLED_SPIN
            for slot in own[holds].tolist():
                attempt = self._attempts[slot][-1]
                if kind != _ON_TABLE or self._is_at_point(slot, attempt, state):
                    attempt.reached, self._awaited[slot] = True, _NONE

    def _is_at_point(self, slot: int, attempt: _Attempt, state: BlocksState) -> bool:
        pixel = pointing.pixel_of(self._episodes[slot], state.block_pos[slot, attempt.block])
        return math.dist(pixel, attempt.command.point or pixel) <= PIXEL_TOLERANCE

    def _describe(self, slot: int, attempt: _Attempt, end_step: int, disturbed: int) -> dict[str, Any]:
        blocks, skill = self._episodes[slot].blocks, attempt.command.skill
        (verb, *rest), block = skill.split(), blocks[attempt.block].name
        if verb == PLACE:
            rest = ["on", blocks[attempt.support].name if skill == PLACE else "workspace_table"]
        goal: dict[str, Any] = {"name": " ".join([verb, block, *rest]), "skill": skill, "block": block}
        goal |= {"from_block": attempt.from_block} if skill == PICK else {}
        goal |= {"start_step": attempt.start_step, "end_step": end_step, "success": attempt.reached}
        if self._count_collisions:
            clean = disturbed == attempt.disturbed_before
            goal |= {"success": attempt.reached and clean, "success_ignore_collision": attempt.reached}
        return goal


def _support(episode: BlocksEpisode, positions: np.ndarray, command: Command, held: int) -> int | None:
    """The top of the tower that the command points at."""
    block = pointing.block_at(episode, positions, command.point, ignored=held) if command.point else None
    return None if block is None else top_of_tower(positions, episode.edge, block, held)
