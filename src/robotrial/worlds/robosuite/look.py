"""How a trial's images differ from those of its model: its cameras, lights, colours and textures.

Trials share models and renderers, so a look is never left in either. It is put in place while one image is drawn.
"""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class CameraChange:
    """How one camera is changed, in its own frame."""

    shift: np.ndarray = field(default_factory=lambda: np.zeros(3))
    turn: np.ndarray = field(default_factory=lambda: np.eye(3))
    widening_degrees: float = 0.0


@dataclass(frozen=True)
class LightTurn:
    """How the lights are swung around the workspace."""

    degrees: float
    towards: np.ndarray
    """Each light's rays are turned towards this direction."""
    pivot: np.ndarray
    """A light that has a place moves around this point, so that it still shines on it."""

    def rotation(self, direction: np.ndarray) -> np.ndarray:
        """(3, 3): the rotation of a light that shines along the unit vector `direction`."""
        sideways = self.towards - (self.towards @ direction) * direction
        sideways /= np.linalg.norm(sideways)
        angle = np.radians(self.degrees)
        in_plane = np.outer(direction, direction) + np.outer(sideways, sideways)
        across = np.outer(sideways, direction) - np.outer(direction, sideways)
        return np.eye(3) + (np.cos(angle) - 1) * in_plane + np.sin(angle) * across


@dataclass(frozen=True)
class Texture:
    """One of robotrial's own textures, in the place of those of some materials."""

    name: str
    materials: np.ndarray
    """Their ids."""


@dataclass(frozen=True)
class Look:
    """The changes to all images of one trial."""

    cameras: Mapping[int, CameraChange] = field(default_factory=dict)
    """By the cameras' ids."""
    light_factors: np.ndarray | None = None
    """(3,): the factors of the red, green and blue of every light, the headlight too."""
    light_turn: LightTurn | None = None
    geom_colors: tuple[np.ndarray, np.ndarray] | None = None
    """The ids of some geoms, and their (geoms, 4) colours."""
    textures: tuple[Texture, ...] = ()

    def camera_pose(self, model: Any, data: Any, camera: int) -> tuple[np.ndarray, np.ndarray, float]:
        """A camera's position, its axes as the columns of a matrix, and its vertical field of view in degrees."""
        position = data.cam_xpos[camera]
        axes = data.cam_xmat[camera].reshape(3, 3)
        fov_degrees = model.cam_fovy[camera]
        if camera not in self.cameras:
            return position, axes, fov_degrees
        change = self.cameras[camera]
        return position + axes @ change.shift, axes @ change.turn, fov_degrees + change.widening_degrees

    @contextmanager
    def posed(self, model: Any, data: Any, camera: int) -> Iterator[None]:
        """A context in which MuJoCo builds a scene with this look's camera and colours."""
        with ExitStack() as stack:
            if camera in self.cameras:
                position, axes, fov_degrees = self.camera_pose(model, data, camera)
                write_for_now(stack, data.cam_xpos, camera, position)
                write_for_now(stack, data.cam_xmat, camera, axes.ravel())
                write_for_now(stack, model.cam_fovy, camera, fov_degrees)
            if self.geom_colors is not None:
                write_for_now(stack, model.geom_rgba, *self.geom_colors)
            yield

    def relight(self, scene: Any) -> None:
        """Change the lights of a scene that MuJoCo has just built."""
        if self.light_factors is None and self.light_turn is None:
            return
        for light in scene.lights[: scene.nlight]:
            if self.light_factors is not None:
                for color in (light.ambient, light.diffuse, light.specular):
                    color *= self.light_factors
            if self.light_turn is not None:
                pivot = self.light_turn.pivot
                rotation = self.light_turn.rotation(light.dir)
                light.dir = rotation @ light.dir
                light.pos = pivot + rotation @ (light.pos - pivot)


PLAIN = Look()


def write_for_now(stack: ExitStack, array: np.ndarray, index: Any, values: Any) -> None:
    """Write into an array, and have `stack` put back what was there."""
    stack.callback(array.__setitem__, index, array[index].copy())
    array[index] = values
