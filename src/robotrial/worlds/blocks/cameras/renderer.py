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

_MAX_GPU_BATCH = 32


class Renderer:
    """A picture depends on its episode and state alone, not on what is drawn beside it.

    It is traced at `size`, and then squashed to `resized` if that is given. Both are a width and a height.
    """

    def __init__(
        self,
        size: tuple[int, int],
        depth: bool = False,
        batch_size: int = _MAX_GPU_BATCH,
        resized: tuple[int, int] | None = None,
    ) -> None:
        self._size, self._depth, self._resized = size, depth, resized or size
        # On the CPU a batch saves nothing, and its unused worlds would be drawn all the same.
        self._batch_size = (
            math.ceil(batch_size / math.ceil(batch_size / _MAX_GPU_BATCH)) if best_device().is_cuda else 1
        )
        self._tracers: dict[int, _Tracer] = {}

    def draw(self, episodes: Sequence[BlocksEpisode], states: np.ndarray) -> dict[str, dict[str, np.ndarray]]:
        """For each camera `rgb` (n, H, W, 3), and with depth also `depth` (n, H, W, 1) and `intrinsics`."""
        width, height = self._resized
        states = states.astype(np.float32)  # As they are stored, so that a later drawing is the same.
        shape = (len(workcell.CAMERAS), len(episodes), height, width)
        images = {"rgb": np.empty((*shape, 3), dtype=np.uint8)}
        if self._depth:
            images["depth"] = np.empty((*shape, 1), dtype=np.float32)
        counts = np.array([len(episode.blocks) for episode in episodes])
        with wp.ScopedDevice(best_device()):
            for count in np.unique(counts).tolist():
                if count not in self._tracers:
                    self._tracers[count] = _Tracer(count, self._batch_size, self._size, self._resized, self._depth)
                group = np.flatnonzero(counts == count)
                for rows in np.split(group, range(self._batch_size, len(group), self._batch_size)):
                    for kind, drawn in self._tracers[count].trace([episodes[i] for i in rows], states[rows]).items():
                        images[kind][:, rows] = drawn[:, : len(rows)]
        if self._depth:
            images["intrinsics"] = self._intrinsics(episodes)
        return {
            camera.name: {kind: values[index] for kind, values in images.items()}
            for index, camera in enumerate(workcell.CAMERAS)
        }

    def _intrinsics(self, episodes: Sequence[BlocksEpisode]) -> np.ndarray:
        values = np.array([[camera.intrinsics for camera in episode.cameras] for episode in episodes])
        matrices = np.tile(np.eye(3, dtype=np.float32), (len(workcell.CAMERAS), len(episodes), 1, 1))
        scale = np.tile(np.divide(self._resized, workcell.IMAGE_SIZE), 2)
        matrices[..., [0, 1, 0, 1], [0, 1, 2, 2]] = scale * values.swapaxes(0, 1)
        return matrices


class _Tracer:
    """Draws up to `worlds` scenes of `count` cubes. MuJoCo poses them on the host, which costs microseconds."""

    def __init__(self, count: int, worlds: int, size: tuple[int, int], resized: tuple[int, int], depth: bool) -> None:
        self._stage = stage = visuals.Stage(count)
        self._model = mjw.put_model(stage.model, batch_sizes=dict.fromkeys(visuals.MODEL_FIELDS, worlds))
        self._data = mjw.make_data(stage.model, nworld=worlds, nconmax=1, njmax=1)
        self._context = mjw.create_render_context(
            stage.model,
            nworld=worlds,
            cam_res=size,
            cam_active=stage.camera_ids,
            render_rgb=True,
            render_depth=depth,
            render_seg=False,
            enabled_geom_groups=[visuals.DRAWN_GROUP],
            background_color=visuals.BACKGROUND,
            use_precomputed_rays=False,
            enable_specular=False,
            enable_emission=False,
            enable_per_light_ambient=False,
        )
        self._fields = [
            (host, name, getattr(device, name), getattr(device, name).numpy().copy())
            for host, device, names in (
                (stage.model, self._model, visuals.MODEL_FIELDS),
                (stage.data, self._data, visuals.DATA_FIELDS),
            )
            for name in names
        ]
        self._shape = (worlds, len(workcell.CAMERAS), size[1], size[0])
        self._resized, self._resampler = resized, Resampler(*self._shape[:2], size, resized)
        outputs = {"rgb": self._resampler.rgb} | ({"depth": self._context.depth_data} if depth else {})
        self._outputs = {kind: (array, _host_buffer(array)) for kind, array in outputs.items()}

    def trace(self, episodes: Sequence[BlocksEpisode], states: np.ndarray) -> dict[str, np.ndarray]:
        """Views of (camera, world, H, W, channels), which the next call overwrites."""
        for world, (episode, state) in enumerate(zip(episodes, states, strict=True)):
            self._stage.show(episode, state)
            for host, name, _, values in self._fields:
                values[world] = getattr(host, name).reshape(values.shape[1:])
        for _, _, array, values in self._fields:
            array.assign(values)
        mjw.refit_bvh(self._model, self._data, self._context)
        mjw.render(self._model, self._data, self._context)
        self._resampler.launch(self._context.rgb_data)
        for array, buffer in self._outputs.values():
            wp.copy(buffer, array)
        wp.synchronize_device()
        drawn = {kind: buffer.numpy() for kind, (_, buffer) in self._outputs.items()}
        if "depth" in drawn:
            depth = resize_nearest(drawn["depth"].reshape(-1, *self._shape[2:], 1), *self._resized)
            drawn["depth"] = depth.reshape(*self._shape[:2], *depth.shape[1:])
        return {kind: values.swapaxes(0, 1) for kind, values in drawn.items()}


def _host_buffer(array: Any) -> Any:
    """Frames leave a GPU some 40 times faster into pinned memory."""
    return wp.empty_like(array, device="cpu", pinned=array.device.is_cuda)
