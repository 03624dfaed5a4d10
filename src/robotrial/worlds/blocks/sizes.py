"""How lengths that suit ToyBlocks' cubes of 3 to 5 cm carry over to cubes of any other size.

Each function takes an edge length in metres, or an array of them, and returns an array of the same shape.
"""

import numpy as np

_ROUNDING_M = 1e-6
"""Room for an edge that was rounded to float32, so that its scale is still exactly 1."""
_SMALLEST_USUAL_M = 0.03 - _ROUNDING_M
_LARGEST_USUAL_M = 0.05 + _ROUNDING_M


def is_usual(edge: np.ndarray | float) -> np.ndarray:
    """Whether ToyBlocks has cubes of this size. Those are graded by its rules as they are."""
    return np.asarray((edge >= _SMALLEST_USUAL_M) & (edge <= _LARGEST_USUAL_M))


def scale(edge: np.ndarray | float) -> np.ndarray:
    """The factor for distances between cubes: the edge over the nearest of ToyBlocks' edges."""
    nearest_usual = np.minimum(np.maximum(edge, _SMALLEST_USUAL_M), _LARGEST_USUAL_M)
    return np.asarray(edge / nearest_usual)


def shrink(edge: np.ndarray | float) -> np.ndarray:
    """The factor for heights and motions, which never exceeds 1.

    Two centimetres span several levels of a tower of small cubes. A large cube has still left the table by then.
    """
    return np.asarray(np.minimum(edge / _SMALLEST_USUAL_M, 1.0))
