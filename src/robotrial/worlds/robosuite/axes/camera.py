"""The axes that move, turn and zoom the scene cameras, all in the same way. A wrist camera stays as it is."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from scipy.spatial.transform import Rotation

from robotrial.core.variation import Change, InvalidSceneError
from robotrial.variations import scene as shared
from robotrial.variations.directions import either_sign, first_valid, unit_vector
from robotrial.worlds.robosuite.axes.base import BuiltSceneAxis
from robotrial.worlds.robosuite.look import CameraChange

if TYPE_CHECKING:
    from robotrial.worlds.robosuite.axes.built_scene import BuiltScene


class CameraShift(BuiltSceneAxis, shared.CameraShift):
    """Moves the scene cameras."""

    def apply(self, scene: "BuiltScene", change: Change) -> None:
        """Move them in the first direction from which the goal stays in view."""
        rng = change.rng()
        try_shift = _camera_attempt(scene, lambda old, axes, shift: replace(old, shift=shift @ axes))
        shift = first_valid(lambda: try_shift(change.level * unit_vector(rng)))
        change.drawn["shift_m"] = shift.tolist()


class CameraTurn(BuiltSceneAxis, shared.CameraTurn):
    """Turns the scene cameras."""

    def apply(self, scene: "BuiltScene", change: Change) -> None:
        """Turn them about the first axis that keeps the goal in view."""
        rng = change.rng()

        def changed(old: CameraChange, axes: Any, turn: Any) -> CameraChange:
            return replace(old, turn=Rotation.from_rotvec(turn @ axes, degrees=True).as_matrix())

        try_turn = _camera_attempt(scene, changed)
        turn = first_valid(lambda: try_turn(change.level * unit_vector(rng)))
        change.drawn["turn_degrees"] = turn.tolist()


class FieldOfView(BuiltSceneAxis, shared.FieldOfView):
    """Zooms the scene cameras in or out."""

    def apply(self, scene: "BuiltScene", change: Change) -> None:
        """Widen or narrow their views. They are widened if narrower ones would lose a part of the goal."""
        try_widening = _camera_attempt(scene, lambda old, _, widening: replace(old, widening_degrees=widening))
        change.drawn["widening_degrees"] = either_sign(try_widening, change)


def _camera_attempt(
    scene: "BuiltScene", changed: Callable[[CameraChange, Any, Any], CameraChange]
) -> Callable[[Any], Any]:
    """A function that applies a value, given in the world's frame, to the scene cameras and returns it.

    That function raises `InvalidSceneError`, and changes nothing, if the value would take the goal out of view.

    Args:
        scene: The scene whose look is changed.
        changed: Takes a camera's change so far, the camera's (3, 3) axes and a value. Gives its change with that value.
    """
    sight = scene.sight()
    if not sight.policy_cameras:
        raise InvalidSceneError("The policy sees no camera but those on the arm.")

    def attempt(value: Any) -> Any:
        cameras = {}
        for camera in sight.scene_cameras:
            axes = scene.data.cam_xmat[camera].reshape(3, 3)
            cameras[camera] = changed(scene.look.cameras.get(camera, CameraChange()), axes, value)

        look = replace(scene.look, cameras=cameras)
        sight.check(scene.data, look)
        scene.look = look
        return value

    return attempt
