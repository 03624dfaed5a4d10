"""The current command, drawn into the frames of a video: its text, and a ring around each of its points."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from robotrial.core.commands import IMAGE_SIZE, PIXEL_TOLERANCE, Command

# These two hold for a frame as high as the image that commands point into, and scale with the frame.
_LINE_WIDTH_PX = 2
_FONT_SIZE_PX = 22
_SMALLEST_FONT_PX = 14


def with_commands(frames: Iterable[np.ndarray], commands: Sequence[Mapping[str, Any]]) -> Iterator[np.ndarray]:
    """The frames, each with the latest command drawn in.

    Args:
        frames: Frame i follows step i, and has the front camera's view on its left.
        commands: Those of the trial's record.
    """
    commands_by_step = {entry["step"]: Command.from_json(entry) for entry in commands}
    command = None
    last_frame = None
    for step, frame in enumerate(frames):
        # A video repeats one array while nothing moves, and so its caption need not be drawn again.
        if frame is not last_frame or step in commands_by_step:
            last_frame = frame
            command = commands_by_step.get(step, command)
            captioned = _caption(frame, command)
        yield captioned


def _caption(frame: np.ndarray, command: Command | None) -> np.ndarray:
    if command is None:
        return frame

    image = Image.fromarray(frame)
    pen = ImageDraw.Draw(image)
    scale = len(frame) / IMAGE_SIZE[1]
    line_width = max(1, round(_LINE_WIDTH_PX * scale))
    for point in command.points:
        _draw_marker(pen, point, scale, line_width)
    _draw_label(pen, str(command), scale, margin=3 * line_width)
    return np.asarray(image)


def _draw_marker(pen: ImageDraw.ImageDraw, point: Sequence[float], scale: float, line_width: int) -> None:
    """Draw a dot on the point, and a ring as wide as the tolerance around it."""
    u = scale * point[0]
    v = scale * point[1]
    ring_radius = scale * PIXEL_TOLERANCE
    dot_radius = 1.5 * line_width

    def draw_circle(radius: float, width: int, colour: str) -> None:
        pen.ellipse((u - radius, v - radius, u + radius, v + radius), outline=colour, width=width)

    # White with a black rim shows on a block of any colour.
    for colour, rim in (("black", line_width), ("white", 0)):
        draw_circle(ring_radius + rim, line_width + 2 * rim, colour)
        draw_circle(dot_radius + rim, 3 * line_width, colour)


def _draw_label(pen: ImageDraw.ImageDraw, text: str, scale: float, margin: int) -> None:
    """Write white on black in the top left corner."""
    font = ImageFont.load_default(max(_SMALLEST_FONT_PX, round(_FONT_SIZE_PX * scale)))
    _, _, right, bottom = pen.textbbox((margin, margin), text, font)
    pen.rectangle((0, 0, right + margin, bottom + margin), fill="black")
    pen.text((margin, margin), text, fill="white", font=font)
