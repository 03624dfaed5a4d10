"""The part of a video file that shows one episode, and its frames."""

from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from robotrial.helpers.errors import InputError, describe
from robotrial.helpers.lfs import refuse_pointer

_SLACK_S = 1e-3
"""Times are stored rounded. LeRobot keeps them within 1e-4 s of their frames."""


@dataclass(frozen=True)
class Clip:
    path: str
    """Absolute."""
    start_s: float
    end_s: float

    def frame(self, offset_s: float = 0.0) -> np.ndarray:
        """The first frame from this time of the episode on, as (height, width, 3) uint8."""
        with closing(self.frames(offset_s)) as frames:
            for frame in frames:
                return frame
        raise InputError(f"{self.path} has no frame at {self.start_s + offset_s:g} s. Copy the file again.")

    def frames(self, offset_s: float = 0.0) -> Generator[np.ndarray, None, None]:
        import av  # Most runs decode nothing.

        start = self.start_s + offset_s
        try:
            with av.open(self.path) as container:
                stream = container.streams.video[0]
                container.seek(int(max(0.0, start - _SLACK_S) * av.time_base))
                for frame in container.decode(stream):
                    if frame.time >= self.end_s - _SLACK_S:
                        return
                    if frame.time >= start - _SLACK_S:
                        yield frame.to_ndarray(format="rgb24")
        except (av.FFmpegError, IndexError) as error:
            refuse_pointer(Path(self.path))
            raise InputError(f"Cannot decode {self.path} ({describe(error)}). Copy the file again.") from error


def to_record(clips: Mapping[str, Clip]) -> dict[str, Any]:
    """The keys of a trial's record. The front camera, or else the first, stands for the demonstration."""
    if not clips:
        return {}
    front = clips[min(clips, key=lambda camera: (camera != "front_camera", "front" not in camera))]
    return {
        "expert_videos": {camera: asdict(clip) for camera, clip in clips.items()},
        "expert_video_path": front.path,
        "expert_video_start_s": front.start_s,
        "expert_video_end_s": front.end_s,
    }


def from_record(record: Mapping[str, Any]) -> dict[str, Clip]:
    """By camera."""
    return {camera: Clip(**clip) for camera, clip in record.get("expert_videos", {}).items()}
