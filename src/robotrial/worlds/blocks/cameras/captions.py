"""The current command, drawn into the frames of a video: its text, and a ring around its point."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from robotrial.core.commands import IMAGE_SIZE, PIXEL_TOLERANCE, Command


def with_commands(frames: Iterable[np.ndarray], commands: Sequence[Mapping[str, Any]]) -> Iterator[np.ndarray]:
    """`commands` are those of a trial's record. Frame i follows step i, and begins with the front camera's view."""
    given = {item["step"]: Command(item["skill"], item["point"] and tuple(item["point"])) for item in commands}
    command = plain = None
    for step, frame in enumerate(frames):
        if frame is not plain or step in given:
            plain, command = frame, given.get(step, command)
            drawn = frame if command is None else _draw(frame, command)
        yield drawn


def _draw(frame: np.ndarray, command: Command) -> np.ndarray:
    image, scale = Image.fromarray(frame), len(frame) / IMAGE_SIZE[1]
    pen, line = ImageDraw.Draw(image), max(1, round(2 * scale))
    if command.point is not None:
        u, v, radius = (scale * value for value in (*command.point, PIXEL_TOLERANCE))
        # Black and white show on a block of any colour.
        for colour, rim in (("black", line), ("white", 0)):
            for reach, width in ((radius + rim, line + 2 * rim), (1.5 * line + rim, 3 * line)):
                pen.ellipse((u - reach, v - reach, u + reach, v + reach), outline=colour, width=width)
    font = ImageFont.load_default(max(14, round(22 * scale)))
    margin, text = 3 * line, str(command)
    _, _, right, bottom = pen.textbbox((margin, margin), text, font)
    pen.rectangle((0, 0, right + margin, bottom + margin), fill="black")
    pen.text((margin, margin), text, fill="white", font=font)
    return np.asarray(image)
