"""Finding the pixels that are sure to show a face of one colour, a row at a time.

A span is the first column of a run of pixels, and the column after its last.
"""

from typing import Any

from robotrial.worlds.blocks.cameras.outlines import Faces
from robotrial.worlds.blocks.libraries import wp

wp.set_module_options({"enable_backward": False})

IN_DOUBT = wp.constant(-1)


def label_pixels(faces: Faces, labels: Any) -> None:
    """Fill an int32 array of (height, width) with the index of the face that each pixel shows, or with `IN_DOUBT`."""
    height, _ = labels.shape
    functions = (faces.outline, faces.core, faces.most_nearness, faces.least_nearness)
    inputs = [wp.array(values, dtype=wp.vec3d, copy=False) for values in functions]
    crossings = wp.empty((height, len(faces.outline)), dtype=_Crossing)
    labels.fill_(IN_DOUBT)
    wp.launch(_label_row, dim=height, inputs=inputs, outputs=[crossings, labels])


@wp.struct
class _Crossing:
    """The span in which a row crosses a face's outline."""

    face: int
    span: wp.vec2i


@wp.func
def _clip(span: wp.vec2i, function: wp.vec3d, row: int) -> wp.vec2i:
    """The part of a span in which a linear function of the pixel is positive."""
    slope = function[0]
    at_column_0 = function[1] * wp.float64(row) + function[2]
    is_first_kept = at_column_0 + slope * wp.float64(span[0]) > 0
    is_last_kept = at_column_0 + slope * wp.float64(span[1] - 1) > 0
    if is_first_kept and is_last_kept:
        return span
    if not is_first_kept and not is_last_kept:
        return wp.vec2i()

    border = wp.clamp(int(wp.ceil(-at_column_0 / slope)), span[0], span[1])
    if is_first_kept:
        return wp.vec2i(span[0], border)
    return wp.vec2i(border, span[1])


@wp.func
def _span_of(region: wp.array[wp.vec3d], row: int, width: int) -> wp.vec2i:
    """The span in which a row crosses a region."""
    span = wp.vec2i(0, width)
    for index in range(region.shape[0]):
        span = _clip(span, region[index], row)
        if span[0] == span[1]:
            break
    return span


@wp.kernel
def _label_row(
    outline: wp.array2d[wp.vec3d],
    core: wp.array2d[wp.vec3d],
    most_nearness: wp.array[wp.vec3d],
    least_nearness: wp.array[wp.vec3d],
    crossings: wp.array2d[_Crossing],
    labels: wp.array2d[int],
) -> None:
    """Label the parts of each face's core in which no other face may be nearer."""
    row = wp.tid()
    width = labels.shape[1]

    num_crossings = wp.int32(0)
    for face in range(outline.shape[0]):
        span = _span_of(outline[face], row, width)
        if span[0] < span[1]:
            crossings[row, num_crossings].face = face
            crossings[row, num_crossings].span = span
            num_crossings += 1

    for index in range(num_crossings):
        face = crossings[row, index].face
        core_span = _span_of(core[face], row, width)
        start = core_span[0]
        while start < core_span[1]:
            # Label up to the first span in which another face may be nearer, and go on behind that span.
            hidden = wp.vec2i(core_span[1], core_span[1])
            for other_index in range(num_crossings):
                other = crossings[row, other_index]
                overlap = wp.vec2i(wp.max(other.span[0], start), wp.min(other.span[1], core_span[1]))
                if other_index == index or overlap[0] >= overlap[1]:
                    continue
                nearer = _clip(overlap, most_nearness[other.face] - least_nearness[face], row)
                if nearer[0] < nearer[1] and nearer[0] < hidden[0]:
                    hidden = nearer

            for column in range(start, hidden[0]):
                labels[row, column] = face
            start = hidden[1]
