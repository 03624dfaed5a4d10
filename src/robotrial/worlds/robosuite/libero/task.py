"""A LIBERO suite, or one of its tasks, as a `Task`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from robotrial.core.features import Feature
from robotrial.core.world import World
from robotrial.helpers.errors import InputError
from robotrial.worlds.robosuite.episodes.hdf5 import is_hdf5
from robotrial.worlds.robosuite.features import libero_features
from robotrial.worlds.robosuite.installation import version_numbers
from robotrial.worlds.robosuite.libero.demonstrations import LiberoDemonstrations
from robotrial.worlds.robosuite.libero.suites import IDLE_STEPS, STEP_LIMITS, Loop, Suite, parse_name
from robotrial.worlds.robosuite.options import RobosuiteOptions
from robotrial.worlds.robosuite.task import RobosuiteTask

VERSION = 1
"""Goes up with any change to how LIBERO's episodes start that can change a score."""
_ENVS_OF_ONE_MODEL = 16
"""The trials of a task share their model, so a worker can hold many."""
_FIRST_MUJOCO_WITH_DARK_FLOORS = (3, 3, 3)
_NO_REPLAY_SETS = (
    "LIBERO has its own start states, so no replay set is collected or restored. Use robotrial run, without "
    "--save-episodes. --replay-state-root takes one of LIBERO's HDF5 files, and only then is there a use for "
    "--repair-masses."
)


class LiberoTask(RobosuiteTask):
    """A robosuite task whose episodes are LIBERO's start states or demonstrations, under its suite's step limit."""

    packages = f"{RobosuiteTask.packages}|libero|bddl"
    action_horizon = None

    def __init__(self, config: RobosuiteOptions) -> None:
        if config.replay_state_root is None:  # Each demonstration has a model of its own.
            self.max_envs = _ENVS_OF_ONE_MODEL
        super().__init__(config)

    def with_budget(self, config: RobosuiteOptions) -> RobosuiteOptions:
        """A copy of `config` with the suite's time limit, unless it has one of its own."""
        suite, _ = parse_name(str(config.task))
        steps = self._arguments.get("horizon", STEP_LIMITS[suite])
        seconds = config.episode_length_s or steps / self.control_hz
        return replace(config, episode_length_s=seconds)

    def lerobot_features(self, observation: dict[str, Any]) -> dict[str, Feature]:
        """An observation as lerobot's LIBERO environment and its processor give it."""
        return libero_features(observation)

    def protocol(self) -> dict[str, Any]:
        """robosuite's protocol, with the rules by which LIBERO's episodes start."""
        idle_steps = IDLE_STEPS if self.config.replay_state_root is None else 0
        rules: dict[str, Any] = {"version": VERSION, "idle_steps": idle_steps}
        if self.config.libero_loop is not None:
            rules |= {"loop": self.config.libero_loop, "seed": self.config.seed}
        return super().protocol() | {"libero": rules}

    def notes(self, episodes: Sequence[Any]) -> list[str]:
        """robosuite's warnings, and one if the installed MuJoCo is newer than those of the published scores."""
        notes = super().notes(episodes)
        version = self.protocol()["packages"].get("mujoco", "")
        if version_numbers(version) < _FIRST_MUJOCO_WITH_DARK_FLOORS:
            return notes
        return [
            *notes,
            f"MuJoCo is {version}. LIBERO's users report darker floors from 3.3.3 on, and start states that settle "
            "differently from 3.4 on. Use 3.3.1 or older to compare with published scores.",
        ]

    def _own_episodes(self) -> Suite:
        """The suite's official start states."""
        config = self.config
        if config.save_episodes or config.repair_masses:
            raise InputError(_NO_REPLAY_SETS)
        loop = None
        if config.libero_loop is not None:
            loop = Loop(config.libero_loop, config.seed)
        return Suite(str(config.task), self._arguments, loop)

    def _saved_episodes(self, root: Path, config: RobosuiteOptions) -> LiberoDemonstrations:
        """The demonstrations in one of LIBERO's HDF5 files."""
        if config.save_episodes or not is_hdf5(root):
            raise InputError(_NO_REPLAY_SETS)
        return LiberoDemonstrations(root, config.task, self._arguments, config.demo_mask)

    def _build_world(self, num_envs: int) -> World:
        from robotrial.worlds.robosuite.libero.world import LiberoWorld

        return LiberoWorld(self.config, num_envs, self.control_hz)
