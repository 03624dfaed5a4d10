"""One episode in an environment of its own, so that nothing of an earlier one can reach it."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import mujoco
import numpy as np

from robotrial.helpers.errors import InputError, describe
from robotrial.worlds.robosuite import masses, snapshot
from robotrial.worlds.robosuite.cameras import Cameras
from robotrial.worlds.robosuite.episodes.episode import SavedEpisode, compress
from robotrial.worlds.robosuite.episodes.sampled import SampledEpisode
from robotrial.worlds.robosuite.families import SceneError, family_of, outcome_at_reset

_UNSTABLE = (mujoco.mjtWarning.mjWARN_BADQPOS, mujoco.mjtWarning.mjWARN_BADQVEL, mujoco.mjtWarning.mjWARN_BADQACC)


class Scene:
    """Raises `SceneError` if this episode cannot start, and `InputError` if none can."""

    def __init__(self, episode: SavedEpisode | SampledEpisode, repair_masses: bool) -> None:
        self.episode, self.family = episode, family_of(str(episode.task))
        self.notes: list[str] = []
        # A restore overwrites all that its first reset samples, so that reset needs no seed of the run's.
        seed, target = (episode.seed, episode.target) if isinstance(episode, SampledEpisode) else (0, None)
        with _global_seed(seed):
            self.env = self.family.make(str(episode.task), episode.arguments, seed, target)
            try:
                self._xml = (
                    self._restore(episode, repair_masses) if isinstance(episode, SavedEpisode) else self._sample()
                )
            except (SceneError, InputError):
                raise
            except Exception as error:
                raise SceneError(f"{describe(error)}. Check its files, the task and the assets.") from error
        self.meta = episode.meta if isinstance(episode, SavedEpisode) else self.family.read_meta(self.env)
        self.prompt = str(self.meta.get("lang") or self.family.read_meta(self.env).get("lang") or "")
        self.cameras, self.start = Cameras(self.env), deepcopy(self.observe())
        # Version 1 of this world counted its check at the reset, and played on after a task had ended the episode.
        self._is_of_first_version = isinstance(episode, SavedEpisode) and episode.is_of_first_version
        self.outcome = outcome_at_reset(self.env, is_counted=self._is_of_first_version)

    def _sample(self) -> str:
        self.family.start(self.env, self.episode)
        snapshot.settle(self.env, snapshot.integration_state(self.env))
        return self.env.model.get_xml()  # That of the compiled model is rounded, and changes the masses.

    def _restore(self, episode: SavedEpisode, repair_masses: bool) -> str:
        env = self.env
        self.family.prepare(env, episode.meta)
        xml = env.edit_model_xml(episode.xml)
        other = masses.repaired(env, xml)
        if other and repair_masses:
            xml, other = other, xml
        self.notes += self.family.load(env, xml)
        if other and masses.differ(env, other):
            self.notes.append(masses.REPAIRED if repair_masses else masses.CHANGED)
        if len(episode.state) != (wanted := len(self.state())):
            raise SceneError(
                f"its state has {len(episode.state)} numbers, and its model takes {wanted} (the time, qpos and qvel). "
                "Check that both files are of one episode."
            )
        env.sim.set_state_from_flattened(episode.state)
        env.sim.forward()
        self.family.refresh(env)
        if episode.snapshot:
            snapshot.put_back(env, episode.snapshot)
        if not np.allclose(self.state(), episode.state, rtol=0, atol=1e-9):
            raise SceneError("the restored state is not the saved one. Check that its files are of one episode.")
        return xml

    @property
    def is_over(self) -> bool:
        """Whether the task has ended the episode."""
        return self.outcome.over and not self._is_of_first_version

    def state(self) -> np.ndarray:
        data = self.env.sim.data
        return np.concatenate([[data.time], data.qpos, data.qvel])

    def observe(self) -> dict[str, Any]:
        """Always measured anew: robosuite's cache is stale after a restore, and its clock shifts with each reset."""
        return self.env._get_observations(force_update=True)

    def step(self, action: np.ndarray) -> str | None:
        """Returns the reason if the simulation broke down."""
        try:
            self.outcome = self.family.step(self.env, action.copy())  # Some controllers write into it.
        except (mujoco.FatalError, np.linalg.LinAlgError) as error:
            return f"The simulation broke down: {describe(error)}"
        if any(self.env.sim.data._data.warning[kind].number for kind in _UNSTABLE):
            return "The simulation became unstable, and MuJoCo reset it."
        return None

    def save(self) -> SavedEpisode:
        """The present state, in full."""
        return SavedEpisode(
            index=self.episode.index,
            task=self.episode.task,
            arguments=self.episode.arguments,
            xml_gz=compress(self._xml),
            state=self.state(),
            meta=self.meta,
            snapshot=snapshot.take(self.env),
        )

    def close(self) -> None:
        self.cameras.close()
        self.env.close()


@contextmanager
def _global_seed(seed: int) -> Iterator[None]:
    """Some sampling uses NumPy's global generator, which a policy in this process may use too."""
    before = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(before)
