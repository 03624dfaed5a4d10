"""`--depth-aug`: the errors of a stereo camera, as ManiFlow's training adds them to simulated depth.

A stereo matcher smears disparity across whatever looks alike. So each pixel's disparity is drawn towards the mean of
its neighbours of the same brightness, which is a joint bilateral filter that the picture guides.
"""

import numpy as np
from PIL import Image
from scipy.signal import fftconvolve

_RADIUS_PX = 10
_SIGMA_PX = 3.5
_GRAYS_PER_BAND = 64
"""Brightness is cut into four bands. The filter's sigma of 10 grays gives a pixel of another band no weight."""
_CLEAN_SHARE = 0.6
"""The share of its own disparity that a pixel keeps."""


def with_stereo_noise(depth: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    """A depth map with the noise. No random number is drawn.

    Args:
        depth: (height, width) metres, with 0 where there is no depth. Those pixels stay 0.
        rgb: (height, width, 3) uint8: the same view.
    """
    has_depth = depth > 0
    disparity = np.zeros(depth.shape)  # The focal length and the baseline would cancel.
    disparity[has_depth] = 1 / depth[has_depth]

    bands = np.asarray(Image.fromarray(rgb).convert("L")) // _GRAYS_PER_BAND
    smeared = np.empty_like(disparity)
    for band in np.unique(bands):
        is_in_band = bands == band
        total = _weighted_sums(disparity * is_in_band)
        weight = _weighted_sums(is_in_band.astype(float))
        smeared[is_in_band] = total[is_in_band] / weight[is_in_band]

    blended = _CLEAN_SHARE * disparity + (1 - _CLEAN_SHARE) * smeared
    noisy = np.zeros_like(depth)
    noisy[has_depth] = 1 / blended[has_depth]
    return noisy


def _weighted_sums(values: np.ndarray) -> np.ndarray:
    """For each pixel, the sum over a disc around it with Gaussian weights. The image is mirrored at its border."""
    offsets = np.arange(-_RADIUS_PX, _RADIUS_PX + 1)
    distances = np.hypot(offsets[:, None], offsets)
    weights = np.exp(-0.5 * (distances / _SIGMA_PX) ** 2) * (distances <= _RADIUS_PX)
    return fftconvolve(np.pad(values, _RADIUS_PX, mode="reflect"), weights, mode="valid")
