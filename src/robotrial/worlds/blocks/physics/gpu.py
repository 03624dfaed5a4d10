"""Physics for thousands of worlds with MuJoCo Warp. It is float32, and repeats only statistically."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.device import best_device
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.libraries import mjw, wp
from robotrial.worlds.blocks.physics import scene
from robotrial.worlds.blocks.physics.base import Loaded, Physics

_FAULTS = int(mjw.OverflowType.ALL & ~(mjw.OverflowType.ITERATIONS | mjw.OverflowType.LS_ITERATIONS))
"""A solver that stops at its iteration limit is no fault, as on the CPU."""


class GpuPhysics(Physics):
    """All worlds step together, so the host's state is the true one.

    It is sent before each step, and only the rows that were to move are taken back. That pauses the
    other slots, and holds spare cubes in the air.
    """

    def __init__(self, num_envs: int, contacts_per_world: int | None = None) -> None:
        super().__init__(num_envs)
        self._device = best_device()
        self._contacts_per_world = contacts_per_world
        self._episodes: dict[int, BlocksEpisode] = {}
        self._built_for = 0
        self._controls = np.zeros((num_envs, 8))
        self._tables = np.tile((*workcell.TABLE_CENTER, workcell.TABLE_TOP), (num_envs, 1, 1))

    def _load(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        self.refit(slots, episodes)
        self._warm_start[slots] = 0

    def read_back(self, slots: np.ndarray) -> list[Loaded]:
        sizes, tables, scenes = self._model.geom_size.numpy(), self._data.mocap_pos.numpy(), []
        for slot, count in zip(slots, self.counts[slots], strict=True):
            top, cubes = scene.shapes(self._host_model, sizes[slot], tables[slot, 0])
            scenes.append(Loaded(self.qpos[slot, : scene.ROBOT_JOINTS + 7 * count].copy(), top, cubes[:count]))
        return scenes

    def refit(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        changed = dict(zip(slots.tolist(), episodes, strict=True))
        self._episodes |= changed
        if self._built_for != self.capacity:
            self._build()
            changed = self._episodes
        for slot, episode in changed.items():
            scene.fit(self._host_model, self._scratch, episode)
            for name, values in self._fields.items():
                values[slot] = getattr(self._host_model, name).reshape(values.shape[1:])
            self._tables[slot] = episode.table_top
        for name, values in self._fields.items():
            getattr(self._model, name).assign(values)
        self._data.mocap_pos.assign(self._tables)

    def _build(self) -> None:
        worlds, self._built_for = len(self.counts), self.capacity
        self._host_model = model = scene.physics_model(self.capacity)
        self._scratch = mujoco.MjData(model)
        contacts = self._contacts_per_world or 32 + 8 * self.capacity
        with wp.ScopedDevice(self._device):
            self._model = mjw.put_model(model, batch_sizes=dict.fromkeys(scene.EPISODE_FIELDS, worlds))
            self._model.opt.warn_overflow = False
            self._data = mjw.make_data(model, nworld=worlds, nconmax=contacts, njmax=16 + 3 * contacts)
        self._fields = {name: getattr(self._model, name).numpy().copy() for name in scene.EPISODE_FIELDS}
        self._warm_start = np.zeros((worlds, model.nv), dtype=np.float32)
        self._graph: Any = None

    def _advance(self, slots: np.ndarray, controls: np.ndarray) -> dict[int, str]:
        data = self._data
        self._controls[slots] = controls
        empty, spare = self.counts == 0, np.isnan(self.qpos)
        qpos = np.where(spare, self._host_model.qpos0, self.qpos)
        qpos[empty, :7] = self._controls[empty, :7] = workcell.HOME
        data.qpos.assign(qpos)
        data.qvel.assign(np.where(np.isnan(self.qvel), 0, self.qvel))
        data.qacc_warmstart.assign(self._warm_start)
        data.ctrl.assign(self._controls)
        data.overflow.zero_()
        self._launch()
        self.qpos[slots] = np.where(spare[slots], np.nan, data.qpos.numpy()[slots])
        self.qvel[slots] = np.where(np.isnan(self.qvel[slots]), np.nan, data.qvel.numpy()[slots])
        self._warm_start[slots] = data.qacc_warmstart.numpy()[slots]
        overflow = data.overflow.numpy() & _FAULTS
        broken = slots[overflow[slots] != 0]
        self._warm_start[broken] = 0
        return {slot: f"MuJoCo Warp flagged {mjw.OverflowType(int(overflow[slot])).name}" for slot in broken.tolist()}

    def _launch(self) -> None:
        with wp.ScopedDevice(self._device):
            if not self._device.is_cuda:
                self._substeps()
                return
            if self._graph is None:
                with wp.ScopedCapture() as capture:
                    self._substeps()
                self._graph = capture.graph
            wp.capture_launch(self._graph)

    def _substeps(self) -> None:
        for _ in range(scene.SUBSTEPS):
            mjw.step(self._model, self._data)
