"""The axes that no picture of the start shows: the blocks' mass, their friction, and a shove."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from robotrial.core.variation import Change, InvalidSceneError
from robotrial.variations import scene
from robotrial.variations.directions import first_valid, unit_vector
from robotrial.worlds.blocks.axes.validity import Start, check_places, check_view
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.restarts import with_poses
from robotrial.worlds.blocks.episodes.shove import Push, Shove
from robotrial.worlds.blocks.physics.cpu import CpuPhysics
from robotrial.worlds.blocks.physics.indices import ROBOT_JOINTS, TWIST_SIZE
from robotrial.worlds.blocks.physics.scene import cube_mass
from robotrial.worlds.blocks.scoring.predicates import with_pile
from robotrial.worlds.blocks.scoring.settling import is_moving
from robotrial.worlds.blocks.workcell import CONTROL_HZ, POSE_SIZE, Vector

LATEST_SHOVE_S = 3
"""When a shove comes if the hand has not come near a block of the goal. The oracle's does within about a second."""

_MAX_MOTION_S = 3
_DIRECTIONS_TRIED = 16
"""Fewer than other axes try, as each is simulated."""


class ObjectMass(scene.ObjectMass):
    """Makes every cube heavier."""

    levels = (0.1, 0.5, 1, 1.5)  # The fingers hold up to about 2 kg.

    def vary_episode(self, episode: BlocksEpisode, change: Change) -> BlocksEpisode:
        """The episode with the mass added. Nothing is drawn."""
        varied = replace(episode, added_mass=episode.added_mass + change.level)
        change.drawn["mass_kg"] = cube_mass(varied)
        return varied


class ObjectFriction(scene.ObjectFriction):
    """Makes the cubes slippery on the table, on each other and between the fingers."""

    def vary_episode(self, episode: BlocksEpisode, change: Change) -> BlocksEpisode:
        """The episode with less friction. Nothing is drawn."""
        return replace(episode, friction_scale=episode.friction_scale * (1 - change.level))


class BlockShove(scene.Shove):
    """Shoves the first block of the goal that the hand comes near to, with all that is stacked on it."""

    def vary_episode(self, episode: BlocksEpisode, change: Change) -> BlocksEpisode:
        """The episode with a push ready for each block that may be hit, in the first direction that is fair."""
        before = Start(episode)

        def attempt(block: int, rng: np.random.Generator) -> Push:
            velocity = tuple((change.level * unit_vector(rng, 2)).tolist())
            _check_push(before, block, velocity)
            return Push(episode.blocks[block].name, velocity)

        pushes = []
        for block in _targets(before):
            pushes.append(first_valid(partial(attempt, block, change.rng(block)), _DIRECTIONS_TRIED))
        change.drawn["velocities_m_s"] = {push.block: list(push.velocity) for push in pushes}
        return replace(episode, shove=Shove(tuple(pushes), latest_step=LATEST_SHOVE_S * CONTROL_HZ))


def _targets(start: Start) -> list[int]:
    """The goal's loose blocks that the hand can get at, or all of them if each is covered."""
    loose = [block for block in start.episode.goal.blocks if start.loose[block]]
    if not loose:
        raise InvalidSceneError("No block of the goal lies on the table.")
    uncovered = [block for block in loose if not start.stacked[:, block].any()]
    return uncovered or loose


def _check_push(before: Start, block: int, velocity: Vector) -> None:
    """When a push has run its course, the blocks must still be in play, and the goal still open."""
    after = Start(_after_push(before, block, velocity))
    check_places(before, after)
    check_view(before, after)

    is_solved = after.conjuncts.all(axis=1) & ~before.conjuncts.all(axis=1)
    if is_solved.any():
        raise InvalidSceneError(f"A shove of {before.episode.blocks[block].name} would reach the goal by itself.")


def _after_push(before: Start, block: int, velocity: Vector) -> BlocksEpisode:
    """The episode with its blocks where a push at the start leaves them, if the arm holds still."""
    episode = before.episode
    slots = np.array([0])
    physics = _physics()
    physics.reset(slots, [episode])
    for member in with_pile(before.positions, episode.edge, block):
        physics.push(0, member, velocity)

    finger = episode.gains.finger_closed if before.held.any() else episode.finger
    controls = np.array([[*episode.joints, finger]])
    count = len(episode.blocks)
    for _ in range(_MAX_MOTION_S * CONTROL_HZ):
        if physics.step(slots, controls):
            break
        twists = physics.qvel[0, ROBOT_JOINTS:].reshape(-1, TWIST_SIZE)[:count]
        if not is_moving(twists[:, :3], twists[:, 3:]).any():
            return with_poses(episode, physics.qpos[0, ROBOT_JOINTS:].reshape(-1, POSE_SIZE)[:count])
    raise InvalidSceneError(f"{episode.blocks[block].name} would not come to rest after a shove.")


@cache
def _physics() -> CpuPhysics:
    return CpuPhysics(num_envs=1, threads=1)
