"""Measures of images that survive a change of renderer: hues, the run of edges, and structural similarity."""

import numpy as np
from scipy import ndimage

_LEAST_SATURATION = 0.25
"""A colour with no more saturation than this counts as gray."""
_FAINT_GRADIENT_SQUARED = 25
"""Gradients well below the root of this, in gray levels per pixel, count for little."""

_SSIM_WINDOW_PIXELS = 7
_SSIM_C1 = (0.01 * 255) ** 2
_SSIM_C2 = (0.03 * 255) ** 2


def hue_of(pixels: np.ndarray) -> np.ndarray | None:
    """The hue of the median of some RGB pixels (n, 3) as a unit vector, or `None` if that is nearly gray."""
    colour = np.median(pixels, axis=0)
    is_saturated = np.ptp(colour) > _LEAST_SATURATION * colour.max()
    if not is_saturated:
        return None

    chroma = colour - colour.mean()
    return chroma / np.linalg.norm(chroma)


def blurred_gray(image: np.ndarray) -> np.ndarray:
    """An RGB image in gray. It is blurred, as our small rendering has jagged edges and a shrunk frame has none."""
    gray = image @ np.full(3, 1 / 3, dtype=np.float32)
    return ndimage.gaussian_filter(gray, sigma=1.0)


def edge_signature(gray: np.ndarray) -> np.ndarray:
    """A unit vector of where the edges of a gray image run, and in which direction.

    The dot product of two signatures is 1 for the same edges, whichever side of each edge is the brighter.
    """
    down, right = np.gradient(gray[::2, ::2])

    # Doubling a gradient's angle makes opposite gradients equal.
    doubled_angle = np.array([right**2 - down**2, 2 * right * down])
    field = doubled_angle / (right**2 + down**2 + _FAINT_GRADIENT_SQUARED)
    return field.ravel() / (np.linalg.norm(field) + 1e-9)


def structural_similarity(first_gray: np.ndarray, second_gray: np.ndarray) -> float:
    """The mean SSIM of two gray images with levels from 0 to 255. It is 1 for equal images."""
    x = first_gray.astype(float)
    y = second_gray.astype(float)

    window = (0, _SSIM_WINDOW_PIXELS, _SSIM_WINDOW_PIXELS)
    mean_x, mean_y, mean_xx, mean_yy, mean_xy = ndimage.uniform_filter(np.array([x, y, x * x, y * y, x * y]), window)
    squared_means = mean_x**2 + mean_y**2
    product_of_means = mean_x * mean_y
    variances = mean_xx + mean_yy - squared_means
    covariance = mean_xy - product_of_means

    numerator = (2 * product_of_means + _SSIM_C1) * (2 * covariance + _SSIM_C2)
    denominator = (squared_means + _SSIM_C1) * (variances + _SSIM_C2)
    return float((numerator / denominator).mean())
