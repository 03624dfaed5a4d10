"""What an environment says about itself: its spaces, its rate, its time limit and its packages."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from importlib.metadata import packages_distributions, version
from numbers import Real
from typing import Any

from robotrial.helpers.errors import InputError, describe
from robotrial.worlds.gym.evaluating import has_evaluate
from robotrial.worlds.gym.generators import GlobalGenerators
from robotrial.worlds.gym.headless import explaining_missing_opengl
from robotrial.worlds.gym.prompts import wrapper_attribute
from robotrial.worlds.gym.simulation import RGB, Recipe
from robotrial.worlds.gym.spaces import ActionCodec, check_observations, has_picture

# The attributes under which environments state these things, in the order of preference.
_RATE_NAMES = ("control_hz", "control_freq")
_PERIOD_NAMES = ("control_timestep", "step_dt", "dt")
_STEP_LIMIT_NAMES = ("_max_episode_steps", "max_episode_steps", "max_path_length", "max_episode_length", "max_steps")

_UNLIMITED = 1e12
"""A value from here up stands for "no limit"."""


@dataclass(frozen=True)
class Facts:
    """The properties of an environment that are the same in all its episodes."""

    codec: ActionCodec
    """Turns the policy's rows into actions of the environment's space."""
    control_hz: float | None
    """The number of steps in a simulated second, if the environment states it."""
    max_steps: int | None
    """The environment's own step limit, if it states one."""
    can_render: bool
    """Whether it has the render mode rgb_array."""
    has_evaluate: bool
    """Whether its success is read from `evaluate()`, and not from a step's `info`."""
    modules: frozenset[str]
    """The top-level modules that the environment and its simulator come from."""
    has_picture: bool = False
    """Whether the environment's own observation holds a picture."""

    def packages(self) -> dict[str, str]:
        """The versions of Gymnasium and of the distributions that provide `modules`, by name."""
        providers = _providers()
        names = {"gymnasium"}
        for module in self.modules:
            names.update(name.lower() for name in providers.get(module, ()))
        return {name: version(name) for name in sorted(names)}


_common_facts: dict[type, Facts] = {}
"""The facts of each class of adapter that has the same for all its tasks."""


def read_facts(recipe: Recipe) -> Facts:
    """The properties of a recipe's environment.

    Raises:
        InputError: If it cannot be built, or if one of its spaces has no fixed shape.
    """
    if recipe.adapter is None or not recipe.adapter.has_common_facts:
        return _read_own_facts(recipe)
    adapter_class = type(recipe.adapter)
    if adapter_class not in _common_facts:
        _common_facts[adapter_class] = _read_own_facts(recipe)
    return _common_facts[adapter_class]


def _read_own_facts(recipe: Recipe) -> Facts:
    """Build one environment, read its properties, and close it. Raises as `read_facts` does."""
    if recipe.spec.entry_point is None:
        raise InputError(f"{recipe.spec.id} is only a vector environment. Name the id of a single one.")
    try:
        with GlobalGenerators(0).in_use(), explaining_missing_opengl():
            env = recipe.make()
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"gymnasium.make cannot build {recipe.spec.id} ({describe(error)}). Its arguments go in --task-args."
        ) from error

    adapter_modules = set(recipe.adapter.modules) if recipe.adapter else set()
    with closing(env):
        check_observations(env.observation_space)
        return Facts(
            can_render=RGB in env.metadata.get("render_modes", ()),
            codec=ActionCodec(env.action_space),
            control_hz=_control_hz(env),
            max_steps=_max_steps(env),
            has_evaluate=has_evaluate(env),
            modules=_modules(env) | adapter_modules,
            has_picture=has_picture(env.observation_space),
        )


@cache
def _providers() -> Mapping[str, list[str]]:
    """The distributions of each top-level module. Finding them reads the list of files of every distribution."""
    return packages_distributions()


def _control_hz(env: Any) -> float | None:
    """The environment's stated rate, else the inverse of its step's duration, else its rate of frames."""
    period = _first_positive([getattr(env.unwrapped, name, None) for name in _PERIOD_NAMES])
    candidates = [getattr(env.unwrapped, name, None) for name in _RATE_NAMES]
    if period is not None:
        rate = 1 / period
        candidates.append(round(rate, 6) or rate)  # A very low rate would be rounded to zero.
    candidates.append(env.metadata.get("render_fps"))
    return _first_positive(candidates)


def _max_steps(env: Any) -> int | None:
    """The limit of the outermost `TimeLimit`, or else the environment's own."""
    steps = _first_positive([wrapper_attribute(env, name) for name in _STEP_LIMIT_NAMES])
    if steps is None:
        return None
    return int(steps)


def _first_positive(candidates: Iterable[Any]) -> float | None:
    """The first of the candidates that is a positive number and does not stand for "no limit"."""
    for value in candidates:
        if isinstance(value, Real) and 0 < float(value) < _UNLIMITED:
            return float(value)
    return None


def _modules(env: Any) -> frozenset[str]:
    """The top-level modules of the environment's classes, and of its attributes, among which is its simulator."""
    classes = list(type(env.unwrapped).__mro__)
    classes += [type(value) for value in vars(env.unwrapped).values()]
    modules = frozenset(cls.__module__.partition(".")[0] for cls in classes)
    return modules - {"numpy", "robotrial"}
