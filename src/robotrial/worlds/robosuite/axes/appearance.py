"""The axes that change the lights, and the colours and textures of the table, the floor and the walls."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from robotrial.core.variation import Change, InvalidSceneError
from robotrial.variations import scene as shared
from robotrial.variations.colors import SURFACES, draw_light_factor, draw_light_tint, draw_surface_colors
from robotrial.variations.directions import unit_vector
from robotrial.variations.textures import draw_textures
from robotrial.worlds.robosuite.axes.base import BuiltSceneAxis
from robotrial.worlds.robosuite.look import LightTurn, Texture

if TYPE_CHECKING:
    from robotrial.worlds.robosuite.axes.built_scene import BuiltScene

_MATERIALS = {
    "table": re.compile(r"table_(ceramic|texture|mat)|.*_table|desk|(light|dark)-wood|.*_counter_top"),
    "floor": re.compile(r"floorplane|floor.*_wall_mat"),
    "walls": re.compile(r"walls_mat|(?!floor).*_wall_mat"),
}
"""The names of each surface's materials in robosuite's arenas, LIBERO's scenes and RoboCasa's kitchens."""
_UNSET_RGBA = (0.5, 0.5, 0.5, 1.0)
"""A geom of this colour is drawn in that of its material."""


class LightIntensity(BuiltSceneAxis, shared.LightIntensity):
    """Brightens or dims every light, the headlight too."""

    def apply(self, scene: "BuiltScene", change: Change) -> None:
        """Scale the lights."""
        _scale_lights(scene, np.full(3, draw_light_factor(change)))


class LightColor(BuiltSceneAxis, shared.LightColor):
    """Tints every light, the headlight too."""

    def apply(self, scene: "BuiltScene", change: Change) -> None:
        """Scale the lights' red, green and blue."""
        _scale_lights(scene, draw_light_tint(change))


def _scale_lights(scene: "BuiltScene", factors: np.ndarray) -> None:
    if scene.look.light_factors is not None:
        factors = factors * scene.look.light_factors
    scene.look = replace(scene.look, light_factors=factors)


class LightDirection(BuiltSceneAxis, shared.LightDirection):
    """Swings every light around the workspace, the headlight too."""

    def apply(self, scene: "BuiltScene", change: Change) -> None:
        """Turn the rays of each light towards one level direction."""
        x, y = unit_vector(change.rng(), 2)
        hand = scene.data.site_xpos[scene.hand_sites()[0]].copy()
        scene.look = replace(scene.look, light_turn=LightTurn(change.level, np.array([x, y, 0]), pivot=hand))
        change.drawn["heading_degrees"] = float(np.degrees(np.arctan2(y, x)))


class SurfaceColor(BuiltSceneAxis, shared.SurfaceColor):
    """Tints the surfaces. A textured one keeps its pattern, as OpenGL multiplies that by its colour."""

    def apply(self, scene: "BuiltScene", change: Change) -> None:
        """Blend the colour of each surface's geoms with the one that is drawn for it."""
        model = scene.model
        is_unset = (model.geom_rgba == _UNSET_RGBA).all(axis=1)
        rgba = np.where(is_unset[:, None], model.mat_rgba[model.geom_matid], model.geom_rgba)
        new_colors = dict(zip(SURFACES, draw_surface_colors(change), strict=True))

        surfaces = _find_surfaces(scene)
        for surface, geoms in surfaces.items():
            rgba[geoms, :3] += change.level * (new_colors[surface] - rgba[geoms, :3])
        tinted = np.concatenate(list(surfaces.values()))
        scene.look = replace(scene.look, geom_colors=(tinted, rgba[tinted]))


class SurfaceTexture(BuiltSceneAxis, shared.SurfaceTexture):
    """Gives the surfaces other textures. In a scene without a table, the floor comes first."""

    def apply(self, scene: "BuiltScene", change: Change) -> None:
        """Draw a texture for the materials of each of the first surfaces."""
        surfaces = _find_surfaces(scene)
        textures = []
        for surface, name in draw_textures(change, list(surfaces)).items():
            materials = np.unique(scene.model.geom_matid[surfaces[surface]])
            textures.append(Texture(name, materials))
        scene.look = replace(scene.look, textures=tuple(textures))


def _find_surfaces(scene: "BuiltScene") -> dict[str, np.ndarray]:
    """The ids of the geoms of each surface that the scene has. Raises `InvalidSceneError` if it has none."""
    model = scene.model
    names = [model.mat(material).name for material in range(model.nmat)]
    is_fixed = model.body_weldid[model.geom_bodyid] == 0

    surfaces = {}
    for surface in SURFACES:
        materials = [material for material, name in enumerate(names) if _MATERIALS[surface].fullmatch(name)]
        geoms = np.flatnonzero(np.isin(model.geom_matid, materials) & is_fixed)
        if len(geoms) > 0:
            surfaces[surface] = geoms
    if not surfaces:
        raise InvalidSceneError("The scene has no table, floor or wall with a material that robotrial knows.")
    return surfaces
