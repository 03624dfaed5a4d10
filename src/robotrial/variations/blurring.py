"""Blurring an image."""

import numpy as np
from scipy.ndimage import gaussian_filter


def blur(image: np.ndarray, sigma_x: float, sigma_y: float) -> np.ndarray:
    """A (height, width, channels) uint8 image, blurred with these standard deviations in pixels."""
    return gaussian_filter(image, (sigma_y, sigma_x, 0), mode="nearest")
