"""A LIBERO suite, or one of its tasks, as a `Task`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from robotrial.helpers.errors import InputError
from robotrial.worlds.robosuite.libero.suites import IDLE_STEPS, STEP_LIMITS, Suite, parse_name
from robotrial.worlds.robosuite.options import RobosuiteOptions
from robotrial.worlds.robosuite.task import RobosuiteTask

VERSION = 1
"""Goes up with any change to how LIBERO's episodes start that can change a score."""


class LiberoTask(RobosuiteTask):
    packages = f"{RobosuiteTask.packages}|libero|bddl"
    action_horizon = None

    def with_budget(self, config: RobosuiteOptions) -> RobosuiteOptions:
        suite = parse_name(str(config.task))[0]
        steps = self._arguments.get("horizon", STEP_LIMITS[suite])
        return replace(config, episode_length_s=config.episode_length_s or steps / self.control_hz)

    def source(self) -> Suite:
        config = self.config
        if config.replay_state_root or config.save_episodes or config.repair_masses:
            raise InputError(
                "LIBERO has its own start states, so none are collected or restored. "
                "Use robotrial run, without --replay-state-root, --save-episodes and --repair-masses."
            )
        return Suite(str(config.task), self._arguments)

    def protocol(self) -> dict[str, Any]:
        return super().protocol() | {"libero": {"version": VERSION, "idle_steps": IDLE_STEPS}}

    def notes(self, episodes: Sequence[Any]) -> list[str]:
        mujoco = self.protocol()["packages"].get("mujoco", "")
        if tuple(map(int, re.findall(r"\d+", mujoco))) >= (3, 3, 3):
            return [
                f"MuJoCo is {mujoco}. LIBERO's users report darker floors from 3.3.3 on, and start states that settle "
                "differently from 3.4 on. Use 3.3.1 or older to compare with published scores."
            ]
        return []
