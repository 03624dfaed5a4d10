"""Rendering on demand. robosuite's own renderer draws at every step, and setting it up disturbs the physics."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from typing import TYPE_CHECKING, Any

import mujoco
import numpy as np

from robotrial.helpers.errors import unknown
from robotrial.worlds.robosuite.families import Family
from robotrial.worlds.robosuite.look import PLAIN, Look
from robotrial.worlds.robosuite.renderer import Renderer, View

if TYPE_CHECKING:
    from robotrial.worlds.robosuite.pixel_buffer import PixelBuffer

IMAGE_SIZE = 256
"""The default width and height of a camera's image, in pixels."""
_SOFTWARE_STRIDE = 4
"""Without a GPU, a video shows every fourth step."""


class Cameras:
    """The cameras of one robosuite environment, until they are closed."""

    def __init__(
        self, env: Any, as_observed: Callable[[], AbstractContextManager[None]] = nullcontext, look: Look = PLAIN
    ) -> None:
        """`as_observed` gives the context in which the scene is read. Unset: it is drawn as it is now."""
        self.look = look
        self._sim = env.sim
        self._as_observed = as_observed
        self._renderer: Renderer = env.sim.renderer
        self._renderer.retain()
        self._begun: dict[tuple[str, tuple[int, int]], PixelBuffer] = {}

        self._options = mujoco.MjvOption()
        self._options.geomgroup[0] = env.render_collision_mesh
        self._options.geomgroup[1] = env.render_visual_mesh

    def render(self, name: str, width: int, height: int) -> np.ndarray:
        """(height, width, 3) uint8: the upright RGB image of the camera `name`."""
        begun = self._begun.pop((name, (width, height)), None)
        if begun is not None:
            return self._renderer.finish(begun)
        with self._as_observed():
            return self._renderer.draw(self._view(name, (width, height)))

    def draw_ahead(self, sizes: Mapping[str, tuple[int, int]]) -> None:
        """Begin the images of these cameras for `render`. Call `forget` before the scene changes."""
        self.forget()
        with self._as_observed():
            for name, size in sizes.items():
                self._begun[name, size] = self._renderer.begin(self._view(name, size))

    def forget(self) -> None:
        """Drop the images that were drawn ahead."""
        while self._begun:
            _, buffer = self._begun.popitem()
            self._renderer.abandon(buffer)

    def close(self) -> None:
        """Release the renderer."""
        self.forget()
        self._renderer.release()

    def _view(self, name: str, size: tuple[int, int]) -> View:
        model = self._sim.model
        if name not in model.camera_names:
            raise unknown("camera", name, model.camera_names)
        return View(model._model, self._sim.data._data, self._options, name, size, self.look)


def camera_sizes(
    arguments: dict[str, Any], default_names: Sequence[str], size: tuple[int, int] | None
) -> dict[str, tuple[int, int]]:
    """The width and height of each camera that a policy sees.

    Args:
        arguments: Those of `robosuite.make`. `camera_names`, `camera_widths` and `camera_heights` are read.
        default_names: The cameras, if the arguments name none.
        size: A width and height for all cameras, in place of the arguments'.
    """
    names = np.ravel(arguments.get("camera_names", default_names)).tolist()
    widths = np.resize(arguments.get("camera_widths", IMAGE_SIZE), len(names))
    heights = np.resize(arguments.get("camera_heights", IMAGE_SIZE), len(names))
    if size:
        return dict.fromkeys(names, size)
    return {name: (int(width), int(height)) for name, width, height in zip(names, widths, heights, strict=True)}


def draw_views(env: Any, family: Family, states: np.ndarray, size: int, look: Look = PLAIN) -> Iterator[np.ndarray]:
    """For each state, a video frame with the family's views side by side, each `size` pixels square.

    A view that the model lacks is taken from its first camera.
    """
    known_cameras = env.sim.model.camera_names
    names = [name if name in known_cameras else known_cameras[0] for name in family.views]

    stride = 1
    if os.environ.get("MUJOCO_GL") == "osmesa":
        stride = _SOFTWARE_STRIDE

    last_step = len(states) - 1
    with closing(Cameras(env, look=look)) as cameras:
        for step, state in enumerate(states):
            if step % stride == 0 or step == last_step:
                family.pose(env, state)
                frame = np.hstack([cameras.render(name, size, size) for name in names])
            yield frame  # A step that is not rendered repeats the last frame.
