"""Finding the videos of a LeRobot dataset's episodes."""

import logging
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from robotrial.datasets import layout, parquet
from robotrial.datasets.clips import Clip
from robotrial.datasets.metadata import MALFORMED, Location, Metadata
from robotrial.helpers import lfs
from robotrial.helpers.arrow import pa
from robotrial.helpers.errors import InputError, describe

logger = logging.getLogger(__name__)

SMALL_COPY_SUFFIX = "_224"
"""How the name of a video's 224-pixel copy ends in ToyBlocks' datasets."""


class VideoIndex:
    """Tells which part of which video file shows an episode. No score needs videos, so a fault is only a warning.

    Args:
        metadata: The dataset's metadata.
        episodes: The dataset's episodes, by index.
    """

    def __init__(self, metadata: Metadata, episodes: Mapping[int, Location]) -> None:
        self._metadata = metadata
        self._episodes = episodes
        self._is_damaged = False
        self._checked_paths: set[str] = set()
        self._has_warned_of_pointer = False

    def clips(self, index: int) -> dict[str, Clip]:
        """The clips of an episode whose files exist, by camera."""
        if self._is_damaged:
            return {}

        try:
            listed = {camera: self._find_clip(index, key) for camera, key in self._keys_by_camera.items()}
        except (InputError, *MALFORMED) as error:
            root = self._metadata.root
            logger.warning("The videos of %s are left out, as their list is damaged (%s).", root, describe(error))
            self._is_damaged = True
            return {}

        existing = {camera: clip for camera, clip in listed.items() if clip and Path(clip.path).is_file()}
        self._warn_of_pointers(existing.values())
        return existing

    @cached_property
    def _keys_by_camera(self) -> dict[str, str]:
        """The feature that holds each camera's video. Depth, and a video's 224-pixel copy, are no cameras."""
        features = self._metadata.info.get("features") or {}
        video_keys = [key for key, feature in features.items() if feature.get("dtype") == "video"]

        keys_by_camera = {}
        for key in video_keys:
            is_small_copy = key.endswith(SMALL_COPY_SUFFIX) and key.removesuffix(SMALL_COPY_SUFFIX) in video_keys
            if "depth" in key or is_small_copy:
                continue
            keys_by_camera[layout.camera_of(key)] = key
        return keys_by_camera

    def _find_clip(self, index: int, key: str) -> Clip | None:
        """The clip that the metadata names for an episode and a feature, whether or not its file exists."""
        if self._metadata.is_v2:
            path = self._video_path(layout.V2_VIDEO_PATH, key, self._metadata.v2_place(index))
            return Clip(path, start_s=0.0, end_s=self._episodes[index].length / self._metadata.fps)

        spans, row_by_episode = self._v3_spans
        if index not in row_by_episode:
            return None
        row = row_by_episode[index]
        span = [spans[column][row].as_py() for column in layout.span_columns(key)]
        if None in span:
            return None

        chunk_index, file_index, start_s, end_s = span
        place = {"chunk_index": int(chunk_index), "file_index": int(file_index)}
        return Clip(self._video_path(layout.VIDEO_PATH, key, place), float(start_s), float(end_s))

    def _video_path(self, default_template: str, key: str, place: Mapping[str, int]) -> str:
        template = self._metadata.info.get("video_path") or default_template
        path = Path(template.format(video_key=key, **place))
        if path.is_absolute() or ".." in path.parts:  # Videos are copied into reports and sent to W&B.
            raise ValueError(f"{path} is outside the dataset")
        return str(self._metadata.root.absolute() / path)

    @cached_property
    def _v3_spans(self) -> tuple[pa.Table, dict[int, int]]:
        """The columns of the episode list that are about videos, and each episode's row in them."""
        columns = {"episode_index"}
        for key in self._keys_by_camera.values():
            columns.update(layout.span_columns(key))

        root = self._metadata.root
        tables = [parquet.read_columns(path, lambda name: name in columns) for path in layout.episode_list_files(root)]
        spans = pa.concat_tables(tables, promote_options="permissive")

        indices = parquet.scalars(spans, "episode_index", root / "meta/episodes").tolist()
        return spans, {index: row for row, index in enumerate(indices)}

    def _warn_of_pointers(self, clips: Iterable[Clip]) -> None:
        """Warn once for the dataset if a video is a Git LFS pointer, whose content was never fetched."""
        unchecked = {clip.path for clip in clips} - self._checked_paths
        for path in sorted(unchecked):
            self._checked_paths.add(path)
            if not self._has_warned_of_pointer and lfs.is_pointer(Path(path)):
                self._has_warned_of_pointer = True
                logger.warning("A video cannot be shown or compared with. %s", lfs.pointer_message(Path(path)))
