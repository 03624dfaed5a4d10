"""Encoding frames as MP4 files, in memory."""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

_FOR_VIEWING = {"crf": "21", "preset": "veryfast"}
_FOR_TRAINING = {"crf": "18", "preset": "veryfast", "g": "10", "bf": "0", "threads": "1"}
"""Training seeks to single frames, so key frames are close. The workers encode side by side."""


def encode(frames: Iterable[np.ndarray], fps: float) -> bytes | None:
    """An MP4 file that browsers play, or `None` without frames."""
    return encode_views(frames, fps).get("")


def encode_views(frames: Iterable[np.ndarray], fps: float, views: Sequence[str] = ()) -> dict[str, bytes]:
    """A video of the whole frames under the name "", and one of each of the `views` that they have side by side."""
    encoders: dict[str, Encoder] = defaultdict(lambda: Encoder(fps))
    for frame in frames:
        encoders[""].add(frame)
        for view, part in zip(views, np.split(frame, len(views) or 1, axis=1), strict=False):
            encoders[view].add(part)
    return {view: encoder.finish() for view, encoder in encoders.items()}


def encode_cameras(images: Iterable[Mapping[str, np.ndarray]], fps: float) -> dict[str, bytes]:
    """A dataset's video for each camera."""
    clips = Clips((), fps)
    for by_camera in images:
        clips.add(by_camera)
    return clips.finish()


class Clips:
    """Videos for a dataset, of `cameras` that frames have side by side."""

    def __init__(self, cameras: Sequence[str], fps: float) -> None:
        self._cameras = cameras
        self._encoders: dict[str, Encoder] = defaultdict(lambda: Encoder(fps, _FOR_TRAINING))

    def add(self, images: Mapping[str, np.ndarray]) -> None:
        for camera, image in images.items():
            self._encoders[camera].add(image)

    def tap(self, frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Encode the frames as they pass."""
        for frame in frames:
            self.add(dict(zip(self._cameras, np.split(frame, len(self._cameras) or 1, axis=1), strict=False)))
            yield frame

    def finish(self) -> dict[str, bytes]:
        return {camera: encoder.finish() for camera, encoder in self._encoders.items()}


class Encoder:
    """H.264 in an MP4 file, in memory."""

    def __init__(self, fps: float, options: Mapping[str, str] = _FOR_VIEWING) -> None:
        import av  # Only a worker that draws needs it.

        self._buffer, self._to_frame = io.BytesIO(), av.VideoFrame.from_ndarray
        self._container = av.open(self._buffer, "w", format="mp4")
        rate = Fraction(fps).limit_denominator(1000)
        self._stream: Any = self._container.add_stream("h264", rate=rate, options=dict(options))
        self._stream.pix_fmt, self._begun = "yuv420p", False

    def add(self, frame: np.ndarray) -> None:
        if not self._begun:
            self._stream.height, self._stream.width = (side + side % 2 for side in frame.shape[:2])
            self._begun = True
        self._container.mux(self._stream.encode(self._to_frame(np.ascontiguousarray(frame), format="rgb24")))

    def finish(self) -> bytes:
        self._container.mux(self._stream.encode())
        self._container.close()
        return self._buffer.getvalue()
