"""MuJoCo Warp's pictures from a small share of its rays, for the CPU.

The lights are directional and cast no shadows or highlights, so a box's face without a texture has one colour all over.
One ray stands for all pixels that are sure to show the same such face. Every other pixel gets its own ray. The rays
go through MuJoCo Warp's ray tracer, so the picture is the same as with one ray a pixel, bit for bit.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import mujoco

from robotrial.worlds.blocks.cameras.outlines import faces_in_view
from robotrial.worlds.blocks.cameras.scanlines import IN_DOUBT, label_pixels
from robotrial.worlds.blocks.cameras.visuals import VisualModel
from robotrial.worlds.blocks.libraries import compute_ray, wp

wp.set_module_options({"enable_backward": False})

_NO_RAY = wp.constant(-1)
_PERSPECTIVE = wp.constant(int(mujoco.mjtProjection.mjPROJ_PERSPECTIVE))


class SparseRender:
    """Stands in for MuJoCo Warp's `render`, without depth and for one world of the flat room.

    Args:
        stage: The drawn model, posed as that world is.
        trace: Traces the rays of a render context.
        context: The render context of all cameras.
        size: The width and height of the pictures.
    """

    def __init__(self, stage: VisualModel, trace: Callable[[Any], None], context: Any, size: tuple[int, int]) -> None:
        self._stage = stage
        self._trace = trace
        self._size = size

        width, height = size
        num_pixels = width * height
        self._pictures = context.rgb_data.view(wp.int32).reshape((-1, height, width))
        self._num_rays = wp.empty(1, dtype=int)

        # To the ray tracer, the chosen rays are one camera's single row of pixels.
        rays = wp.empty(num_pixels, dtype=wp.vec3)
        self._context = dataclasses.replace(
            context,
            nrender=1,
            cam_id_map=wp.empty(1, dtype=int),
            cam_res=wp.array([(num_pixels, 1)], dtype=wp.vec2i),
            use_precomputed_rays=True,
            ray=rays,
            ray_offset=rays,  # Only an orthographic camera would use it.
            rgb_data=wp.empty((1, num_pixels), dtype=wp.uint32),
        )

    def render(self, index: int) -> None:
        """Fill the context's `rgb_data` for the camera in this place."""
        camera = self._stage.camera_ids[index]
        picture = self._pictures[index]
        self._context.total_rays = self._choose_rays(camera, picture)
        self._context.cam_id_map.fill_(camera)
        self._trace(self._context)
        wp.launch(_look_up, dim=picture.size, inputs=[self._context.rgb_data[0], picture.flatten()])

    def _choose_rays(self, camera: int, picture: Any) -> int:
        """Fill the context's rays, and the picture with the index of each pixel's ray. Returns the number of rays."""
        model = self._stage.model
        depths = (self._context.znear, self._context.zfar)
        faces = faces_in_view(model, self._stage.data, camera, self._size, depths)
        label_pixels(faces, picture)

        lens = [wp.vec2(model.cam_sensorsize[camera]), wp.vec4(model.cam_intrinsic[camera])]
        ray_of_face = wp.full(len(faces.core), _NO_RAY)
        wp.launch(_aim_rays, dim=1, inputs=lens, outputs=[picture, ray_of_face, self._context.ray, self._num_rays])
        return int(self._num_rays.numpy()[0])


@wp.kernel
def _aim_rays(
    sensor_size: wp.vec2,
    intrinsics: wp.vec4,
    picture: wp.array2d[int],
    ray_of_face: wp.array[int],
    rays: wp.array[wp.vec3],
    num_rays: wp.array[int],
) -> None:
    """Replace each pixel's label by the index of its ray. A face has the ray of its first pixel."""
    height = picture.shape[0]
    width = picture.shape[1]
    count = wp.int32(0)
    for row in range(height):
        for column in range(width):
            face = picture[row, column]
            if face != IN_DOUBT and ray_of_face[face] != _NO_RAY:
                picture[row, column] = ray_of_face[face]
                continue

            direction, _ = compute_ray(_PERSPECTIVE, 0.0, sensor_size, intrinsics, width, height, column, row, 0.0)
            rays[count] = direction
            picture[row, column] = count
            if face != IN_DOUBT:
                ray_of_face[face] = count
            count += 1
    num_rays[0] = count


@wp.kernel
def _look_up(colour_of_ray: wp.array[wp.uint32], picture: wp.array[int]) -> None:
    """Replace the index of each pixel's ray by that ray's colour."""
    pixel = wp.tid()
    picture[pixel] = int(colour_of_ray[picture[pixel]])
