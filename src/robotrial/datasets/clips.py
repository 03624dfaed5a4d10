"""The part of a video file that shows one episode, and its frames."""

from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass
from itertools import dropwhile, islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from robotrial.helpers.errors import InputError, describe
from robotrial.helpers.lfs import refuse_pointer

_SLACK_S = 1e-3
"""Times are stored rounded. LeRobot keeps them within 1e-4 s of their frames."""


@dataclass(frozen=True)
class Clip:
    """A span of time in a video file, which may hold many episodes."""

    path: str
    """The file's absolute path."""
    start_s: float
    """The time of the clip's first frame in the file."""
    end_s: float
    """The time of the first frame that no longer belongs to the clip."""

    def frame(self, offset_s: float = 0.0, pixel_format: str | None = "rgb24") -> np.ndarray:
        """Decode the first frame from `offset_s` seconds into the clip on, as `frames` does.

        Raises:
            InputError: If the file cannot be decoded, or has no such frame.
        """
        with closing(self.frames(offset_s, pixel_format=pixel_format)) as frames:
            for frame in frames:
                return frame
        raise InputError(f"{self.path} has no frame at {self.start_s + offset_s:g} s. Copy the file again.")

    def frames(
        self, offset_s: float = 0.0, stride: int = 1, pixel_format: str | None = "rgb24"
    ) -> Generator[np.ndarray, None, None]:
        """Decode the frames from `offset_s` seconds into the clip to its end, each as (height, width, 3) uint8.

        With a `stride` of n, only every n-th of them is given. A `pixel_format` of `None` keeps the file's own.

        Raises:
            InputError: If the file cannot be decoded.
        """
        import av  # Most runs decode nothing.

        from_s = self.start_s + offset_s - _SLACK_S
        until_s = self.end_s - _SLACK_S
        try:
            with av.open(self.path) as container:
                stream = container.streams.video[0]
                container.seek(int(max(0.0, from_s) * av.time_base))  # It lands on the key frame before.
                from_start = dropwhile(lambda frame: frame.time < from_s, container.decode(stream))
                within = takewhile(lambda frame: frame.time < until_s, from_start)
                for frame in islice(within, 0, None, stride):
                    yield frame.to_ndarray(format=pixel_format)
        except (av.FFmpegError, IndexError) as error:
            refuse_pointer(Path(self.path))
            raise InputError(f"Cannot decode {self.path} ({describe(error)}). Copy the file again.") from error


def to_record(clips: Mapping[str, Clip]) -> dict[str, Any]:
    """Describe the clips of an episode's demonstration, by camera, as keys of a trial's record."""
    if not clips:
        return {}

    main_clip = clips[_main_camera(list(clips))]
    return {
        "expert_videos": {camera: asdict(clip) for camera, clip in clips.items()},
        "expert_video_path": main_clip.path,
        "expert_video_start_s": main_clip.start_s,
        "expert_video_end_s": main_clip.end_s,
    }


def from_record(record: Mapping[str, Any]) -> dict[str, Clip]:
    """The clips that `to_record` wrote into a trial's record, by camera."""
    videos = record.get("expert_videos", {})
    return {camera: Clip(**fields) for camera, fields in videos.items()}


def _main_camera(cameras: list[str]) -> str:
    """The camera that stands for the demonstration: the front camera, or else the first."""
    if "front_camera" in cameras:
        return "front_camera"
    for camera in cameras:
        if "front" in camera:
            return camera
    return cameras[0]
