"""The motions that skills are made of, for one slot's robot.

A motion is a generator of ticks, which are short chunks of actions. The world plays each tick before the generator is
resumed, so a motion sees the effect of what it has yielded.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np

from robotrial.worlds.blocks.oracle import routes, trajectory
from robotrial.worlds.blocks.oracle.snapshot import Snapshot
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.physics.control import CLOSE, OPEN
from robotrial.worlds.blocks.physics.scene import cube_mass
from robotrial.worlds.blocks.workcell import ARM_JOINTS
from robotrial.worlds.blocks.world import BlocksWorld

TICK = 5
"""The control steps in a tick, and so between two looks at the state."""

# The arm has arrived when the hand is this near to its target and every joint is this slow.
_ARRIVED_DISTANCE = 0.002  # m
_ARRIVED_SPEED = 0.15  # rad/s

_MAX_WAIT_TICKS = 6
"""How long to wait for the arm, the fingers or the blocks to come to rest."""
_SAFE_OPENING_HEIGHT = 0.2
"""With the gripper's base this far above the highest block, the opening fingers can touch none."""

Ticks = Iterator[np.ndarray]
"""A motion. Each item is (TICK, 8) actions."""
T = TypeVar("T")


class SkillError(Exception):
    """A command cannot be carried out."""


def needed(value: T | None) -> T:
    """A value without which a skill cannot go on. Raises `SkillError` if it is `None`."""
    if value is None:
        raise SkillError
    return value


class Arm:
    """Moves one slot's robot during one skill.

    Attributes:
        has_moved: Whether the arm has set out on any path.
    """

    def __init__(self, world: BlocksWorld, slot: int) -> None:
        self.has_moved = False
        self._world = world
        self._slot = slot
        self._episode = world.with_present_gains(slot)

    def look(self) -> Snapshot:
        """The present state of the slot."""
        return Snapshot.of(self._world, self._slot)

    def get_ready(self) -> Ticks:
        """Open a hand that holds nothing, and let the blocks come to rest."""
        scene = self.look()
        if scene.is_shut and _is_among_blocks(scene):  # Opening here could shove a block.
            yield from self.follow(routes.rise(scene), CLOSE)

        for _ in range(_MAX_WAIT_TICKS):
            scene = self.look()
            if scene.at_rest and scene.hand_open:
                return
            yield from self.stay(OPEN)

    def withdraw(self) -> Ticks:
        """Raise an empty hand from among the blocks, so that none leans on it any longer."""
        scene = self.look()
        if scene.held is None and _is_among_blocks(scene):
            yield from self.follow(routes.rise(scene), OPEN)
            yield from self.get_ready()

    def grasp(self, joints: np.ndarray) -> Ticks:
        """Go to the joints and close the gripper.

        Raises:
            SkillError: If there is no route, or the fingers close on no block.
        """
        yield from self.go(joints)
        for _ in range(_MAX_WAIT_TICKS):
            yield from self.stay(CLOSE)
            if self._world.state.grasped[self._slot].any():
                return
        raise SkillError

    def release(self, joints: np.ndarray) -> Ticks:
        """Go to the joints, open the gripper, and rise clear of the block.

        Raises:
            SkillError: If there is no route, or the block was lost on the way.
        """
        yield from self.go(joints)
        has_lost_block = self.look().is_shut
        yield from self.stay(OPEN)
        yield from self.follow(routes.rise(self.look()), OPEN)
        if has_lost_block:
            raise SkillError

    def go(self, joints: np.ndarray, descend: bool = True, pushing: bool = False) -> Ticks:
        """Move to the joints without touching anything, and wait for the arm to arrive. A held block comes along.

        Args:
            joints: (7,) Where to go.
            descend: Whether the hand comes straight down onto its target.
            pushing: Whether the hand is shut and empty, and stays so.

        Raises:
            SkillError: If there is no route.
        """
        scene = replace(self.look(), pushing=pushing)
        if scene.held is None:
            gripper = CLOSE if pushing else OPEN
            load = 0.0
        else:
            gripper = CLOSE
            load = cube_mass(scene.episode)
        path = needed(routes.route(scene, joints, descend))
        yield from self.follow(path, gripper, load)

        target, _ = kinematics.hand_pose(joints)
        for _ in range(_MAX_WAIT_TICKS):
            if self._has_arrived(target):
                return
            yield from self.stay(gripper)

    def _has_arrived(self, target: np.ndarray) -> bool:
        state = self._world.state
        hand_positions, _ = state.hand_pose
        distance = np.linalg.norm(hand_positions[self._slot] - target)
        fastest_joint = np.abs(state.joint_vel[self._slot, :ARM_JOINTS]).max()
        return bool(distance < _ARRIVED_DISTANCE and fastest_joint < _ARRIVED_SPEED)

    def follow(self, path: np.ndarray, gripper: float, load: float = 0.0) -> Ticks:
        """Play a path (steps, 7) unchecked, with one command to the gripper and `load` kilograms in the hand."""
        self.has_moved = True
        yield from _as_ticks(trajectory.targets(path, self._episode.gains, load), gripper)

    def stay(self, gripper: float) -> Ticks:
        """One tick in which the arm keeps its targets."""
        holding_action = self._world.hold(np.array([self._slot]))
        yield from _as_ticks(holding_action[:, :ARM_JOINTS], gripper)


def _is_among_blocks(scene: Snapshot) -> bool:
    """Whether the hand is low enough for its fingers to touch a block."""
    highest_block = scene.positions[:, 2].max()
    return bool(scene.hand[2, 3] < highest_block + _SAFE_OPENING_HEIGHT)


def _as_ticks(targets: np.ndarray, gripper: float) -> np.ndarray:
    """Joint targets (steps, 7) as actions (ticks, TICK, 8). The last target fills up the last tick."""
    tick_count = math.ceil(len(targets) / TICK)
    rows = np.minimum(np.arange(tick_count * TICK), len(targets) - 1)
    return trajectory.with_gripper(targets[rows], gripper).reshape(tick_count, TICK, ARM_JOINTS + 1)
