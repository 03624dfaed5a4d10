"""The depth videos of a dataset in ToyBlocks' layout, in metres."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from robotrial.datasets.clips import Clip
from robotrial.datasets.metadata import Location, Metadata
from robotrial.datasets.video_index import SMALL_COPY_SUFFIX, VideoIndex
from robotrial.helpers.errors import InputError

_PREFIX = "observation.depth."
_UNITS_PER_METRE = 1000


class DepthVideos(VideoIndex):
    """Finds and decodes the depth video of each camera. Those of 224 pixels are left out, as some are clipped."""

    def __init__(self, metadata: Metadata, episodes: Mapping[int, Location]) -> None:
        super().__init__(metadata, episodes)
        self._features = metadata.info.get("features") or {}

    @classmethod
    def of(cls, root: Path) -> "DepthVideos":
        """The depth videos of the dataset in a folder."""
        metadata = Metadata(root)
        return cls(metadata, metadata.list_episodes())

    def depth(self, camera: str, clip: Clip, row: int) -> np.ndarray:
        """The (height, width) depth in one row of a camera's clip. It is 0 where there is none.

        Raises:
            InputError: If the video cannot be decoded, or is a picture of the depth that has no scale.
        """
        key = self._keys_by_camera[camera]
        info = self._features[key].get("info") or {}
        is_gray = self._features[key]["shape"][-1] == 1
        offset_s = row / self._metadata.fps

        if is_gray:
            units = clip.frame(offset_s, pixel_format=None)
        elif info.get("video.depth_encoding") == "rg8_mm":
            red, green, _ = np.moveaxis(clip.frame(offset_s).astype(np.uint16), -1, 0)
            units = red + (green << 8)
        else:
            raise InputError(f"{key} is neither gray12le_mm nor rg8_mm, so its pixels are no distances.")
        return units / np.float32(info.get("video.depth_scale", _UNITS_PER_METRE))

    @cached_property
    def _keys_by_camera(self) -> dict[str, str]:
        keys = [key for key in self._features if key.startswith(_PREFIX) and not key.endswith(SMALL_COPY_SUFFIX)]
        return {key.removeprefix(_PREFIX).removeprefix("camera:"): key for key in keys}
