"""Finding a task in the installed robosuite and RoboCasa, and naming the versions that can run it."""

import re
import sys
from contextlib import redirect_stdout
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from robotrial.helpers.errors import InputError, describe, unknown

_BUILD = "In a clone of robotrial, `./dev env robocasa` builds an environment that has the right versions."
_FIRST_UNFIT_MUJOCO = (3, 10)


def task_class(task: str) -> type:
    version = _load("robosuite").__version__
    if _release(version) < (1, 5):
        raise InputError(
            f"{task} needs robosuite 1.5.2, and this environment has {version}, "
            f"which runs only LIBERO's suites. {_BUILD}"
        )
    known = import_module("robosuite.environments.base").REGISTERED_ENVS
    if task not in known and find_spec("robocasa"):
        _load("robocasa")  # This registers its tasks.
    if task not in known:
        raise unknown("robosuite task", task, sorted(known))
    return known[task]


def is_kitchen(environment: type) -> bool:
    return any(base.__module__.startswith("robocasa.") for base in environment.__mro__)


def mend_for(error: Exception) -> str:
    """What to do about an environment that could not be made."""
    mujoco = import_module("mujoco").__version__
    if "load_model_on_init" in str(error):
        return f"RoboCasa needs a later robosuite than the release 1.5.2. {_BUILD}"
    if "unexpected keyword argument 'seed'" in str(error):
        return f"Only from robosuite 1.5.2 on does a task take a seed. {_BUILD}"
    if _release(mujoco) >= _FIRST_UNFIT_MUJOCO:
        return f"robosuite 1.5.2 runs on MuJoCo 3.3 to 3.9, and this environment has {mujoco}. {_BUILD}"
    return "Check --robosuite-args."


def _load(package: str) -> ModuleType:
    try:
        with redirect_stdout(sys.stderr):  # They print warnings, and the standard output may be JSON.
            return import_module(package)
    except Exception as error:  # RoboCasa asserts its versions, and OpenGL fails in many ways.
        raise InputError(f"{package} cannot be imported ({describe(error)}). {_BUILD}") from error


def _release(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])
