"""Stages: the steps on the way to success, such as grasping and lifting.

A stage function takes the robosuite environment and the trial's first observation. It returns whether its stage
holds now, or a dict of such flags in their order. The loop remembers each flag that has ever been true.
"""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any

from robotrial.helpers import plugins
from robotrial.helpers.errors import InputError, describe

Stage = Callable[[Any, dict[str, Any]], Any]
LIFT_HEIGHT = 0.03
"""How far an object must rise above its start to count as lifted, in metres."""


def pick_place(env: Any, start: dict[str, Any]) -> dict[str, bool]:
    """The stages of a kitchen task that moves the object named obj. Other tasks get none."""
    if "obj" not in getattr(env, "obj_body_id", ()):
        return {}

    is_grasped = env._check_grasp(env.robots[0].gripper, env.objects["obj"])
    height = env.sim.data.body_xpos[env.obj_body_id["obj"]][2]
    start_height = start["obj_pos"][2]
    flags = {"grasped": is_grasped, "lifted": height - start_height > LIFT_HEIGHT}

    if "CounterToCab" in type(env).__name__:
        object_utils = import_module("robocasa.utils.object_utils")
        flags["in_cab"] = object_utils.obj_inside_of(env, "obj", env.cab)
    return flags


def load_stages(names: Sequence[str]) -> dict[str, Stage]:
    """Import the stage functions that `--stages` names as package.module:name, and return them by those names."""
    for name in names:
        if ":" not in name:
            raise InputError(f"--stages cannot find {name!r}. Name a function as package.module:name.")
    return {name: plugins.load("stage", name) for name in names}


def read_flags(stages: Mapping[str, Stage], env: Any, start: dict[str, Any]) -> dict[str, bool]:
    """Call every stage function, and return whether each stage holds now.

    Raises:
        InputError: If a function fails, or if two stages have one name.
    """
    flags: dict[str, bool] = {}
    for name, function in stages.items():
        new_flags = _call_stage(name, function, env, start)
        duplicates = new_flags.keys() & {*flags, "success"}
        if duplicates:
            raise InputError(f"There already is a stage named {min(duplicates)}. Rename the one of {name}.")
        flags |= new_flags
    return flags


def _call_stage(name: str, function: Stage, env: Any, start: dict[str, Any]) -> dict[str, bool]:
    """The flags of one stage function. A single flag is named after the function."""
    try:
        result = function(env, start)
        if result is None:
            raise ValueError("it returned nothing")
        if isinstance(result, Mapping):
            return {str(stage): bool(holds) for stage, holds in result.items()}
        function_name = name.rpartition(":")[2]
        return {function_name: bool(result)}
    except Exception as error:
        raise InputError(
            f"The stage {name} failed with {describe(error)}. It must take the environment and the first "
            "observation, and return a bool or a dict of bools."
        ) from error
