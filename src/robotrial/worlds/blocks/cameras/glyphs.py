"""The faces of lettered blocks, drawn with a stroke font so that they are the same everywhere."""

from functools import cache
from itertools import pairwise

import numpy as np

SIZE = 48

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
_PAPER, _INK = np.array([245, 232, 200]), np.array([25, 40, 110])


@cache
def face(glyph: str) -> np.ndarray:
    """A (SIZE, SIZE, 3) uint8 picture of a letter or digit."""
    span = 10.0
    steps = ((np.arange(SIZE) + 0.5) / SIZE - 0.5) * span
    pixels = np.stack(np.meshgrid(2 + steps, 3 - steps), axis=-1)
    distance = np.full((SIZE, SIZE), np.inf)
    for line in _STROKES[glyph].split():
        for start, end in pairwise(np.array(list(line), dtype=float).reshape(-1, 2)):
            along = ((pixels - start) @ (end - start) / ((end - start) ** 2).sum()).clip(0, 1)
            distance = np.minimum(distance, np.linalg.norm(pixels - start - along[..., None] * (end - start), axis=-1))
    ink = ((0.55 - distance) * SIZE / span + 0.5).clip(0, 1)
    ink[np.abs(pixels - (2, 3)).max(axis=-1) > 0.47 * span] = 0.45  # A border tells stacked blocks apart.
    return (_PAPER + ink[..., None] * (_INK - _PAPER)).round().astype(np.uint8)
