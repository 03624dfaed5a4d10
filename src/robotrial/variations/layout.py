"""Finding the images, the states and the texts in a batched observation, however its world nests them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from robotrial.helpers import nested
from robotrial.helpers.nested import KeyPath

_CHANNELS = (1, 3, 4)
_IMAGE_KEYS = ("rgb", "depth")
"""The keys under which a camera has its images. Its name is the key before."""
_CAMERA_SECTIONS = ("images", "sensor_param")
"""The numbers under these keys describe cameras, and are no state."""
_LEAST_SIDE = 32
_LEAST_IMAGE_AXES = 4
"""A batch of images has at least the axes of the batch, the height, the width and the channels."""


@dataclass
class Layout:
    """The parts of a batched observation, by the keys that lead to them. Flags, ids and counts are none of them."""

    images: dict[KeyPath, np.ndarray] = field(default_factory=dict)
    depths: dict[KeyPath, np.ndarray] = field(default_factory=dict)
    states: dict[KeyPath, np.ndarray] = field(default_factory=dict)
    texts: dict[KeyPath, Any] = field(default_factory=dict)
    other_pictures: list[KeyPath] = field(default_factory=list)
    """What looks like an image and cannot be varied, as its floats have no known scale or it has no channels."""

    @classmethod
    def of(cls, observation: Mapping[str, Any], size: int) -> "Layout":
        """Sort the values of an observation that has `size` rows."""
        layout = cls()
        for path, values in nested.paths(observation):
            is_array = isinstance(values, np.ndarray) and values.shape[:1] == (size,)
            is_list = isinstance(values, list | tuple) and len(values) == size
            if is_array:
                layout._add_array(path, read_only(values))
            elif is_list and isinstance(values[0], str):
                layout.texts[path] = values
        return layout

    def image_sizes(self) -> dict[str, list[int]]:
        """The width and the height of each camera's images."""
        sizes = {}
        for path, images in self.images.items():
            height, width = channels_last(images).shape[-3:-1]
            sizes[camera_of(path)] = [width, height]
        return sizes

    def _add_array(self, path: KeyPath, values: np.ndarray) -> None:
        is_large = values.ndim >= _LEAST_IMAGE_AXES
        if values.dtype.kind in "UO":
            self.texts[path] = values
        elif path[-1] == "depth" and values.ndim >= _LEAST_IMAGE_AXES - 1:
            self.depths[path] = values
        elif is_large and values.dtype == np.uint8 and channels_last(values).shape[-1] in _CHANNELS:
            self.images[path] = values
        elif _is_other_picture(values):
            self.other_pictures.append(path)
        elif not is_large and values.dtype.kind == "f" and not set(path).intersection(_CAMERA_SECTIONS):
            self.states[path] = values


def _is_other_picture(values: np.ndarray) -> bool:
    is_of_floats = values.dtype.kind == "f" and values.ndim >= _LEAST_IMAGE_AXES
    return (is_of_floats or values.dtype == np.uint8) and sum(length >= _LEAST_SIDE for length in values.shape[1:]) >= 2


def read_only(values: np.ndarray) -> np.ndarray:
    """A view through which an axis cannot write into a world's own array."""
    view = values.view()
    view.flags.writeable = False
    return view


def camera_of(path: KeyPath) -> str:
    """The name of the camera whose images are under these keys."""
    if len(path) > 1 and path[-1] in _IMAGE_KEYS:
        return str(path[-2])
    return str(path[-1])


def channels_last(images: np.ndarray) -> np.ndarray:
    """A view of images as (..., height, width, channels), also if their channels come before their height."""
    if images.shape[-1] in _CHANNELS:
        return images
    return np.moveaxis(images, -3, -1)
