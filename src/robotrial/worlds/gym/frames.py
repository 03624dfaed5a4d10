"""Single frames of an environment. The adapters import this before they know that Gymnasium is installed."""

import numpy as np

from robotrial.helpers.images import resize


def resized(frame: np.ndarray, size: tuple[int, int] | None) -> np.ndarray:
    """An RGB frame at the width and height of `size`, or as it is if that is `None`."""
    if size is None:
        return frame
    return resize(frame[None], *size)[0]
