"""Finding the pictures in an array of any layout, and making them fit to be shown."""

from collections.abc import Collection

import numpy as np

MIN_SIDE = 24
"""The shortest side of a picture, in pixels. Anything smaller is taken for numbers, such as a history of states."""

_USUAL_RANGES = ((0, 1), (-1, 1), (0, 255))
_RANGE_TOLERANCE = 1e-3
_WRIST_WORDS = ("wrist", "gripper", "hand")


def is_numeric(array: np.ndarray) -> bool:
    """Whether an array holds booleans, integers or floats."""
    return array.dtype.kind in "biuf"


def pictures_in(array: np.ndarray) -> list[np.ndarray]:
    """Split an array, with its channels first or last, into pictures. Leading axes, such as time, are unrolled.

    Returns:
        Colour pictures as (height, width, 3), and other channels as (height, width). Empty if the array is no image.
    """
    if not is_numeric(array) or not array.size:
        return []
    has_channels_last = array.ndim >= 3 and array.shape[-1] < MIN_SIDE <= min(array.shape[-3:-1])
    if has_channels_last:
        array = np.moveaxis(array, -1, -3)
    if array.ndim < 2 or min(array.shape[-2:]) < MIN_SIDE:
        return []

    if array.ndim == 2:
        array = array[np.newaxis]
    channels, height, width = array.shape[-3:]
    colour_channels = _count_colour_channels(channels)

    pictures: list[np.ndarray] = []
    for planes in array.reshape(-1, channels, height, width):
        for red in range(0, colour_channels, 3):
            pictures.append(np.moveaxis(planes[red : red + 3], 0, -1))
        pictures.extend(planes[colour_channels:])
    return pictures


def colour_range(picture: np.ndarray) -> tuple[float, float]:
    """The values that stand for black and for white: a usual pair if one fits, else the picture's own."""
    if picture.dtype == np.uint8:
        return 0, 255
    finite = picture[np.isfinite(picture)]
    if not finite.size:
        return 0, 1

    low = float(finite.min())
    high = float(finite.max())
    for black, white in _USUAL_RANGES:
        if black - _RANGE_TOLERANCE <= low and high <= white + _RANGE_TOLERANCE:
            return black, white
    return low, max(high, low + 1)


def camera_of(key: str, cameras: Collection[str]) -> str | None:
    """The dataset's camera that an input's `key` points to.

    That is the longest name that the key contains. Failing that, it is a camera that is on the wrist if the key says
    so, and else is not, and a front camera comes first.
    """
    named = [camera for camera in cameras if camera.lower() in key.lower()]
    if named:
        return max(named, key=len)
    mounted_alike = [camera for camera in cameras if _is_on_wrist(camera) == _is_on_wrist(key)]
    return min(mounted_alike, key=lambda camera: "front" not in camera, default=None)


def _count_colour_channels(channels: int) -> int:
    """How many of an image's first channels are taken for RGB triples."""
    if channels % 3 == 0:
        return channels
    if channels == 4:  # The fourth is alpha or depth.
        return 3
    return 0


def _is_on_wrist(name: str) -> bool:
    return any(word in name.lower() for word in _WRIST_WORDS)
