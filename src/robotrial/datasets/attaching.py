"""Making drawn clips the camera videos of a dataset that robotrial wrote."""

import math
import os
import shutil
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np

from robotrial.core.columns import Columns
from robotrial.core.features import ENVIRONMENT_STATE
from robotrial.datasets import layout, parquet
from robotrial.datasets.statistics import Statistics
from robotrial.datasets.writer import staging
from robotrial.helpers.arrow import pa, pq
from robotrial.helpers.lfs import refuse_pointer

# The statistics of a camera's colours come from a sample of its clips, their frames and their pixels.
_MOST_SAMPLED_CLIPS = 16
_MOST_DECODED_FRAMES = 250
_FRAME_STRIDE = 10
_SAMPLED_PIXEL_ROWS = 32


def trials_of(root: Path) -> list[tuple[int, int]]:
    """The episode index and the policy seed of the trial that each of a dataset's episodes records."""
    paths = layout.episode_list_files(root)
    for path in paths:
        refuse_pointer(path)

    tables = [pq.read_table(path, columns=list(layout.TRIAL_COLUMNS)) for path in paths]
    episode_indices, policy_seeds = pa.concat_tables(tables).to_pydict().values()
    return list(zip(episode_indices, policy_seeds, strict=True))


def attach(root: Path, renders: Path, looks: Mapping[str, str], columns: Columns) -> list[str]:
    """Add videos to a dataset. A camera is added only if every episode has a clip of it, as lerobot needs.

    The first camera takes the place of the scene's state, which a trainer would otherwise give a policy beside it.

    Args:
        root: The dataset's folder. It is changed in place.
        renders: The folder that holds the clips, at their `layout.clip_path`.
        looks: For each camera, the look of the clips to take.
        columns: The world's columns, which name the feature of each camera.

    Returns:
        The cameras that were added.
    """
    trials = trials_of(root)
    info = layout.read_json(root / layout.INFO)
    stats = layout.read_json(root / layout.STATS)
    provenance = layout.read_json(root / layout.PROVENANCE)

    added = []
    for camera, look in looks.items():
        clips = [renders / layout.clip_path(look, index, seed, camera) for index, seed in trials]
        if not all(clip.is_file() for clip in clips):
            continue

        key = columns.video_key(camera)
        for number, clip in enumerate(clips):
            _link(clip, root / layout.VIDEO_PATH.format(video_key=key, **layout.place(number)))
        for path in layout.episode_list_files(root):
            _add_to_episode_list(path, key, info["fps"])

        feature, colour_stats = _describe_clips(clips, info["fps"])
        info["features"][key] = feature
        stats[key] = colour_stats
        provenance.setdefault("videos", {})[camera] = look
        added.append(camera)

    if added and provenance.get("environment_state") == "scene":
        _remove_column(root, ENVIRONMENT_STATE)
        info["features"].pop(ENVIRONMENT_STATE, None)
        stats.pop(ENVIRONMENT_STATE, None)
        provenance["environment_state"] = None

    layout.write_json(root / layout.INFO, info)
    layout.write_json(root / layout.STATS, stats)
    layout.write_json(root / layout.PROVENANCE, provenance)
    return added


def attach_to_finished(root: Path, renders: Path, looks: Mapping[str, str], columns: Columns) -> list[str]:
    """Like `attach`, for a dataset that is in use. It works on a copy, so the dataset is never left half changed."""
    with staging(root) as staged:
        shutil.copytree(root / "meta", staged / "meta")
        for folder in ("data", "videos"):
            for path in (root / folder).rglob("*"):
                if path.is_file():
                    _link(path, staged / path.relative_to(root))
        return attach(staged, renders, looks, columns)


def _link(source: Path, target: Path) -> None:
    """Make a file appear at `target` too, in place of what is there, and without copying it if possible."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:  # Some file systems have no hard links.
        shutil.copyfile(source, target)


def _remove_column(root: Path, name: str) -> None:
    """Write the data files again without a column."""
    for path in layout.data_files(root):
        table = parquet.read_columns(path, lambda column: column != name)
        path.unlink()  # It may be a link to the file of a dataset that is in use.
        pq.write_table(table, path)


def _add_to_episode_list(path: Path, key: str, fps: float) -> None:
    """Write into one file of the episode list that each episode has a whole video file to itself."""
    table = pq.read_table(path)
    chunk_indices, file_indices = divmod(table["episode_index"].to_numpy(), layout.CHUNK_SIZE)

    columns = {name: table[name] for name in table.column_names}
    columns[f"videos/{key}/chunk_index"] = chunk_indices
    columns[f"videos/{key}/file_index"] = file_indices
    columns[f"videos/{key}/from_timestamp"] = np.zeros(len(table))
    columns[f"videos/{key}/to_timestamp"] = table["length"].to_numpy() / fps
    pq.write_table(pa.table(columns), path)


def _describe_clips(clips: Sequence[Path], fps: float) -> tuple[dict[str, Any], dict[str, Any]]:
    """A camera's entries in `meta/info.json` and in `meta/stats.json`."""
    for clip in clips:
        refuse_pointer(clip)

    statistics = Statistics()
    frame_count = 0
    clip_stride = math.ceil(len(clips) / _MOST_SAMPLED_CLIPS)
    for clip in clips[::clip_stride]:
        frames = _sample_frames(clip)
        frame_count += len(frames)
        height, width = frames.shape[1:3]

        pixel_stride = max(1, height // _SAMPLED_PIXEL_ROWS)
        pixels = frames[:, ::pixel_stride, ::pixel_stride].reshape(-1, 3)
        statistics.add(pixels.astype(float) / 255)

    stats: dict[str, Any] = {}
    for name, by_channel in statistics.to_json().items():
        stats[name] = [[[value]] for value in by_channel]  # lerobot expects the shape (channels, 1, 1).
    stats["count"] = [frame_count]
    return _video_feature(height, width, fps), stats


def _sample_frames(clip: Path) -> np.ndarray:
    """Evenly spaced frames from the start of a clip, as (frames, height, width, 3) uint8."""
    with av.open(str(clip)) as video:
        sampled = islice(video.decode(video=0), 0, _MOST_DECODED_FRAMES, _FRAME_STRIDE)
        return np.stack([frame.to_ndarray(format="rgb24") for frame in sampled])


def _video_feature(height: int, width: int, fps: float) -> dict[str, Any]:
    return {
        "dtype": "video",
        "shape": [height, width, 3],
        "names": ["height", "width", "channels"],
        "info": {
            "video.height": height,
            "video.width": width,
            "video.codec": "h264",
            "video.pix_fmt": "yuv420p",
            "video.fps": fps,
            "video.channels": 3,
            "has_audio": False,
        },
    }
