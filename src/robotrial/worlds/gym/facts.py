"""What an environment says about itself: its spaces, its rate, its time limit and its packages."""

from dataclasses import dataclass
from importlib.metadata import packages_distributions, version
from numbers import Real
from typing import Any

from robotrial.helpers.errors import InputError, describe
from robotrial.worlds.gym.evaluating import has_evaluate
from robotrial.worlds.gym.simulation import RGB, GlobalGenerators, Recipe
from robotrial.worlds.gym.spaces import ActionCodec, check_observations


@dataclass(frozen=True)
class Facts:
    codec: ActionCodec
    control_hz: float | None
    max_steps: int | None
    can_render: bool
    has_evaluate: bool
    modules: frozenset[str]

    def packages(self) -> dict[str, str]:
        providers = packages_distributions()
        names = {name.lower() for module in self.modules for name in providers.get(module, ())}
        return {name: version(name) for name in sorted(names | {"gymnasium"})}


def read_facts(recipe: Recipe) -> Facts:
    if recipe.spec.entry_point is None:
        raise InputError(f"{recipe.spec.id} is only a vector environment. Name the id of a single one.")
    try:
        with GlobalGenerators(0).in_use():
            env = recipe.make()
    except Exception as error:
        raise InputError(
            f"gymnasium.make cannot build {recipe.spec.id} ({describe(error)}). Its arguments go in --task-args."
        ) from error
    try:
        check_observations(env.observation_space)
        can_render = RGB in env.metadata.get("render_modes", ())
        codec = ActionCodec(env.action_space)
        return Facts(codec, _rate(env), _max_steps(env), can_render, has_evaluate(env), _modules(env))
    finally:
        env.close()


def _first_positive(*values: Any) -> float | None:
    return next((float(value) for value in values if isinstance(value, Real) and 0 < float(value) < 1e12), None)


def _rate(env: Any) -> float | None:
    inner = env.unwrapped
    period = _first_positive(*(getattr(inner, name, None) for name in ("control_timestep", "step_dt", "dt")))
    stated = [getattr(inner, name, None) for name in ("control_hz", "control_freq")]
    return _first_positive(*stated, period and (round(1 / period, 6) or 1 / period), env.metadata.get("render_fps"))


def _max_steps(env: Any) -> int | None:
    """The outermost `TimeLimit`, else the environment's own count."""
    names = ("_max_episode_steps", "max_episode_steps", "max_path_length", "max_episode_length", "max_steps")
    steps = _first_positive(*(_wrapper_attribute(env, name) for name in names))
    return None if steps is None else int(steps)


def _wrapper_attribute(env: Any, name: str) -> Any:
    try:
        return env.get_wrapper_attr(name)
    except AttributeError:
        return None


def _modules(env: Any) -> frozenset[str]:
    """Those of its classes, and of the objects that it holds, among which is its simulator's model."""
    kinds = [*type(env.unwrapped).__mro__, *map(type, vars(env.unwrapped).values())]
    return frozenset(kind.__module__.partition(".")[0] for kind in kinds) - {"numpy", "robotrial"}
