"""The axes that a task can be varied along: those of every world, its own, and those of other packages."""

from functools import cache

from robotrial.core.task import Task
from robotrial.core.variation import Axis, SceneAxis, VariesScenes
from robotrial.helpers import plugins
from robotrial.helpers.errors import InputError, unknown
from robotrial.variations.axes import ActionAxis, ObservationAxis
from robotrial.variations.delay import Delay
from robotrial.variations.images import Blur, Brightness, DropCamera, ImageNoise, Occlusion
from robotrial.variations.noise import ActionNoise, StateNoise
from robotrial.variations.prompt import Prompt
from robotrial.variations.scene import SCENE_AXES


def every_world(task: Task) -> tuple[Axis, ...]:
    """The axes that need nothing of a world. They are applied in this order, as light passes through a camera."""
    of_images = (Occlusion(), Blur(), Brightness(), ImageNoise(), DropCamera(task))
    return (*of_images, StateNoise(), Prompt(), Delay(), ActionNoise())


def axes_of(task: Task) -> dict[str, Axis]:
    """The task's own axes and then those of every world, by name, in the order in which they are applied."""
    own = task.scene_axes() if isinstance(task, VariesScenes) else ()
    return {axis.name: axis for axis in (*own, *every_world(task))}


def find_axis(name: str, task: Task) -> Axis:
    """The axis of this name, which may be `package.module:Name`. Raises `InputError` if the task has none."""
    axes = axes_of(task)
    spelling = name.lower().replace("-", "_")
    for known in (name, spelling):
        if known in axes:
            return axes[known]

    registered = plugins.registered("axis")
    if ":" in name or name in registered:
        return _users_axis(name)

    choices = [*axes, *registered, "package.module:Name"]
    if spelling in {axis.name for axis in SCENE_AXES}:
        raise InputError(f"This world lacks the axis {spelling!r}. Choose from: {', '.join(choices)}.")
    raise unknown("axis", name, choices)


@cache
def _users_axis(name: str) -> Axis:
    axis_class = plugins.load("axis", name)
    if not (isinstance(axis_class, type) and issubclass(axis_class, SceneAxis | ObservationAxis | ActionAxis)):
        raise InputError(f"The axis {name} must be a subclass of robotrial.SceneAxis, ObservationAxis or ActionAxis.")
    try:
        return axis_class()
    except TypeError as error:
        raise InputError(
            f"The axis {name} cannot be built ({error}). Define its method, and take no arguments."
        ) from error
