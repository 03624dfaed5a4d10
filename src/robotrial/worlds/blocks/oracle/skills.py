"""The low-level oracle: it finds what a command points at, and carries the command out from the true state."""

from collections import Counter
from collections.abc import Iterator, Sequence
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
from robotrial.worlds.blocks.oracle import grasps, spots
from robotrial.worlds.blocks.oracle.arm import TICK, Arm, SkillError, Ticks, needed
from robotrial.worlds.blocks.oracle.clearance import resting_on
from robotrial.worlds.blocks.oracle.orientations import AFTER, MATRICES, TURNS
from robotrial.worlds.blocks.oracle.snapshot import Snapshot, poses_of
from robotrial.worlds.blocks.scoring.predicates import top_of_tower
from robotrial.worlds.blocks.workcell import HOME
from robotrial.worlds.blocks.world import BlocksWorld

_NUDGES = np.array(sorted(product(*[np.linspace(-0.03, 0.03, 5)] * 2, [0]), key=np.linalg.norm))[1:]
"""How far from a point that is taken a block may be put down."""
_SPOTS_TRIED = [0, 3, 10, 30, 60]


class OracleLowLevel(LowLevel):
    def __init__(self, go_home: bool = False) -> None:
        self._go_home = go_home
        self._skills: dict[int, Iterator[np.ndarray]] = {}
        self._failures: Counter[int] = Counter()

    def execute(self, world: World, turn: Turn, commands: Sequence[Command], new: np.ndarray) -> Chunk:
        assert isinstance(world, BlocksWorld)
        actions = np.tile(world.hold(turn.slots), (TICK, 1, 1))
        ended = np.zeros(len(commands), dtype=bool)
        for slot in turn.slots[turn.steps == 0].tolist():
            self._skills[slot], self._failures[slot] = iter(()), 0
        for row, (slot, command) in enumerate(zip(turn.slots.tolist(), commands, strict=True)):
            if new[row]:
                self._skills[slot] = self._attempt(world, slot, command)
            tick = next(self._skills[slot], None)
            if tick is None:
                ended[row] = True
            else:
                actions[:, row] = tick
        # The end of a skill costs no time, unless the skill had nothing to do: then the clock must move on.
        return Chunk(actions, np.where(ended & ~new, 0, TICK), ended)

    def report(self, slot: int) -> dict[str, Any]:
        return {"ll_oracle_failures": self._failures[slot]}

    def _attempt(self, world: BlocksWorld, slot: int, command: Command) -> Ticks:
        """A skill that fails just ends. The high level then sees what is left to do."""
        arm = Arm(world, slot)
        try:
            yield from _perform(arm, command)
        except SkillError:
            self._failures[slot] += 1
        if self._go_home and arm.has_moved and arm.look().held is None:
            with suppress(SkillError):
                yield from arm.go(np.array(HOME), descend=False)


def _perform(arm: Arm, command: Command) -> Ticks:
    if command.skill == DONE:
        return
    if command.skill == WAIT:
        yield from arm.get_ready()
        return
    scene = arm.look()
    if command.skill == PLACE_ON_TABLE:
        yield from _place_on_table(arm, needed(scene.held), command.point)
        return
    block = needed(pointing.block_at(scene.episode, scene.positions, needed(command.point), ignored=scene.held))
    if command.skill == PLACE:
        yield from _place(arm, needed(scene.held), _top_of(scene, block) + np.array([0, 0, scene.edge]))
        return
    if scene.held is not None or command.skill not in (PICK, *TURNS):
        raise SkillError
    yield from arm.get_ready()
    if resting_on(arm.look())[:, block].any():
        raise SkillError
    yield from _pick(arm, block) if command.skill == PICK else _turn(arm, block, command.skill)


def _top_of(scene: Snapshot, block: int) -> np.ndarray:
    """The centre of the top block of a tower. Small blocks appear closer together than a point is precise."""
    return scene.positions[top_of_tower(scene.positions, scene.edge, block, scene.held)]


def _pick(arm: Arm, block: int) -> Ticks:
    yield from arm.grasp(needed(grasps.choose_grasp(arm.look(), block)))


def _turn(arm: Arm, block: int, skill: str) -> Ticks:
    transfer = grasps.choose_turn(arm.look(), block, skill)
    if transfer is None:  # There is no room here, or the tilted hand does not reach.
        yield from _pick(arm, block)
        yield from _put_aside(arm, block, for_turning=True)
        transfer = needed(grasps.choose_turn(arm.look(), block, skill))
    yield from _carry(arm, block, transfer)


def _carry(arm: Arm, block: int, transfer: grasps.Transfer) -> Ticks:
    yield from arm.grasp(transfer.grasp)
    yield from arm.release(needed(_release(arm.look(), block, transfer.destination[None])))


def _place_on_table(arm: Arm, block: int, point: pointing.Pixel | None) -> Ticks:
    if point is None:
        yield from _put_aside(arm, block)
        return
    scene = arm.look()
    centre = pointing.table_spot(scene.episode, point)
    if not spots.is_over_table(scene, centre):
        raise SkillError
    yield from _place(arm, block, centre, otherwise=centre + _NUDGES)


def _place(arm: Arm, block: int, centre: np.ndarray, otherwise: np.ndarray | None = None) -> Ticks:
    scene = arm.look()
    poses = poses_of(centre, _allowed_axes(scene, block))
    if (joints := _release(scene, block, poses)) is not None:
        yield from arm.release(joints)
    elif np.isfinite(grasps.rate_destinations(scene, block, poses, scene.without(block)).max()):
        # The fingers are on the wrong faces to fit in there.
        yield from _put_aside(arm, block)
        scene = arm.look()
        poses = poses_of(centre, _allowed_axes(scene, block))
        yield from _carry(arm, block, needed(grasps.choose_transfer(scene, block, poses)))
    else:
        poses = poses_of(needed(otherwise)[:, None], poses[:, :3, :3]).reshape(-1, 4, 4)
        yield from arm.release(needed(_release(scene, block, poses)))


def _put_aside(arm: Arm, block: int, for_turning: bool = False) -> Ticks:
    scene = arm.look()
    places = spots.free_spots(scene, block, for_turning)[_SPOTS_TRIED, None]
    axes = _allowed_axes(scene, block)[: 1 if for_turning else None]
    yield from arm.release(needed(_release(scene, block, poses_of(places, axes).reshape(-1, 4, 4))))


def _release(scene: Snapshot, block: int, poses: np.ndarray) -> np.ndarray | None:
    return grasps.choose_release(scene, block, poses, cost=0.004)


def _allowed_axes(scene: Snapshot, block: int) -> np.ndarray:
    """How the held block may stand, the best first: square with the table, and as it is now if anything tells."""
    now = scene.orientation(block)
    pointing_down = -(MATRICES @ scene.grip(block)[:3, 2])[:, 2]
    if pointing_down[now] < 0.5:  # A hand that was left lying on its side cannot get down to the table like that.
        return MATRICES[pointing_down > pointing_down.max() - 0.01]
    named = (literal for part in scene.episode.goal.conjuncts for literal in literals(part))
    in_goal = any(literal.predicate == "ori_of" and literal.subject == block for literal in named)
    if in_goal or scene.episode.blocks[block].glyph:
        return MATRICES[[now]]
    clockwise, anticlockwise = (AFTER[skill] for skill in ROTATIONS)
    return MATRICES[[now, clockwise[now], anticlockwise[now], clockwise[clockwise[now]]]]
