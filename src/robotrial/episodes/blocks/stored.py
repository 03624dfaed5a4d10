"""An episode of the blocks world from the JSON values that a run has stored for it."""

from collections.abc import Mapping
from typing import Any

from robotrial.episodes.blocks.episode import Block, BlocksEpisode
from robotrial.episodes.blocks.gain_modes import TwoModeEpisode
from robotrial.episodes.blocks.setup import Camera, Gains


def from_content(content: Mapping[str, Any]) -> BlocksEpisode:
    """Unlike `episode_from` it checks nothing, as an export calls it for every trial."""
    kind = TwoModeEpisode if "other_gains" in content else BlocksEpisode
    values = _tupled(content)
    values["blocks"] = tuple(Block(**_tupled(block)) for block in content["blocks"])
    values["cameras"] = tuple(Camera(**_tupled(camera)) for camera in content["cameras"])
    values |= {name: Gains(**_tupled(content[name])) for name in ("gains", "other_gains") if name in content}
    return kind(**values)


def _tupled(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}
