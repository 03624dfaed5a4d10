"""The steps on the way to success.

A stage function takes the robosuite environment and the trial's first observation. It returns whether its stage
holds now, or a dict of such flags in their order. The loop latches them.
"""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any

from robotrial.helpers import plugins
from robotrial.helpers.errors import InputError, describe

Stage = Callable[[Any, dict[str, Any]], Any]
LIFT_HEIGHT = 0.03


def pick_place(env: Any, start: dict[str, Any]) -> dict[str, bool]:
    """The stages of a kitchen task that moves the object named obj."""
    if "obj" not in getattr(env, "obj_body_id", ()):
        return {}
    flags = {
        "grasped": env._check_grasp(env.robots[0].gripper, env.objects["obj"]),
        "lifted": env.sim.data.body_xpos[env.obj_body_id["obj"]][2] - start["obj_pos"][2] > LIFT_HEIGHT,
    }
    if "CounterToCab" in type(env).__name__:
        flags["in_cab"] = import_module("robocasa.utils.object_utils").obj_inside_of(env, "obj", env.cab)
    return flags


def load_stages(names: Sequence[str]) -> dict[str, Stage]:
    for name in names:
        if ":" not in name:
            raise InputError(f"--stages cannot find {name!r}. Name a function as package.module:name.")
    return {name: plugins.load("stage", name) for name in names}


def read_flags(stages: Mapping[str, Stage], env: Any, start: dict[str, Any]) -> dict[str, bool]:
    flags: dict[str, bool] = {}
    for name, function in stages.items():
        try:
            result = function(env, start)
            if result is None:
                raise ValueError("it returned nothing")
            named = result if isinstance(result, Mapping) else {name.rpartition(":")[2]: result}
            new = {str(key): bool(value) for key, value in named.items()}
        except Exception as error:
            raise InputError(
                f"The stage {name} failed with {describe(error)}. It must take the environment and the first "
                "observation, and return a bool or a dict of bools."
            ) from error
        if taken := new.keys() & {*flags, "success"}:
            raise InputError(f"There already is a stage named {min(taken)}. Rename the one of {name}.")
        flags |= new
    return flags
