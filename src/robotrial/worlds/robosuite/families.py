"""What differs between the benchmarks that are built on robosuite: how a task is made, restored and checked."""

import glob
from contextlib import AbstractContextManager, nullcontext
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from robotrial.helpers.errors import InputError, describe
from robotrial.worlds.robosuite.arguments import without_cameras
from robotrial.worlds.robosuite.axes.roles import KitchenRoles, Roles, task_fixtures
from robotrial.worlds.robosuite.episodes.meta import describe_scene, object_models, plain_meta
from robotrial.worlds.robosuite.installation import advice_for, is_kitchen, task_class
from robotrial.worlds.robosuite.libero import is_libero_name
from robotrial.worlds.robosuite.stages import Stage, pick_place

FIXED_ARGUMENTS = {
    "has_renderer": False,
    "has_offscreen_renderer": False,
    "use_camera_obs": False,
    "use_object_obs": True,
    "ignore_done": True,
}
"""Every environment gets these, because robotrial renders the cameras and counts the steps itself."""
_ASSETS_ADVICE = "Install the assets that the episode was saved with."
_FIXTURE_TOLERANCE_M = 1e-3


class SceneError(Exception):
    """One episode's scene cannot be set up as it should be. Other episodes may still run."""


@dataclass(frozen=True)
class Outcome:
    """What a task says of its last step."""

    success: bool
    reward: float = 0.0
    over: bool = False
    """Whether the task has ended the episode, as Wipe does when the arm collides."""


def outcome_at_reset(env: Any, is_counted: bool) -> Outcome:
    """Whether a task's goal holds before its first step.

    The benchmarks never check success here, and some checks count their calls.

    Args:
        env: The environment, just reset.
        is_counted: Ask the environment itself, so that it counts the call. Otherwise a copy is asked.
    """
    if is_counted:
        return Outcome(bool(env._check_success()))

    env_copy = copy(env)
    for name, value in vars(env).items():
        if isinstance(value, list | dict | set | np.ndarray):
            vars(env_copy)[name] = copy(value)
    return Outcome(bool(env_copy._check_success()))


class Family:
    """How the tasks of plain robosuite are run. RoboCasa and LIBERO override what they do differently."""

    robot = "Panda"
    """The robot, unless `robots` in the arguments says otherwise."""
    cameras: tuple[str, ...] = ("agentview", "robot0_eye_in_hand")
    """The cameras that a policy sees, unless `camera_names` in the arguments says otherwise."""
    views = ("agentview", "robot0_eye_in_hand")
    """The cameras that the videos show."""

    def stages(self) -> dict[str, Stage]:
        """The stage functions that are used without `--stages`, by name."""
        return {}

    def import_simulator(self) -> None:
        """Import robosuite, with an error that says what is missing. `family_of` has done that to find a class."""

    def make(self, task: str, arguments: dict[str, Any], seed: int, target: str | None) -> Any:
        """Build an environment that never renders by itself.

        Args:
            task: The name of the task's class.
            arguments: The user's arguments for `robosuite.make`.
            seed: The seed of the environment's own generator.
            target: The object that the task is to be about, or `None` for the task's own choice.
        """
        robosuite = import_module("robosuite")
        keywords = {"robots": self.robot} | deepcopy(without_cameras(arguments))
        keywords |= self.aim_at(target)
        keywords |= FIXED_ARGUMENTS
        keywords["seed"] = seed

        try:
            if "controller_configs" not in keywords:
                robots = set(np.ravel(keywords["robots"]))
                if len(robots) == 1:
                    robot = str(robots.pop())
                    keywords["controller_configs"] = robosuite.load_composite_controller_config(robot=robot)
            return robosuite.make(task, **keywords)
        except Exception as error:
            raise InputError(f"Cannot make {task}: {describe(error)}. {advice_for(error)}") from error

    def aim_at(self, target: str | None) -> dict[str, Any]:
        """The arguments that make a task about the object `target`."""
        if target is not None:
            raise InputError("Only RoboCasa's tasks let their object be chosen. Leave out --objects.")
        return {}

    def start(self, env: Any, episode: Any) -> None:
        """Begin an episode that is not restored from saved files."""
        env.reset()

    def settle(self, env: Any) -> None:
        """Take the steps that follow `start`, before the policy acts."""

    def step(self, env: Any, action: np.ndarray) -> Outcome:
        """Take one step, then check success once, as the benchmarks' own loops do. Some checks count their calls."""
        _, reward, done, _ = env.step(action)
        return Outcome(bool(env._check_success()), float(reward), bool(done))

    def observe(self, env: Any) -> dict[str, Any]:
        """robosuite's observables, by name.

        They are measured anew: robosuite's cache is stale after a restore, and its clock shifts with each reset.
        """
        with self.as_observed():
            return env._get_observations(force_update=True)

    def switch_columns(self, env: Any) -> np.ndarray:
        """For each column of an action, whether only its sign counts: a gripper's, and the mode of a mobile base."""
        return self.closing_action(env) != 0

    def closing_action(self, env: Any) -> np.ndarray:
        """An action that is 1 for each gripper, -1 for the mode of a mobile base, and 0 in all other columns."""
        marks = []
        for robot in env.robots:
            arms = [arm for arm in robot.arms if robot.has_gripper[arm] and robot.gripper[arm].dof == 1]
            grippers = {robot.get_gripper_name(arm): np.ones(1) for arm in arms}
            marks.append(robot.create_action_vector(grippers))  # It sets the mode by itself.
        return np.concatenate(marks)

    def timed_observables(self) -> list[Any]:
        """The observables that must be sampled by their clock, after `start`. All others are measured on demand."""
        return []

    def as_observed(self) -> AbstractContextManager[None]:
        """A context in which the scene is as it was at the moment that `observe` describes."""
        return nullcontext()

    def resample(self) -> None:
        """Have `as_observed` show the scene as it is now, after a variation has changed its start."""

    def roles(self, env: Any) -> Roles:
        """The parts that the scene's things play in the task."""
        return Roles(env)

    def pose(self, env: Any, state: np.ndarray) -> None:
        """Make the environment look as it does in a flattened `state`: the time, qpos and qvel."""
        env.sim.set_state_from_flattened(state)
        env.sim.forward()

    def read_meta(self, env: Any) -> dict[str, Any]:
        """The environment's ep_meta, which describes its scene, as JSON values."""
        return plain_meta(env.get_ep_meta())

    def describe(self, meta: dict[str, Any]) -> dict[str, Any]:
        """The keys that an ep_meta adds to a trial's record."""
        return describe_scene(meta)

    def prepare(self, env: Any, meta: dict[str, Any]) -> None:
        """Reset to a saved ep_meta. This builds the Python objects that the task's predicates read."""
        env.set_ep_meta(deepcopy(meta))  # A reset writes into it.
        env.reset()

    def relocate(self, env: Any, xml: str) -> str:
        """A saved model's XML, with the paths that its assets have on this machine."""
        return env.edit_model_xml(xml)

    def load(self, env: Any, xml: str) -> list[str]:
        """Put a saved model in place of the sampled one, and return warnings for the trial's notes."""
        for element in ElementTree.fromstring(xml).iterfind("asset/*[@file]"):
            asset = element.attrib["file"]
            if not Path(asset).is_file():
                raise SceneError(f"the asset {asset} is missing. {_ASSETS_ADVICE}")

        env.reset_from_xml_string(xml)
        env.sim.reset()
        return []

    def refresh(self, env: Any) -> None:
        """Update what a task derives from the state, after the state has been set."""
        if hasattr(env, "update_sites"):
            env.update_sites()
        if hasattr(env, "update_state"):
            env.update_state()


class Kitchen(Family):
    """How RoboCasa's kitchen tasks are run."""

    robot = "PandaOmron"
    cameras = ("robot0_agentview_left", "robot0_agentview_right", "robot0_eye_in_hand")
    views = ("robot0_agentview_center", "robot0_eye_in_hand")

    def __init__(self) -> None:
        self._objects_folder = Path(import_module("robocasa.models").assets_root) / "objects"
        if not self._objects_folder.is_dir():
            raise InputError(
                f"RoboCasa's assets are not installed: {self._objects_folder} is missing. "
                "Get them with: python -m robocasa.scripts.download_kitchen_assets"
            )

    def stages(self) -> dict[str, Stage]:
        """The stages of picking and placing."""
        return {"pick_place": pick_place}

    def step(self, env: Any, action: np.ndarray) -> Outcome:
        """Take one step. The reward is the success, as in RoboCasa's Gymnasium wrapper."""
        outcome = super().step(env, action)
        return replace(outcome, reward=float(outcome.success))

    def roles(self, env: Any) -> Roles:
        """The parts that the kitchen's objects and fixtures play in the task."""
        return KitchenRoles(env)

    def aim_at(self, target: str | None) -> dict[str, Any]:
        """The `obj_groups` argument for a category such as donut, or for one object such as donut/donut_5."""
        if target is None:
            return {}
        categories = import_module("robocasa.models.objects.kitchen_objects").OBJ_GROUPS
        if target in categories:
            return {"obj_groups": target}

        folder_pattern = glob.escape(target.strip("/"))
        models = self._objects_folder.glob(f"*/{folder_pattern}/model.xml")
        model = max(models, default=None)  # The generated objects, under aigen_objs, are the last choice.
        if model is None:
            raise InputError(
                f"{self._objects_folder} has no object {target!r}. Name one as donut/donut_5, or as donut."
            )
        return {"obj_groups": str(model)}

    def prepare(self, env: Any, meta: dict[str, Any]) -> None:
        """Reset to a saved ep_meta, which must name a whole kitchen whose objects are installed."""
        for key in ("layout_id", "style_id", "object_cfgs"):
            if key not in meta:
                raise SceneError(f"its ep_meta lacks {key}, so another scene would be scored. Replace the file.")
        for model in object_models(meta).values():
            asset = self._objects_folder / model
            if not asset.is_file():
                raise SceneError(f"the asset {asset} is missing. {_ASSETS_ADVICE}")
        super().prepare(env, meta)

    def load(self, env: Any, xml: str) -> list[str]:
        """Load a saved model, and check that it moves none of the task's fixtures.

        The predicates take a fixture's position from the ep_meta's kitchen, so that must be the XML's too.
        """
        fixtures = task_fixtures(env)
        meta_positions = [_position(env, fixture) for fixture in fixtures]
        notes = super().load(env, xml)

        for fixture, meta_position in zip(fixtures, meta_positions, strict=True):
            distance = np.linalg.norm(_position(env, fixture) - meta_position)
            if distance < _FIXTURE_TOLERANCE_M:
                continue
            if fixture.name not in env.fxtr_placements:
                raise SceneError(
                    f"its XML has {fixture.name} {distance:.2f} m from where its ep_meta puts it. "
                    "Check that both files are of one episode, and that RoboCasa is of the version that saved them."
                )
            notes.append("A reset moves a fixture that the task refers to, so its predicates may judge another place.")
        return notes


def family_of(task: str) -> Family:
    """The family that runs the task of this name."""
    if is_libero_name(task):
        from robotrial.worlds.robosuite.libero.family import Libero

        return Libero(task)
    if is_kitchen(task_class(task)):
        return Kitchen()
    return Family()


def _position(env: Any, fixture: Any) -> np.ndarray:
    model = env.sim.model
    body = model.body_name2id(fixture.root_body)
    return model.body_pos[body].copy()
