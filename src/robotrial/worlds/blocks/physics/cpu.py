"""Exact physics with `mujoco.batch`: the same bits in any slot, batch and number of threads."""

from collections.abc import Sequence

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.physics import scene
from robotrial.worlds.blocks.physics.base import Loaded, Physics


class _Group:
    """Runs the slots whose scenes have `count` cubes.

    Spare cubes would change the solver's arithmetic, and a trial would depend on the largest scene of its run.
    """

    def __init__(self, count: int, num_envs: int, threads: int) -> None:
        self.template = scene.physics_model(count)
        self.scratch = mujoco.MjData(self.template)
        self.models = [self.template] * num_envs
        self.batch = Batch(self.template, num_envs, threads)


class CpuPhysics(Physics):
    def __init__(self, num_envs: int, threads: int) -> None:
        super().__init__(num_envs)
        self._threads = min(threads, num_envs)
        self._groups: dict[int, _Group] = {}
        # Warnings are reported as the trial's error. By default MuJoCo also writes them to the user's folder.
        mujoco.set_mju_user_warning(lambda _: None)

    def read_back(self, slots: np.ndarray) -> list[Loaded]:
        scenes = []
        for slot in slots:
            group = self._groups[int(self.counts[slot])]
            model, batch = group.models[slot], group.batch
            shapes = scene.shapes(model, model.geom_size, batch.mocap_pos[slot, 0])
            scenes.append(Loaded(batch.qpos[slot].copy(), *shapes))
        return scenes

    def refit(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        for slot, episode in zip(slots, episodes, strict=True):
            group = self._groups[len(episode.blocks)]
            scene.fit(group.models[slot], group.scratch, episode)
        for count in set(self.counts[slots].tolist()):
            self._groups[count].batch.set_models(self._groups[count].models)

    def _load(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        by_slot = dict(zip(slots.tolist(), episodes, strict=True))
        for count in np.unique(self.counts[slots]).tolist():
            if count not in self._groups:
                self._groups[count] = _Group(count, len(self.counts), self._threads)
            group, ids = self._groups[count], np.sort(slots[self.counts[slots] == count])
            for slot in ids:
                group.models[slot] = scene.physics_model(count)
                scene.fit(group.models[slot], group.scratch, by_slot[slot])
            group.batch.set_models(group.models)
            group.batch.reset(ids, stage=mujoco.mjtStage.mjSTAGE_NONE.value)
            group.batch.warning[ids] = 0
            group.batch.qpos[ids] = self.qpos[ids, : group.template.nq]
            group.batch.qvel[ids] = self.qvel[ids, : group.template.nv]
            group.batch.mocap_pos[ids, 0] = [by_slot[slot].table_top for slot in ids]

    def _advance(self, slots: np.ndarray, controls: np.ndarray) -> dict[int, str]:
        faults: dict[int, str] = {}
        counts = self.counts[slots]
        for count in set(counts.tolist()):
            batch, chosen = self._groups[count].batch, counts == count
            ids = slots[chosen]
            batch.ctrl[ids] = controls[chosen]
            try:
                batch.step(np.sort(ids), scene.SUBSTEPS)
            except SimulationError as error:
                faults |= {slot: batch.error(slot) for slot in error.ids.tolist()}
            self.qpos[ids, : batch.model.nq] = batch.qpos[ids]
            self.qvel[ids, : batch.model.nv] = batch.qvel[ids]
            # MuJoCo restarts an unstable simulation by itself, and only counts a warning.
            for row, kind in np.argwhere(batch.warning[ids][..., 1]):
                faults[int(ids[row])] = mujoco.mjtWarning(kind).name
        return faults
