"""A recording's first frame against our rendering.

Another renderer changes every pixel. So a mismatch is hard only on evidence that survives other lights and textures:
whether something stands out at the place of each block, in which hue, and where the long edges run.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from robotrial.core.verification import Diff
from robotrial.helpers.images import resize
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.episode import Block
from robotrial.worlds.blocks.episodes.recorded import THUMBNAIL_SIZE
from robotrial.worlds.blocks.physics.base import Loaded

_SAME_LOOK = 0.9
"""The least structural similarity (SSIM) of two pictures from one renderer."""
_LEAST_PIXELS = 12
_SAME_HUE, _SATURATED = 0.75, 0.25
"""The cosine between two hues, and the least saturation that has one."""
_CLEARLY_BETTER = 0.35
_UNDO: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mirrored left to right": np.fliplr,
    "flipped upside down": np.flipud,
    "rotated by 180 degrees": lambda frame: np.rot90(frame, 2),
    "rotated clockwise": lambda frame: resize(np.rot90(frame)[None], *THUMBNAIL_SIZE)[0],
    "rotated anticlockwise": lambda frame: resize(np.rot90(frame, -1)[None], *THUMBNAIL_SIZE)[0],
}


class _Spot(NamedTuple):
    name: str
    inside: np.ndarray
    around: np.ndarray
    hue: np.ndarray | None


class View:
    """Our picture from one camera, and the blocks that are plain to see in it."""

    def __init__(
        self, camera: workcell.Camera, drawn: dict[str, np.ndarray], blocks: Sequence[Block], scene: Loaded
    ) -> None:
        self.name, self.rgb = camera.name, drawn["rgb"]
        self.gray = _gray(self.rgb)
        self.edges = _edges(self.gray)
        masks = _masks(camera, drawn["depth"], scene)
        background = ~ndimage.binary_dilation(masks.any(axis=0))
        spots = [
            _Spot(
                block.name,
                mask,
                ndimage.binary_dilation(mask, iterations=4) & background,
                None if block.glyph else _hue(np.array([block.color])),
            )
            for block, mask in zip(blocks, masks, strict=True)
            if mask.sum() >= _LEAST_PIXELS
        ]
        self.hues = [spot.hue for spot in spots if spot.hue is not None]
        blurred = ndimage.gaussian_filter(self.rgb, (0.6, 0.6, 0))  # As a shrunk frame is.
        self.spots = [spot for spot in spots if self._shows(self.rgb, spot) == self._shows(blurred, spot) == 1]

    def sightings(self, frame: np.ndarray) -> np.ndarray:
        """For each spot: 1 if its block is there, 0.5 if something of another colour is, and else 0."""
        return np.array([self._is_alike(frame, spot) or self._shows(frame, spot) for spot in self.spots], dtype=float)

    def fit(self, frame: np.ndarray) -> float:
        """Up to 1 for the blocks, and up to 1 for the edges."""
        return float(self.sightings(frame).sum() / max(1, len(self.spots)) + _edges(_gray(frame)) @ self.edges)

    def _is_alike(self, frame: np.ndarray, spot: _Spot) -> bool:
        """Whether the spot has the colour that it has in our picture. That holds also amid clutter."""
        ours, ground = (np.median(self.rgb[pixels], axis=0) for pixels in (spot.inside, spot.around))
        return bool(np.linalg.norm(np.median(frame[spot.inside], axis=0) - ours) < 0.3 * np.linalg.norm(ours - ground))

    def _shows(self, frame: np.ndarray, spot: _Spot) -> float:
        inside, around = frame[spot.inside].astype(float), frame[spot.around].astype(float)
        if not len(around):
            return 0
        ground = np.median(around, axis=0)
        contrast, clutter = (np.median(np.linalg.norm(pixels - ground, axis=1)) for pixels in (inside, around))
        hue, stands_out = _hue(inside), contrast > 1.5 * clutter + 0.1 * ground.max() + 4
        if spot.hue is None:
            return float(stands_out)
        if hue is not None and hue @ spot.hue > _SAME_HUE and contrast > 0.2 * ground.max():
            return 1
        is_another = hue is not None and any(hue @ other > 0.95 for other in self.hues)
        return 0.5 if stands_out and not is_another else 0


def why_useless(frame: np.ndarray | str, camera: str) -> str | None:
    if isinstance(frame, str):
        return frame
    return f"The first frame of {camera} is blank." if frame.std(axis=(0, 1)).max() < 2 else None


def check_frame(frame: np.ndarray, view: View) -> Iterator[Diff]:
    camera, similarity = view.name, _similarity(frame, view)
    turn = _turn(frame, view, similarity)
    note = f"The video of {camera} is {turn}."
    yield Diff(f"image_orientation/{camera}", float(turn is not None), 0, note, turn or "upright", "upright")
    if turn:
        return
    sightings = view.sightings(frame)
    for spot, sighting in zip(view.spots, sightings.tolist(), strict=True):
        # A pale block can vanish against another table, and other wrist mounts show other parts of it.
        telling = camera == workcell.FRONT_CAMERA.name and (spot.hue is not None or not sightings.any())
        what = "in another colour" if sighting else "elsewhere than at its recorded pose"
        note = f"The first frame of {camera} shows {spot.name} {what}."
        hard = not sighting and (telling or similarity >= _SAME_LOOK)
        yield Diff(f"image_blocks/{camera}/{spot.name}", 1 - sighting, 0, note, hard=hard)
    note = (
        f"The video of {camera} looks different from our rendering (SSIM {similarity:.2f}). "
        "A policy that was trained on it sees other pictures here."
    )
    yield Diff(f"image_look/{camera}", 1 - similarity, 1 - _SAME_LOOK, note, similarity, 1.0, hard=False)


def _turn(frame: np.ndarray, view: View, similarity: float) -> str | None:
    """What was done to the frame, if undoing that makes it fit much better."""
    undone = {name: undo(frame) for name, undo in _UNDO.items()}
    fits = {name: view.fit(picture) for name, picture in undone.items()}
    best = max(fits, key=fits.__getitem__)
    if fits[best] > max(view.fit(frame) + _CLEARLY_BETTER, 0.9 if view.spots else 0.6):
        return best
    # From our own renderer, a scene that is nearly symmetric still tells.
    closer = _similarity(undone[best], view)
    return best if closer >= _SAME_LOOK and 1 - similarity > 2 * (1 - closer) + 0.005 else None


def _masks(camera: workcell.Camera, depth: np.ndarray, scene: Loaded) -> np.ndarray:
    """(blocks, height, width): the pixels that show each block."""
    fx, fy, cx, cy = np.multiply(camera.intrinsics, THUMBNAIL_SIZE[0] / workcell.IMAGE_SIZE[0])
    v, u = np.indices(depth.shape[:2]) + 0.5
    rays = np.dstack([(u - cx) / fx, (v - cy) / fy, np.ones_like(u)])
    points = (rays * np.nan_to_num(depth, posinf=0)) @ workcell.rotation(
        camera.quaternion
    ).as_matrix().T + camera.position
    return np.array(
        [
            (np.abs((points - pose[:3]) @ workcell.rotation(pose[3:]).as_matrix()) < size / 2 + 3e-4).all(axis=-1)
            for pose, size in zip(scene.poses, scene.sizes, strict=True)
        ]
    )


def _hue(pixels: np.ndarray) -> np.ndarray | None:
    """A unit vector, or `None` for what is nearly gray."""
    colour = np.median(pixels, axis=0)
    chroma = colour - colour.mean()
    return chroma / np.linalg.norm(chroma) if np.ptp(colour) > _SATURATED * colour.max() else None


def _gray(frame: np.ndarray) -> np.ndarray:
    """Blurred, as our small rendering has jagged edges and a shrunk frame has none."""
    return ndimage.gaussian_filter(frame @ np.full(3, 1 / 3, dtype=np.float32), 1.0)


def _edges(gray: np.ndarray) -> np.ndarray:
    """A unit vector of where edges run, and in which direction. It ignores which side of an edge is the brighter."""
    down, right = np.gradient(gray[::2, ::2])
    field = np.array([right**2 - down**2, 2 * right * down]) / (right**2 + down**2 + 25)
    return field.ravel() / (np.linalg.norm(field) + 1e-9)


def _similarity(frame: np.ndarray, view: View) -> float:
    """SSIM, in windows of 7 pixels."""
    a, b = _gray(frame).astype(float), view.gray.astype(float)
    mean_a, mean_b, aa, bb, ab = ndimage.uniform_filter(np.array([a, b, a * a, b * b, a * b]), (0, 7, 7))
    means, product = mean_a**2 + mean_b**2, mean_a * mean_b
    c1, c2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
    return float(((2 * product + c1) * (2 * (ab - product) + c2) / ((means + c1) * (aa + bb - means + c2))).mean())
