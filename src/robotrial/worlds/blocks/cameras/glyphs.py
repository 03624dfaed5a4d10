"""The faces of lettered blocks, drawn with a stroke font so that they are the same everywhere."""

from functools import cache
from itertools import pairwise

import numpy as np

SIZE = 48
"""The width and height of a face, in pixels."""

# Each glyph is polylines on a grid of 5 by 7 points. A point is two digits: x rightwards, y upwards.
_STROKES = {
    "A": "002640 1232",
    "B": "00063645443303 3342413000",
    "C": "4536160501103041",
    "D": "00062644422000",
    "E": "46060040 0333",
    "F": "460600 0333",
    "G": "45361605011030414323",
    "H": "0006 4046 0343",
    "I": "1636 2620 1030",
    "J": "2646 4641301001",
    "K": "0006 4602 1340",
    "L": "060040",
    "M": "0006224640",
    "N": "00064046",
    "O": "100105163645413010",
    "P": "00063645443303",
    "Q": "100105163645413010 2240",
    "R": "00063645443303 2340",
    "S": "453616050413334241301001",
    "T": "0646 2620",
    "U": "060110304146",
    "V": "062046",
    "W": "0610243046",
    "X": "0046 0640",
    "Y": "062346 2320",
    "Z": "06460040",
    "0": "100105163645413010 0145",
    "1": "152620 1030",
    "2": "05163645440040",
    "3": "05163645443323 334241301001",
    "4": "30360242",
    "5": "460604344341301001",
    "6": "4536160501103041423303",
    "7": "064610",
    "8": "13040516364544331302011030414233",
    "9": "0110304145361605041343",
}
GLYPHS = tuple(_STROKES)
"""The letters and digits that a block can show."""

_PAPER_RGB = np.array([245, 232, 200])
_INK_RGB = np.array([25, 40, 110])
_BORDER_INK = 0.45
"""How dark the border is, where a stroke has 1. It tells stacked blocks apart."""

# These lengths are in steps of the grid.
_GRID_CENTRE = (2, 3)
_FACE_WIDTH = 10.0
_STROKE_HALF_WIDTH = 0.55
_BORDER_FROM = 0.47 * _FACE_WIDTH


@cache
def face(glyph: str) -> np.ndarray:
    """A (SIZE, SIZE, 3) uint8 picture of a letter or digit."""
    pixels = _pixel_centres()
    distance = np.full((SIZE, SIZE), np.inf)
    for polyline in _STROKES[glyph].split():
        points = np.array(list(polyline), dtype=float).reshape(-1, 2)
        for start, end in pairwise(points):
            distance = np.minimum(distance, _distance_to_segment(pixels, start, end))

    # A stroke's edge fades over one pixel.
    ink = ((_STROKE_HALF_WIDTH - distance) * SIZE / _FACE_WIDTH + 0.5).clip(0, 1)
    is_border = np.abs(pixels - _GRID_CENTRE).max(axis=-1) > _BORDER_FROM
    ink[is_border] = _BORDER_INK

    colours = _PAPER_RGB + ink[..., None] * (_INK_RGB - _PAPER_RGB)
    return colours.round().astype(np.uint8)


def _pixel_centres() -> np.ndarray:
    """(SIZE, SIZE, 2): the x and y of each pixel on the grid. Row 0 is the top."""
    offsets = ((np.arange(SIZE) + 0.5) / SIZE - 0.5) * _FACE_WIDTH
    centre_x, centre_y = _GRID_CENTRE
    return np.stack(np.meshgrid(centre_x + offsets, centre_y - offsets), axis=-1)


def _distance_to_segment(points: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    direction = end - start
    from_start = points - start
    fraction_along = (from_start @ direction / (direction**2).sum()).clip(0, 1)
    return np.linalg.norm(from_start - fraction_along[..., None] * direction, axis=-1)
