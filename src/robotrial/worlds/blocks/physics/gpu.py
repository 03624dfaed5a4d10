"""Physics for thousands of worlds with MuJoCo Warp. It is float32, and repeats only statistically."""

import fcntl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.device import best_device
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.libraries import mjw, wp
from robotrial.worlds.blocks.physics import scene
from robotrial.worlds.blocks.physics.base import LoadedScene, Physics
from robotrial.worlds.blocks.physics.contacts import Contacts
from robotrial.worlds.blocks.physics.indices import ARM, DRIVEN_JOINTS, ROBOT_JOINTS
from robotrial.worlds.blocks.workcell import POSE_SIZE

_ITERATION_FLAGS = mjw.OverflowType.ITERATIONS | mjw.OverflowType.LS_ITERATIONS
_FAULT_FLAGS = int(mjw.OverflowType.ALL & ~_ITERATION_FLAGS)
"""The overflows that end a trial. A solver that stops at its iteration limit is no fault, as on the CPU."""

# The room that each world gets in MuJoCo Warp's buffers.
_BASE_CONTACTS = 32
_CONTACTS_PER_BLOCK = 8
_BASE_CONSTRAINTS = 16
_CONSTRAINTS_PER_CONTACT = 3

_SENT_FIELDS = ("qpos", "qvel", "qacc_warmstart", "ctrl", "overflow")
_RECEIVED_FIELDS = ("qpos", "qvel", "qacc_warmstart", "overflow")


class GpuPhysics(Physics):
    """MuJoCo Warp, with one model that has as many cubes as the largest scene so far.

    All worlds step together, so the host's state is the true one. It is sent before each step, and only the rows
    that were to move are taken back. That pauses the other slots, and holds spare cubes in the air.

    Args:
        num_envs: The number of slots.
        contacts_per_world: The room for contacts. Unset: as the number of cubes needs.
        lock: A file that is locked during each step, so that the processes which share the card use it in turn.
        keeps_contacts: Whether each step fetches its contacts from the device.
    """

    def __init__(
        self,
        num_envs: int,
        contacts_per_world: int | None = None,
        lock: Path | None = None,
        keeps_contacts: bool = False,
    ) -> None:
        super().__init__(num_envs, keeps_contacts)
        self._device = best_device()
        self._contacts_per_world = contacts_per_world
        self._lock = lock
        self._episodes: dict[int, BlocksEpisode] = {}
        self._built_capacity = 0
        self._controls = np.zeros((num_envs, DRIVEN_JOINTS))
        self._table_tops = np.tile((*workcell.TABLE_CENTER, workcell.TABLE_TOP), (num_envs, 1, 1))

    def read_back(self, slots: np.ndarray) -> list[LoadedScene]:
        """The scenes of these slots without their spare cubes. Sizes and tables are read from the device."""
        geom_sizes = self._model.geom_size.numpy()
        tables = self._data.mocap_pos.numpy()
        scenes = []
        for slot, count in zip(slots, self.counts[slots], strict=True):
            table_top, sizes = scene.shapes(self._host_model, geom_sizes[slot], tables[slot, 0])
            qpos = self.qpos[slot, : ROBOT_JOINTS + POSE_SIZE * count].copy()
            scenes.append(LoadedScene(qpos, table_top, sizes[:count]))
        return scenes

    def refit(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        """Give these slots the cubes, table and gains of these episodes. A scene with more cubes rebuilds the model."""
        to_fit = dict(zip(slots.tolist(), episodes, strict=True))
        self._episodes |= to_fit
        if self._built_capacity != self.capacity:
            self._build()
            to_fit = self._episodes

        for slot, episode in to_fit.items():
            scene.fit(self._host_model, self._scratch, episode)
            for name, values in self._fields.items():
                values[slot] = getattr(self._host_model, name).reshape(values.shape[1:])
            self._table_tops[slot] = episode.table_top

        for name, values in self._fields.items():
            getattr(self._model, name).assign(values)
        self._data.mocap_pos.assign(self._table_tops)

    def _load(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        self.refit(slots, episodes)
        self._warm_start[slots] = 0

    def _build(self) -> None:
        """Put a model with `capacity` cubes on the device, and keep host copies of the fields that episodes set."""
        num_worlds = len(self.counts)
        model = scene.physics_model(self.capacity)
        self._built_capacity = self.capacity
        self._host_model = model
        self._scratch = mujoco.MjData(model)

        max_contacts = self._contacts_per_world or _BASE_CONTACTS + _CONTACTS_PER_BLOCK * self.capacity
        max_constraints = _BASE_CONSTRAINTS + _CONSTRAINTS_PER_CONTACT * max_contacts
        with wp.ScopedDevice(self._device):
            self._model = mjw.put_model(model, batch_sizes=dict.fromkeys(scene.EPISODE_FIELDS, num_worlds))
            self._model.opt.warn_overflow = False
            self._data = mjw.make_data(model, nworld=num_worlds, nconmax=max_contacts, njmax=max_constraints)

        self._fields = {name: getattr(self._model, name).numpy().copy() for name in scene.EPISODE_FIELDS}
        self._warm_start = np.zeros((num_worlds, model.nv), dtype=np.float32)
        self._graph: Any = None

        # Copies to and from pinned memory join the device's queue, so that a step waits for the device only once.
        self._buffers = {
            name: wp.empty_like(getattr(self._data, name), device="cpu", pinned=self._device.is_cuda)
            for name in _SENT_FIELDS
        }
        self._staged = {name: buffer.numpy() for name, buffer in self._buffers.items()}

    def _advance(self, slots: np.ndarray, controls: np.ndarray) -> dict[int, str]:
        self._controls[slots] = controls
        self._stage_state()
        self._step_on_device()
        self._take_back_state(slots)

        overflow = self._staged["overflow"] & _FAULT_FLAGS
        broken = slots[overflow[slots] != 0]
        self._warm_start[broken] = 0
        return {slot: f"MuJoCo Warp flagged {mjw.OverflowType(int(overflow[slot])).name}" for slot in broken.tolist()}

    def _contacts(self, slots: np.ndarray) -> Contacts:
        contact = self._data.contact
        count = min(int(self._data.nacon.numpy()[0]), len(contact.worldid))  # All worlds share one list.
        worlds = contact.worldid.numpy()[:count]
        rows = contact.efc_address.numpy()[:count, 0]
        is_wanted = np.isin(worlds, slots) & (rows >= 0)

        # In an elliptic cone, a contact's first row is its normal force. A frame begins with the normal.
        magnitudes = self._data.efc.force.numpy()[worlds[is_wanted], rows[is_wanted]]
        normals = contact.frame.numpy()[:count, 0][is_wanted]
        geoms = contact.geom.numpy()[:count][is_wanted]
        return Contacts(worlds[is_wanted], self._host_model.geom_bodyid[geoms], magnitudes[:, None] * normals)

    def _stage_state(self) -> None:
        """Put every world's state into the buffers. Spare cubes go to their places in the air, and idle arms home."""
        staged = self._staged
        staged["qpos"][:] = self.qpos
        staged["qvel"][:] = self.qvel
        staged["qacc_warmstart"][:] = self._warm_start
        staged["ctrl"][:] = self._controls
        staged["overflow"][:] = 0

        smaller = np.flatnonzero(self.counts < self.capacity)
        staged["qpos"][smaller] = np.where(np.isnan(self.qpos[smaller]), self._host_model.qpos0, self.qpos[smaller])
        staged["qvel"][smaller] = np.nan_to_num(self.qvel[smaller])

        empty = np.flatnonzero(self.counts == 0)
        staged["qpos"][empty, ARM] = workcell.HOME
        staged["ctrl"][empty, ARM] = workcell.HOME

    def _step_on_device(self) -> None:
        """Send the buffers, step all worlds, and wait until the buffers hold the result."""
        if self._device.is_cuda and self._graph is None:  # This loads the kernels, for which no other should wait.
            with wp.ScopedDevice(self._device), wp.ScopedCapture() as capture:
                self._substeps()
            self._graph = capture.graph

        with self._turn_on_card():
            for name in _SENT_FIELDS:
                wp.copy(getattr(self._data, name), self._buffers[name])
            self._launch()
            for name in _RECEIVED_FIELDS:
                wp.copy(self._buffers[name], getattr(self._data, name))
            wp.synchronize_device(self._device)

    @contextmanager
    def _turn_on_card(self) -> Iterator[None]:
        """Wait until no other worker steps.

        The driver would slice the card's time among them. All would then finish together, and leave it idle while
        they score.
        """
        if self._lock is None:
            yield
            return
        with self._lock.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def _take_back_state(self, slots: np.ndarray) -> None:
        """Take these slots' state from the buffers. The columns of spare cubes stay NaN."""
        smaller = slots[self.counts[slots] < self.capacity]
        for name, values in (("qpos", self.qpos), ("qvel", self.qvel)):
            staged = self._staged[name]
            staged[smaller] = np.where(np.isnan(values[smaller]), np.nan, staged[smaller])
            values[slots] = staged[slots]
        self._warm_start[slots] = self._staged["qacc_warmstart"][slots]

    def _launch(self) -> None:
        """Run one control step of all worlds, on a GPU as one CUDA graph."""
        with wp.ScopedDevice(self._device):
            if self._graph is None:
                self._substeps()
            else:
                wp.capture_launch(self._graph)

    def _substeps(self) -> None:
        for _ in range(scene.SUBSTEPS):
            mjw.step(self._model, self._data)
