"""How a LIBERO task is made and started."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from copy import deepcopy
from importlib import import_module
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from robotrial.helpers.errors import InputError, describe
from robotrial.helpers.hashing import digest
from robotrial.worlds.robosuite.arguments import without_cameras
from robotrial.worlds.robosuite.families import FIXED_ARGUMENTS, Family, Outcome, SceneError
from robotrial.worlds.robosuite.libero import installation
from robotrial.worlds.robosuite.libero.loops import SampledScene
from robotrial.worlds.robosuite.libero.roles import LiberoRoles
from robotrial.worlds.robosuite.libero.suites import IDLE_STEPS, LoopEpisode, language, parse_name

_PLACEMENT_ATTEMPTS = 100
_OPEN_GRIPPER = -1.0
_ROBOSUITE_ASSETS = "/robosuite/models/assets/"
_LIBERO_ASSETS = "/assets/"
"""The package around this folder had another name when the demonstrations were recorded."""


class Libero(Family):
    """How one task of a LIBERO suite, such as libero_spatial:3, is run."""

    def __init__(self, task: str) -> None:
        suite, number = parse_name(task)
        self._suite = suite
        self._name = installation.task_names(suite)[number or 0]
        self._sampled_scene: SampledScene | None = None

    def import_simulator(self) -> None:
        """Import LIBERO and robosuite. Raises `InputError` if a part of them is missing."""
        installation.env_wrapper()

    def make(self, task: str, arguments: dict[str, Any], seed: int, target: str | None) -> Any:
        """A new environment of the task. `start` seeds it, and it has no target to choose."""
        from robotrial.worlds.robosuite.libero.template import kept_template

        random_state = np.random.get_state()
        key = digest([self._suite, self._name, arguments])
        self._template = kept_template(key, lambda: self._build(task, arguments))
        np.random.set_state(random_state)  # Whether the template was there must not matter.
        return _retry_placement(self._template.new_env)

    def start(self, env: Any, episode: Any) -> None:
        """Set the episode's official start state."""
        # The reset places the fixtures. They are part of the model, so the start state does not.
        if isinstance(episode, LoopEpisode):
            self._reset_after_others(env, episode.reset_seeds)
            self._sampled_scene = SampledScene(env)
        else:
            _reset(env, episode.seed, env.reset)

        model_size = len(env.sim.get_state().flatten())
        if len(episode.state) != model_size:
            raise SceneError(
                f"its start state has {len(episode.state)} numbers, and its model takes {model_size}. "
                "Check --robosuite-args, and that the start states are of this LIBERO."
            )
        self.pose(env, episode.state)

    def settle(self, env: Any) -> None:
        """Let the objects come to rest. They start in the air."""
        for _ in range(IDLE_STEPS):
            idle_action = np.zeros(env.action_dim)
            idle_action[-1] = _OPEN_GRIPPER
            env.step(idle_action)

    def step(self, env: Any, action: np.ndarray) -> Outcome:
        """Take one step. LIBERO returns its success in the place of `done`."""
        _, reward, success, _ = env.step(action)
        return Outcome(bool(success), float(reward))

    def closing_action(self, env: Any) -> np.ndarray:
        """An action that is 1 for the gripper, whose column is the last, and 0 in all others."""
        return np.eye(env.action_dim)[-1]

    def timed_observables(self) -> list[Any]:
        """In a harness's loop, the observable that keeps the scene at the moment of robosuite's sample."""
        if self._sampled_scene is None:
            return []
        return [self._sampled_scene.observable]

    def as_observed(self) -> AbstractContextManager[None]:
        """A context in which the scene is as `observe` describes it: in a harness's loop, as it was last sampled."""
        if self._sampled_scene is None:
            return super().as_observed()
        return self._sampled_scene.shown()

    def resample(self) -> None:
        """In a harness's loop, take the sample of the scene again."""
        if self._sampled_scene is not None:
            self._sampled_scene.resample()

    def roles(self, env: Any) -> LiberoRoles:
        """The parts that the scene's things play in the task's definition and in its instruction."""
        return LiberoRoles(env, language(self._name))

    def pose(self, env: Any, state: np.ndarray) -> None:
        """Make the environment look as it does in a flattened `state`, with the stove lit if it is on."""
        super().pose(env, state)
        self.refresh(env)
        if self._sampled_scene is not None:  # As LIBERO's set_init_state. It also moves the observables' clock on.
            env._update_observables(force=True)

    def prepare(self, env: Any, meta: dict[str, Any]) -> None:
        """Reset before a saved model is loaded. The task's definition says all that the predicates need."""
        _retry_placement(env.reset)

    def relocate(self, env: Any, xml: str) -> str:
        """A saved model's XML, with the paths that robosuite's and LIBERO's assets have on this machine."""
        folders = {
            _ROBOSUITE_ASSETS: import_module("robosuite.models").assets_root,
            _LIBERO_ASSETS: env.custom_asset_dir,
        }
        root = ElementTree.fromstring(xml)
        for element in root.iterfind("asset/*[@file]"):
            saved_path = element.attrib["file"].replace("\\", "/")
            for marker, folder in folders.items():
                if marker in saved_path:
                    _, _, within_folder = saved_path.rpartition(marker)
                    element.set("file", str(Path(folder, within_folder)))
                    break
        return ElementTree.tostring(root, encoding="unicode")

    def refresh(self, env: Any) -> None:
        """Light the stove if the state has it on."""
        env._post_process()

    def read_meta(self, env: Any) -> dict[str, Any]:
        """The task's instruction and name, and the poses of its fixtures. LIBERO has no ep_meta of its own."""
        model = env.sim.model
        fixtures = {}
        for name in env.fixtures_dict:
            body = env.obj_body_id[name]
            fixtures[name] = {"pos": model.body_pos[body].tolist(), "quat_wxyz": model.body_quat[body].tolist()}
        return {"lang": language(self._name), "name": self._name, "fixtures": fixtures}

    def describe(self, meta: dict[str, Any]) -> dict[str, Any]:
        """No further keys: a LIBERO episode gives its own to the trial's record."""
        return {}

    def _build(self, task: str, arguments: dict[str, Any]) -> Any:
        """Build the task's environment from its BDDL file."""
        wrapper_class = installation.env_wrapper().ControlEnv
        goal_file = installation.goal_file(self._suite, self._name)
        keywords = without_cameras(arguments) | FIXED_ARGUMENTS
        controller = keywords.pop("controller_configs", None)

        try:
            wrapper = _retry_placement(lambda: wrapper_class(str(goal_file), **keywords))
        except SceneError:
            raise
        except Exception as error:
            raise InputError(
                f"Cannot make {task}: {describe(error)}. Check --robosuite-args and the assets."
            ) from error

        if controller is not None:  # The wrapper takes only a controller's name. Each reset makes the controllers anew.
            for robot in wrapper.env.robots:
                robot.controller_config = deepcopy(controller)
        return wrapper.env

    def _reset_after_others(self, env: Any, seeds: Sequence[int | None]) -> None:
        """Leave `env` as one reset for each of `seeds` would. Only the last one is carried out in full."""
        *earlier_seeds, last_seed = seeds
        for seed in earlier_seeds:
            _reset(env, seed, lambda: self._template.rehearse_reset(env))
        _reset(env, last_seed, env.reset)


def _reset(env: Any, seed: int | None, reset: Callable[[], Any]) -> None:
    """Call `reset` until it succeeds, after setting the `seed` if there is one."""
    if seed is not None:
        env.seed(seed)
    _retry_placement(reset)


def _retry_placement(sample: Callable[[], Any]) -> Any:
    """Call `sample` until it has found a place for every object, and return its result.

    LIBERO's own reset tries again too, but without end and after any error.
    """
    placement_error = import_module("robosuite.utils.errors").RandomizationError
    for _ in range(_PLACEMENT_ATTEMPTS):
        with suppress(placement_error):
            return sample()
    raise SceneError(f"LIBERO found no place for its objects in {_PLACEMENT_ATTEMPTS} attempts. Check the task's file.")
