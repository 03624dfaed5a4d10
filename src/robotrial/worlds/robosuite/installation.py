"""Finding a task in the installed robosuite and RoboCasa, and naming the versions that can run it."""

import re
import sys
from contextlib import redirect_stdout
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from robotrial.helpers.errors import InputError, describe, unknown

_BUILD_ADVICE = "In a clone of robotrial, `./dev env robocasa` builds an environment that has the right versions."
_OLDEST_ROBOSUITE = (1, 5)
_FIRST_UNSUPPORTED_MUJOCO = (3, 10)


def task_class(task: str) -> type:
    """The environment class that robosuite or RoboCasa registers under the name `task`.

    Raises:
        InputError: If robosuite is missing or too old, or if there is no such task.
    """
    version = _import("robosuite").__version__
    if version_numbers(version) < _OLDEST_ROBOSUITE:
        raise InputError(
            f"{task} needs robosuite 1.5.2, and this environment has {version}, "
            f"which runs only LIBERO's suites. {_BUILD_ADVICE}"
        )

    registered = import_module("robosuite.environments.base").REGISTERED_ENVS
    if task not in registered and find_spec("robocasa"):
        _import("robocasa")  # This registers its tasks.
    if task not in registered:
        raise unknown("robosuite task", task, sorted(registered))
    return registered[task]


def is_kitchen(environment: type) -> bool:
    """Whether an environment class is one of RoboCasa's kitchens, or derives from one."""
    return any(base.__module__.startswith("robocasa.") for base in environment.__mro__)


def advice_for(error: Exception) -> str:
    """What the user can do about an `error` that `robosuite.make` has raised."""
    mujoco_version = import_module("mujoco").__version__
    if "load_model_on_init" in str(error):
        return f"RoboCasa needs a later robosuite than the release 1.5.2. {_BUILD_ADVICE}"
    if "unexpected keyword argument 'seed'" in str(error):
        return f"Only from robosuite 1.5.2 on does a task take a seed. {_BUILD_ADVICE}"
    if "controller is specified, but not imported" in str(error):
        return (
            "If controller_configs is in the form of robosuite 1.4, write it as 1.5 does, with body_parts. "
            "An HDF5 file that 1.4 has recorded cannot be used, as its models name other robot parts and assets."
        )
    if version_numbers(mujoco_version) >= _FIRST_UNSUPPORTED_MUJOCO:
        return f"robosuite 1.5.2 runs on MuJoCo 3.3 to 3.9, and this environment has {mujoco_version}. {_BUILD_ADVICE}"
    return "Check --robosuite-args."


def version_numbers(version: str) -> tuple[int, ...]:
    """The numbers of a version such as "3.3.1", as a tuple that can be compared."""
    return tuple(int(number) for number in re.findall(r"\d+", version))


def _import(package: str) -> ModuleType:
    try:
        with redirect_stdout(sys.stderr):  # They print warnings, and the standard output may be JSON.
            return import_module(package)
    except Exception as error:  # RoboCasa asserts its versions, and OpenGL fails in many ways.
        raise InputError(f"{package} cannot be imported ({describe(error)}). {_BUILD_ADVICE}") from error
