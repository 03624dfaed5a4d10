"""Comparing a recording's first frame with our rendering.

Another renderer changes every pixel. So a mismatch is hard only on evidence that survives other lights and textures:
whether something stands out at the place of each block, in which hue, and where the long edges run.

All images here are (height, width, 3) uint8, of `THUMBNAIL_SIZE`.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from robotrial.core.verification import Diff
from robotrial.helpers.images import resize
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.episode import Block
from robotrial.worlds.blocks.episodes.recorded import THUMBNAIL_SIZE
from robotrial.worlds.blocks.physics.base import LoadedScene
from robotrial.worlds.blocks.verification.image_measures import (
    blurred_gray,
    edge_signature,
    hue_of,
    structural_similarity,
)

# What a frame shows at the place of a block, as a score.
_SEEN = 1.0
_OTHER_COLOUR = 0.5
_ABSENT = 0.0

_LEAST_BLOCK_PIXELS = 12
_SURROUNDINGS_PIXELS = 4
"""The width of the ring of background that a block is compared with."""
_SURFACE_TOLERANCE_M = 3e-4
"""How far outside a block a pixel's point may lie, and still belong to it."""
_SHRINKING_BLUR_PIXELS = (0.6, 0.6, 0)
"""The blur that a frame gets from being shrunk, along its height, width and channels."""
_BLANK_DEVIATION = 2
"""A frame is blank if the standard deviation of each channel is below this."""

_SIMILAR_HUE_COSINE = 0.75
_SAME_HUE_COSINE = 0.95
_SAME_RENDERER_SSIM = 0.9
"""The least structural similarity of two pictures of one scene from one renderer."""

# Thresholds for `View.fit`, above which a frame is taken to be mirrored or rotated.
_CLEARLY_BETTER_FIT = 0.35
_GOOD_FIT = 0.9
_GOOD_FIT_OF_EDGES_ALONE = 0.6


def _turn_sideways(frame: np.ndarray, quarter_turns: int) -> np.ndarray:
    """Turn a frame anticlockwise, and stretch it back to its size."""
    turned = np.rot90(frame, quarter_turns)
    return resize(turned[None], *THUMBNAIL_SIZE)[0]


_UNDO: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mirrored left to right": np.fliplr,
    "flipped upside down": np.flipud,
    "rotated by 180 degrees": partial(np.rot90, k=2),
    "rotated clockwise": partial(_turn_sideways, quarter_turns=1),
    "rotated anticlockwise": partial(_turn_sideways, quarter_turns=-1),
}
"""What may have been done to a video, each with the function that undoes it."""


class _Spot(NamedTuple):
    """The place of one block in our picture."""

    name: str
    inside: np.ndarray
    """The mask of the block's pixels."""
    around: np.ndarray
    """The mask of the background next to them."""
    hue: np.ndarray | None
    """The block's hue, or `None` for one that is gray or shows a glyph."""


class View:
    """Our picture from one camera, and the blocks that are plain to see in it.

    Args:
        camera: The camera, as the renderer holds it.
        drawn: Its images `rgb` and `depth`.
        blocks: The episode's blocks.
        scene: The scene that was drawn.

    Attributes:
        name: The camera's name.
        rgb: Our picture.
        gray: The picture in gray, and blurred.
        edges: The signature of its edges.
        hues: The hues of the coloured blocks in it.
        spots: The places of the blocks that can be told from their surroundings, also after shrinking.
    """

    def __init__(
        self, camera: workcell.Camera, drawn: dict[str, np.ndarray], blocks: Sequence[Block], scene: LoadedScene
    ) -> None:
        self.name = camera.name
        self.rgb = drawn["rgb"]
        self.gray = blurred_gray(self.rgb)
        self.edges = edge_signature(self.gray)

        spots = _find_spots(blocks, _block_masks(camera, drawn["depth"], scene))
        self.hues = [spot.hue for spot in spots if spot.hue is not None]

        as_if_shrunk = ndimage.gaussian_filter(self.rgb, _SHRINKING_BLUR_PIXELS)
        self.spots = []
        for spot in spots:
            if self._score_by_contrast(self.rgb, spot) == self._score_by_contrast(as_if_shrunk, spot) == _SEEN:
                self.spots.append(spot)

    def sightings(self, frame: np.ndarray) -> np.ndarray:
        """Score each spot of a frame: 1 if its block is there, 0.5 if something of another colour is, and else 0."""
        scores = []
        for spot in self.spots:
            if self._has_our_colour(frame, spot):
                scores.append(_SEEN)
            else:
                scores.append(self._score_by_contrast(frame, spot))
        return np.array(scores, dtype=float)

    def fit(self, frame: np.ndarray) -> float:
        """Score how well a frame fits our picture: up to 1 for the blocks, and up to 1 more for the edges."""
        block_fit = self.sightings(frame).sum() / max(1, len(self.spots))
        edge_fit = edge_signature(blurred_gray(frame)) @ self.edges
        return float(block_fit + edge_fit)

    def similarity(self, frame: np.ndarray) -> float:
        """The structural similarity (SSIM) of a frame and our picture."""
        return structural_similarity(blurred_gray(frame), self.gray)

    def _has_our_colour(self, frame: np.ndarray, spot: _Spot) -> bool:
        """Whether the spot has the colour that it has in our picture. That holds also amid clutter."""
        our_colour = np.median(self.rgb[spot.inside], axis=0)
        our_background = np.median(self.rgb[spot.around], axis=0)
        their_colour = np.median(frame[spot.inside], axis=0)

        our_contrast = np.linalg.norm(our_colour - our_background)
        return bool(np.linalg.norm(their_colour - our_colour) < 0.3 * our_contrast)

    def _score_by_contrast(self, frame: np.ndarray, spot: _Spot) -> float:
        """Score a spot by whether something stands out from its surroundings there, and in which hue."""
        inside = frame[spot.inside].astype(float)
        around = frame[spot.around].astype(float)
        if len(around) == 0:
            return _ABSENT

        background = np.median(around, axis=0)
        brightness = background.max()
        contrast = np.median(np.linalg.norm(inside - background, axis=1))
        clutter = np.median(np.linalg.norm(around - background, axis=1))
        stands_out = contrast > 1.5 * clutter + 0.1 * brightness + 4
        if spot.hue is None:
            return _SEEN if stands_out else _ABSENT

        hue = hue_of(inside)
        if hue is not None:
            if hue @ spot.hue > _SIMILAR_HUE_COSINE and contrast > 0.2 * brightness:
                return _SEEN
            is_another_block = any(hue @ block_hue > _SAME_HUE_COSINE for block_hue in self.hues)
            if is_another_block:
                return _ABSENT
        return _OTHER_COLOUR if stands_out else _ABSENT


def why_useless(frame: np.ndarray | str, camera: str) -> str | None:
    """Say why a camera's first frame cannot be compared, or return `None` if it can.

    Args:
        frame: The frame, or the reason why it could not be decoded.
        camera: The camera's name.
    """
    if isinstance(frame, str):
        return frame
    if frame.std(axis=(0, 1)).max() < _BLANK_DEVIATION:
        return f"The first frame of {camera} is blank."
    return None


def check_frame(frame: np.ndarray, view: View) -> Iterator[Diff]:
    """Compare a first frame with our picture: its orientation, and if it is upright, its blocks and its look."""
    camera = view.name
    similarity = view.similarity(frame)

    turn = _detect_turn(frame, view, similarity)
    name = f"image_orientation/{camera}"
    note = f"The video of {camera} is {turn}."
    if turn:
        yield Diff(name, 1.0, 0, note, turn, "upright")
        return
    yield Diff(name, 0.0, 0, note, "upright", "upright")

    yield from _check_blocks(frame, view, similarity)

    note = (
        f"The video of {camera} looks different from our rendering (SSIM {similarity:.2f}). "
        "A policy that was trained on it sees other pictures here."
    )
    yield Diff(f"image_look/{camera}", 1 - similarity, 1 - _SAME_RENDERER_SSIM, note, similarity, 1.0, hard=False)


def _check_blocks(frame: np.ndarray, view: View, similarity: float) -> Iterator[Diff]:
    """Check that the frame shows each block where our picture does."""
    sightings = view.sightings(frame)
    is_front_camera = view.name == workcell.FRONT_CAMERA.name
    all_are_absent = not sightings.any()
    is_our_renderer = similarity >= _SAME_RENDERER_SSIM

    for spot, sighting in zip(view.spots, sightings.tolist(), strict=True):
        if sighting == _ABSENT:
            how = "elsewhere than at its recorded pose"
            # A pale block can vanish against another table, and other wrist mounts show other parts of it.
            is_telling = is_front_camera and (spot.hue is not None or all_are_absent)
            hard = is_telling or is_our_renderer
        else:
            how = "in another colour"
            hard = False
        note = f"The first frame of {view.name} shows {spot.name} {how}."
        yield Diff(f"image_blocks/{view.name}/{spot.name}", _SEEN - sighting, 0, note, hard=hard)


def _detect_turn(frame: np.ndarray, view: View, similarity: float) -> str | None:
    """Name what was done to the frame, if undoing that makes it fit much better. `similarity` is that of the frame."""
    restored = {turn: undo(frame) for turn, undo in _UNDO.items()}
    fits = {turn: view.fit(picture) for turn, picture in restored.items()}
    likeliest = max(fits, key=lambda turn: fits[turn])

    good_fit = _GOOD_FIT if view.spots else _GOOD_FIT_OF_EDGES_ALONE
    if fits[likeliest] > max(view.fit(frame) + _CLEARLY_BETTER_FIT, good_fit):
        return likeliest

    # From our own renderer, a scene that is nearly symmetric still tells.
    restored_similarity = view.similarity(restored[likeliest])
    halves_the_difference = 1 - similarity > 2 * (1 - restored_similarity) + 0.005
    if restored_similarity >= _SAME_RENDERER_SSIM and halves_the_difference:
        return likeliest
    return None


def _find_spots(blocks: Sequence[Block], masks: np.ndarray) -> list[_Spot]:
    """The places of the blocks that cover enough pixels to be judged."""
    background = ~ndimage.binary_dilation(masks.any(axis=0))

    spots = []
    for block, mask in zip(blocks, masks, strict=True):
        if mask.sum() < _LEAST_BLOCK_PIXELS:
            continue
        around = ndimage.binary_dilation(mask, iterations=_SURROUNDINGS_PIXELS) & background
        hue = None
        if not block.glyph:
            hue = hue_of(np.array([block.color]))
        spots.append(_Spot(block.name, mask, around, hue))
    return spots


def _block_masks(camera: workcell.Camera, depth: np.ndarray, scene: LoadedScene) -> np.ndarray:
    """The pixels that show each block, with shape (blocks, height, width)."""
    points = _back_project(camera, depth)

    masks = []
    for pose, size in zip(scene.poses, scene.sizes, strict=True):
        in_block_frame = (points - pose[:3]) @ workcell.rotation(pose[3:]).as_matrix()
        is_within_faces = np.abs(in_block_frame) < size / 2 + _SURFACE_TOLERANCE_M
        masks.append(is_within_faces.all(axis=-1))
    return np.array(masks)


def _back_project(camera: workcell.Camera, depth: np.ndarray) -> np.ndarray:
    """The point (height, width, 3) in the base frame that each pixel of a depth image (height, width, 1) shows."""
    scale = THUMBNAIL_SIZE[0] / workcell.IMAGE_SIZE[0]
    fx, fy, cx, cy = np.multiply(camera.intrinsics, scale)
    v, u = np.indices(depth.shape[:2]) + 0.5
    rays = np.dstack([(u - cx) / fx, (v - cy) / fy, np.ones_like(u)])

    in_camera_frame = rays * np.nan_to_num(depth, posinf=0)
    camera_axes = workcell.rotation(camera.quaternion).as_matrix()
    return in_camera_frame @ camera_axes.T + camera.position
