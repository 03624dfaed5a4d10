"""What a look makes of a drawn model's colours, textures and main light.

The light's brightness and colour go into the colours of all geoms. That gives the same picture, and unlike the ray
tracer's ambient light and headlight it can differ between the worlds of a batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.variations import textures
from robotrial.worlds.blocks.cameras.scenery import Surface
from robotrial.worlds.blocks.episodes.look import Look

NO_TEXTURE = -1

_UNPAINTED_GRAY = 0.7
"""The colour in which a surface is traced before it gets its texture. No light makes it brighter than white."""


@dataclass(frozen=True)
class Style:
    """The values that a look gives a model."""

    gain: np.ndarray
    """(4,): the factors of every geom's red, green, blue and alpha."""
    geom_rgba: np.ndarray
    """(geoms, 4): the colours in which the geoms are traced."""
    paints: np.ndarray
    """(surfaces, 4): the factors of each texture's red, green and blue, and its place in `NAMES` or `NO_TEXTURE`."""
    to_light: np.ndarray
    """(3,): the direction to the main light, in a frame in which the plain one is z and upwards is y."""


def style_of(look: Look, own_rgba: np.ndarray, surfaces: Sequence[Surface]) -> Style:
    """The style for a model whose geoms have these colours (geoms, 4) in the plain look."""
    gain = np.array([*look.light_gain, 1])
    geom_rgba = own_rgba * gain
    paints = np.full((len(surfaces), 4), NO_TEXTURE, dtype=np.float32)

    for surface, paint in zip(surfaces, paints, strict=True):
        geom = surface.geom.id
        texture = _texture_of(surface, look)
        own_color = textures.mean_color(texture) if texture else own_rgba[geom, :3]
        lit_color = _color_of(surface, look, own_color) * look.light_gain
        if texture:
            geom_rgba[geom, :3] = _UNPAINTED_GRAY
            paint[:3] = lit_color / own_color / _UNPAINTED_GRAY
            paint[3] = textures.NAMES.index(texture)
        else:
            geom_rgba[geom, :3] = lit_color

    right, up = look.light_tilt
    tilt = Rotation.from_rotvec((-up, right, 0), degrees=True)
    return Style(gain, geom_rgba.astype(np.float32), paints, to_light=tilt.apply((0, 0, 1)))


def _texture_of(surface: Surface, look: Look) -> str | None:
    if surface.kind is not None and surface.kind < len(look.textures):
        return look.textures[surface.kind]
    return surface.texture


def _color_of(surface: Surface, look: Look, own_color: np.ndarray) -> np.ndarray:
    """A surface's mean colour in a look."""
    if surface.kind is None:
        return own_color
    return own_color + look.color_share * (look.colors[surface.kind] - own_color)
