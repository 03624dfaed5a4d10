"""The cameras: MuJoCo Warp's ray tracer, drawing recorded states on the GPU if there is one."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.cameras.tracer import Tracer
from robotrial.worlds.blocks.device import best_device
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.libraries import wp

_MAX_GPU_BATCH = 32
_NUM_CAMERAS = len(workcell.CAMERAS)


class _Setup(NamedTuple):
    """What the scenes of one `Tracer` have in common."""

    num_cubes: int
    preset: str
    is_restyled: bool


class Renderer:
    """Draws what both cameras see. A picture depends on its episode and state alone, not on what is drawn beside it.

    Args:
        size: The width and height at which rays are traced.
        depth: Whether to draw depth images too.
        batch_size: How many states a call of `draw` usually gets.
        resized: The width and height that the pictures are then squashed to. Unset: `size`.
    """

    def __init__(
        self,
        size: tuple[int, int],
        depth: bool = False,
        batch_size: int = _MAX_GPU_BATCH,
        resized: tuple[int, int] | None = None,
    ) -> None:
        self._size = size
        self._depth = depth
        self._resized = resized or size
        self._worlds_per_trace = _worlds_per_trace(batch_size)
        self._tracers: dict[_Setup, Tracer] = {}

    def draw(self, episodes: Sequence[BlocksEpisode], states: np.ndarray) -> dict[str, dict[str, np.ndarray]]:
        """Draw one state of each episode.

        Args:
            episodes: The n episodes, which say how the scenes look and where the cameras are.
            states: For each episode, a row of `BlocksWorld.record`.

        Returns:
            For each camera `rgb` (n, H, W, 3), and with depth also `depth` (n, H, W, 1) and `intrinsics` (n, 3, 3).
        """
        states = states.astype(np.float32)  # As they are stored, so that a later drawing is the same.
        images = self._empty_images(len(episodes))

        rows_by_setup: dict[_Setup, list[int]] = defaultdict(list)
        for row, episode in enumerate(episodes):
            rows_by_setup[_setup_of(episode)].append(row)

        with wp.ScopedDevice(best_device()):
            for setup, rows_of_setup in rows_by_setup.items():
                tracer = self._tracer_for(setup)
                for first in range(0, len(rows_of_setup), self._worlds_per_trace):
                    rows = rows_of_setup[first : first + self._worlds_per_trace]
                    traced = tracer.trace([episodes[row] for row in rows], states[rows])
                    for kind, pictures in traced.items():
                        images[kind][:, rows] = pictures

        if self._depth:
            images["intrinsics"] = self._intrinsics(episodes)

        views = {}
        for index, camera in enumerate(workcell.CAMERAS):
            views[camera.name] = {kind: values[index] for kind, values in images.items()}
        return views

    def _empty_images(self, num_states: int) -> dict[str, np.ndarray]:
        """An array of (cameras, states, H, W, channels) for each kind of image."""
        width, height = self._resized
        shape = (_NUM_CAMERAS, num_states, height, width)
        images = {"rgb": np.empty((*shape, 3), dtype=np.uint8)}
        if self._depth:
            images["depth"] = np.empty((*shape, 1), dtype=np.float32)
        return images

    def _tracer_for(self, setup: _Setup) -> Tracer:
        if setup not in self._tracers:
            count, preset, is_restyled = setup
            self._tracers[setup] = Tracer(
                count, self._worlds_per_trace, self._size, self._resized, self._depth, preset, is_restyled
            )
        return self._tracers[setup]

    def _intrinsics(self, episodes: Sequence[BlocksEpisode]) -> np.ndarray:
        """(cameras, episodes, 3, 3): the camera matrices for the size of the pictures."""
        intrinsics = np.empty((_NUM_CAMERAS, len(episodes), 4))
        for row, episode in enumerate(episodes):
            intrinsics[:, row] = [camera.intrinsics for camera in episode.cameras]
        fx, fy, cx, cy = np.moveaxis(intrinsics, -1, 0)
        scale_x, scale_y = np.divide(self._resized, workcell.IMAGE_SIZE)

        matrices = np.tile(np.eye(3, dtype=np.float32), (_NUM_CAMERAS, len(episodes), 1, 1))
        matrices[..., 0, 0] = scale_x * fx
        matrices[..., 1, 1] = scale_y * fy
        matrices[..., 0, 2] = scale_x * cx
        matrices[..., 1, 2] = scale_y * cy
        return matrices


def _setup_of(episode: BlocksEpisode) -> _Setup:
    look = episode.look
    is_restyled = episode.preset != workcell.LAB and (bool(look.textures) or any(look.light_tilt))
    return _Setup(len(episode.blocks), episode.preset, is_restyled)


def _worlds_per_trace(batch_size: int) -> int:
    """How many scenes to trace at once, so that `batch_size` of them split into few and equal parts."""
    if not best_device().is_cuda:
        return 1  # On the CPU a batch saves nothing.
    num_traces = math.ceil(batch_size / _MAX_GPU_BATCH)
    return math.ceil(batch_size / num_traces)
