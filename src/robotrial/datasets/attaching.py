"""Making drawn clips the camera videos of a dataset that robotrial wrote."""

import os
import shutil
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np

from robotrial.core.columns import Columns
from robotrial.datasets import layout
from robotrial.datasets.statistics import Statistics
from robotrial.datasets.writer import staging
from robotrial.helpers.arrow import pa, pq
from robotrial.helpers.lfs import refuse_pointer

_SAMPLED_CLIPS, _SAMPLED_FRAMES, _SAMPLED_PIXELS = 16, 250, 32


def trials_of(root: Path) -> list[tuple[int, int]]:
    """The episode index and the policy seed of each of the dataset's episodes."""
    paths = _episode_files(root)
    for path in paths:
        refuse_pointer(path)
    table = pa.concat_tables(pq.read_table(path, columns=list(layout.TRIAL_COLUMNS)) for path in paths)
    return list(zip(*table.to_pydict().values(), strict=True))


def attach(root: Path, renders: Path, looks: Mapping[str, str], columns: Columns) -> list[str]:
    """Add each camera that has a clip of its look for every episode, as lerobot needs. Returns those cameras."""
    trials, added = trials_of(root), []
    info, stats, provenance = (layout.read_json(root / name) for name in (layout.INFO, layout.STATS, layout.PROVENANCE))
    for camera, look in looks.items():
        clips, key = [renders / layout.clip_path(look, *trial, camera) for trial in trials], columns.video_key(camera)
        if not all(clip.is_file() for clip in clips):
            continue
        for number, clip in enumerate(clips):
            _link(clip, root / layout.VIDEO_PATH.format(video_key=key, **layout.place(number)))
        for path in _episode_files(root):
            _list_videos(path, key, info["fps"])
        info["features"][key], stats[key] = _describe(clips, info["fps"])
        provenance.setdefault("videos", {})[camera] = look
        added.append(camera)
    for name, content in ((layout.INFO, info), (layout.STATS, stats), (layout.PROVENANCE, provenance)):
        layout.write_json(root / name, content)
    return added


def attach_to_finished(root: Path, renders: Path, looks: Mapping[str, str], columns: Columns) -> list[str]:
    """The same for a dataset that is in use, which is never left half changed."""
    with staging(root) as staged:
        shutil.copytree(root / "meta", staged / "meta")
        for part in ("data", "videos"):
            for path in (root / part).rglob("*"):
                if path.is_file():
                    _link(path, staged / path.relative_to(root))
        return attach(staged, renders, looks, columns)


def _episode_files(root: Path) -> list[Path]:
    return sorted(root.glob("meta/episodes/*/*.parquet"))


def _link(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:  # Some file systems have no hard links.
        shutil.copyfile(source, target)


def _list_videos(path: Path, key: str, fps: float) -> None:
    table = pq.read_table(path)
    chunks, files = divmod(table["episode_index"].to_numpy(), layout.CHUNK_SIZE)
    spans = {
        f"videos/{key}/chunk_index": chunks,
        f"videos/{key}/file_index": files,
        f"videos/{key}/from_timestamp": np.zeros(len(table)),
        f"videos/{key}/to_timestamp": table["length"].to_numpy() / fps,
    }
    pq.write_table(pa.table({name: table[name] for name in table.column_names} | spans), path)


def _describe(clips: Sequence[Path], fps: float) -> tuple[dict[str, Any], dict[str, Any]]:
    """The feature, and the statistics of its colours from a sample of the pixels."""
    statistics, frames = Statistics(), 0
    for clip in clips:
        refuse_pointer(clip)
    for clip in clips[:: -(-len(clips) // _SAMPLED_CLIPS)]:
        with av.open(str(clip)) as video:
            sampled = islice(video.decode(video=0), 0, _SAMPLED_FRAMES, 10)
            images = np.stack([frame.to_ndarray(format="rgb24") for frame in sampled])
        (height, width), frames = images.shape[1:3], frames + len(images)
        step = max(1, height // _SAMPLED_PIXELS)
        statistics.add(images[:, ::step, ::step].reshape(-1, 3).astype(float) / 255)
    stats = {name: [[[value]] for value in values] for name, values in statistics.to_json().items()}
    video_info = {"height": height, "width": width, "codec": "h264", "pix_fmt": "yuv420p", "fps": fps, "channels": 3}
    feature = {
        "dtype": "video",
        "shape": [height, width, 3],
        "names": ["height", "width", "channels"],
        "info": {f"video.{name}": value for name, value in video_info.items()} | {"has_audio": False},
    }
    return feature, stats | {"count": [frames]}
