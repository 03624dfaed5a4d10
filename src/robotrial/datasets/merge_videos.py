"""The videos of a merged dataset. Their files are linked or copied from the sources, and never encoded again."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from robotrial.core.features import IMAGE
from robotrial.datasets import layout
from robotrial.datasets.attaching import link
from robotrial.datasets.clips import Clip
from robotrial.datasets.merge_source import MergeSource, Part
from robotrial.datasets.video_statistics import colour_statistics
from robotrial.helpers.errors import InputError
from robotrial.helpers.lfs import refuse_pointer


class MergedVideos:
    """Puts the videos that all sources have into a merged dataset's folder.

    Attributes:
        features: The entry in `meta/info.json` of each of these videos.
        notes: Sentences for the user about what is left out, or unlike in the sources.

    Raises:
        InputError: If some sources have videos but none is in all, or if a video's size differs.
    """

    def __init__(self, sources: Sequence[MergeSource], root: Path) -> None:
        self._sources = sources
        self._root = root
        self._file_numbers: dict[str, dict[Path, int]] = defaultdict(dict)
        self._clips: dict[str, list[Clip]] = defaultdict(list)
        self.notes: list[str] = []

        all_keys = list(dict.fromkeys(key for source in sources for key in source.videos))
        shared_keys = [key for key in all_keys if all(key in source.videos for source in sources)]
        if all_keys and not shared_keys:
            raise self._no_shared_video(all_keys[0])
        if shared_keys != all_keys:
            left_out = ", ".join(key for key in all_keys if key not in shared_keys)
            self.notes.append(f"These videos are left out, as not every dataset has them: {left_out}.")

        self.features = {key: self._shared_feature(key) for key in shared_keys}

    def add(self, part: Part) -> dict[str, Any]:
        """Put the files of a part's episodes in place. Returns the columns of the episode list that point to them."""
        listed: dict[str, Any] = {}
        for key in self.features:
            columns = layout.span_columns(key)
            with part.source.reading():
                spans = zip(*(part.episodes[column].to_pylist() for column in columns), strict=True)
                new_spans = [self._add_clip(part.source, key, *span) for span in spans]
            listed |= dict(zip(columns, map(list, zip(*new_spans, strict=True)), strict=True))
        return listed

    def statistics(self) -> dict[str, Any]:
        """Each video's entry in `meta/stats.json`, once all parts are added. Depth has no colours, and no entry."""
        return {key: colour_statistics(clips) for key, clips in self._clips.items() if key.startswith(IMAGE)}

    def looks(self) -> dict[str, str]:
        """For `meta/provenance.json`, how each camera was drawn. It is a preview if it is one in any source."""
        looks = {}
        for key, feature in self.features.items():
            camera = layout.camera_of(key)
            looks[camera] = _size_of(feature)
            for source in self._sources:
                look = source.provenance.get("videos", {}).get(camera, "")
                if look.startswith(layout.preview_folder(None)):
                    looks[camera] = look
        return looks

    def _add_clip(
        self, source: MergeSource, key: str, chunk_index: int, file_index: int, start_s: float, end_s: float
    ) -> tuple[int, int, float, float]:
        """Link the file of one episode's video, unless an earlier episode shares it. Returns its span here."""
        template = source.info.get("video_path") or layout.VIDEO_PATH
        relative_path = Path(template.format(video_key=key, chunk_index=int(chunk_index), file_index=int(file_index)))
        if relative_path.is_absolute() or ".." in (*relative_path.parts, *Path(key).parts):
            raise ValueError(f"the video {relative_path} is outside the dataset")
        path = source.root / relative_path

        numbers = self._file_numbers[key]
        if path not in numbers:
            if not path.is_file():
                raise InputError(f"{path} is missing. Copy the dataset again.")
            refuse_pointer(path)
            numbers[path] = len(numbers)
            target = self._root / layout.VIDEO_PATH.format(video_key=key, **layout.place(numbers[path]))
            link(path.resolve(), target)

        self._clips[key].append(Clip(str(path), float(start_s), float(end_s)))
        place = layout.place(numbers[path])
        return place["chunk_index"], place["file_index"], float(start_s), float(end_s)

    def _shared_feature(self, key: str) -> dict[str, Any]:
        """A video's entry, without the details of the encoding in which the sources differ."""
        first = self._sources[0]
        with first.reading():
            size = _size_of(first.videos[key])

        details = dict(first.videos[key].get("info") or {})
        for source in self._sources:
            with source.reading():
                own_size = _size_of(source.videos[key])
            if own_size != size:
                raise InputError(
                    f"{key} is {size} in {first.root} and {own_size} in {source.root}. Draw one at the other's size, "
                    f"as in: {_render_command(source, size)}"
                )
            own_details = source.videos[key].get("info") or {}
            details = {name: value for name, value in details.items() if own_details.get(name) == value}

        codecs = {str((source.videos[key].get("info") or {}).get("video.codec")) for source in self._sources}
        if len(codecs - {"None"}) > 1:
            self.notes.append(f"The files of {key} keep their codecs, which differ: {', '.join(sorted(codecs))}.")
        return first.videos[key] | {"info": details}

    def _no_shared_video(self, key: str) -> InputError:
        having = next(source for source in self._sources if key in source.videos)
        lacking = next(source for source in self._sources if key not in source.videos)
        with having.reading():
            command = _render_command(lacking, _size_of(having.videos[key]))
        return InputError(
            f"{having.root} has the video {key}, and {lacking.root} has not. lerobot needs it for every episode. "
            f"Remove it with lerobot-edit-dataset, or draw it with: {command}"
        )


def _size_of(feature: dict[str, Any]) -> str:
    """A video's size as `--image-size` takes it. Some datasets list the channels first."""
    shape = feature["shape"]
    has_channels_first = shape[0] in (1, 3)
    height, width = shape[1:] if has_channels_first else shape[:2]
    return f"{width}x{height}"


def _render_command(source: MergeSource, size: str) -> str:
    """The command that gives a source videos of this size.

    `render` changes only robotrial's own datasets, so any other is first copied by a merge of its own.
    """
    if source.provenance:
        return shlex.join(["robotrial", "render", str(source.root), "--image-size", size])
    copy = shlex.join(["robotrial", "merge", str(source.root), "--output-dir", "COPY"])
    return f"{copy} && robotrial render COPY --image-size {size}"
