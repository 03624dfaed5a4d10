"""The low-level oracle: pick, place and place on table, from the true state."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from robotrial.policies.actor import Chunk, Turn
from robotrial.policies.commands import PICK, PLACE, PLACE_ON_TABLE, Command
from robotrial.policies.two_level.levels import LowLevel
from robotrial.worlds.base import World
from robotrial.worlds.blocks import kinematics, pointing
from robotrial.worlds.blocks.control import CLOSE, OPEN
from robotrial.worlds.blocks.oracle import trajectory
from robotrial.worlds.blocks.oracle.clearance import clearance, turn, yaw_of
from robotrial.worlds.blocks.world import BlocksWorld

TICK = 5
"""Steps between two looks at the state."""

_TRAVEL_CLEARANCE = 0.04
_HAND_RADIUS = 0.15
_DROP = 0.001
_TOLERANCE = 0.002
_SETTLED_SPEED = 0.15
_PATIENCE = 8
"""Ticks to wait for the arm to come to rest."""

Ticks = Iterator[np.ndarray]
"""Each item is (TICK, 8) actions. A skill reads the state again when it is resumed."""


class OracleLowLevel(LowLevel):
    def __init__(self) -> None:
        self._skills: dict[int, Ticks] = {}

    def execute(self, world: World, turn: Turn, commands: Sequence[Command], new: np.ndarray) -> Chunk:
        assert isinstance(world, BlocksWorld)
        actions = np.tile(world.hold(turn.slots), (TICK, 1, 1))
        ended = np.zeros(len(commands), dtype=bool)
        for row, (slot, command) in enumerate(zip(turn.slots.tolist(), commands, strict=True)):
            if new[row]:
                self._skills[slot] = _Arm(world, slot).perform(command)
            tick = next(self._skills[slot], None)
            if tick is None:
                ended[row] = True
            else:
                actions[:, row] = tick
        # The end of a skill costs no time, unless the skill had nothing to do: then the clock must move on.
        return Chunk(actions, np.where(ended & ~new, 0, TICK), ended)


class _Arm:
    """One slot's robot. A skill that fails just ends; the high level then sees what is left to do."""

    def __init__(self, world: BlocksWorld, slot: int) -> None:
        self._world, self._slot = world, slot
        episode = world.episodes[slot]
        self._gains, self._edge, self._count = episode.gains, episode.edge, len(episode.blocks)

    @property
    def _joints(self) -> np.ndarray:
        return self._world.state.joint_pos[self._slot, :7]

    @property
    def _hand(self) -> np.ndarray:
        return self._world.state.hand_pose[0][self._slot]

    @property
    def _positions(self) -> np.ndarray:
        return self._world.state.block_pos[self._slot, : self._count]

    @property
    def _yaws(self) -> np.ndarray:
        return yaw_of(self._world.state.block_quat[self._slot, : self._count])

    @property
    def _held(self) -> np.ndarray:
        return np.flatnonzero(self._world.state.grasped[self._slot])

    def perform(self, command: Command) -> Ticks:
        if command.point is None:
            return
        episode = self._world.episodes[self._slot]
        nearest = pointing.block_at(episode, self._positions, command.point)
        with suppress(trajectory.UnreachableError):
            if command.skill == PICK and nearest is not None:
                yield from self._pick(nearest)
            elif command.skill == PLACE and nearest is not None:
                yield from self._place(self._positions[nearest] + (0, 0, self._edge), square=False)
            elif command.skill == PLACE_ON_TABLE:
                yield from self._place(pointing.table_spot(episode, command.point), square=True)

    def _pick(self, block: int) -> Ticks:
        while self._world.state.finger[self._slot] > 0.3:  # After a missed grasp.
            yield from self._stay(OPEN)
        target = self._positions[block] + (0, 0, trajectory.grasp_height(self._edge))
        yaws = self._yaws[block] + np.pi / 2 * np.arange(-2, 3)
        # A yaw near 0 leaves the wrist free to carry the block anywhere without turning it.
        scores = [min(self._room(target, yaw, block), 0.012) - 0.002 * abs(yaw) for yaw in yaws]
        yield from self._go(target, yaws[np.argmax(scores)], block, OPEN)
        for _ in range(6):
            yield from self._stay(CLOSE)
            if len(self._held):
                return

    def _place(self, centre: np.ndarray, square: bool) -> Ticks:
        """Put the held block's centre there. It keeps its yaw, or is made `square` with the table, if there is room."""
        if not len(self._held):
            return
        block, axes = self._held[0], self._world.state.hand_pose[1][self._slot]
        yaw = np.arctan2(axes[0, 0], -axes[1, 0])
        grip = self._hand - self._positions[block]
        options = []
        for quarters in (0, 1, -1, 2, -2):
            change = quarters * np.pi / 2 - (self._yaws[block] if square else 0)
            target = centre + np.append(turn(grip[:2], change), grip[2] + _DROP)
            score = min(self._room(target, yaw + change, block), 0.003) - 0.0005 * abs(quarters)
            options.append((score, target, yaw + change))
        _, target, yaw = max(options, key=lambda option: option[0])
        yield from self._go(target, yaw, block, CLOSE)
        yield from self._stay(OPEN)
        up = trajectory.lift(self._joints, self._hand[2] + self._edge + _TRAVEL_CLEARANCE, self._gains)
        yield from self._play(trajectory.follow(self._joints, [up], self._gains), OPEN)

    def _room(self, hand: np.ndarray, yaw: float, block: int) -> float:
        if not kinematics.within_limits(kinematics.point_down(hand, yaw), margin=0.05):
            return -np.inf
        others = np.arange(self._count) != block
        return clearance(hand, yaw, self._positions[others], self._yaws[others], self._edge)

    def _go(self, target: np.ndarray, yaw: float, block: int, gripper: float) -> Ticks:
        """Over everything on the way, and down to `target`."""
        way = kinematics.hand_pose(np.linspace(self._joints, trajectory.solve(target, yaw), 12))[0]
        near = np.linalg.norm(self._positions[:, None, :2] - way[:, :2], axis=-1).min(axis=1) < _HAND_RADIUS
        near[block] &= gripper == OPEN
        over_tallest = self._positions[near, 2].max(initial=-np.inf) + self._edge + trajectory.grasp_height(self._edge)
        height = max(over_tallest, target[2]) + _TRAVEL_CLEARANCE
        above = np.append(target[:2], height)
        yield from self._play(trajectory.traverse(self._joints, above, yaw, self._gains), gripper)
        yield from self._settle(above, 2 * _TOLERANCE, gripper)  # A stretched arm overshoots by centimetres.
        yield from self._play(trajectory.descend(above, yaw, target[2], self._gains), gripper)
        yield from self._settle(target, _TOLERANCE, gripper)

    def _settle(self, target: np.ndarray, tolerance: float, gripper: float) -> Ticks:
        for _ in range(_PATIENCE):
            speed = np.abs(self._world.state.joint_vel[self._slot, :4]).max()
            if np.linalg.norm(self._hand - target) < tolerance and speed < _SETTLED_SPEED:
                return
            yield from self._stay(gripper)

    def _stay(self, gripper: float) -> Ticks:
        yield from self._play(self._world.hold(np.array([self._slot]))[:, :7], gripper)

    def _play(self, targets: np.ndarray, gripper: float) -> Ticks:
        steps = np.minimum(np.arange(-(-len(targets) // TICK) * TICK), len(targets) - 1)
        yield from np.column_stack([targets[steps], np.full(len(steps), gripper)]).reshape(-1, TICK, 8)
