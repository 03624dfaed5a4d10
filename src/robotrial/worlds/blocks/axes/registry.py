"""The scene axes of the blocks world."""

from robotrial.core.variation import SceneAxis
from robotrial.worlds.blocks.axes import camera

AXES: tuple[SceneAxis, ...] = (camera.CameraShift(), camera.CameraTurn(), camera.FieldOfView())
"""The axes in the order in which they are applied."""
