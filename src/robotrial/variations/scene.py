"""The names, units and levels of the axes that change a scene, so that a level means the same in every world.

A world derives its own axis from each that it supports. A level is the exact size of the change. Only its direction
is drawn.
"""

from collections.abc import Sequence

from robotrial.core.variation import Effect, SceneAxis

NEVER_SHOVED = "The trial ended before its shove came."


class CameraShift(SceneAxis):
    """Each camera that is not on the arm is moved by this distance, and looks the same way as before."""

    name = "camera"
    unit = "m"
    affects: Effect = "images"
    levels = (0.01, 0.03, 0.1, 0.3)
    max_level = 1


class CameraTurn(SceneAxis):
    """Each camera that is not on the arm is turned by this angle, about any axis."""

    name = "camera_turn"
    unit = "degrees"
    affects: Effect = "images"
    levels = (1, 3, 10, 20)
    max_level = 90


class FieldOfView(SceneAxis):
    """The vertical field of view of each camera that is not on the arm is this much wider or narrower."""

    name = "fov"
    unit = "degrees"
    affects: Effect = "images"
    levels = (2, 5, 10, 20)
    max_level = 30


class LightIntensity(SceneAxis):
    """The lights are brighter or dimmer. Each stop doubles or halves them."""

    name = "light"
    unit = "stops"
    affects: Effect = "images"
    levels = (0.5, 1, 2, 3)
    max_level = 6


class LightDirection(SceneAxis):
    """The lights shine from a direction that is this far from their own."""

    name = "light_direction"
    unit = "degrees"
    affects: Effect = "images"
    levels = (15, 30, 60)
    max_level = 90


class LightColor(SceneAxis):
    """The lights' colour goes this share of the way to a pure hue."""

    name = "light_color"
    unit = "share"
    affects: Effect = "images"
    levels = (0.2, 0.5, 0.9)
    max_level = 1


class SurfaceColor(SceneAxis):
    """The table, the floor and the walls each go this share of the way to another colour.

    The objects keep theirs, as a prompt may name it.
    """

    name = "color"
    unit = "share"
    affects: Effect = "images"
    levels = (0.25, 0.5, 1)
    max_level = 1


class SurfaceTexture(SceneAxis):
    """This many of the table, the floor and the walls get another texture, in that order."""

    name = "texture"
    unit = "surfaces"
    affects: Effect = "images"
    levels = (1, 2, 3)
    max_level = 3
    is_whole = True


class RobotStart(SceneAxis):
    """The arm starts this far from its own start, as the length of a vector in joint space."""

    name = "robot_start"
    unit = "rad"
    levels = (0.1, 0.2, 0.5)
    max_level = 2


class ObjectPlace(SceneAxis):
    """Each loose object is moved by this distance along the table, with all that rests on it."""

    name = "object_place"
    unit = "m"
    levels = (0.01, 0.03, 0.1)
    max_level = 0.5


class ObjectMass(SceneAxis):
    """Each loose object is heavier by this mass."""

    name = "mass"
    unit = "kg"
    levels: Sequence[float] = (0.1, 0.3, 1)
    max_level = 20


class ObjectFriction(SceneAxis):
    """Every contact of a loose object loses this share of its friction."""

    name = "friction"
    unit = "share"
    levels = (0.3, 0.6, 0.9)
    max_level = 1


class Shove(SceneAxis):
    """In mid-episode, an object of the goal is given this speed along the table."""

    name = "shove"
    unit = "m/s"
    levels = (0.2, 0.5, 1)
    max_level = 5
    trigger_distance = 0.09
    """The shove comes when the fingers are this many metres from the object, or else at a fixed time."""


class Distractors(SceneAxis):
    """This many objects are added that the goal does not name."""

    name = "distractors"
    unit = "objects"
    levels = (1, 3, 6)
    max_level = 16
    is_whole = True


class ObjectSize(SceneAxis):
    """The objects' edges are longer or shorter by this length."""

    name = "object_size"
    unit = "m"
    levels = (0.005, 0.01, 0.02)
    max_level = 0.1


class TableHeight(SceneAxis):
    """The table is higher or lower by this much, with all that is on it."""

    name = "table_height"
    unit = "m"
    levels = (0.01, 0.03, 0.1)
    max_level = 0.5


SCENE_AXES = (
    CameraShift,
    CameraTurn,
    FieldOfView,
    LightIntensity,
    LightDirection,
    LightColor,
    SurfaceColor,
    SurfaceTexture,
    RobotStart,
    ObjectPlace,
    ObjectMass,
    ObjectFriction,
    Shove,
    Distractors,
    ObjectSize,
    TableHeight,
)
