"""The axes that no picture of the start shows: the blocks' mass, their friction, and a shove."""

from dataclasses import replace
from functools import partial

import numpy as np

from robotrial.core.variation import Change, InvalidSceneError
from robotrial.variations import scene
from robotrial.variations.directions import first_valid, unit_vector
from robotrial.worlds.blocks.axes.placing import with_positions
from robotrial.worlds.blocks.axes.validity import Start, check_places, check_view
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.shove import Push, Shove
from robotrial.worlds.blocks.physics.scene import cube_mass, table_contact_friction
from robotrial.worlds.blocks.scoring.predicates import with_pile
from robotrial.worlds.blocks.workcell import CONTROL_HZ

LATEST_SHOVE_S = 3
"""When a shove comes if the hand has not come near a block of the goal. The oracle's does within about a second."""

_GRAVITY = 9.81
_LEAST_FRICTION = 1e-5
"""MuJoCo takes any smaller coefficient for this one."""


class ObjectMass(scene.ObjectMass):
    """Makes every cube heavier."""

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
        """The episode with a push ready for each loose block of the goal, in the first direction that is fair."""
        before = Start(episode)
        targets = [block for block in episode.goal.blocks if before.loose[block]]
        if not targets:
            raise InvalidSceneError("No block of the goal lies on the table.")

        def attempt(block: int, rng: np.random.Generator) -> Push:
            velocity = change.level * unit_vector(rng, 2)
            _check_landing(before, block, velocity)
            return Push(episode.blocks[block].name, tuple(velocity.tolist()))

        pushes = [first_valid(partial(attempt, block, change.rng(block))) for block in targets]
        change.drawn["velocities_m_s"] = {push.block: list(push.velocity) for push in pushes}
        return replace(episode, shove=Shove(tuple(pushes), latest_step=LATEST_SHOVE_S * CONTROL_HZ))


def _check_landing(before: Start, block: int, velocity: np.ndarray) -> None:
    """Where a pushed block would come to rest if it met nothing, it must be in play, and the goal still open."""
    episode = before.episode
    speed = np.linalg.norm(velocity)
    friction = episode.friction_scale * min(episode.block_friction, table_contact_friction(episode))
    distance = speed**2 / (2 * _GRAVITY * max(friction, _LEAST_FRICTION))

    height = before.positions[block, 2] - episode.table_top[2] - episode.edge / 2
    fall = 0.0
    if before.stacked[block].any() and distance > episode.edge / 2:
        fall = height
        distance += speed * np.sqrt(2 * fall / _GRAVITY)

    positions = before.positions.copy()
    positions[with_pile(positions, episode.edge, block)] += (*(distance / speed * velocity), -fall)
    after = Start(with_positions(episode, positions))

    check_places(before, after)
    check_view(before, after)
    is_solved = after.conjuncts.all(axis=1) & ~before.conjuncts.all(axis=1)
    if is_solved.any():
        raise InvalidSceneError(f"A shove of {episode.blocks[block].name} would reach the goal by itself.")
