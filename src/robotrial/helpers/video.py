"""Encoding frames as MP4 files, in memory. A frame is a (height, width, 3) uint8 RGB array."""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

ALL_VIEWS = ""
"""The name of the video of the whole frames, beside the videos of their single views."""

_FOR_VIEWING = {"crf": "21", "preset": "veryfast"}
FOR_TRAINING = {"crf": "18", "preset": "veryfast", "g": "10", "bf": "0", "threads": "1"}
"""Training seeks to single frames, so key frames are close. The workers encode side by side, with a thread each."""
_FOR_STREAMING = {"crf": "21", "preset": "ultrafast", "tune": "zerolatency", "threads": "1"}
_IN_FRAGMENTS = {"movflags": "empty_moov+default_base_moof", "frag_duration": "40000", "flush_packets": "1"}
"""The muxer's options for a file that plays while it grows. The duration is in microseconds, and is short, as
a frame can take a fifth of a second to draw."""
_MAX_RATE_DENOMINATOR = 1000


def encode(frames: Iterable[np.ndarray], fps: float) -> bytes | None:
    """Encode frames as an MP4 file that browsers play. Returns `None` if there are no frames."""
    return encode_views(frames, fps).get(ALL_VIEWS)


def encode_views(frames: Iterable[np.ndarray], fps: float, views: Sequence[str] = ()) -> dict[str, bytes]:
    """Encode a video of the whole frames, and one of each of the named views, as `Views` does."""
    encoders = Views(views, fps)
    for frame in frames:
        encoders.add(frame)
    return encoders.finish()


def encode_cameras(images: Iterable[Mapping[str, np.ndarray]], fps: float) -> dict[str, bytes]:
    """Encode a dataset's video for each camera, from the images of each step by camera."""
    clips = Clips((), fps)
    for by_camera in images:
        clips.add(by_camera)
    return clips.finish()


class Views:
    """Encodes a video of the whole frames, and one of each view, for people to watch."""

    def __init__(self, names: Sequence[str], fps: float) -> None:
        """`names` are those of the equally wide views that each frame has side by side, from left to right."""
        self._names = names
        self._encoders: dict[str, Encoder] = defaultdict(lambda: Encoder(fps))

    def add(self, frame: np.ndarray) -> None:
        """Append a frame."""
        self._encoders[ALL_VIEWS].add(frame)
        for view, image in _split_views(frame, self._names).items():
            self._encoders[view].add(image)

    def finish(self) -> dict[str, bytes]:
        """End the videos. Returns an MP4 file for each view and one under `ALL_VIEWS`, or nothing without frames."""
        return {view: encoder.finish() for view, encoder in self._encoders.items()}


class Clips:
    """Encodes a dataset's videos of one trial: a clip for each camera."""

    def __init__(self, cameras: Sequence[str], fps: float) -> None:
        """`cameras` names the images that the frames of `tap` have side by side, from left to right."""
        self._cameras = cameras
        self._encoders: dict[str, Encoder] = defaultdict(lambda: Encoder(fps, FOR_TRAINING))

    def add(self, images: Mapping[str, np.ndarray]) -> None:
        """Append one step's images, by camera."""
        for camera, image in images.items():
            self._encoders[camera].add(image)

    def tap(self, frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Yield the frames unchanged, and append each camera's part of them as they pass."""
        for frame in frames:
            self.add(_split_views(frame, self._cameras))
            yield frame

    def finish(self) -> dict[str, bytes]:
        """End the clips. Returns an MP4 file for each camera that got an image."""
        return {camera: encoder.finish() for camera, encoder in self._encoders.items()}


class Encoder:
    """Encodes one video as H.264 in an MP4 file, in memory."""

    def __init__(
        self, fps: float, options: Mapping[str, str] = _FOR_VIEWING, muxer_options: Mapping[str, str] | None = None
    ) -> None:
        """The options are those of the H.264 encoder and of the MP4 muxer, as FFmpeg names them."""
        import av  # Only a worker that draws needs it.

        self._to_video_frame = av.VideoFrame.from_ndarray
        self._buffer = io.BytesIO()
        self._container = av.open(self._buffer, "w", format="mp4", container_options=dict(muxer_options or {}))

        rate = Fraction(fps).limit_denominator(_MAX_RATE_DENOMINATOR)
        self._stream: Any = self._container.add_stream("h264", rate=rate, options=dict(options))
        self._stream.pix_fmt = "yuv420p"
        self._has_size = False

    def add(self, frame: np.ndarray) -> None:
        """Append a frame. The first one sets the video's size, rounded up to even numbers as yuv420p needs."""
        if not self._has_size:
            height, width = frame.shape[:2]
            self._stream.height = height + height % 2
            self._stream.width = width + width % 2
            self._has_size = True

        video_frame = self._to_video_frame(np.ascontiguousarray(frame), format="rgb24")
        self._container.mux(self._stream.encode(video_frame))

    def finish(self) -> bytes:
        """End the video. Returns the MP4 file."""
        buffered_packets = self._stream.encode()
        self._container.mux(buffered_packets)
        self._container.close()
        return self._buffer.getvalue()


class StreamEncoder(Encoder):
    """Encodes a fragmented MP4 file, which a browser can play before its last frame has been drawn."""

    def __init__(self, fps: float) -> None:
        super().__init__(fps, _FOR_STREAMING, _IN_FRAGMENTS)
        self._taken = 0

    def take(self) -> bytes:
        """The bytes that the file has gained since the last call, also after `finish`."""
        with self._buffer.getbuffer() as written:
            fragments = bytes(written[self._taken :])
        self._taken += len(fragments)
        return fragments


def _split_views(frame: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
    """Cut a frame into equally wide images, one for each name."""
    if not names:
        return {}
    return dict(zip(names, np.split(frame, len(names), axis=1), strict=True))
