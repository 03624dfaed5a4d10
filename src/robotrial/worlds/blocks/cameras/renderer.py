"""The cameras: MuJoCo Warp's ray tracer, drawing recorded states on the GPU if there is one."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from robotrial.helpers.images import resize_nearest
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.cameras import visuals
from robotrial.worlds.blocks.cameras.resampling import Resampler
from robotrial.worlds.blocks.device import best_device
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.libraries import mjw, wp
from robotrial.worlds.blocks.physics.scene import DRAWN_GROUP

_MAX_GPU_BATCH = 32
_NUM_CAMERAS = len(workcell.CAMERAS)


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
        self._tracers: dict[int, _Tracer] = {}

    def draw(self, episodes: Sequence[BlocksEpisode], states: np.ndarray) -> dict[str, dict[str, np.ndarray]]:
        """Draw one state of each episode.

        Args:
            episodes: The n episodes, which say how the blocks look and where the cameras are.
            states: For each episode, a row of `BlocksWorld.record`.

        Returns:
            For each camera `rgb` (n, H, W, 3), and with depth also `depth` (n, H, W, 1) and `intrinsics` (n, 3, 3).
        """
        states = states.astype(np.float32)  # As they are stored, so that a later drawing is the same.
        images = self._empty_images(len(episodes))

        counts = np.array([len(episode.blocks) for episode in episodes])
        with wp.ScopedDevice(best_device()):
            for count in np.unique(counts).tolist():
                tracer = self._tracer_for(count)
                rows_with_count = np.flatnonzero(counts == count)
                for first in range(0, len(rows_with_count), self._worlds_per_trace):
                    rows = rows_with_count[first : first + self._worlds_per_trace]
                    traced = tracer.trace([episodes[row] for row in rows], states[rows])
                    for kind, pictures in traced.items():
                        images[kind][:, rows] = pictures[:, : len(rows)]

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

    def _tracer_for(self, count: int) -> "_Tracer":
        if count not in self._tracers:
            self._tracers[count] = _Tracer(count, self._worlds_per_trace, self._size, self._resized, self._depth)
        return self._tracers[count]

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


def _worlds_per_trace(batch_size: int) -> int:
    """How many scenes to trace at once, so that `batch_size` of them split into few and equal parts."""
    if not best_device().is_cuda:
        return 1  # On the CPU a batch saves nothing, and its unused worlds would be drawn all the same.
    num_traces = math.ceil(batch_size / _MAX_GPU_BATCH)
    return math.ceil(batch_size / num_traces)


class _Upload:
    """One field of a MuJoCo model or its data, collected for each world on the host and then sent to the device."""

    def __init__(self, name: str, on_host: Any, on_device: Any) -> None:
        self._name = name
        self._on_host = on_host
        self._array = getattr(on_device, name)
        self._values = self._array.numpy().copy()

    def collect(self, world: int) -> None:
        self._values[world] = getattr(self._on_host, self._name).reshape(self._values.shape[1:])

    def send(self) -> None:
        self._array.assign(self._values)


class _Download:
    """An array on the device, and the buffer on the host that it is copied to."""

    def __init__(self, array: Any) -> None:
        self._array = array
        # Frames leave a GPU some 40 times faster into pinned memory.
        self.buffer = wp.empty_like(array, device="cpu", pinned=array.device.is_cuda)

    def start(self) -> None:
        wp.copy(self.buffer, self._array)


class _Tracer:
    """Draws up to `worlds` scenes of `count` cubes. MuJoCo poses them on the host, which costs microseconds."""

    def __init__(self, count: int, worlds: int, size: tuple[int, int], resized: tuple[int, int], depth: bool) -> None:
        self._worlds = worlds
        self._size = size
        self._resized = resized

        visual_model = visuals.VisualModel(count)
        self._stage = visual_model
        self._model = mjw.put_model(visual_model.model, batch_sizes=dict.fromkeys(visuals.MODEL_FIELDS, worlds))
        self._data = mjw.make_data(visual_model.model, nworld=worlds, nconmax=1, njmax=1)
        self._context = mjw.create_render_context(
            visual_model.model,
            nworld=worlds,
            cam_res=size,
            cam_active=visual_model.camera_ids,
            render_rgb=True,
            render_depth=depth,
            render_seg=False,
            enabled_geom_groups=[DRAWN_GROUP],
            background_color=visuals.BACKGROUND,
            use_precomputed_rays=False,
            enable_specular=False,
            enable_emission=False,
            enable_per_light_ambient=False,
        )
        self._uploads = [_Upload(name, visual_model.model, self._model) for name in visuals.MODEL_FIELDS]
        self._uploads += [_Upload(name, visual_model.data, self._data) for name in visuals.DATA_FIELDS]

        self._resampler = Resampler(worlds, _NUM_CAMERAS, size, resized)
        self._downloads = {"rgb": _Download(self._resampler.rgb)}
        if depth:
            self._downloads["depth"] = _Download(self._context.depth_data)

    def trace(self, episodes: Sequence[BlocksEpisode], states: np.ndarray) -> dict[str, np.ndarray]:
        """For each kind of image a view of (cameras, worlds, H, W, channels), which the next call overwrites."""
        for world, (episode, state) in enumerate(zip(episodes, states, strict=True)):
            self._stage.show(episode, state)
            for upload in self._uploads:
                upload.collect(world)
        for upload in self._uploads:
            upload.send()

        mjw.refit_bvh(self._model, self._data, self._context)
        mjw.render(self._model, self._data, self._context)
        self._resampler.launch(self._context.rgb_data)

        for download in self._downloads.values():
            download.start()
        wp.synchronize_device()

        images = {kind: download.buffer.numpy() for kind, download in self._downloads.items()}
        if "depth" in images:
            images["depth"] = self._resize_depth(images["depth"])
        return {kind: values.swapaxes(0, 1) for kind, values in images.items()}

    def _resize_depth(self, flat_depth: np.ndarray) -> np.ndarray:
        """From the ray tracer's flat depths to (worlds, cameras, H, W, 1)."""
        width, height = self._size
        depth = resize_nearest(flat_depth.reshape(-1, height, width, 1), *self._resized)
        return depth.reshape(self._worlds, _NUM_CAMERAS, *depth.shape[1:])
