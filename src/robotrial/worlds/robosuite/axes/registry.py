"""The scene axes of LIBERO, robosuite and RoboCasa."""

from robotrial.worlds.robosuite.axes import appearance, camera, dynamics, object_place, robot_start, shove

AXIS_CLASSES = (
    robot_start.RobotStart,
    object_place.ObjectPlace,
    dynamics.ObjectMass,
    dynamics.ObjectFriction,
    shove.Shove,
    camera.CameraShift,
    camera.CameraTurn,
    camera.FieldOfView,
    appearance.LightIntensity,
    appearance.LightDirection,
    appearance.LightColor,
    appearance.SurfaceColor,
    appearance.SurfaceTexture,
)
"""In the order in which they are applied. Those of physics come first, so that no look can change their draws."""
