"""Finding the pictures in an array of any layout, and making them fit to be shown."""

from collections.abc import Collection

import numpy as np

MIN_SIDE = 24
"""Anything smaller is taken for numbers, such as a history of states."""
_WRIST = ("wrist", "gripper", "hand")


def pictures_in(array: np.ndarray) -> list[np.ndarray]:
    """Each is (H, W, 3) or (H, W). Leading axes, such as time, are unrolled. Empty if this is no image."""
    if array.dtype.kind not in "biuf" or not array.size:
        return []
    if array.ndim >= 3 and array.shape[-1] < MIN_SIDE <= min(array.shape[-3:-1]):
        array = np.moveaxis(array, -1, -3)
    if array.ndim < 2 or min(array.shape[-2:]) < MIN_SIDE:
        return []
    channels = array.shape[-3] if array.ndim > 2 else 1
    coloured = channels if channels % 3 == 0 else 3 if channels == 4 else 0
    pictures: list[np.ndarray] = []
    for planes in array.reshape(-1, channels, *array.shape[-2:]):
        pictures += [np.moveaxis(planes[first : first + 3], 0, -1) for first in range(0, coloured, 3)]
        pictures += list(planes[coloured:])
    return pictures


def colour_range(picture: np.ndarray) -> tuple[float, float]:
    """The values that stand for black and for white: a usual pair if one fits, else the picture's own."""
    if picture.dtype == np.uint8:
        return 0, 255
    finite = picture[np.isfinite(picture)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0, 1)
    for black, white in ((0, 1), (-1, 1), (0, 255)):
        if black - 1e-3 <= low and high <= white + 1e-3:
            return black, white
    return low, max(high, low + 1)


def camera_of(key: str, cameras: Collection[str]) -> str | None:
    """The dataset's camera that an input's name points to."""
    key = key.lower()
    on_wrist = any(word in key for word in _WRIST)
    named = [camera for camera in cameras if camera.lower() in key]
    alike = [camera for camera in cameras if any(word in camera.lower() for word in _WRIST) == on_wrist]
    return max(named, key=len) if named else min(alike, key=lambda camera: "front" not in camera, default=None)
