"""The motions that skills are made of, for one slot's robot."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np

from robotrial.worlds.blocks.oracle import routes, trajectory
from robotrial.worlds.blocks.oracle.snapshot import Snapshot
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.physics.control import CLOSE, OPEN
from robotrial.worlds.blocks.physics.scene import DENSITY
from robotrial.worlds.blocks.world import BlocksWorld

TICK = 5
"""Steps between two looks at the state."""

_TOLERANCE = 0.002
_SETTLED_SPEED = 0.15
_PATIENCE = 6
"""Ticks to wait for the arm, the fingers or the blocks to come to rest."""

Ticks = Iterator[np.ndarray]
"""Each item is (TICK, 8) actions. A skill reads the state again when it is resumed."""
T = TypeVar("T")


class SkillError(Exception):
    """A command cannot be carried out."""


def needed(value: T | None) -> T:
    if value is None:
        raise SkillError
    return value


class Arm:
    def __init__(self, world: BlocksWorld, slot: int) -> None:
        self._world, self._slot = world, slot
        self._episode = world.episodes[slot]
        self.has_moved = False

    def look(self) -> Snapshot:
        return Snapshot.of(self._world, self._slot)

    def get_ready(self) -> Ticks:
        """Open a hand that holds nothing, and let the blocks come to rest."""
        scene = self.look()
        if scene.is_shut and scene.hand[2, 3] < scene.positions[:, 2].max() + 0.2:  # Opening here could shove a block.
            yield from self._follow(routes.rise(scene), CLOSE)
        for _ in range(_PATIENCE):
            if (scene := self.look()).at_rest and scene.hand_open:
                return
            yield from self._stay(OPEN)

    def grasp(self, joints: np.ndarray) -> Ticks:
        yield from self.go(joints)
        for _ in range(_PATIENCE):
            yield from self._stay(CLOSE)
            if self._world.state.grasped[self._slot].any():
                return
        raise SkillError

    def release(self, joints: np.ndarray) -> Ticks:
        yield from self.go(joints)
        lost = self.look().is_shut
        yield from self._stay(OPEN)
        yield from self._follow(routes.rise(self.look()), OPEN)
        if lost:
            raise SkillError

    def go(self, joints: np.ndarray, descend: bool = True) -> Ticks:
        scene = self.look()
        gripper, load = (OPEN, 0.0) if scene.held is None else (CLOSE, DENSITY * scene.edge**3)
        yield from self._follow(needed(routes.route(scene, joints, descend)), gripper, load)
        target = kinematics.hand_pose(joints)[0]
        for _ in range(_PATIENCE):
            state = self._world.state
            distance = np.linalg.norm(state.hand_pose[0][self._slot] - target)
            if distance < _TOLERANCE and np.abs(state.joint_vel[self._slot, :7]).max() < _SETTLED_SPEED:
                return
            yield from self._stay(gripper)

    def _follow(self, path: np.ndarray, gripper: float, load: float = 0.0) -> Ticks:
        self.has_moved = True
        yield from self._play(trajectory.targets(path, self._episode.gains, load), gripper)

    def _stay(self, gripper: float) -> Ticks:
        yield from self._play(self._world.hold(np.array([self._slot]))[:, :7], gripper)

    def _play(self, targets: np.ndarray, gripper: float) -> Ticks:
        steps = np.minimum(np.arange(-(-len(targets) // TICK) * TICK), len(targets) - 1)
        yield from np.column_stack([targets[steps], np.full(len(steps), gripper)]).reshape(-1, TICK, 8)
