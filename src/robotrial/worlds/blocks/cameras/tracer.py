"""MuJoCo Warp's ray tracer, set up for scenes of one number of cubes in one room."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from robotrial.helpers.images import resize_nearest
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.cameras import visuals
from robotrial.worlds.blocks.cameras.dense import DenseRender
from robotrial.worlds.blocks.cameras.painting import Painter
from robotrial.worlds.blocks.cameras.resampling import Resampler
from robotrial.worlds.blocks.cameras.sparse import SparseRender
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.libraries import create_render_context, make_data, put_model, refit_bvh, render, wp
from robotrial.worlds.blocks.physics.scene import DRAWN_GROUP

_NUM_CAMERAS = len(workcell.CAMERAS)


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
        self._buffer = wp.empty_like(array, device="cpu", pinned=array.device.is_cuda)

    def start(self, worlds: int) -> np.ndarray:
        """Begin to copy the first worlds. Returns the view that holds them once the device is synchronized."""
        wp.copy(self._buffer, self._array[:worlds])
        return self._buffer.numpy()[:worlds]


class _Lamp:
    """The flat room's light that can be turned. It has a direction for each camera and world."""

    def __init__(self, stage: visuals.VisualModel, data: Any) -> None:
        self._stage = stage
        self._data = data
        self._values = np.zeros((_NUM_CAMERAS, data.nworld, 1, 3), dtype=np.float32)
        self._array = wp.array(self._values, dtype=wp.vec3)

    def collect(self, world: int) -> None:
        self._values[:, world, 0] = self._stage.lamp_directions()

    def send(self) -> None:
        self._array.assign(self._values)

    def aim_for(self, camera_index: int) -> None:
        self._data.light_xdir = self._array[camera_index]


class Tracer:
    """Draws up to `worlds` scenes of `count` cubes. MuJoCo poses them on the host, which costs microseconds.

    Args:
        count: The number of cubes.
        worlds: How many scenes it draws at once.
        size: The width and height at which rays are traced.
        resized: The width and height that the pictures are then squashed to.
        depth: Whether to draw depth images too.
        preset: The room.
        is_restyled: Whether the flat room may have textures or a turned light. That takes another kernel.
    """

    def __init__(
        self,
        count: int,
        worlds: int,
        size: tuple[int, int],
        resized: tuple[int, int],
        depth: bool,
        preset: str = workcell.DEFAULT_PRESET,
        is_restyled: bool = False,
    ) -> None:
        self._size = size
        self._resized = resized

        is_lab = preset == workcell.LAB
        is_cpu = wp.get_device().is_cpu
        model_fields = visuals.LAB_MODEL_FIELDS if is_lab else visuals.MODEL_FIELDS
        data_fields = visuals.LAB_DATA_FIELDS if is_lab else visuals.DATA_FIELDS

        stage = visuals.VisualModel(count, preset, has_lamp=is_restyled)
        self._stage = stage
        self._model = put_model(stage.model, batch_sizes=dict.fromkeys(model_fields, worlds))
        self._data = make_data(stage.model, nworld=worlds, nconmax=1, njmax=1)
        self._context = create_render_context(
            stage.model,
            nworld=worlds,
            cam_res=size,
            cam_active=stage.camera_ids,
            render_rgb=True,
            render_depth=depth or (is_lab and is_cpu),  # There it costs nothing, and saves compiling a second kernel.
            render_seg=is_lab or is_restyled,
            enabled_geom_groups=[DRAWN_GROUP],
            background_color=visuals.BACKGROUND,
            use_precomputed_rays=False,
            use_shadows=is_lab,
            enable_specular=is_lab,
            enable_emission=False,
            enable_per_light_ambient=False,
        )

        self._painter = Painter(stage, self._model, self._data, size) if is_lab or is_restyled else None
        self._lamp = _Lamp(stage, self._data) if is_restyled else None
        self._uploads: list[_Upload | _Lamp | Painter] = [part for part in (self._painter, self._lamp) if part]
        self._uploads += [_Upload(name, stage.model, self._model) for name in model_fields]
        self._uploads += [_Upload(name, stage.data, self._data) for name in data_fields]

        self._by_camera: SparseRender | DenseRender | None = None
        if is_cpu and not depth and not is_lab:
            self._by_camera = SparseRender(stage, self._trace_rays, self._context, size)
        elif is_restyled:
            self._by_camera = DenseRender(stage.camera_ids, self._trace_rays, self._context)

        self._resampler = Resampler(worlds, _NUM_CAMERAS, size, resized)
        self._downloads = {"rgb": _Download(self._resampler.rgb)}
        if depth:
            self._downloads["depth"] = _Download(self._context.depth_data)

    def trace(self, episodes: Sequence[BlocksEpisode], states: np.ndarray) -> dict[str, np.ndarray]:
        """For each kind of image a view of (cameras, states, H, W, channels), which the next call overwrites."""
        for world, (episode, state) in enumerate(zip(episodes, states, strict=True)):
            self._stage.show(episode, state)
            for upload in self._uploads:
                upload.collect(world)
        for upload in self._uploads:
            upload.send()

        worlds = len(states)
        self._data.nworld = worlds  # The worlds beyond are not traced.
        refit_bvh(self._model, self._data, self._context)
        self._render()
        if self._painter:
            self._painter.paint(self._context.rgb_data[:worlds])
        self._resampler.launch(self._context.rgb_data[:worlds])

        images = {kind: download.start(worlds) for kind, download in self._downloads.items()}
        wp.synchronize_device()

        if "depth" in images:
            images["depth"] = self._resize_depth(images["depth"])
        return {kind: values.swapaxes(0, 1) for kind, values in images.items()}

    def _render(self) -> None:
        """Fill the context's pictures, of both cameras at once where that is possible and quickest."""
        if self._by_camera is None:
            self._trace_rays(self._context)
            return

        for index in range(_NUM_CAMERAS):
            if self._lamp:
                self._lamp.aim_for(index)
            self._by_camera.render(index)

    def _trace_rays(self, context: Any) -> None:
        render(self._model, self._data, context)
        if self._painter:
            self._painter.mark(context)

    def _resize_depth(self, flat_depth: np.ndarray) -> np.ndarray:
        """From the ray tracer's flat depths to (worlds, cameras, H, W, 1)."""
        width, height = self._size
        depth = resize_nearest(flat_depth.reshape(-1, height, width, 1), *self._resized)
        return depth.reshape(-1, _NUM_CAMERAS, *depth.shape[1:])
