"""What overlaps and what hides what in an episode's start, as MuJoCo's colliders have it."""

from functools import cache

import mujoco
import numpy as np

from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.physics import scene

ARM = "the arm"
_TABLE = "the table"
_FLOOR = "the floor"

_LINKS_AT_BASE = ("panda_link1", "panda_link2")
"""The links that the hand can fold back onto. The simulation lets it pass through them."""
_CUBE_GROUP = 4
_ALL_BUT_CUBES = np.array([group != _CUBE_GROUP for group in range(mujoco.mjNGROUP)], dtype=np.uint8)
_NO_BODY = -1


def overlaps(episode: BlocksEpisode) -> dict[tuple[str, str], float]:
    """How deep each two things that touch are inside each other, in metres, by their names in alphabetical order."""
    model, data = _posed(episode)
    mujoco.mj_collision(model, data)
    names = [*_names_of_fixtures(), *(block.name for block in episode.blocks)]

    depths: dict[tuple[str, str], float] = {}
    for geoms, distance in zip(data.contact.geom.tolist(), data.contact.dist.tolist(), strict=True):
        first, second = sorted(names[geom] for geom in geoms)
        depths[first, second] = max(-distance, depths.get((first, second), 0.0))
    return depths


def is_hidden(episode: BlocksEpisode, points: np.ndarray) -> np.ndarray:
    """For each of the points (n, 3), whether the arm or the table is between it and the front camera."""
    model, data = _posed(episode)
    origin = np.array(episode.cameras[0].position)
    with_static_bodies = True

    shares = []
    for point in points:
        shares.append(
            mujoco.mj_ray(model, data, origin, point - origin, _ALL_BUT_CUBES, with_static_bodies, _NO_BODY, None)
        )
    share_of_way = np.array(shares)  # It is negative for a ray that meets nothing.
    return (share_of_way >= 0) & (share_of_way < 1)


def _posed(episode: BlocksEpisode) -> tuple[mujoco.MjModel, mujoco.MjData]:
    """A model and its data in the episode's start. The next call overwrites both."""
    model, data = _model_with(len(episode.blocks))
    scene.fit_cubes(model, episode)
    data.qpos[:] = scene.start_positions(episode)
    data.mocap_pos[0] = episode.table_top
    mujoco.mj_kinematics(model, data)
    return model, data


@cache
def _model_with(count: int) -> tuple[mujoco.MjModel, mujoco.MjData]:
    model = scene.physics_model(count)
    model.geom_group[model.geom("cube0").id :] = _CUBE_GROUP
    for name in _LINKS_AT_BASE:
        link = model.body(name)
        model.body_conaffinity[link.id] = 1
        model.geom_conaffinity[link.geomadr] = 1
    return model, mujoco.MjData(model)


@cache
def _names_of_fixtures() -> list[str]:
    """The thing that each geom before the cubes' belongs to."""
    model, _ = _model_with(1)
    names = [ARM if body else _FLOOR for body in model.geom_bodyid[: model.geom("cube0").id]]
    names[model.geom("table").id] = _TABLE
    return names
