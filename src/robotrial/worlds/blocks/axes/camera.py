"""The axes that move, turn and zoom the front camera. The wrist camera is part of the robot, and stays as it is."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.core.variation import Change, InvalidSceneError
from robotrial.variations import scene
from robotrial.variations.directions import either_sign, first_valid, unit_vector
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.axes.validity import Start, check_view
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.workcell import Camera


class CameraShift(scene.CameraShift):
    """Moves the front camera."""

    def vary_episode(self, episode: BlocksEpisode, change: Change) -> BlocksEpisode:
        """The episode with its camera moved in the first direction from which the goal's blocks stay in view."""
        before = Start(episode)
        camera = episode.cameras[0]
        rng = change.rng()

        def attempt() -> BlocksEpisode:
            shift = change.level * unit_vector(rng)
            position = shift + camera.position
            varied = _with_camera(before, replace(camera, position=tuple(position.tolist())))
            change.drawn["shift_m"] = shift.tolist()
            return varied

        return first_valid(attempt)


class CameraTurn(scene.CameraTurn):
    """Turns the front camera."""

    def vary_episode(self, episode: BlocksEpisode, change: Change) -> BlocksEpisode:
        """The episode with its camera turned about the first axis that keeps the goal's blocks in view."""
        before = Start(episode)
        camera = episode.cameras[0]
        rng = change.rng()

        def attempt() -> BlocksEpisode:
            turn = change.level * unit_vector(rng)
            orientation = Rotation.from_rotvec(turn, degrees=True) * workcell.rotation(camera.quaternion)
            varied = _with_camera(before, replace(camera, quaternion=workcell.quaternion_of(orientation)))
            change.drawn["turn_degrees"] = turn.tolist()
            return varied

        return first_valid(attempt)


class FieldOfView(scene.FieldOfView):
    """Zooms the front camera in or out."""

    def vary_episode(self, episode: BlocksEpisode, change: Change) -> BlocksEpisode:
        """The episode with a wider or a narrower view. It is the wider if the narrower would lose a goal's block."""
        before = Start(episode)
        camera = episode.cameras[0]

        def attempt(widening: float) -> BlocksEpisode:
            varied = _with_camera(before, _widened(camera, widening))
            change.drawn["widening_degrees"] = widening
            return varied

        return either_sign(attempt, change)


def _with_camera(before: Start, camera: Camera) -> BlocksEpisode:
    """The episode with another front camera. Raises `InvalidSceneError` if that loses sight of a goal's block."""
    varied = replace(before.episode, cameras=(camera, *before.episode.cameras[1:]))
    check_view(before, Start(varied))
    return varied


def _widened(camera: Camera, degrees: float) -> Camera:
    """The camera with a vertical field of view that is this much wider. Its pixels keep their shape."""
    fx, fy, cx, cy = camera.intrinsics
    _, height = workcell.IMAGE_SIZE
    half_angle = np.arctan(height / 2 / fy) + np.radians(degrees) / 2
    if not 0 < half_angle < np.pi / 2:
        raise InvalidSceneError("The field of view would not be between 0 and 180 degrees.")

    new_fy = float(height / 2 / np.tan(half_angle))
    return replace(camera, intrinsics=(fx * new_fy / fy, new_fy, cx, cy))
