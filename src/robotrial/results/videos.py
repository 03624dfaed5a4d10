"""Which trials get a video, where it goes, and its encoding."""

import io
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from robotrial.results.store import Outcome
from robotrial.rollout.trial import file_stem

FOLDER = "videos"
SAMPLE = 2
"""How many successes, and how many failures."""


def relative_path(episode_index: int, policy_seed: int) -> str:
    return f"{FOLDER}/{file_stem(episode_index, policy_seed)}.mp4"


def choose(outcomes: Sequence[Outcome], which: str) -> list[Outcome]:
    successes, failures = ([item for item in outcomes if item.success == value] for value in (1, 0))
    sample = failures[:SAMPLE] + successes[:SAMPLE]
    return {"none": [], "sample": sample, "failures": failures, "all": failures + successes}[which]


def encode(frames: Iterable[np.ndarray], fps: float) -> bytes | None:
    """An MP4 file that browsers play, or `None` without frames."""
    import av  # Only a worker that draws needs it.

    buffer = io.BytesIO()
    stream: Any = None
    with av.open(buffer, "w", format="mp4") as container:
        for frame in frames:
            if stream is None:
                rate, options = Fraction(fps).limit_denominator(1000), {"crf": "21", "preset": "veryfast"}
                stream = container.add_stream("h264", rate=rate, options=options)
                stream.height, stream.width = (side + side % 2 for side in frame.shape[:2])
                stream.pix_fmt = "yuv420p"
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        if stream is None:
            return None
        container.mux(stream.encode())
    return buffer.getvalue()
