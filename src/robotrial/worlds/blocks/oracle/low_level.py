"""The low-level oracle: it finds what a command points at, and carries the command out from the true state."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

from robotrial.core.actor import Chunk, Turn
from robotrial.core.commands import DONE, PICK, PLACE, PLACE_ON_TABLE, ROTATIONS, WAIT, Command
from robotrial.core.levels import LowLevel
from robotrial.core.world import World
from robotrial.goals.goal import literals
from robotrial.worlds.blocks.cameras import pointing
from robotrial.worlds.blocks.oracle import grasps, pushing, routes, spots
from robotrial.worlds.blocks.oracle.arm import TICK, Arm, SkillError, Ticks, needed
from robotrial.worlds.blocks.oracle.clearance import resting_on
from robotrial.worlds.blocks.oracle.poses import poses_of
from robotrial.worlds.blocks.oracle.snapshot import Snapshot
from robotrial.worlds.blocks.orientations import AFTER, MATRICES, TURNS
from robotrial.worlds.blocks.pushes import push_meant
from robotrial.worlds.blocks.scoring.predicates import Predicates, top_of_tower
from robotrial.worlds.blocks.workcell import HOME
from robotrial.worlds.blocks.world import BlocksWorld

_NUDGE_STEPS = np.linspace(-0.03, 0.03, 5)
_NUDGES = np.array(sorted(product(_NUDGE_STEPS, _NUDGE_STEPS, [0]), key=np.linalg.norm))[1:]
"""The offsets at which a block may be put down if the point itself is taken, the shortest first."""
_ASIDE_SPOT_RANKS = [0, 3, 10, 30, 60]
"""Which of the free spots are tried for a block that is put aside."""
_RANK_COST = 0.004
"""How much less each pose for a release scores than the one before it."""
_MIN_DOWNWARDNESS = 0.5
"""The hand can get down to the table if the cosine between its fingers and straight down is at least this."""


class OracleLowLevel(LowLevel):
    """A low level that carries commands out from the true state, with the actions that any policy has.

    Args:
        go_home: Whether the arm returns to its home pose after each skill that ends empty-handed.
    """

    def __init__(self, go_home: bool = False) -> None:
        self._go_home = go_home
        self._running_skills: dict[int, Ticks] = {}
        self._failures: Counter[int] = Counter()
        self._has_taken_over: dict[int, bool] = {}

    def execute(self, world: World, turn: Turn, commands: Sequence[Command], new: np.ndarray) -> Chunk:
        """The next tick of each trial's skill. A `new` command replaces the skill that is running."""
        assert isinstance(world, BlocksWorld)
        for slot in turn.slots[turn.steps == 0].tolist():
            self._running_skills[slot] = iter(())
            self._failures[slot] = 0
            self._has_taken_over[slot] = world.steps_taken(slot) > 0

        actions = np.tile(world.hold(turn.slots), (TICK, 1, 1))
        ended = np.zeros(len(commands), dtype=bool)
        for row, (slot, command) in enumerate(zip(turn.slots.tolist(), commands, strict=True)):
            if new[row]:
                self._running_skills[slot] = self._attempt(world, slot, command)
            tick = next(self._running_skills[slot], None)
            if tick is None:
                ended[row] = True
            else:
                actions[:, row] = tick

        # The end of a skill costs no time, unless the skill had nothing to do: then the clock must move on.
        lengths = np.where(ended & ~new, 0, TICK)
        return Chunk(actions, lengths, ended)

    def report(self, slot: int) -> dict[str, Any]:
        """How many commands of a slot's trial could not be carried out."""
        return {"ll_oracle_failures": self._failures[slot]}

    def _attempt(self, world: BlocksWorld, slot: int, command: Command) -> Ticks:
        """A skill that fails just ends. The high level then sees what is left to do."""
        arm = Arm(world, slot)
        try:
            yield from _perform(arm, command, world.predicates)
        except SkillError:
            self._failures[slot] += 1
            if self._has_taken_over[slot] and not arm.has_moved:  # A policy may have left the hand under a block.
                yield from arm.withdraw()

        if self._go_home and arm.has_moved and arm.look().held is None:
            with suppress(SkillError):
                yield from arm.go(np.array(HOME), descend=False)


def can_put_on_table(scene: Snapshot, block: int, centre: np.ndarray) -> bool:
    """Whether `place on table` finds a way to put the held block at this centre, or near it."""
    axes = _allowed_axes(scene, block)
    poses = poses_of(centre, axes)
    joints = grasps.choose_release(scene, block, poses, _RANK_COST)
    if joints is None:
        other_poses = poses_of((centre + _NUDGES)[:, None], axes)
        if _fits_with_another_grip(scene, block, poses):
            other_poses = _poses_aside(scene, block)
        joints = grasps.choose_release(scene, block, other_poses.reshape(-1, 4, 4), _RANK_COST)
    return joints is not None and routes.route(scene, joints) is not None


def _perform(arm: Arm, command: Command, predicates: Predicates) -> Ticks:
    """The motion for a command. Raises `SkillError` if it cannot be carried out."""
    if command.skill == WAIT:
        yield from arm.get_ready()
    elif command.skill == PICK:
        yield from _pick_at(arm, command.point)
    elif command.skill in TURNS:
        yield from _turn_at(arm, command.point, command.skill)
    elif command.skill == PLACE:
        yield from _place_on_tower(arm, command.point)
    elif command.skill == PLACE_ON_TABLE:
        yield from _place_on_table(arm, command.point)
    elif command.is_push:
        yield from _push(arm, command, predicates)
    elif command.skill != DONE:
        raise SkillError


# The skills.


def _pick_at(arm: Arm, point: pointing.Pixel | None) -> Ticks:
    block = _block_at(arm.look(), point)
    yield from _prepare_to_handle(arm, block)
    yield from _pick(arm, block)


def _turn_at(arm: Arm, point: pointing.Pixel | None, skill: str) -> Ticks:
    block = _block_at(arm.look(), point)
    yield from _prepare_to_handle(arm, block)

    transfer = grasps.choose_turn(arm.look(), block, skill)
    if transfer is None:  # There is no room here, or the tilted hand does not reach.
        yield from _pick(arm, block)
        yield from _put_aside(arm, block, for_turning=True)
        transfer = needed(grasps.choose_turn(arm.look(), block, skill))
    yield from _carry(arm, block, transfer)


def _place_on_tower(arm: Arm, point: pointing.Pixel | None) -> Ticks:
    scene = arm.look()
    pointed_at = _block_at(scene, point)
    block = needed(scene.held)

    # Any block of a tower stands for its top: small blocks appear closer together than a point is precise.
    top = top_of_tower(scene.positions, scene.edge, pointed_at, held=block)
    yield from _place(arm, block, scene.positions[top] + np.array([0, 0, scene.edge]))


def _place_on_table(arm: Arm, point: pointing.Pixel | None) -> Ticks:
    scene = arm.look()
    block = needed(scene.held)
    if point is None:
        yield from _put_aside(arm, block)
        return

    centre = pointing.table_spot(scene.episode, point)
    if not spots.is_over_table(scene, centre):
        raise SkillError
    yield from _place(arm, block, centre, fallback_centres=centre + _NUDGES)


def _push(arm: Arm, command: Command, predicates: Predicates) -> Ticks:
    scene = arm.look()
    meant = needed(push_meant(scene.episode, scene.positions, command))
    yield from _prepare_to_handle(arm, meant.block)
    yield from pushing.push(arm, meant, predicates)


# The parts that skills share.


def _block_at(scene: Snapshot, point: pointing.Pixel | None) -> int:
    """The block that a command points at, other than the held one. Raises `SkillError` if there is none."""
    return needed(pointing.block_at(scene.episode, scene.positions, needed(point), ignored=scene.held))


def _prepare_to_handle(arm: Arm, block: int) -> Ticks:
    """Open the hand and let the blocks come to rest. Raises `SkillError` if it is full, or the block is covered."""
    if arm.look().held is not None:
        raise SkillError
    yield from arm.get_ready()
    if resting_on(arm.look())[:, block].any():
        raise SkillError


def _pick(arm: Arm, block: int) -> Ticks:
    joints = needed(grasps.choose_grasp(arm.look(), block))
    yield from arm.grasp(joints)


def _carry(arm: Arm, block: int, transfer: grasps.Transfer) -> Ticks:
    yield from arm.grasp(transfer.grasp)
    yield from _release_at(arm, block, transfer.destination)


def _place(arm: Arm, block: int, centre: np.ndarray, fallback_centres: np.ndarray | None = None) -> Ticks:
    """Put the held block's centre at `centre`, with another grip if need be, or else at one of the fallbacks."""
    scene = arm.look()
    axes = _allowed_axes(scene, block)
    poses = poses_of(centre, axes)
    joints = grasps.choose_release(scene, block, poses, _RANK_COST)
    if joints is not None:
        yield from arm.release(joints)
        return

    if _fits_with_another_grip(scene, block, poses):  # The fingers are on the wrong faces to fit in there.
        yield from _regrasp_and_place(arm, block, centre)
    else:
        yield from _release_at(arm, block, poses_of(needed(fallback_centres)[:, None], axes))


def _fits_with_another_grip(scene: Snapshot, block: int, poses: np.ndarray) -> bool:
    scores_with_best_grip = grasps.rate_destinations(scene, block, poses, scene.without(block))
    return bool(np.isfinite(scores_with_best_grip.max()))


def _regrasp_and_place(arm: Arm, block: int, centre: np.ndarray) -> Ticks:
    yield from _put_aside(arm, block)
    scene = arm.look()
    poses = poses_of(centre, _allowed_axes(scene, block))
    transfer = needed(grasps.choose_transfer(scene, block, poses))
    yield from _carry(arm, block, transfer)


def _put_aside(arm: Arm, block: int, for_turning: bool = False) -> Ticks:
    """Put the held block on a free spot. One that is about to be turned must not be rotated on the way."""
    yield from _release_at(arm, block, _poses_aside(arm.look(), block, for_turning))


def _poses_aside(scene: Snapshot, block: int, for_turning: bool = False) -> np.ndarray:
    """The poses (spots, orientations, 4, 4) at which the held block may be put aside."""
    centres = spots.free_spots(scene, block, for_turning)[_ASIDE_SPOT_RANKS]
    axes = _allowed_axes(scene, block)
    if for_turning:
        axes = axes[:1]
    return poses_of(centres[:, None], axes)


def _release_at(arm: Arm, block: int, poses: np.ndarray) -> Ticks:
    """Put the held block at one of the poses (..., 4, 4), of which the earlier ones are preferred."""
    joints = needed(grasps.choose_release(arm.look(), block, poses.reshape(-1, 4, 4), _RANK_COST))
    yield from arm.release(joints)


def _allowed_axes(scene: Snapshot, block: int) -> np.ndarray:
    """The rotation matrices (n, 3, 3) with which the held block may be put down, the best first.

    All are square with the table. The block keeps its orientation if that matters.
    """
    current = scene.orientation(block)
    finger_directions = MATRICES @ scene.grip(block)[:3, 2]  # For each orientation of the block.
    downwardness = -finger_directions[:, 2]
    if downwardness[current] < _MIN_DOWNWARDNESS:  # The hand was left lying on its side.
        is_most_upright = downwardness > downwardness.max() - 0.01
        return MATRICES[is_most_upright]
    if _orientation_matters(scene, block):
        return MATRICES[[current]]

    clockwise, anticlockwise = (AFTER[skill] for skill in ROTATIONS)
    half_turned = clockwise[clockwise[current]]
    return MATRICES[[current, clockwise[current], anticlockwise[current], half_turned]]


def _orientation_matters(scene: Snapshot, block: int) -> bool:
    """Whether a block shows a glyph, or the goal speaks of its orientation."""
    if scene.episode.blocks[block].glyph:
        return True
    goal_literals = literals(scene.episode.goal.condition)
    return any(literal.predicate == "ori_of" and literal.subject == block for literal in goal_literals)
