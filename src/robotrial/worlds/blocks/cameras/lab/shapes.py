"""Smooth solids, described by their signed distance, and their meshes. Lengths are in metres."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from robotrial.worlds.blocks.workcell import Vector

Solid = Callable[[np.ndarray], np.ndarray]
"""Gives the distances (n,) of points (3, n) from a surface, roughly. They are negative inside."""

_TUBE_SEGMENTS = 12
_RELAXATIONS = 3


@dataclass(frozen=True)
class Mesh:
    """Triangles, whose corners run anticlockwise as seen from outside."""

    vertices: np.ndarray
    normals: np.ndarray
    faces: np.ndarray


def box(centre: Vector, half_size: Vector, rounding: float) -> Solid:
    """A box whose edges are rounded with this radius."""

    def distance(points: np.ndarray) -> np.ndarray:
        return _rounded(np.abs(points - _column(centre)) - _column(half_size), rounding)

    return distance


def drum(start: Vector, end: Vector, radius: float, rounding: float) -> Solid:
    """A cylinder between the centres of its faces, whose rims are rounded."""
    centre = (_column(start) + _column(end)) / 2
    half_length = np.linalg.norm(_column(end) - centre)
    axis = (_column(end) - centre) / half_length

    def distance(points: np.ndarray) -> np.ndarray:
        offsets = points - centre
        along = (offsets * axis).sum(axis=0)
        across = _length(offsets - along * axis)
        return _rounded(np.stack([across - radius, np.abs(along) - half_length]), rounding)

    return distance


def tube(*control_points: Vector) -> Solid:
    """A tube with round ends along a Bézier curve. Each control point is x, y, z and the radius there."""
    shares = np.linspace(0, 1, _TUBE_SEGMENTS + 1)[:, None]
    curves = [np.array(point) for point in control_points]
    while len(curves) > 1:
        curves = [first + shares * (second - first) for first, second in pairwise(curves)]
    segments = list(pairwise(curves[0]))

    def distance(points: np.ndarray) -> np.ndarray:
        return np.min([_from_segment(points, start, end) for start, end in segments], axis=0)

    return distance


def bar(start: Vector, end: Vector, half_width: float, rounding: float) -> Solid:
    """A flat link of a linkage that turns about y. Each of its ends is x, z and the radius there."""

    def distance(points: np.ndarray) -> np.ndarray:
        outline = _from_segment(points[[0, 2]], np.array(start), np.array(end))
        return _rounded(np.stack([outline, np.abs(points[1]) - half_width]), rounding)

    return distance


def blend(*solids: Solid, fillet: float) -> Solid:
    """The union of solids, with the corners between them filled over about this width."""

    def distance(points: np.ndarray) -> np.ndarray:
        union = solids[0](points)
        for solid in solids[1:]:
            union = _smooth_minimum(union, solid(points), fillet)
        return union

    return distance


def cut(solid: Solid, tool: Solid, rounding: float) -> Solid:
    """What is left of a solid outside the tool, with the new edges rounded over about this width."""

    def distance(points: np.ndarray) -> np.ndarray:
        return -_smooth_minimum(-solid(points), tool(points), rounding)

    return distance


def below(axis: int, level: float) -> Solid:
    """All that lies below a level along x, y or z."""
    return lambda points: points[axis] - level


def mesh(solid: Solid, low: Vector, high: Vector, spacing: float) -> Mesh:
    """A solid's surface as a surface net: a vertex in each cell of a grid that it passes through.

    Args:
        solid: The solid.
        low: The lowest corner of a box around it.
        high: The highest corner of that box.
        spacing: The edge length of the cells.
    """
    first = np.array(low) - 1.5 * spacing
    shape = np.ceil((np.array(high) - first) / spacing).astype(int) + 3
    grid = _column(first) + spacing * np.indices(shape, dtype=np.float32).reshape(3, -1)
    is_inside = (solid(grid) < 0).reshape(shape)

    cells, quads = np.unique(_quads(is_inside), return_inverse=True)
    quads = quads.reshape(-1, 4)
    vertices = grid[:, cells] + spacing / 2
    for _ in range(_RELAXATIONS):
        vertices = _relaxed(vertices, quads)
        normals = _normals(solid, vertices, spacing / 3)
        vertices = vertices - solid(vertices) * normals

    faces = np.concatenate([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]])
    return Mesh(vertices.T, normals.T, faces)


def _quads(is_inside: np.ndarray) -> np.ndarray:
    """(quads, 4): the cells around each edge of the grid that crosses the surface, by their lowest corners' index."""
    strides = np.array(is_inside.strides) // is_inside.itemsize
    flat = is_inside.ravel()

    quads = []
    for axis in range(3):
        along, second, third = np.roll(strides, -axis)
        starts = np.flatnonzero(flat[:-along] != flat[along:])
        around = starts[:, None] - np.array([0, second, second + third, third])
        quads.append(np.where(flat[starts, None], around, around[:, ::-1]))
    return np.concatenate(quads)


def _relaxed(vertices: np.ndarray, quads: np.ndarray) -> np.ndarray:
    """Each vertex moved to the mean of the centres of its quads, which evens out their shapes."""
    corners = quads.ravel()
    centres = vertices[:, quads].mean(axis=2).repeat(4, axis=1)
    totals = np.array([np.bincount(corners, weights) for weights in centres])
    return (totals / np.bincount(corners)).astype(np.float32)


def _normals(solid: Solid, points: np.ndarray, step: float) -> np.ndarray:
    offsets = step * np.eye(3, dtype=np.float32)[..., None]
    gradient = np.array([solid(points + offset) - solid(points - offset) for offset in offsets])
    return gradient / _length(gradient)


def _column(vector: Vector | np.ndarray) -> np.ndarray:
    return np.array(vector, dtype=np.float32)[:, None]


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt((vectors * vectors).sum(axis=0))


def _rounded(excess: np.ndarray, rounding: float) -> np.ndarray:
    """The distance from a shape with rounded edges, given how far points lie beyond each of its pairs of sides."""
    beyond_core = excess + rounding
    return _length(beyond_core.clip(min=0)) + beyond_core.max(axis=0).clip(max=0) - rounding


def _from_segment(points: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The distance from a segment with a thickness. The last value of each of its ends is the radius there."""
    offsets = points - _column(start[:-1])
    direction = _column(end[:-1] - start[:-1])
    share = ((offsets * direction).sum(axis=0) / (direction**2).sum()).clip(0, 1)
    radius = float(start[-1]) + share * float(end[-1] - start[-1])
    return _length(offsets - share * direction) - radius


def _smooth_minimum(first: np.ndarray, second: np.ndarray, width: float) -> np.ndarray:
    closeness = (1 - np.abs(first - second) / width).clip(min=0)
    return np.minimum(first, second) - closeness**2 * width / 4
