"""MuJoCo Warp's ray tracer, set up for scenes of one number of cubes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from robotrial.helpers.images import resize_nearest
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.cameras import visuals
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


class Tracer:
    """Draws up to `worlds` scenes of `count` cubes. MuJoCo poses them on the host, which costs microseconds."""

    def __init__(self, count: int, worlds: int, size: tuple[int, int], resized: tuple[int, int], depth: bool) -> None:
        self._size = size
        self._resized = resized

        visual_model = visuals.VisualModel(count)
        self._stage = visual_model
        self._model = put_model(visual_model.model, batch_sizes=dict.fromkeys(visuals.MODEL_FIELDS, worlds))
        self._data = make_data(visual_model.model, nworld=worlds, nconmax=1, njmax=1)
        self._context = create_render_context(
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
        self._render: Callable[[], None] = partial(render, self._model, self._data, self._context)
        if wp.get_device().is_cpu and not depth:
            self._render = SparseRender(visual_model, self._model, self._data, self._context, size).render

        self._uploads = [_Upload(name, visual_model.model, self._model) for name in visuals.MODEL_FIELDS]
        self._uploads += [_Upload(name, visual_model.data, self._data) for name in visuals.DATA_FIELDS]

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
        self._resampler.launch(self._context.rgb_data[:worlds])

        images = {kind: download.start(worlds) for kind, download in self._downloads.items()}
        wp.synchronize_device()

        if "depth" in images:
            images["depth"] = self._resize_depth(images["depth"])
        return {kind: values.swapaxes(0, 1) for kind, values in images.items()}

    def _resize_depth(self, flat_depth: np.ndarray) -> np.ndarray:
        """From the ray tracer's flat depths to (worlds, cameras, H, W, 1)."""
        width, height = self._size
        depth = resize_nearest(flat_depth.reshape(-1, height, width, 1), *self._resized)
        return depth.reshape(-1, _NUM_CAMERAS, *depth.shape[1:])
