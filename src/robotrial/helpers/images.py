"""Resizing batches of (B, H, W, C) images. Each is resized alone, so none depends on its batch."""

import numpy as np
from PIL import Image


def resize(images: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize uint8 RGB images with an antialiased bilinear filter."""
    resized = (Image.fromarray(image).resize((width, height), Image.Resampling.BILINEAR) for image in images)
    return np.stack([np.asarray(image) for image in resized])


def resize_nearest(images: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize images of any type by picking the nearest pixel, so that no two values are mixed."""
    old_height, old_width = images.shape[1:3]
    rows = np.arange(height) * old_height // height
    columns = np.arange(width) * old_width // width
    return images[:, rows[:, None], columns]


def resize_with_pad(images: np.ndarray, side: int) -> np.ndarray:
    """Fit uint8 RGB images into a square without distortion, between black bars."""
    old_height, old_width = images.shape[1:3]
    shrink = max(old_width, old_height) / side
    width = int(old_width / shrink)
    height = int(old_height / shrink)
    top = (side - height) // 2
    left = (side - width) // 2

    square = np.zeros((len(images), side, side, 3), dtype=np.uint8)
    square[:, top : top + height, left : left + width] = resize(images, width, height)
    return square
