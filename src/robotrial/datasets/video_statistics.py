"""The statistics of a camera's colours, from a sample of its clips, their frames and their pixels."""

import math
from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from typing import Any

from robotrial.datasets.clips import Clip
from robotrial.datasets.statistics import Statistics
from robotrial.helpers.errors import InputError

_MOST_SAMPLED_CLIPS = 16
_MOST_DECODED_FRAMES = 250
_FRAME_STRIDE = 10
_SAMPLED_PIXEL_ROWS = 32


def colour_statistics(clips: Sequence[Clip]) -> dict[str, Any]:
    """A camera's entry in `meta/stats.json`, given its clip of each episode. Raises `InputError` for a damaged one."""
    statistics = Statistics()
    frame_count = 0
    clip_stride = math.ceil(len(clips) / _MOST_SAMPLED_CLIPS)
    for clip in clips[::clip_stride]:
        with closing(clip.frames(stride=_FRAME_STRIDE)) as frames:
            for frame in islice(frames, _MOST_DECODED_FRAMES // _FRAME_STRIDE):
                pixel_stride = max(1, len(frame) // _SAMPLED_PIXEL_ROWS)
                statistics.add(frame[::pixel_stride, ::pixel_stride].reshape(-1, 3) / 255)
                frame_count += 1
    if not frame_count:
        raise InputError(f"{clips[0].path} has no frame at {clips[0].start_s:g} s. Copy the file again.")

    stats: dict[str, Any] = {}
    for name, by_channel in statistics.to_json().items():
        stats[name] = [[[value]] for value in by_channel]  # lerobot expects the shape (channels, 1, 1).
    stats["count"] = [frame_count]
    return stats
