"""Exact physics with `mujoco.batch`: the same bits in any slot, batch and number of threads."""

import ctypes
from collections.abc import Mapping, Sequence
from pathlib import Path

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.physics import scene
from robotrial.worlds.blocks.physics.base import LoadedScene, Physics
from robotrial.worlds.blocks.physics.contacts import Contacts
from robotrial.worlds.blocks.workcell import Vector

_WARNING_COUNT = 1
"""The column of a batch's `warning` that says how often each kind of warning was raised."""


def _stop_profiling() -> None:
    """Take away the clock with which MuJoCo times each stage of a step. Reading it is 8% of a step of this scene.

    `mujoco.set_mjcb_time(None)` would only put that clock back, so the library's own variable is cleared.
    """
    library_path = next(Path(mujoco.__file__).parent.glob("libmujoco.*"))
    library = ctypes.CDLL(str(library_path))
    ctypes.c_void_p.in_dll(library, "mjcb_time").value = None


class _Group:
    """The batch that runs the slots whose scenes have `count` cubes. It has a row for every slot.

    One model with spare cubes would not do: they change the solver's arithmetic, and a trial would depend on
    the largest scene of its run.
    """

    def __init__(self, count: int, num_envs: int, threads: int, keeps_contacts: bool) -> None:
        self.template = scene.physics_model(count)
        self.scratch = mujoco.MjData(self.template)
        self.models = [self.template] * num_envs
        # Only a persistent batch has an MjData for each slot, in which its contacts outlast the step.
        self.batch = Batch(self.template, num_envs, threads, persistent=keeps_contacts)

        # Live views, which the batch would build anew at each use.
        self.ctrl = self.batch.ctrl
        self.qpos = self.batch.qpos
        self.qvel = self.batch.qvel
        self.warning_counts = self.batch.warning[..., _WARNING_COUNT]


class CpuPhysics(Physics):
    """MuJoCo on the CPU, with a model of its own in each slot."""

    def __init__(self, num_envs: int, threads: int, keeps_contacts: bool = False) -> None:
        super().__init__(num_envs, keeps_contacts)
        self._threads = min(threads, num_envs)
        self._groups: dict[int, _Group] = {}
        # Warnings are reported as the trial's error. By default MuJoCo also writes them to the user's folder.
        mujoco.set_mju_user_warning(lambda _: None)
        _stop_profiling()

    def push(self, slot: int, block: int, velocity: Vector) -> None:
        """Give a block an impulse, also in the batch, which keeps a state of its own."""
        super().push(slot, block, velocity)
        group = self._groups[int(self.counts[slot])]
        group.qvel[slot] = self.qvel[slot, : group.template.nv]

    def save(self, slot: int) -> np.ndarray:
        """A slot's row of the batch: MuJoCo's whole integration state, with the solver's warm start."""
        if not self.counts[slot]:
            raise ValueError(f"Slot {slot} is empty, or its simulation has broken down.")
        return self._groups[int(self.counts[slot])].batch.state[slot].copy()

    def restore(self, slot: int, saved: np.ndarray) -> None:
        """Go on from a state that `save` has returned, in a slot that holds the same scene."""
        group = self._groups[int(self.counts[slot])]
        group.batch.state[slot] = saved
        self._read_group(group, np.array([slot]))

    def read_back(self, slots: np.ndarray) -> list[LoadedScene]:
        """The scenes of these slots, from their models and their rows of the batch."""
        scenes = []
        for slot in slots:
            group = self._groups[int(self.counts[slot])]
            model = group.models[slot]
            table_top, sizes = scene.shapes(model, model.geom_size, group.batch.mocap_pos[slot, 0])
            scenes.append(LoadedScene(group.qpos[slot].copy(), table_top, sizes))
        return scenes

    def refit(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        """Give the models of running slots the gains of these episodes."""
        for slot, episode in zip(slots, episodes, strict=True):
            group = self._groups[len(episode.blocks)]
            scene.fit(group.models[slot], group.scratch, episode)

        for count in set(self.counts[slots].tolist()):
            group = self._groups[count]
            group.batch.set_models(group.models)

    def _load(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        episodes_by_slot = dict(zip(slots.tolist(), episodes, strict=True))
        counts = self.counts[slots]
        for count in np.unique(counts).tolist():
            if count not in self._groups:
                self._groups[count] = _Group(count, len(self.counts), self._threads, self.keeps_contacts)
            self._load_group(count, np.sort(slots[counts == count]), episodes_by_slot)

    def _load_group(self, count: int, slots: np.ndarray, episodes: Mapping[int, BlocksEpisode]) -> None:
        """Load slots, in ascending order, whose scenes all have `count` cubes."""
        group = self._groups[count]
        for slot in slots:
            group.models[slot] = scene.physics_model(count)
            scene.fit(group.models[slot], group.scratch, episodes[slot])

        batch = group.batch
        batch.set_models(group.models)
        batch.reset(slots, stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        batch.warning[slots] = 0
        group.qpos[slots] = self.qpos[slots, : group.template.nq]
        group.qvel[slots] = self.qvel[slots, : group.template.nv]
        batch.mocap_pos[slots, 0] = [episodes[slot].table_top for slot in slots]

    def _advance(self, slots: np.ndarray, controls: np.ndarray) -> dict[int, str]:
        faults: dict[int, str] = {}
        counts = self.counts[slots]
        for count in set(counts.tolist()):
            in_group = counts == count
            faults |= self._advance_group(self._groups[count], slots[in_group], controls[in_group])
        return faults

    def _advance_group(self, group: _Group, slots: np.ndarray, controls: np.ndarray) -> dict[int, str]:
        faults = {}
        group.ctrl[slots] = controls
        try:
            group.batch.step(np.sort(slots), scene.SUBSTEPS)
        except SimulationError as error:
            faults = {slot: group.batch.error(slot) for slot in error.ids.tolist()}

        self._read_group(group, slots)

        # MuJoCo restarts an unstable simulation by itself, and only counts a warning.
        warning_counts = group.warning_counts[slots]
        for row, kind in zip(*warning_counts.nonzero(), strict=True):
            faults[int(slots[row])] = mujoco.mjtWarning(kind).name
        return faults

    def _contacts(self, slots: np.ndarray) -> Contacts:
        parts = [Contacts(np.empty(0, dtype=int), np.empty((0, 2), dtype=int), np.empty((0, 3)))]
        for slot in slots.tolist():
            group = self._groups[int(self.counts[slot])]
            data = group.batch.get_data(slot, group.scratch)
            rows = data.contact.efc_address
            is_active = rows >= 0

            # In an elliptic cone, a contact's first row is its normal force. A frame begins with the normal.
            forces = data.efc_force[rows[is_active], None] * data.contact.frame[is_active, :3]
            bodies = group.template.geom_bodyid[data.contact.geom[is_active]]
            parts.append(Contacts(np.full(len(bodies), slot), bodies, forces))
        return Contacts(*map(np.concatenate, zip(*parts, strict=True)))

    def _read_group(self, group: _Group, slots: np.ndarray) -> None:
        """Copy the positions and velocities of these slots from their batch."""
        self.qpos[slots, : group.template.nq] = group.qpos[slots]
        self.qvel[slots, : group.template.nv] = group.qvel[slots]
