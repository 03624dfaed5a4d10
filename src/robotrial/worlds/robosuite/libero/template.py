"""New environments of a LIBERO task, made in milliseconds from one that is never played.

LIBERO builds and compiles its model in the constructor, and again at every reset. It is the same model each time.
A copy runs LIBERO's own code for all else, in the same order, and so draws the same random numbers.
"""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

from robotrial.worlds.robosuite.libero.contacts import ContactCheck
from robotrial.worlds.robosuite.libero.shared_model import SharedModel
from robotrial.worlds.robosuite.models import Sim, compiling_with


class Template:
    """An environment of a task, whose copies share its objects' descriptions, its model and its renderer."""

    def __init__(self, make: Callable[[], Any]) -> None:
        """`make` builds the environment."""
        with compiling_with(self._compile):
            self._env = make()
        self._shared.renderer.retain()

    def new_env(self) -> Any:
        """An environment that is as good as newly built once it has been reset. No other copy can affect it."""
        env = copy(self._env)
        env.object_property_initializers = []
        env._observables = {}
        env._load_model = partial(self._load_model, env)
        env._initialize_sim = partial(self._initialize_sim, env)

        self.rehearse_reset(env)
        env._observables = env._setup_observables()
        return env

    def rehearse_reset(self, env: Any) -> None:
        """Draw all that the constructor or a reset draws. The physics is left unfit for play until a real reset."""
        with self._shared.without_contacts():
            env._load_model()  # It adds samplers for the drawers and knobs, and LIBERO keeps the earlier ones.
            env._initialize_sim()  # The samplers read where a fixture's sites are before it has been placed.
            env._reset_internal()

    def close(self) -> None:
        """Let the model and the renderer go with the last copy."""
        vars(self._env).clear()  # Its observables refer back to it.
        self._shared.renderer.release()

    def _compile(self, xml: str) -> Sim:
        self._shared = SharedModel(xml)
        return self._shared.new_sim()

    def _load_model(self, env: Any) -> None:
        """Make anew those results of loading a model that have a state, or that refer to their environment."""
        env.robots = [_new_robot(robot) for robot in self._env.robots]
        env._generate_object_state_wrapper()
        env._setup_placement_initializer(None)

    def _initialize_sim(self, env: Any, xml_string: str | None = None) -> None:
        env.check_contact = ContactCheck(env)
        if xml_string:  # A demonstration brings its own model.
            type(env)._initialize_sim(env, xml_string)
            return
        env.sim = self._shared.new_sim()
        env.sim.forward()
        env.initialize_time(env.control_freq)


_kept: dict[str, Template] = {}


def kept_template(key: str, make: Callable[[], Any]) -> Template:
    """The template that `key` stands for. A process keeps only its latest one, as each takes 100 MB or more."""
    if key not in _kept:
        template = Template(make)  # First, as it may go on with the renderer of the last.
        while _kept:
            _, last = _kept.popitem()
            last.close()
        _kept[key] = template
    return _kept[key]


def _new_robot(unused: Any) -> Any:
    """A robot like one that has never moved. A reset gives it a controller and buffers of its own."""
    robot = copy(unused)
    robot.controller_config = dict(unused.controller_config)
    robot.gripper = copy(unused.gripper)
    robot.gripper.current_action = unused.gripper.current_action.copy()
    return robot
