"""The axes that change the cameras' images, in every world.

A GPU draws a frame in under a millisecond, so these work on whole numbers, in a few passes over an image.
"""

import math
from functools import lru_cache

import numpy as np

from robotrial.core.capabilities import HasCameras
from robotrial.core.task import Task
from robotrial.core.variation import Change
from robotrial.helpers.errors import InputError, unknown
from robotrial.variations.axes import IMAGE_SIZES, ImageContext, ObservationAxis
from robotrial.variations.blurring import blur
from robotrial.variations.directions import sign

_WHITE = 255
_BANK_SIZE = 2**17
"""How many Gaussian numbers the noise of all images is cut from."""


class ImageNoise(ObservationAxis):
    """Each channel of each pixel gets Gaussian noise with this standard deviation, anew at every step."""

    name = "image_noise"
    unit = "share"
    levels = (0.02, 0.05, 0.1, 0.3)
    max_level = 1

    def vary_image(self, image: np.ndarray, context: ImageContext, change: Change) -> np.ndarray:
        """Add a stretch of the bank of noise to each line of the image, from a place that is drawn for the line."""
        lines = image.reshape(len(image), -1)
        if lines.shape[1] not in change.memory:
            change.memory[lines.shape[1]] = _noise_lines(change.level, lines.shape[1])
        rises, falls = change.memory[lines.shape[1]]
        starts = change.rng(context.camera, context.step).integers(len(rises), size=len(lines))

        # Bytes wrap around, so a value is first brought to where its noise ends at white or black.
        rise = rises[starts]
        noisy = np.invert(rise)
        np.minimum(noisy, lines, out=noisy)
        noisy += rise
        fall = falls[starts]
        np.maximum(noisy, fall, out=noisy)
        noisy -= fall
        return noisy.reshape(image.shape)


@lru_cache(maxsize=16)
def _noise_lines(level: float, length: int) -> tuple[np.ndarray, np.ndarray]:
    """All stretches of this length in the bank, as views: by how much each value rises, and by how much it falls."""
    noise = np.rint(_gaussian_bank() * np.float32(level * _WHITE))
    rises = noise.clip(0, _WHITE).astype(np.uint8)
    falls = (-noise).clip(0, _WHITE).astype(np.uint8)
    stretches = np.lib.stride_tricks.sliding_window_view
    return stretches(rises, length), stretches(falls, length)


@lru_cache(maxsize=1)
def _gaussian_bank() -> np.ndarray:
    return np.random.default_rng(0).standard_normal(_BANK_SIZE, dtype=np.float32)


class Blur(ObservationAxis):
    """The images are blurred with this standard deviation, in pixels of the images that the policy is given."""

    name = "blur"
    unit = "px"
    levels = (1, 2, 4, 8)
    max_level = 64

    def vary_image(self, image: np.ndarray, context: ImageContext, change: Change) -> np.ndarray:
        """Blur the image. A video's frame is blurred by the same share of its size."""
        scale_x, scale_y = context.scale
        return blur(image, change.level * scale_x, change.level * scale_y)


class Brightness(ObservationAxis):
    """All images of an episode are brighter or darker. Each stop doubles or halves the pixels' values."""

    name = "brightness"
    unit = "stops"
    levels = (0.5, 1, 2, 3)
    max_level = 7

    def vary_image(self, image: np.ndarray, context: ImageContext, change: Change) -> np.ndarray:
        """Multiply the image by the episode's gain. What would pass white is white."""
        if "table" not in change.memory:
            stops = sign(change.rng()) * change.level
            change.drawn["exposure_stops"] = stops
            values = np.rint(np.arange(_WHITE + 1) * 2.0**stops).clip(max=_WHITE)
            change.memory["table"] = values.astype(np.uint8).tobytes()

        translated = bytearray(image).translate(change.memory["table"])  # NumPy would first widen each index.
        return np.frombuffer(translated, dtype=np.uint8).reshape(image.shape)


class Occlusion(ObservationAxis):
    """A black rectangle of the image's own shape hides this share of each image, in one place for the episode."""

    name = "occlusion"
    unit = "share"
    levels = (0.05, 0.1, 0.25, 0.5)
    max_level = 1

    def vary_image(self, image: np.ndarray, context: ImageContext, change: Change) -> np.ndarray:
        """Black out the camera's rectangle."""
        boxes = change.drawn.setdefault("box_share", {})
        if context.camera not in boxes:
            side = math.sqrt(change.level)
            left, top = (change.rng(context.camera).random(2) * (1 - side)).tolist()
            boxes[context.camera] = [left, top, left + side, top + side]

        left, top, right, bottom = boxes[context.camera]
        height, width = image.shape[:2]
        hidden = image.copy()
        hidden[_pixels(top, bottom, height), _pixels(left, right, width)] = 0
        return hidden

    def vary_depth(self, depth: np.ndarray, context: ImageContext, change: Change) -> np.ndarray:
        """Give the same rectangle a depth of 0."""
        return self.vary_image(depth, context, change)


def _pixels(start: float, end: float, length: int) -> slice:
    """The pixels between two shares of a length. There is at least one."""
    count = max(1, round((end - start) * length))
    first = min(round(start * length), length - count)
    return slice(first, first + count)


class DropCamera(ObservationAxis):
    """This many cameras, or the one of this name, give black images and a depth of 0 for the whole episode."""

    name = "drop_camera"
    unit = "cameras"
    levels = (1,)
    max_level = 64
    is_whole = True

    def __init__(self, task: Task) -> None:
        super().__init__()
        self._task = task

    def read_level(self, text: str) -> int | str:
        """A number of cameras, or the name of one. Only a task that `HasCameras` can check it before a trial."""
        is_name = text[:1].isalpha() or text.startswith("_")
        level = text if is_name else super().read_level(text)
        if level != 0 and isinstance(self._task, HasCameras):
            self._check(level, tuple(self._task.camera_sizes(None)))
        return level

    def describe_levels(self) -> str:
        """The two kinds of level."""
        return "a whole number of cameras, or the name of one"

    def vary_image(self, image: np.ndarray, context: ImageContext, change: Change) -> np.ndarray:
        """A black image, if the camera is among those that are dropped."""
        if "cameras" not in change.drawn:
            change.drawn["cameras"] = self._choose(context.cameras, change)
        if context.camera in change.drawn["cameras"]:
            return np.zeros_like(image)
        return image

    def vary_depth(self, depth: np.ndarray, context: ImageContext, change: Change) -> np.ndarray:
        """A depth of 0, if the camera is among those that are dropped."""
        return self.vary_image(depth, context, change)

    def _choose(self, cameras: tuple[str, ...], change: Change) -> list[str]:
        if IMAGE_SIZES in change.drawn:  # If the policy got no images, these are only the cameras of a video.
            self._check(change.level, cameras)
        if isinstance(change.level, str):
            return [camera for camera in cameras if camera.lower() == change.level.lower()]
        in_drawn_order = sorted(cameras, key=lambda camera: change.rng(camera).random())
        return in_drawn_order[: change.level]

    def _check(self, level: int | str, cameras: tuple[str, ...]) -> None:
        if isinstance(level, str):
            if level.lower() not in map(str.lower, cameras):
                raise unknown("camera", level, cameras)
        elif level > len(cameras):
            raise InputError(
                f"--vary {self.name} is {level}, which is more cameras than there are. "
                f"Give a number up to {len(cameras)}, or one of: {', '.join(cameras)}."
            )


AXES_IN_PIXELS = (ImageNoise.name, Blur.name)
"""The axes whose effect depends on the size at which a policy gets its images."""
