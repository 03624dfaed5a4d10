"""Putting textures on the table, the floor and the walls, after the ray tracer has drawn them in gray.

The ray tracer has textures of its own, but no mipmaps, so they flicker in the distance. They would also need a ray for
each pixel, where `SparseRender` needs one for a whole face.

A pixel is 32 bits of alpha, red, green and blue. Between `mark` and `paint`, its alpha is the number of its surface.
"""

from functools import cache
from typing import Any

import mujoco
import numpy as np

from robotrial.variations import textures
from robotrial.worlds.blocks.cameras.styles import NO_TEXTURE
from robotrial.worlds.blocks.cameras.visuals import VisualModel
from robotrial.worlds.blocks.libraries import compute_ray, wp

wp.set_module_options({"enable_backward": False})

_PERSPECTIVE = wp.constant(int(mujoco.mjtProjection.mjPROJ_PERSPECTIVE))
_NO_SURFACE = wp.constant(255)
"""The alpha that the ray tracer gives every pixel."""
_OPAQUE = wp.constant(-(1 << 24))
"""That alpha in its place, as an int32."""
_SIZE = wp.constant(textures.SIZE)
_TEXELS = (4 * textures.SIZE**2 - 1) // 3
"""The number of texels of a texture with all its halvings."""
_SPAN = wp.constant(32)
"""How many pixels of a row one thread paints. They share a mipmap level."""
_Span: Any = wp.types.vector(length=_SPAN, dtype=int)
_MAX_FOOTPRINT = wp.constant(1.5)
"""How many texels apart two neighbouring pixels may be, before the next smaller mipmap is taken."""


class Painter:
    """Paints the surfaces of a drawn model, in the pictures of all its worlds and cameras.

    Args:
        stage: The drawn model.
        model: Its copy on the device.
        data: The poses on the device.
        size: The width and height of the pictures.
    """

    def __init__(self, stage: VisualModel, model: Any, data: Any, size: tuple[int, int]) -> None:
        self._stage = stage
        self._model = model
        self._data = data
        self._size = size
        self._atlas = _atlas_on(wp.get_device().alias)

        geoms = [surface.geom.id for surface in stage.surfaces]
        surface_of_geom = np.full(stage.model.ngeom, _NO_SURFACE)
        surface_of_geom[geoms] = range(len(geoms))
        self._surface_of_geom = wp.array(surface_of_geom, dtype=int)
        self._geoms = wp.array(geoms, dtype=int)
        self._cameras = wp.array(stage.camera_ids, dtype=int)
        self._periods = wp.array([surface.period for surface in stage.surfaces], dtype=float)

        self._host_paints = np.full((data.nworld, len(geoms), 4), NO_TEXTURE, dtype=np.float32)
        self._has_textures = False
        self._paints = wp.array(self._host_paints, dtype=wp.vec4)
        self._mappings = wp.empty((data.nworld, len(stage.camera_ids), len(geoms)), dtype=wp.mat33)

    def collect(self, world: int) -> None:
        """Take a world's textures from what the drawn model shows now."""
        self._host_paints[world] = self._stage.style.paints

    def send(self) -> None:
        """Send what has been collected to the device."""
        numbers = set(self._host_paints[..., 3].astype(int).ravel().tolist()) - {NO_TEXTURE}
        self._has_textures = bool(numbers)
        self._atlas.load(numbers)
        self._paints.assign(self._host_paints)

    def mark(self, context: Any) -> None:
        """Mark the rays that a render context has just traced with their surfaces."""
        if not self._has_textures:
            return
        inputs = [context.seg_data, self._surface_of_geom, self._paints]
        wp.launch(_mark, dim=(self._data.nworld, context.total_rays), inputs=inputs, outputs=[context.rgb_data])

    def paint(self, packed: Any) -> None:
        """Paint the marked pixels of an array of (worlds, cameras x height x width)."""
        if not self._has_textures:
            return
        width, height = self._size
        model = self._model
        data = self._data
        mappings = self._mappings[: len(packed)]

        cameras = [self._cameras, model.cam_sensorsize, model.cam_intrinsic, data.cam_xpos, data.cam_xmat]
        surfaces = [self._geoms, self._periods, model.geom_size, data.geom_xpos, data.geom_xquat]
        wp.launch(_map_pixels, dim=mappings.shape, inputs=[width, height, *cameras, *surfaces], outputs=[mappings])

        pictures = packed.view(wp.int32).reshape((len(packed), -1, height, width))
        spans = (*pictures.shape[:3], -(-width // _SPAN))
        wp.launch(_paint_span, dim=spans, inputs=[mappings, self._paints, self._atlas.texels], outputs=[pictures])


class _Atlas:
    """All textures with their mipmaps on one device. Each is computed when it is first needed."""

    def __init__(self) -> None:
        self.texels = wp.empty((len(textures.NAMES), _TEXELS), dtype=int)
        self._loaded: set[int] = set()

    def load(self, numbers: set[int]) -> None:
        for number in numbers - self._loaded:
            self.texels[number].assign(_mipmaps(textures.image(textures.NAMES[number])))
            self._loaded.add(number)


@cache
def _atlas_on(device: str) -> _Atlas:
    with wp.ScopedDevice(device):
        return _Atlas()


def _mipmaps(image: np.ndarray) -> np.ndarray:
    """The packed texels of an image, and then those of each halving, down to one texel."""
    levels = [image.astype(np.int32)]
    while len(levels[-1]) > 1:
        last = levels[-1]
        levels.append((last[::2, ::2] + last[::2, 1::2] + last[1::2, ::2] + last[1::2, 1::2] + 2) // 4)
    red, green, blue = np.concatenate([level.reshape(-1, 3) for level in levels]).T
    return (red << 16) | (green << 8) | blue


@wp.kernel
def _mark(
    hits: wp.array2d[wp.vec2i], surface_of_geom: wp.array[int], paints: wp.array2d[wp.vec4], rgb: wp.array2d[wp.uint32]
) -> None:
    world, ray = wp.tid()
    geom = hits[world, ray][0]
    if geom < 0:
        return
    surface = surface_of_geom[geom]
    if surface == _NO_SURFACE:
        return
    if paints[world, surface][3] >= 0.0:
        rgb[world, ray] = wp.uint32((surface << 24) | (int(rgb[world, ray]) & 0xFFFFFF))


@wp.func
def _ray_at(sensor_size: wp.vec2, intrinsics: wp.vec4, width: int, height: int, column: int, row: int) -> wp.vec3:
    """A pixel's ray in the camera's frame, at a depth of 1."""
    direction, _ = compute_ray(_PERSPECTIVE, 0.0, sensor_size, intrinsics, width, height, column, row, 0.0)
    return direction / -direction[2]


@wp.kernel
def _map_pixels(
    width: int,
    height: int,
    cameras: wp.array[int],
    cam_sensorsize: wp.array2d[wp.vec2],
    cam_intrinsic: wp.array2d[wp.vec4],
    cam_xpos: wp.array2d[wp.vec3],
    cam_xmat: wp.array2d[wp.mat33],
    geoms: wp.array[int],
    periods: wp.array[float],
    geom_size: wp.array2d[wp.vec3],
    geom_xpos: wp.array2d[wp.vec3],
    geom_xquat: wp.array2d[wp.quat],
    mappings: wp.array3d[wp.mat33],
) -> None:
    """Find the homography from a pixel's (column, row, 1) to the texel that it shows of a surface's plane."""
    world, view, surface = wp.tid()
    camera = cameras[view]
    geom = geoms[surface]

    sensor_size = cam_sensorsize[0, camera]
    intrinsics = cam_intrinsic[world, camera]
    first = _ray_at(sensor_size, intrinsics, width, height, 0, 0)
    per_column = (_ray_at(sensor_size, intrinsics, width, height, width, 0) - first) / float(width)
    per_row = (_ray_at(sensor_size, intrinsics, width, height, 0, height) - first) / float(height)

    # From here on, the camera is described in the geom's frame, from the top left corner of its face.
    wxyz = geom_xquat[world, geom]
    to_geom = wp.transpose(wp.quat_to_matrix(wp.quat(wxyz[1], wxyz[2], wxyz[3], wxyz[0])))
    half_size = geom_size[world, geom]
    corner = wp.vec3(-half_size[0], half_size[1], half_size[2])
    origin = to_geom @ (cam_xpos[world, camera] - geom_xpos[world, geom]) - corner
    rays = to_geom @ cam_xmat[world, camera] @ wp.matrix_from_cols(per_column, per_row, first)

    texels_per_metre = float(_SIZE) / periods[surface]
    right = origin[0] * rays[2] - origin[2] * rays[0]
    up = origin[1] * rays[2] - origin[2] * rays[1]
    mappings[world, view, surface] = wp.matrix_from_rows(texels_per_metre * right, -texels_per_metre * up, rays[2])


@wp.func
def _footprint(mapping: wp.mat33, point: wp.vec3) -> float:
    """How many texels lie between a pixel and its farther neighbour. `point` is the pixel, mapped."""
    texel = point / point[2]
    per_column = wp.transpose(mapping)[0] - texel * mapping[2, 0]
    per_row = wp.transpose(mapping)[1] - texel * mapping[2, 1]
    return wp.sqrt(wp.max(wp.length_sq(per_column), wp.length_sq(per_row))) / wp.abs(point[2])


@wp.func
def _blend(first: int, second: int, share: int) -> int:
    """The colour that lies `share` 256ths of the way from the first to the second."""
    first_share = wp.uint32(256 - share)
    second_share = wp.uint32(share)
    red_blue = wp.uint32(first & 0xFF00FF) * first_share + wp.uint32(second & 0xFF00FF) * second_share
    green = (first & 0xFF00) * (256 - share) + (second & 0xFF00) * share
    return (int((red_blue + wp.uint32(0x800080)) >> wp.uint32(8)) & 0xFF00FF) | (((green + 0x8000) >> 8) & 0xFF00)


@wp.func
def _sample(texels: wp.array[int], start: int, size: int, u: int, v: int) -> int:
    """The bilinear colour of the mipmap at `start`. `u` and `v` are in 256ths of a texel."""
    left = (u >> 8) & (size - 1)
    right = (left + 1) & (size - 1)
    top = start + ((v >> 8) & (size - 1)) * size
    bottom = start + (((v >> 8) + 1) & (size - 1)) * size
    # Unsigned indices are faster.
    upper = _blend(texels[wp.uint32(top + left)], texels[wp.uint32(top + right)], u & 255)
    lower = _blend(texels[wp.uint32(bottom + left)], texels[wp.uint32(bottom + right)], u & 255)
    return _blend(upper, lower, v & 255)


@wp.func
def _sample_span(texels: wp.array[int], mapping: wp.mat33, first: int, row: int, footprint: float) -> _Span:
    """The colours that a surface's plane has in the span of a row that begins at the column `first`."""
    start = wp.int32(0)
    size = wp.int32(_SIZE)
    while size > 1 and footprint * float(size) > _MAX_FOOTPRINT * float(_SIZE):
        start += size * size
        size //= 2
    scale = 256.0 * float(size) / float(_SIZE)

    colors = _Span()
    for offset in range(_SPAN):
        point = mapping @ wp.vec3(float(first + offset), float(row), 1.0)
        factor = scale / point[2]
        colors[offset] = _sample(texels, start, size, int(point[0] * factor) - 128, int(point[1] * factor) - 128)
    return colors


@wp.func
def _surface_of(pixel: int) -> int:
    return (pixel >> 24) & 255


@wp.func
def _lit(color: int, light: int, shift: int, factor: float) -> int:
    """One channel of a texture's colour, times that of the traced pixel and a factor."""
    product = ((color >> shift) & 255) * ((light >> shift) & 255)
    return int(wp.min(float(product) * factor, 255.0)) << shift


@wp.func
def _painted(pixels: _Span, colors: _Span, surface: int, paint: wp.vec4) -> _Span:
    """The pixels, of which those of this surface have been multiplied by its colours."""
    factors = paint / 255.0
    result = _Span()
    for offset in range(_SPAN):
        pixel = pixels[offset]
        red = _lit(colors[offset], pixel, 16, factors[0])
        green = _lit(colors[offset], pixel, 8, factors[1])
        blue = _lit(colors[offset], pixel, 0, factors[2])
        result[offset] = wp.where(_surface_of(pixel) == surface, _OPAQUE | red | green | blue, pixel)
    return result


@wp.func
def _has_marks(pixels: _Span) -> bool:
    common_bits = wp.int32(_OPAQUE)
    for offset in range(_SPAN):
        common_bits &= pixels[offset]
    return common_bits != _OPAQUE


@wp.kernel
def _paint_span(
    mappings: wp.array3d[wp.mat33], paints: wp.array2d[wp.vec4], atlas: wp.array2d[int], pictures: wp.array4d[int]
) -> None:
    """Paint a span, one surface after the other. The loops over it have no branches, so that a CPU vectorizes them."""
    world, view, row, span = wp.tid()
    whole_row = pictures[world, view, row]
    first = span * _SPAN
    length = wp.min(_SPAN, whole_row.shape[0] - first)

    pixels = _Span(_OPAQUE)
    for column in range(length):
        pixels[column] = whole_row[wp.uint32(first + column)]

    offset = wp.int32(0)
    while _has_marks(pixels):
        while _surface_of(pixels[offset]) == _NO_SURFACE:
            offset += 1
        surface = _surface_of(pixels[offset])
        mapping = mappings[world, view, surface]
        paint = paints[world, surface]
        footprint = _footprint(mapping, mapping @ wp.vec3(float(first + offset), float(row), 1.0))
        colors = _sample_span(atlas[int(paint[3])], mapping, first, row, footprint)
        pixels = _painted(pixels, colors, surface, paint)

    for column in range(length):
        whole_row[wp.uint32(first + column)] = pixels[column]
