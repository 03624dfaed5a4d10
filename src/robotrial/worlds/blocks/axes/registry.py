"""The scene axes of the blocks world."""

from robotrial.core.variation import SceneAxis
from robotrial.worlds.blocks.axes import camera, distractors, dynamics, look, placing

AXES: tuple[SceneAxis, ...] = (
    placing.ObjectSize(),
    placing.TableHeight(),
    placing.ObjectPlace(),
    distractors.Distractors(),
    placing.RobotStart(),
    dynamics.ObjectMass(),
    dynamics.ObjectFriction(),
    dynamics.BlockShove(),
    camera.CameraShift(),
    camera.CameraTurn(),
    camera.FieldOfView(),
    look.LightIntensity(),
    look.LightDirection(),
    look.LightColor(),
    look.SurfaceColor(),
    look.SurfaceTexture(),
)
"""The axes in the order in which they are applied.

The shove follows all that decides where a block lands. The pictures' axes come last, so that no physics depends
on them.
"""
