"""Questions about all geoms of a scene at once."""

from typing import Any

import numpy as np


def can_collide(model: Any) -> np.ndarray:
    """The mask of the geoms that take part in collisions."""
    return (model.geom_contype | model.geom_conaffinity) != 0


def distances_from(point: np.ndarray, model: Any, data: Any) -> np.ndarray:
    """The distance from a point to the bounding box of each geom."""
    offsets = point - data.geom_xpos
    rotations = data.geom_xmat.reshape(-1, 3, 3)
    local_offsets = np.einsum("gij,gi->gj", rotations, offsets)

    centres = model.geom_aabb[:, :3]
    half_sizes = model.geom_aabb[:, 3:]
    outside = np.maximum(np.abs(local_offsets - centres) - half_sizes, 0)
    return np.linalg.norm(outside, axis=1)


def top_heights(model: Any, data: Any) -> np.ndarray:
    """The height of the highest corner of each geom's bounding box."""
    ups = data.geom_xmat[:, 6:]
    centres = model.geom_aabb[:, :3]
    half_sizes = model.geom_aabb[:, 3:]
    return data.geom_xpos[:, 2] + (ups * centres + np.abs(ups) * half_sizes).sum(axis=1)
