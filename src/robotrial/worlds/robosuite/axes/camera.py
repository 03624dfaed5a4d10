"""The axes that move, turn and zoom the scene cameras, all in the same way. A wrist camera stays as it is."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from scipy.spatial.transform import Rotation

from robotrial.core.variation import Change, InvalidSceneError
from robotrial.variations import scene as shared
from robotrial.variations.directions import MAX_TRIES, first_valid, sign, unit_vector
from robotrial.worlds.robosuite.axes.base import BuiltSceneAxis
from robotrial.worlds.robosuite.look import CameraChange

if TYPE_CHECKING:
    from robotrial.worlds.robosuite.axes.built_scene import BuiltScene


class CameraShift(BuiltSceneAxis, shared.CameraShift):
    """Moves the scene cameras."""

    def apply(self, scene: "BuiltScene", change: Change) -> None:
        """Move them in the first direction from which the goal stays in view."""
        rng = change.rng()
        shift = _change_cameras(
            scene,
            draw=lambda: change.level * unit_vector(rng),
            changed=lambda old, axes, shift: replace(old, shift=shift @ axes),
        )
        change.drawn["shift_m"] = shift.tolist()


class CameraTurn(BuiltSceneAxis, shared.CameraTurn):
    """Turns the scene cameras."""

    def apply(self, scene: "BuiltScene", change: Change) -> None:
        """Turn them about the first axis that keeps the goal in view."""
        rng = change.rng()

        def changed(old: CameraChange, axes: Any, turn: Any) -> CameraChange:
            return replace(old, turn=Rotation.from_rotvec(turn @ axes, degrees=True).as_matrix())

        turn = _change_cameras(scene, lambda: change.level * unit_vector(rng), changed)
        change.drawn["turn_degrees"] = turn.tolist()


class FieldOfView(BuiltSceneAxis, shared.FieldOfView):
    """Zooms the scene cameras in or out."""

    def apply(self, scene: "BuiltScene", change: Change) -> None:
        """Widen or narrow their views. They are widened if narrower ones would lose a part of the goal."""
        first = sign(change.rng())
        signs = iter((first, -first))
        change.drawn["widening_degrees"] = _change_cameras(
            scene,
            draw=lambda: next(signs) * change.level,
            changed=lambda old, _, widening: replace(old, widening_degrees=widening),
            tries=2,
        )


def _change_cameras(
    scene: "BuiltScene",
    draw: Callable[[], Any],
    changed: Callable[[CameraChange, Any, Any], CameraChange],
    tries: int = MAX_TRIES,
) -> Any:
    """Apply the first draw that keeps the goal in view, and return it.

    Args:
        scene: The scene whose look is changed.
        draw: Gives the next value, in the world's frame.
        changed: Takes a camera's change so far, the camera's (3, 3) axes and a value. Gives its change with that value.
        tries: How many values are tried.
    """
    sight = scene.sight()
    if not sight.policy_cameras:
        raise InvalidSceneError("The policy sees no camera but those on the arm.")

    def attempt() -> Any:
        value = draw()
        cameras = {}
        for camera in sight.scene_cameras:
            axes = scene.data.cam_xmat[camera].reshape(3, 3)
            cameras[camera] = changed(scene.look.cameras.get(camera, CameraChange()), axes, value)

        look = replace(scene.look, cameras=cameras)
        sight.check(scene.data, look)
        scene.look = look
        return value

    return first_valid(attempt, tries)
