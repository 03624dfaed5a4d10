"""The random brightness and colours that the axes of light and of surfaces draw, in every world."""

import colorsys

import numpy as np

from robotrial.core.variation import Change
from robotrial.variations.directions import sign

SURFACES = ("table", "floor", "walls")
"""The surfaces that get another colour or texture, in the order in which the axis `texture` takes them."""

_SATURATIONS = (0.4, 0.8)
_BRIGHTNESSES = (0.35, 0.9)


def draw_light_factor(change: Change) -> float:
    """For the axis `light`: the factor by which the lights are brighter. It is put on record."""
    stops = sign(change.rng()) * change.level
    change.drawn["brightening_stops"] = stops
    return 2.0**stops


def draw_light_tint(change: Change) -> np.ndarray:
    """For the axis `light_color`: the factors (3,) of the lights' red, green and blue. The hue is put on record."""
    hue = change.rng().random()
    change.drawn["hue_degrees"] = 360 * hue
    return np.array(colorsys.hsv_to_rgb(hue, change.level, 1))


def draw_surface_colors(change: Change) -> np.ndarray:
    """For the axis `color`: the red, green and blue (3, 3) that each of `SURFACES` goes to. They are put on record."""
    colors = []
    for surface in SURFACES:
        rng = change.rng(surface)
        color = colorsys.hsv_to_rgb(rng.random(), rng.uniform(*_SATURATIONS), rng.uniform(*_BRIGHTNESSES))
        change.drawn[f"{surface}_rgb"] = list(color)
        colors.append(color)
    return np.array(colors)
