"""Textures for tables, floors and walls. Each is computed from a fixed seed, and repeats without a seam."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np
from numpy import fft

from robotrial.core.variation import Change
from robotrial.variations.colors import SURFACES

SIZE = 512
"""The width and height of a texture, in texels."""

TEXTURES = ("bricks", "checker", "marble", "plaid", "planks", "stripes", "terrazzo", "walnut")
"""The textures that the axis `texture` chooses from."""

_Color = tuple[float, float, float]
_Rng = np.random.Generator
_U = ((np.arange(SIZE, dtype=np.float32) + 0.5) / SIZE)[None, :]
"""The place of each column, from 0 to 1."""
_V = _U.T
"""The place of each row, from 0 at the top to 1."""


def draw_textures(
    change: Change, surfaces: Sequence[str] = SURFACES, present: Mapping[str, str] | None = None
) -> dict[str, str]:
    """For the axis `texture`: a different texture for each of the first surfaces. They are put on record.

    Args:
        change: The axis's change, whose level is the number of surfaces.
        surfaces: The surfaces that the scene has, in order.
        present: The textures that they have already, by surface. These are not chosen.
    """
    taken = (present or {}).values()
    names = [name for name in change.rng().permutation(TEXTURES).tolist() if name not in taken]
    chosen = dict(zip(surfaces[: change.level], names, strict=False))
    for surface, name in chosen.items():
        change.drawn[f"{surface}_texture"] = name
    return chosen


@cache
def image(name: str) -> np.ndarray:
    """A texture as (SIZE, SIZE, 3) uint8."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    colors = np.broadcast_to(_PATTERNS[name](rng), (SIZE, SIZE, 3))
    return (255 * colors.clip(0, 1) + 0.5).astype(np.uint8)


@cache
def mean_color(name: str) -> np.ndarray:
    """A texture's mean red, green and blue, each from 0 to 1."""
    return image(name).mean(axis=(0, 1)) / 255


def _noise(rng: _Rng, width: float, height: float) -> np.ndarray:
    """(SIZE, SIZE): smooth noise with a deviation of 1, whose spots are about this many texels wide and high."""
    frequency_u = fft.rfftfreq(SIZE).astype(np.float32)[None, :]
    frequency_v = fft.fftfreq(SIZE).astype(np.float32)[:, None]
    exponent = (2 * width * frequency_u) ** 2 + (2 * height * frequency_v) ** 2
    white = fft.rfft2(rng.standard_normal((SIZE, SIZE), dtype=np.float32))
    noise = fft.irfft2(white * np.exp(-exponent.clip(max=30)))
    return (noise - noise.mean()) / noise.std()


def _mix(first: _Color | np.ndarray, second: _Color | np.ndarray, share: np.ndarray) -> np.ndarray:
    """The colours that lie this share of the way from the first to the second."""
    start = np.asarray(first, dtype=np.float32)
    end = np.asarray(second, dtype=np.float32)
    return start + share.clip(0, 1)[..., None] * (end - start)


def _lines(place: np.ndarray, count: int, width: float) -> np.ndarray:
    """How much of each texel is covered by `count` evenly spaced lines, which are `width` texels wide."""
    distance = np.abs((place * count + 0.5) % 1 - 0.5) * SIZE / count
    return (width / 2 - distance + 0.5).clip(0, 1)


def _courses(rng: _Rng, rows: int, columns: int, stagger: float, joint: float) -> tuple[np.ndarray, np.ndarray]:
    """Rows of bricks, each shifted by `stagger` bricks. Returns a normal draw for each brick, and the joints' cover."""
    row = (_V * rows).astype(int)
    along = _U + (row * stagger / columns).astype(np.float32)
    column = (along * columns).astype(int) % columns
    tones = rng.standard_normal((rows, columns), dtype=np.float32)
    joints = np.maximum(_lines(_V, rows, joint), _lines(along, columns, joint))
    return tones[row, column], joints


def _wood(rng: _Rng, light: _Color, dark: _Color, boards: int, joint: float) -> np.ndarray:
    """Glued boards, whose grain runs along the rows. `joint` is the darkness of the gaps between them."""
    tones, joints = _courses(rng, boards, columns=1, stagger=0.382, joint=1.5)
    rings = 44 * _V + 0.9 * _noise(rng, 170, 26) + 0.06 * _noise(rng, 14, 5) + 7 * tones
    late_wood = (0.5 + 0.5 * np.sin(2 * np.pi * rings)) ** 3
    fibres = 0.075 * _noise(rng, 16, 1) + 0.07 * _noise(rng, 120, 8)
    return _mix(light, dark, 0.3 + 0.24 * late_wood + fibres + 0.1 * tones + joint * joints)


def _oak(rng: _Rng) -> np.ndarray:
    return _wood(rng, light=(0.86, 0.74, 0.58), dark=(0.56, 0.41, 0.27), boards=8, joint=0.1)


def _walnut(rng: _Rng) -> np.ndarray:
    return _wood(rng, light=(0.55, 0.38, 0.26), dark=(0.16, 0.1, 0.07), boards=4, joint=0.2)


def _planks(rng: _Rng) -> np.ndarray:
    return _wood(rng, light=(0.84, 0.82, 0.78), dark=(0.25, 0.23, 0.22), boards=6, joint=0.9)


def _vinyl(rng: _Rng) -> np.ndarray:
    tones, joints = _courses(rng, rows=4, columns=4, stagger=0, joint=1.6)
    flecks = 0.09 * _noise(rng, 1.5, 1.5) + 0.04 * _noise(rng, 12, 12)
    tiles = _mix((0.68, 0.7, 0.72), (0.42, 0.45, 0.49), 0.5 + flecks + 0.06 * tones)
    return _mix(tiles, (0.33, 0.34, 0.36), joints)


def _blockwork(rng: _Rng) -> np.ndarray:
    tones, joints = _courses(rng, rows=8, columns=4, stagger=0.5, joint=3)
    return _mix((0.85, 0.86, 0.85), (0.56, 0.58, 0.59), 0.2 + 0.04 * _noise(rng, 2, 2) + 0.03 * tones + 0.45 * joints)


def _pegboard(rng: _Rng) -> np.ndarray:
    holes = 16
    across = (_U * holes) % 1 - 0.5
    down = (_V * holes) % 1 - 0.5
    board = _mix((0.42, 0.53, 0.62), (0.36, 0.46, 0.55), 0.5 + 0.2 * _noise(rng, 30, 30))
    return _mix(board, (0.05, 0.06, 0.08), (0.17 - np.hypot(across, down)) * SIZE / holes)


def _hazard_tape(rng: _Rng) -> np.ndarray:
    tape = _mix((0.86, 0.63, 0.19), (0.12, 0.12, 0.12), _lines(_U + _V, 4, SIZE / 8))
    return _mix(tape, (0.5, 0.5, 0.5), 0.04 + 0.04 * _noise(rng, 8, 8))


def _bricks(rng: _Rng) -> np.ndarray:
    tones, joints = _courses(rng, rows=8, columns=4, stagger=0.5, joint=7)
    bricks = _mix((0.76, 0.45, 0.33), (0.45, 0.24, 0.2), 0.5 + 0.22 * tones + 0.08 * _noise(rng, 4, 4))
    return _mix(bricks, (0.78, 0.76, 0.72), joints)


def _checker(rng: _Rng) -> np.ndarray:
    is_dark = ((_U * 8).astype(int) + (_V * 8).astype(int)) % 2
    return _mix((0.9, 0.89, 0.86), (0.22, 0.23, 0.26), is_dark)


def _marble(rng: _Rng) -> np.ndarray:
    swirl = 2 * _U + 3 * _V + 0.4 * _noise(rng, 70, 70) + 0.07 * _noise(rng, 14, 14) + 0.015 * _noise(rng, 3, 3)
    veins = (1 - np.abs(np.sin(np.pi * swirl))) ** 4
    return _mix((0.93, 0.93, 0.92), (0.3, 0.33, 0.38), 0.06 + 0.8 * veins)


def _plaid(rng: _Rng) -> np.ndarray:
    bands = _lines(_U, 6, SIZE / 12) + _lines(_V, 6, SIZE / 12)
    return _mix((0.92, 0.9, 0.86), (0.2, 0.4, 0.33), bands / 2)


def _stripes(rng: _Rng) -> np.ndarray:
    return _mix((0.88, 0.88, 0.84), (0.26, 0.38, 0.56), _lines(_U + _V, 6, SIZE / 12))


def _terrazzo(rng: _Rng) -> np.ndarray:
    colors = np.array((0.84, 0.82, 0.78))
    for chip_color, width in (((0.66, 0.45, 0.36), 11), ((0.42, 0.5, 0.47), 8), ((0.2, 0.2, 0.22), 5)):
        colors = _mix(colors, chip_color, width * (_noise(rng, width, width) - 1.4))
    return colors


_PATTERNS: dict[str, Callable[[_Rng], np.ndarray]] = {
    "blockwork": _blockwork,
    "bricks": _bricks,
    "checker": _checker,
    "hazard_tape": _hazard_tape,
    "marble": _marble,
    "oak": _oak,
    "pegboard": _pegboard,
    "plaid": _plaid,
    "planks": _planks,
    "stripes": _stripes,
    "terrazzo": _terrazzo,
    "vinyl": _vinyl,
    "walnut": _walnut,
}
NAMES = tuple(_PATTERNS)
"""All textures: those of the axis, and those that rooms are built with."""
