"""What differs between the suites that are built on robosuite: how a task is made, restored and checked."""

import glob
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from robotrial.helpers.errors import InputError, describe
from robotrial.worlds.robosuite.episodes.episode import describe_scene, object_models, plain_meta
from robotrial.worlds.robosuite.installation import is_kitchen, mend_for, task_class
from robotrial.worlds.robosuite.libero import is_libero_name
from robotrial.worlds.robosuite.stages import Stage, pick_place

FIXED = {"has_renderer": False, "has_offscreen_renderer": False, "use_camera_obs": False, "use_object_obs": True}
FIXED |= {"ignore_done": True}
_GET_ASSETS = "Install the assets that the episode was saved with."


class SceneError(Exception):
    """One episode cannot be started as it should be."""


@dataclass(frozen=True)
class Outcome:
    """What a task says of its last step."""

    success: bool
    reward: float = 0.0
    over: bool = False
    """Whether the task has ended the episode, as Wipe does when the arm collides."""


def outcome_at_reset(env: Any, is_counted: bool) -> Outcome:
    """The suites never check success here, and some checks count their calls. Unless `is_counted`, a copy is asked."""
    if is_counted:
        return Outcome(bool(env._check_success()))
    probe = copy(env)
    for name, value in vars(env).items():
        if isinstance(value, list | dict | set | np.ndarray):
            vars(probe)[name] = copy(value)
    return Outcome(bool(probe._check_success()))


class Family:
    """Plain robosuite."""

    robot = "Panda"
    cameras: tuple[str, ...] = ("agentview", "robot0_eye_in_hand")
    """What a policy sees, unless `camera_names` says otherwise."""
    views = ("agentview", "robot0_eye_in_hand")
    """What the videos show."""

    def stages(self) -> dict[str, Stage]:
        return {}

    def make(self, task: str, arguments: dict[str, Any], seed: int, target: str | None) -> Any:
        """An environment that never renders by itself."""
        robosuite = import_module("robosuite")
        arguments = {"robots": self.robot} | deepcopy(arguments) | self.aim_at(target) | FIXED | {"seed": seed}
        arguments = {name: value for name, value in arguments.items() if not name.startswith("camera_")}
        try:
            if "controller_configs" not in arguments and len(robots := set(np.ravel(arguments["robots"]))) == 1:
                arguments["controller_configs"] = robosuite.load_composite_controller_config(robot=str(robots.pop()))
            return robosuite.make(task, **arguments)
        except Exception as error:
            raise InputError(f"Cannot make {task}: {describe(error)}. {mend_for(error)}") from error

    def aim_at(self, target: str | None) -> dict[str, Any]:
        """The arguments that make a task about this object."""
        if target is not None:
            raise InputError("Only RoboCasa's tasks let their object be chosen. Leave out --objects.")
        return {}

    def start(self, env: Any, episode: Any) -> None:
        """Begin an episode that is not restored from saved files."""
        env.reset()

    def step(self, env: Any, action: np.ndarray) -> Outcome:
        """Success is checked once after the step, as in the suites' own loops. Some checks count their calls."""
        _, reward, done, _ = env.step(action)
        return Outcome(bool(env._check_success()), float(reward), bool(done))

    def pose(self, env: Any, state: np.ndarray) -> None:
        """Make the scene look as it does in this flattened state."""
        env.sim.set_state_from_flattened(state)
        env.sim.forward()

    def read_meta(self, env: Any) -> dict[str, Any]:
        return plain_meta(env.get_ep_meta())

    def describe(self, meta: dict[str, Any]) -> dict[str, Any]:
        """Further keys for a trial's record."""
        return describe_scene(meta)

    def prepare(self, env: Any, meta: dict[str, Any]) -> None:
        """Build the Python objects that the predicates read."""
        env.set_ep_meta(deepcopy(meta))  # A reset writes into it.
        env.reset()

    def load(self, env: Any, xml: str) -> list[str]:
        """Put the saved model in place of the sampled one. Returns warnings."""
        for element in ElementTree.fromstring(xml).iterfind("asset/*[@file]"):
            if not Path(element.attrib["file"]).is_file():
                raise SceneError(f"the asset {element.attrib['file']} is missing. {_GET_ASSETS}")
        env.reset_from_xml_string(xml)
        env.sim.reset()
        return []

    def refresh(self, env: Any) -> None:
        """Bring what a task derives from the state up to date."""
        for name in ("update_sites", "update_state"):
            getattr(env, name, lambda: None)()


class Kitchen(Family):
    """RoboCasa."""

    robot = "PandaOmron"
    cameras = ("robot0_agentview_left", "robot0_agentview_right", "robot0_eye_in_hand")
    views = ("robot0_agentview_center", "robot0_eye_in_hand")

    def __init__(self) -> None:
        self._objects = Path(import_module("robocasa.models").assets_root) / "objects"
        if not self._objects.is_dir():
            raise InputError(
                f"RoboCasa's assets are not installed: {self._objects} is missing. "
                "Get them with: python -m robocasa.scripts.download_kitchen_assets"
            )

    def stages(self) -> dict[str, Stage]:
        return {"pick_place": pick_place}

    def step(self, env: Any, action: np.ndarray) -> Outcome:
        """RoboCasa's Gymnasium wrapper gives its check after the step as the reward."""
        outcome = super().step(env, action)
        return replace(outcome, reward=float(outcome.success))

    def aim_at(self, target: str | None) -> dict[str, Any]:
        if target is None:
            return {}
        if target in import_module("robocasa.models.objects.kitchen_objects").OBJ_GROUPS:
            return {"obj_groups": target}
        models = self._objects.glob(f"*/{glob.escape(target.strip('/'))}/model.xml")
        if (model := max(models, default=None)) is None:  # The generated objects, under aigen_objs, come last.
            raise InputError(f"{self._objects} has no object {target!r}. Name one as donut/donut_5, or as donut.")
        return {"obj_groups": str(model)}

    def prepare(self, env: Any, meta: dict[str, Any]) -> None:
        if missing := [key for key in ("layout_id", "style_id", "object_cfgs") if key not in meta]:
            raise SceneError(f"its ep_meta lacks {missing[0]}, so another scene would be scored. Replace the file.")
        for model in object_models(meta).values():
            if not (self._objects / model).is_file():
                raise SceneError(f"the asset {self._objects / model} is missing. {_GET_ASSETS}")
        super().prepare(env, meta)

    def load(self, env: Any, xml: str) -> list[str]:
        """The predicates take a fixture's place from the ep_meta's kitchen, so that must be the XML's too."""
        fixtures = [item[0] if isinstance(item, tuple) else item for item in env.fixture_refs.values()]
        believed = [_place(env, fixture) for fixture in fixtures]
        notes = super().load(env, xml)
        for fixture, place in zip(fixtures, believed, strict=True):
            if (gap := np.linalg.norm(_place(env, fixture) - place)) < 1e-3:
                continue
            if fixture.name not in env.fxtr_placements:
                raise SceneError(
                    f"its XML has {fixture.name} {gap:.2f} m from where its ep_meta puts it. "
                    "Check that both files are of one episode, and that RoboCasa is of the version that saved them."
                )
            notes.append("A reset moves a fixture that the task refers to, so its predicates may judge another place.")
        return notes


def _place(env: Any, fixture: Any) -> np.ndarray:
    return env.sim.model.body_pos[env.sim.model.body_name2id(fixture.root_body)].copy()


def family_of(task: str) -> Family:
    if is_libero_name(task):
        from robotrial.worlds.robosuite.libero.family import Libero

        return Libero(task)
    return Kitchen() if is_kitchen(task_class(task)) else Family()
