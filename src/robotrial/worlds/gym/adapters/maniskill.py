"""The tabletop tasks of ManiSkill 3, from the package mani-skill."""

import logging
from typing import Any

from robotrial.core.features import ENVIRONMENT_STATE, STATE
from robotrial.helpers.errors import InputError, unknown
from robotrial.helpers.gpus import gpus
from robotrial.worlds.gym.adapters.base import Adapter, Pixels, import_simulator
from robotrial.worlds.gym.frames import resized
from robotrial.worlds.gym.options import GymTaskOptions

_PREFIX = "maniskill-"
_TABLETOP = "mani_skill.envs.tasks.tabletop."
_FIXED_ARGUMENTS: dict[str, Any] = {
    "num_envs": 1,
    "sim_backend": "physx_cpu",  # On a GPU, SAPIEN would download a library.
    "reconfiguration_freq": 1,  # Otherwise every episode has the same shapes, such as those of the peg and its hole.
    "render_mode": "rgb_array",
}


class ManiSkill(Adapter):
    """One tabletop task, as in maniskill-PickCube-v1, simulated on the CPU."""

    success_key = "success"
    modules = ("mani_skill", "sapien", "torch")

    def __init__(self, config: GymTaskOptions) -> None:
        super().__init__(config)
        ids = _tabletop_ids()
        if self.name not in ids:
            raise unknown("tabletop task of ManiSkill", self.name, ids)
        self.env_id = f"mani_skill:{ids[self.name]}"

        self._refuse_observation_arguments(("obs_mode",))
        for name, value in _FIXED_ARGUMENTS.items():
            if self.arguments.get(name, value) != value:
                raise InputError(
                    f"--task {self.name} is set up with {name} = {value}. For another value, name the id {self.env_id}."
                )
        logging.getLogger("mani_skill ").addFilter(_is_not_about_initial_poses)  # The space is part of its name.

    def make(self, arguments: dict[str, Any]) -> Any:
        """Build an environment that observes states, and so draws nothing in a step."""
        import gymnasium

        from robotrial.worlds.gym.adapters.maniskill_env import SingleScene

        renderer: dict[str, Any] = {"render_backend": "gpu" if gpus() else "cpu"}
        env = gymnasium.make(self.env_id, obs_mode="state", **(renderer | arguments | _FIXED_ARGUMENTS))
        return SingleScene(env)

    def pixels(self, env: Any, size: tuple[int, int] | None) -> Pixels:
        """Each camera of the task and its robot. They draw the size that they were built with, which is resized."""
        return {camera: resized(frame, size) for camera, frame in env.pictures().items()}

    def feature_sources(self) -> dict[str, str]:
        """Which of ManiSkill's observations each array is."""
        return {
            STATE: "ManiSkill's agent and extra under obs_mode rgb, in one row",
            ENVIRONMENT_STATE: "ManiSkill's observation under obs_mode state",
        }


def _tabletop_ids() -> dict[str, str]:
    """ManiSkill's ids, by the names that they have here, in lower case."""
    registration = import_simulator("mani_skill.utils.registration", "mani-skill")
    ids = [env_id for env_id, spec in registration.REGISTERED_ENVS.items() if spec.cls.__module__.startswith(_TABLETOP)]
    return {_PREFIX + env_id.lower(): env_id for env_id in ids}


def _is_not_about_initial_poses(record: logging.LogRecord) -> bool:
    """Several of ManiSkill's own tasks earn this warning whenever they are built, which is in every trial."""
    return not record.getMessage().startswith("No initial pose set")
