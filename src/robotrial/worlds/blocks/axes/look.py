"""The axes that change the light, and the colours and textures of the table, the floor and the walls."""

from dataclasses import replace
from typing import Any

import numpy as np

from robotrial.core.variation import Change
from robotrial.variations import scene
from robotrial.variations.colors import SURFACES, draw_light_factor, draw_light_tint, draw_surface_colors
from robotrial.variations.directions import unit_vector
from robotrial.variations.textures import draw_textures
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode


class LightIntensity(scene.LightIntensity):
    """Brightens or dims all light."""

    def vary_episode(self, episode: BlocksEpisode, change: Change) -> BlocksEpisode:
        """The episode under brighter or dimmer light."""
        return _with_light_times(episode, draw_light_factor(change))


class LightColor(scene.LightColor):
    """Tints all light."""

    def vary_episode(self, episode: BlocksEpisode, change: Change) -> BlocksEpisode:
        """The episode under light of another hue."""
        return _with_light_times(episode, draw_light_tint(change))


class LightDirection(scene.LightDirection):
    """Moves the main light sideways and upwards. It never goes down, where it would end up under the table."""

    def vary_episode(self, episode: BlocksEpisode, change: Change) -> BlocksEpisode:
        """The episode with its main light from another direction."""
        right, up = unit_vector(change.rng(), size=2)
        tilt = change.level * np.array([right, abs(up)])
        change.drawn["tilt_degrees"] = tilt.tolist()
        return _with_look(episode, light_tilt=tuple((tilt + episode.look.light_tilt).tolist()))


class SurfaceColor(scene.SurfaceColor):
    """Recolours the table, the floor and the walls. A texture keeps its pattern, and its mean colour moves."""

    def vary_episode(self, episode: BlocksEpisode, change: Change) -> BlocksEpisode:
        """The episode with surfaces of other colours."""
        # An episode of a varied dataset has gone a part of the way to some colours already.
        earlier_share = episode.look.color_share * (1 - change.level)
        share = earlier_share + change.level
        mixture = earlier_share * np.array(episode.look.colors) + change.level * draw_surface_colors(change)

        table, floor, walls = map(tuple, (mixture / share).tolist())
        return _with_look(episode, color_share=float(share), table_color=table, floor_color=floor, wall_color=walls)


class SurfaceTexture(scene.SurfaceTexture):
    """Gives the table, the floor and the walls other textures."""

    def vary_episode(self, episode: BlocksEpisode, change: Change) -> BlocksEpisode:
        """The episode with other textures on its first surfaces."""
        present = dict(zip(SURFACES, episode.look.textures, strict=False))
        textures = present | draw_textures(change, present=present)
        return _with_look(episode, textures=tuple(textures.values()))


def _with_light_times(episode: BlocksEpisode, factors: float | np.ndarray) -> BlocksEpisode:
    gain = np.multiply(episode.look.light_gain, factors)
    return _with_look(episode, light_gain=tuple(gain.tolist()))


def _with_look(episode: BlocksEpisode, **changes: Any) -> BlocksEpisode:
    return replace(episode, look=replace(episode.look, **changes))
