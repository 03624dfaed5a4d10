"""Cutting the observations and images of some slots out of those of the whole scene."""

from typing import Any

import numpy as np

from robotrial.core.world import Sensors
from robotrial.helpers.errors import InputError
from robotrial.helpers.images import resize, resize_nearest

_DEPTH_TYPES = ("distance_to_image_plane", "depth")
"""Isaac Lab's names for a camera's depth image, in the order of preference."""


def gather(trees: list[Any], slots: list[int]) -> Any:
    """Stack row `slots[i]` of every array of `trees[i]`.

    Args:
        trees: Observations of the whole scene, as nested dicts and tuples of arrays.
        slots: The slot to take from each.

    Returns:
        Nested dicts of arrays with one row for each of `slots`. The parts of a tuple get the keys "0", "1" and so on.
    """
    first = trees[0]
    gathered = {}
    if isinstance(first, dict):
        for key in first:
            gathered[key] = gather([tree[key] for tree in trees], slots)
        return gathered
    if isinstance(first, tuple):
        for position, parts in enumerate(zip(*trees, strict=True)):
            gathered[str(position)] = gather(list(parts), slots)
        return gathered
    return np.stack([tree[slot] for tree, slot in zip(trees, slots, strict=True)])


def camera_images(
    camera: str, outputs: dict[str, np.ndarray], slots: np.ndarray, sensors: Sensors
) -> dict[str, np.ndarray]:
    """One camera's `rgb` and, if it is asked for, its `depth`: for these slots, and at the size that is asked for.

    Args:
        camera: The camera's name.
        outputs: Its images of all slots, by Isaac Lab's data type.
        slots: The slots to take.
        sensors: What the policy asks for.
    """
    images = {}
    if "rgb" in outputs:
        images["rgb"] = outputs["rgb"][slots]
    if sensors.depth:
        images["depth"] = _depth_output(camera, outputs)[slots]

    if sensors.image_size:
        width, height = sensors.image_size
        if "rgb" in images:
            images["rgb"] = resize(images["rgb"], width, height)
        if "depth" in images:
            images["depth"] = resize_nearest(images["depth"], width, height)
    return images


def _depth_output(camera: str, outputs: dict[str, np.ndarray]) -> np.ndarray:
    for data_type in _DEPTH_TYPES:
        if data_type in outputs:
            return outputs[data_type]
    raise InputError(f"{camera} has no depth. Add {_DEPTH_TYPES[0]} to its data_types, or leave out --depth.")
