"""Making drawn clips the camera videos of a dataset that robotrial wrote."""

import math
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from robotrial.core.columns import Columns
from robotrial.core.features import ENVIRONMENT_STATE
from robotrial.datasets import layout, parquet
from robotrial.datasets.clips import Clip
from robotrial.datasets.episode_list import EPISODES_AT_ONCE, video_figure_columns, write_episode_list
from robotrial.datasets.video_statistics import colour_statistics
from robotrial.datasets.writer import staging
from robotrial.helpers.arrow import pa, pq
from robotrial.helpers.video import FOR_TRAINING


def trials_of(root: Path) -> list[tuple[int, int]]:
    """The episode index and the policy seed of the trial that each of a dataset's episodes records.

    The trials of a merged dataset's sources can be alike in both, so its episodes go by their own indices.
    """
    paths = layout.episode_list_files(root)
    wanted = ("episode_index", *layout.TRIAL_COLUMNS)
    listed = pa.concat_tables(parquet.read_columns(path, lambda name: name in wanted) for path in paths).to_pydict()
    if not listed.keys() >= set(layout.TRIAL_COLUMNS):
        return [(index, 0) for index in listed["episode_index"]]
    return list(zip(*(listed[column] for column in layout.TRIAL_COLUMNS), strict=True))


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
            link(clip, root / layout.VIDEO_PATH.format(video_key=key, **layout.place(number)))

        whole_clips = [Clip(str(clip), start_s=0, end_s=math.inf) for clip in clips]
        stats[key] = colour_statistics(whole_clips)
        height, width, _ = whole_clips[0].frame().shape
        info["features"][key] = _video_feature(height, width, info["fps"])
        provenance.setdefault("videos", {})[camera] = look
        added.append(camera)

    if added and provenance.get("environment_state") == "scene":
        _remove_column(root, ENVIRONMENT_STATE)
        info["features"].pop(ENVIRONMENT_STATE, None)
        stats.pop(ENVIRONMENT_STATE, None)
        provenance["environment_state"] = None

    if added:
        keys = [columns.video_key(camera) for camera in added]
        for path in layout.episode_list_files(root):
            parts = parquet.read_batches(path, lambda name: True, EPISODES_AT_ONCE)
            write_episode_list(path, (_with_videos(part, keys, stats, info["fps"]) for part in parts))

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
                    link(path, staged / path.relative_to(root))
        return attach(staged, renders, looks, columns)


def link(source: Path, target: Path) -> None:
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


def _with_videos(table: pa.Table, video_keys: Sequence[str], stats: Mapping[str, Any], fps: float) -> dict[str, Any]:
    """The columns of a part of the episode list, saying that each episode has a whole file of these videos to itself.

    If the list has the episodes' statistics, they are brought in line with the features of `stats`.
    """
    lengths = table["length"].to_numpy()
    chunk_indices, file_indices = divmod(table["episode_index"].to_numpy(), layout.CHUNK_SIZE)
    span = (chunk_indices, file_indices, np.zeros(len(table)), lengths / fps)

    columns = {name: table[name] for name in table.column_names}
    if ENVIRONMENT_STATE not in stats:
        columns = {name: column for name, column in columns.items() if ENVIRONMENT_STATE not in name}

    has_statistics = any(name.startswith("stats/") for name in columns)
    for key in video_keys:
        columns |= dict(zip(layout.span_columns(key), span, strict=True))
        if has_statistics:
            columns |= video_figure_columns(key, stats[key], lengths)
    return columns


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
            "video.g": int(FOR_TRAINING["g"]),  # lerobot's tools cut videos by encoding them again with these.
            "video.crf": int(FOR_TRAINING["crf"]),
            "video.preset": FOR_TRAINING["preset"],
            "video.channels": 3,
            "has_audio": False,
        },
    }
