"""Each command of a high level as a goal of its own: which block it means, and whether it was carried out."""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from robotrial.core.commands import PICK, PIXEL_TOLERANCE, PLACE, PLACE_ON_TABLE, Command
from robotrial.worlds.blocks import orientations, sizes, workcell
from robotrial.worlds.blocks.cameras import pointing
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.per_slot import PerSlot
from robotrial.worlds.blocks.physics.state import BlocksState
from robotrial.worlds.blocks.pushes import Push, push_meant
from robotrial.worlds.blocks.scoring.judge import LIFT_HEIGHT, SETTLED_SPEED, SETTLED_SPIN, Judge
from robotrial.worlds.blocks.scoring.predicates import Predicates, stacked_pairs, top_of_tower

_MAX_HELD_DISTANCE = 0.1
"""A lifted block within this many metres of the pads counts as picked."""
_NONE = -1
"""Stands for no block and for no predicate."""

# The predicates that a command can ask for. Arrays hold them by their index.
_PREDICATES = ("on", "on_table", "ori_of")
_ON = _PREDICATES.index("on")
_ON_TABLE = _PREDICATES.index("on_table")
_ORIENTED = _PREDICATES.index("ori_of")


@dataclass
class _Attempt:
    """One try at a command."""

    command: Command
    block: int
    """The block that is to be handled."""
    start_step: int
    disturbed_before: int
    """How many blocks the trial had disturbed when the attempt began."""
    from_block: bool
    """Whether the block stood on another then."""
    support: int = _NONE
    """The block that a `place` puts it on."""
    push: Push | None = None
    """The meaning of a command to push."""
    reached: bool = False


@dataclass
class _History:
    """What the high level has asked for in one trial."""

    episode: BlocksEpisode
    attempts: list[_Attempt]
    last_command: Command | None = None
    last_pick: _Attempt | None = None


class SubGoals(PerSlot):
    """Scores the commands of the trials in all slots.

    An attempt at a command lasts until the next begins. A pick may also be reached during the place that follows it.

    Args:
        num_envs: The number of slots.
        predicates: The tolerances under which a block counts as placed or turned.
        judge: Counts the steps and collisions. It is told which block each command frees.
        count_collisions: Whether an attempt fails if it disturbs another block.
    """

    _not_in_snapshots = ("_predicates", "_judge", "_count_collisions")

    def __init__(self, num_envs: int, predicates: Predicates, judge: Judge, count_collisions: bool) -> None:
        self._predicates = predicates
        self._judge = judge
        self._count_collisions = count_collisions
        self._histories: dict[int, _History] = {}

        # A pick waits for a block to rise above a height.
        self._block_to_lift = np.full(num_envs, _NONE)
        self._lift_height = np.zeros(num_envs)

        # A push waits for a block to arrive, and fails if it rises above that height first.
        self._block_to_push = np.full(num_envs, _NONE)

        # Any other skill waits for a predicate to hold, once the block has been let go.
        self._awaited_predicate = np.full(num_envs, _NONE)
        self._awaited_subject = np.full(num_envs, _NONE)
        self._awaited_other = np.full(num_envs, _NONE)

    def reset(self, slots: np.ndarray) -> None:
        """Forget the commands of these slots' last trials."""
        self._block_to_lift[slots] = _NONE
        self._block_to_push[slots] = _NONE
        self._awaited_predicate[slots] = _NONE
        for slot in slots.tolist():
            self._histories.pop(slot, None)

    def announce(self, slot: int, episode: BlocksEpisode, state: BlocksState, command: Command, anew: bool) -> None:
        """Learn what the high level now asks for in a slot.

        A command that means no block changes nothing, except that the goal no longer frees any.

        Args:
            slot: The trial's slot.
            episode: The trial's episode.
            state: The present state.
            command: The high level's command.
            anew: Whether it begins a new attempt even if it has the skill and the block of the last one.
        """
        if slot not in self._histories:
            self._histories[slot] = _History(episode, attempts=[])
            self._judge.free_only(slot, None, state)
        history = self._histories[slot]
        if not anew and command == history.last_command:  # By now the block may have left the point.
            return
        history.last_command = command

        positions = state.block_pos[slot, : len(episode.blocks)]
        block = self._block_meant(slot, state, command, positions)
        if block is None:
            return
        support = _support_meant(episode, positions, command, block)
        if support is None:
            return
        push = push_meant(episode, positions, command) if command.is_push else None
        if command.is_push and push is None:
            return

        if anew or not _repeats_last(history.attempts, command.skill, block, push):
            start_step, disturbed_before = self._judge.progress(slot)
            from_block = any(upper == block for upper, _ in stacked_pairs(positions, episode.edge))
            attempt = _Attempt(command, block, start_step, disturbed_before, from_block, support, push)
            self._begin(slot, attempt, state)
        elif self._awaited_predicate[slot] in (_ON, _ON_TABLE):  # The same placing goes on, with a new target.
            attempt = history.attempts[-1]
            attempt.command = command
            attempt.support = support
            self._awaited_other[slot] = support

    def advance(self, slots: np.ndarray, state: BlocksState) -> None:
        """Mark the attempts that have been reached with the step that these slots have just taken."""
        if not self._histories:
            return
        hand_open = state.hand_open[slots]
        awaits_lift = self._block_to_lift[slots] != _NONE
        awaits_predicate = self._awaited_predicate[slots] != _NONE
        self._check_lifts(slots[awaits_lift & ~hand_open], state)
        self._check_predicates(slots[awaits_predicate & hand_open], state)
        for slot in slots[self._block_to_push[slots] != _NONE].tolist():
            self._check_push(slot, state)

    def report(self, slot: int) -> dict[str, Any]:
        """The keys of a trial's record about its commands. There are none for a trial without a high level."""
        if slot not in self._histories:
            return {}
        history = self._histories[slot]

        sub_goals = []
        for index, attempt in enumerate(history.attempts):
            if attempt is history.attempts[-1]:
                end_step, disturbed_after = self._judge.progress(slot)
            else:
                following = history.attempts[index + 1]
                end_step = following.start_step
                disturbed_after = following.disturbed_before
            sub_goals.append(self._describe(history.episode, attempt, end_step, disturbed_after))

        record = {"sub_goals": sub_goals, **_success_rates(sub_goals, suffix="")}
        if self._count_collisions:
            record |= _success_rates(sub_goals, suffix="_ignore_collision")
        return record

    def _block_meant(self, slot: int, state: BlocksState, command: Command, positions: np.ndarray) -> int | None:
        """The block that a command handles: the one that it points at, or for a placing the one in the hand."""
        history = self._histories[slot]
        if command.skill not in (PLACE, PLACE_ON_TABLE):
            if not command.point:
                return None
            return pointing.block_at(history.episode, positions, command.point)

        grasped = np.flatnonzero(state.held[slot])
        if len(grasped):
            return int(grasped[0])
        if history.last_pick is not None:
            return history.last_pick.block
        return None

    def _begin(self, slot: int, attempt: _Attempt, state: BlocksState) -> None:
        """Add an attempt to a slot's history, free its block, and set what it waits for."""
        history = self._histories[slot]
        skill = attempt.command.skill
        block = attempt.block
        history.attempts.append(attempt)
        self._judge.free_only(slot, block, state)

        is_placing = skill in (PLACE, PLACE_ON_TABLE)
        keeps_pick_open = is_placing and self._block_to_lift[slot] == block
        if not keeps_pick_open:
            self._block_to_lift[slot] = _NONE
        self._block_to_push[slot] = _NONE
        self._awaited_predicate[slot] = _NONE

        self._awaited_subject[slot] = block
        lift_height = state.block_pos[slot, block, 2] + LIFT_HEIGHT * sizes.shrink(state.edge[slot])
        if skill == PICK:
            history.last_pick = attempt
            self._block_to_lift[slot] = block
            self._lift_height[slot] = lift_height
        elif attempt.push:
            self._block_to_push[slot] = block
            self._lift_height[slot] = lift_height
        elif skill in orientations.AFTER:
            start = orientations.nearest(workcell.rotation(state.block_quat[slot, block]).as_matrix())
            self._awaited_predicate[slot] = _ORIENTED
            self._awaited_other[slot] = orientations.AFTER[skill][start]
        else:
            self._awaited_predicate[slot] = _ON if skill == PLACE else _ON_TABLE
            self._awaited_other[slot] = attempt.support

    def _check_lifts(self, slots: np.ndarray, state: BlocksState) -> None:
        """Mark the picks whose block is high enough, and near the pads."""
        if not len(slots):
            return
        positions = state.block_pos[slots, self._block_to_lift[slots]]
        is_lifted = positions[:, 2] > self._lift_height[slots]
        is_in_hand = np.linalg.norm(positions - state.between_pads[slots], axis=1) < _MAX_HELD_DISTANCE

        for slot in slots[is_lifted & is_in_hand].tolist():
            pick = self._histories[slot].last_pick
            assert pick is not None
            pick.reached = True
            self._block_to_lift[slot] = _NONE

    def _check_predicates(self, slots: np.ndarray, state: BlocksState) -> None:
        """Mark the placings and turns whose block has come to rest as asked."""
        for predicate in set(self._awaited_predicate[slots].tolist()):
            waiting = slots[self._awaited_predicate[slots] == predicate]
            blocks = self._awaited_subject[waiting]
            holds = self._predicates.holds(state, _PREDICATES[predicate], waiting, blocks, self._awaited_other[waiting])
            holds &= _is_settled(state, waiting, blocks)

            for slot in waiting[holds].tolist():
                attempt = self._histories[slot].attempts[-1]
                if predicate != _ON_TABLE or self._is_at_point(slot, attempt, state):
                    attempt.reached = True
                    self._awaited_predicate[slot] = _NONE

    def _check_push(self, slot: int, state: BlocksState) -> None:
        """Mark a push whose block has come to rest as asked. One whose block is lifted can no longer be reached."""
        attempt = self._histories[slot].attempts[-1]
        assert attempt.push is not None
        if state.block_pos[slot, attempt.block, 2] > self._lift_height[slot]:
            self._block_to_push[slot] = _NONE
        elif state.hand_open[slot] and _is_settled(state, slot, attempt.block):
            attempt.reached |= attempt.push.has_arrived(self._predicates, state.block_pos[slot], state.edge[slot])

    def _is_at_point(self, slot: int, attempt: _Attempt, state: BlocksState) -> bool:
        """Whether the block appears where the command points. Without a point, any place will do."""
        pixel = pointing.pixel_of(self._histories[slot].episode, state.block_pos[slot, attempt.block])
        target = attempt.command.point or pixel
        return math.dist(pixel, target) <= PIXEL_TOLERANCE

    def _describe(
        self, episode: BlocksEpisode, attempt: _Attempt, end_step: int, disturbed_after: int
    ) -> dict[str, Any]:
        """An attempt as an entry of the record's `sub_goals`."""
        skill = attempt.command.skill
        entry: dict[str, Any] = {
            "name": _attempt_name(episode, attempt),
            "skill": skill,
            "block": episode.blocks[attempt.block].name,
        }
        if skill == PICK:
            entry["from_block"] = attempt.from_block
        if attempt.push:
            entry["neighbour"] = episode.blocks[attempt.push.neighbour].name
        entry["start_step"] = attempt.start_step
        entry["end_step"] = end_step

        if self._count_collisions:
            disturbed_nothing = disturbed_after == attempt.disturbed_before
            entry["success"] = attempt.reached and disturbed_nothing
            entry["success_ignore_collision"] = attempt.reached
        else:
            entry["success"] = attempt.reached
        return entry


def _support_meant(episode: BlocksEpisode, positions: np.ndarray, command: Command, held: int) -> int | None:
    """The top of the tower that a `place` points at, or `None` if it points at none. `_NONE` for any other skill."""
    if command.skill != PLACE:
        return _NONE
    if not command.point:
        return None
    block = pointing.block_at(episode, positions, command.point, ignored=held)
    if block is None:
        return None
    return top_of_tower(positions, episode.edge, block, held)


def _is_settled(state: BlocksState, slots: np.ndarray | int, blocks: np.ndarray | int) -> np.ndarray:
    """Whether each of these blocks, in its slot, is as still as a goal's blocks must be."""
    speeds = np.linalg.norm(state.block_lin_vel[slots, blocks], axis=-1)
    spins = np.linalg.norm(state.block_ang_vel[slots, blocks], axis=-1)
    return (speeds <= SETTLED_SPEED) & (spins <= SETTLED_SPIN)


def _repeats_last(attempts: list[_Attempt], skill: str, block: int, push: Push | None) -> bool:
    """Whether the last attempt has this skill and this block, and as a push also this neighbour."""
    if not attempts:
        return False
    last = attempts[-1]
    return last.command.skill == skill and last.block == block and last.push == push


def _attempt_name(episode: BlocksEpisode, attempt: _Attempt) -> str:
    """The attempt in words, such as "place block_a on block_b" or "push block_a left of block_b"."""
    skill = attempt.command.skill
    verb, *details = skill.split()
    if skill == PLACE:
        details = ["on", episode.blocks[attempt.support].name]
    elif verb == PLACE:
        details = ["on", "workspace_table"]
    elif attempt.push:
        relation = [*details, "of"] if details else ["beside"]
        details = [*relation, episode.blocks[attempt.push.neighbour].name]
    return " ".join([verb, episode.blocks[attempt.block].name, *details])


def _success_rates(sub_goals: list[dict[str, Any]], suffix: str) -> dict[str, Any]:
    """The flag `success{suffix}` of each entry, and its mean for each verb, such as `pick` or `flip`."""
    flags = []
    flags_by_verb: dict[str, list[bool]] = {}
    for sub_goal in sub_goals:
        flag = sub_goal[f"success{suffix}"]
        verb = sub_goal["skill"].split()[0]
        flags.append(flag)
        flags_by_verb.setdefault(verb, []).append(flag)

    rates: dict[str, Any] = {f"sub_goal_success{suffix}": flags}
    for verb, verb_flags in flags_by_verb.items():
        rates[f"sub_goal_success_{verb}{suffix}"] = fmean(verb_flags)
    return rates
