"""How a LIBERO task is made and started."""

from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np

from robotrial.helpers.errors import InputError, describe
from robotrial.worlds.robosuite.families import FIXED, Family, Outcome, SceneError
from robotrial.worlds.robosuite.libero import installation
from robotrial.worlds.robosuite.libero.suites import IDLE_STEPS, language, parse_name

_ATTEMPTS = 100


class Libero(Family):
    def __init__(self, task: str) -> None:
        self._suite, number = parse_name(task)
        self._name = installation.task_names(self._suite)[number or 0]

    def make(self, task: str, arguments: dict[str, Any], seed: int, target: str | None) -> Any:
        wrapper, goal = installation.env_wrapper().ControlEnv, installation.goal_file(self._suite, self._name)
        arguments = {name: value for name, value in arguments.items() if not name.startswith("camera_")} | FIXED
        try:
            return _until_placed(lambda: wrapper(str(goal), **arguments)).env
        except SceneError:
            raise
        except Exception as error:
            raise InputError(
                f"Cannot make {task}: {describe(error)}. Check --robosuite-args and the assets."
            ) from error

    def start(self, env: Any, episode: Any) -> None:
        """The reset places the fixtures. They are part of the model, so the start state does not."""
        env.seed(episode.seed)
        _until_placed(env.reset)
        if len(episode.state) != (wanted := len(env.sim.get_state().flatten())):
            raise SceneError(
                f"its start state has {len(episode.state)} numbers, and its model takes {wanted}. "
                "Check --robosuite-args, and that the start states are of this LIBERO."
            )
        self.pose(env, episode.state)
        for _ in range(IDLE_STEPS):  # The objects start in the air.
            env.step(np.append(np.zeros(env.action_dim - 1), -1.0))

    def step(self, env: Any, action: np.ndarray) -> Outcome:
        """LIBERO returns its success in the place of `done`."""
        _, reward, success, _ = env.step(action)
        return Outcome(bool(success), float(reward))

    def pose(self, env: Any, state: np.ndarray) -> None:
        super().pose(env, state)
        env._post_process()  # It lights the stove.

    def read_meta(self, env: Any) -> dict[str, Any]:
        model = env.sim.model
        bodies = {name: env.obj_body_id[name] for name in env.fixtures_dict}
        fixtures = {
            name: {"pos": model.body_pos[body].tolist(), "quat_wxyz": model.body_quat[body].tolist()}
            for name, body in bodies.items()
        }
        return {"lang": language(self._name), "name": self._name, "fixtures": fixtures}

    def describe(self, meta: dict[str, Any]) -> dict[str, Any]:
        return {}


def _until_placed(sample: Callable[[], Any]) -> Any:
    """LIBERO's own reset tries again too, but without end and after any error."""
    for _ in range(_ATTEMPTS):
        with suppress(import_module("robosuite.utils.errors").RandomizationError):
            return sample()
    raise SceneError(f"LIBERO found no place for its objects in {_ATTEMPTS} attempts. Check the task's file.")
