"""Resizing batches of (B, H, W, C) images. Each is resized alone, so none depends on its batch."""

import numpy as np
from PIL import Image


def resize(images: np.ndarray, width: int, height: int) -> np.ndarray:
    """Antialiased bilinear, for uint8 RGB."""
    resized = (Image.fromarray(image).resize((width, height), Image.Resampling.BILINEAR) for image in images)
    return np.stack([np.asarray(image) for image in resized])


def resize_nearest(images: np.ndarray, width: int, height: int) -> np.ndarray:
    rows, columns = np.arange(height) * images.shape[1] // height, np.arange(width) * images.shape[2] // width
    return images[:, rows[:, None], columns]


def resize_with_pad(images: np.ndarray, side: int) -> np.ndarray:
    """Fit into a square without distortion, between black bars."""
    height, width = images.shape[1:3]
    ratio = max(width, height) / side
    width, height = int(width / ratio), int(height / ratio)
    top, left = (side - height) // 2, (side - width) // 2
    square = np.zeros((len(images), side, side, 3), dtype=np.uint8)
    square[:, top : top + height, left : left + width] = resize(images, width, height)
    return square
