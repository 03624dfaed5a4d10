"""One episode in a robosuite environment of its own, so that nothing of an earlier episode can reach it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import deepcopy
from typing import Any

import mujoco
import numpy as np

from robotrial.core.variation import InvalidSceneError
from robotrial.helpers.errors import InputError, describe
from robotrial.worlds.robosuite import masses, snapshot
from robotrial.worlds.robosuite.axes.built_scene import BuiltScene
from robotrial.worlds.robosuite.axes.shove import PendingShove
from robotrial.worlds.robosuite.cameras import Cameras
from robotrial.worlds.robosuite.episodes.episode import SavedEpisode, compress
from robotrial.worlds.robosuite.episodes.sampled import SampledEpisode
from robotrial.worlds.robosuite.families import SceneError, family_of, outcome_at_reset

_INSTABILITY_WARNINGS = (
    mujoco.mjtWarning.mjWARN_BADQPOS,
    mujoco.mjtWarning.mjWARN_BADQVEL,
    mujoco.mjtWarning.mjWARN_BADQACC,
)


class Simulation:
    """A robosuite environment that is built for one episode, and set to its start.

    Attributes:
        episode: The episode that it plays.
        family: How the episode's benchmark makes, restores and checks its tasks.
        env: The robosuite environment.
        meta: The ep_meta, which describes the scene.
        prompt: The task's instruction.
        start: The first observation, which the stage functions compare with.
        outcome: What the task said of the last step.
        cameras: The environment's renderer.
        notes: Warnings from restoring the episode.
        shove: The shove that a variation has added, if one has.

    Raises:
        InvalidSceneError: If the episode's changes make its scene no fair test.
        SceneError: If this episode cannot start.
        InputError: If no episode can.
    """

    def __init__(
        self,
        episode: SavedEpisode | SampledEpisode,
        repair_masses: bool,
        is_fast: bool = False,
        is_watched: bool = False,
    ) -> None:
        """`is_fast` chooses fast stepping. `is_watched` says that a user's code reads the environment."""
        self.episode = episode
        self.family = family_of(str(episode.task))
        self.notes: list[str] = []
        self._is_fast = is_fast
        self._is_watched = is_watched
        self._restored_xml: str | None = None
        self._stepping: Callable[[], AbstractContextManager[None]] = nullcontext
        self._contact_changes: Callable[[], AbstractContextManager[None]] = nullcontext
        self.shove: PendingShove | None = None

        self.family.import_simulator()
        from robotrial.worlds.robosuite.models import compiling_with

        # A restore overwrites all that its first reset samples, so that reset needs no seed of the run's.
        seed = 0
        target = None
        if isinstance(episode, SampledEpisode):
            seed = episode.seed
            target = episode.target
        with _global_seed(seed), compiling_with():
            self.env = self.family.make(str(episode.task), episode.arguments, seed, target)
            self._set_up_scene(repair_masses)

        if isinstance(episode, SavedEpisode):
            self.meta = episode.meta
        else:
            self.meta = self.family.read_meta(self.env)
        self.prompt = self._read_prompt()
        self.cameras = Cameras(self.env, self.family.as_observed)
        if episode.changes:
            self._vary_scene()
        self.start = deepcopy(self.observe())

        # Version 1 of this world counted its check at the reset, and played on after a task had ended the episode.
        self._is_of_first_version = isinstance(episode, SavedEpisode) and episode.is_of_first_version
        self.outcome = outcome_at_reset(self.env, is_counted=self._is_of_first_version)

    @property
    def is_over(self) -> bool:
        """Whether the task has ended the episode."""
        return self.outcome.over and not self._is_of_first_version

    def state(self) -> np.ndarray:
        """MuJoCo's flattened state: the time, qpos and qvel."""
        data = self.env.sim.data
        return np.concatenate([[data.time], data.qpos, data.qvel])

    def observe(self) -> dict[str, Any]:
        """robosuite's observables, by name."""
        return self.family.observe(self.env)

    def step(self, action: np.ndarray) -> str | None:
        """Take one control step. Returns the reason if the simulation broke down, and otherwise `None`."""
        self.cameras.forget()
        if self.shove is not None:
            self.shove.before_step()
        try:
            with self._stepping(), self._contact_changes():
                self.outcome = self.family.step(self.env, action.copy())  # Some controllers write into it.
        except (mujoco.FatalError, np.linalg.LinAlgError) as error:
            return f"The simulation broke down: {describe(error)}"

        warnings = self.env.sim.data._data.warning
        if any(warnings[kind].number for kind in _INSTABILITY_WARNINGS):
            return "The simulation became unstable, and MuJoCo reset it."
        return None

    def save(self) -> SavedEpisode:
        """An episode that starts from the present state, with all that an exact replay needs."""
        xml = self._restored_xml or self.env.model.get_xml()  # That of the compiled model is rounded.
        return SavedEpisode(
            index=self.episode.index,
            task=self.episode.task,
            arguments=self.episode.arguments,
            xml_gz=compress(xml),
            state=self.state(),
            meta=self.meta,
            snapshot=snapshot.take(self.env),
        )

    def close(self) -> None:
        """Free the renderer and the environment."""
        self.cameras.close()
        self.env.close()

        # Cycles of references would keep the model and its data until Python next collects all garbage.
        vars(self.env).clear()
        self._stepping = nullcontext

    def _set_up_scene(self, repair_masses: bool) -> None:
        """Restore or sample the episode's scene."""
        try:
            if isinstance(self.episode, SavedEpisode):
                self._restored_xml = self._restore_model(self.episode, repair_masses)
                self._restore_state(self.episode)
                self._choose_stepping()
            else:
                self._sample_scene()
        except (SceneError, InputError):
            raise
        except Exception as error:
            raise SceneError(f"{describe(error)}. Check its files, the task and the assets.") from error

    def _vary_scene(self) -> None:
        """Apply the episode's changes to its unvaried start, in which the objects have already settled."""
        scene = BuiltScene(self.env, self.family, self.episode)
        try:
            scene.apply(self.episode.changes)
        except InvalidSceneError:
            self.close()
            raise
        self.cameras.look = scene.look
        self._contact_changes = scene.contact_changes
        self.shove = scene.shove

    def _sample_scene(self) -> None:
        self.family.start(self.env, self.episode)
        self._choose_stepping()
        with self._stepping():
            self.family.settle(self.env)
        snapshot.set_integration_state(self.env, snapshot.integration_state(self.env))

    def _choose_stepping(self) -> None:
        """Set up fast stepping if it is wanted. The environment must have had its last reset."""
        if not self._is_fast:
            return
        from robotrial.worlds.robosuite.stepping.fast import FastStepping, can_step_fast

        if can_step_fast(self.env):
            stepping = FastStepping(self.env, self.observe, self.family.timed_observables(), self._is_watched)
            self._stepping = stepping.applied

    def _restore_model(self, episode: SavedEpisode, repair_masses: bool) -> str:
        """Load the episode's model, note it if saving has changed its masses, and return the XML that was loaded."""
        self.family.prepare(self.env, episode.meta)
        saved_xml = self.family.relocate(self.env, episode.xml)
        repaired_xml = masses.repaired(self.env, saved_xml)

        if repaired_xml and repair_masses:
            self.notes += self.family.load(self.env, repaired_xml)
            if masses.differ(self.env, saved_xml):
                self.notes.append(masses.REPAIRED)
            return repaired_xml

        self.notes += self.family.load(self.env, saved_xml)
        if repaired_xml and masses.differ(self.env, repaired_xml):
            self.notes.append(masses.CHANGED)
        return saved_xml

    def _restore_state(self, episode: SavedEpisode) -> None:
        model_size = len(self.state())
        if len(episode.state) != model_size:
            raise SceneError(
                f"its state has {len(episode.state)} numbers, and its model takes {model_size} (the time, qpos and "
                "qvel). Check that both files are of one episode."
            )

        self.env.sim.set_state_from_flattened(episode.state)
        self.env.sim.forward()
        self.family.refresh(self.env)
        if episode.snapshot:
            snapshot.restore(self.env, episode.snapshot)

        if not np.allclose(self.state(), episode.state, rtol=0, atol=1e-9):
            raise SceneError("the restored state is not the saved one. Check that its files are of one episode.")

    def _read_prompt(self) -> str:
        """The instruction in the episode's ep_meta, or else the environment's own."""
        prompt = self.meta.get("lang")
        if not prompt:
            prompt = self.family.read_meta(self.env).get("lang")
        return str(prompt or "")


@contextmanager
def _global_seed(seed: int) -> Iterator[None]:
    """Seed NumPy's global generator for a while. Some sampling uses it, and a policy in this process may too."""
    previous_state = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(previous_state)
