"""How lengths that suit ToyBlocks' cubes of 3 to 5 cm carry over to cubes of any other size."""

import numpy as np

_SMALLEST_USUAL = 0.03 - 1e-6
_LARGEST_USUAL = 0.05 + 1e-6
"""Both leave room for an edge that was rounded to float32, so that its scale is exactly 1."""


def is_usual(edge: np.ndarray | float) -> np.ndarray:
    """Whether ToyBlocks has cubes of this size. Those are graded by its rules as they are."""
    return np.asarray((edge >= _SMALLEST_USUAL) & (edge <= _LARGEST_USUAL))


def scale(edge: np.ndarray | float) -> np.ndarray:
    """The factor for distances between cubes: the edge over the nearest of ToyBlocks' edges."""
    nearest_usual = np.minimum(np.maximum(edge, _SMALLEST_USUAL), _LARGEST_USUAL)
    return np.asarray(edge / nearest_usual)


def shrink(edge: np.ndarray | float) -> np.ndarray:
    """The factor for heights and motions, which never exceeds 1.

    Two centimetres span several levels of a tower of small cubes. A large cube has still left the table by then.
    """
    return np.asarray(np.minimum(edge / _SMALLEST_USUAL, 1.0))
