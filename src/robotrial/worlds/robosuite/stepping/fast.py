"""Making robosuite's own `env.step` fast, by replacing what it calls in every physics step."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

from robotrial.worlds.robosuite.stepping.observables import reads_earlier_samples
from robotrial.worlds.robosuite.stepping.physics import SplitStep
from robotrial.worlds.robosuite.stepping.robots import find_robots

_KNOWN_PACKAGES = ("robosuite", "robocasa", "libero", "builtins")
"""Their tasks neither read observables nor act between two physics steps. Another's might."""


def can_step_fast(env: Any) -> bool:
    """Whether fast stepping is known to leave an environment's task as it is."""
    packages = [base.__module__.partition(".")[0] for base in type(env).__mro__]
    return all(package in _KNOWN_PACKAGES for package in packages)


class FastStepping:
    """Steps an environment until its next reset, as stock stepping does up to rounding.

    - A physics step finds its contacts once, where robosuite 1.4 does so three times.
    - Observables are not sampled while the physics runs, unless one depends on earlier samples.
    - robosuite's controllers make the goals, and the arms' torques come from compiled code.

    Args:
        env: The environment, just reset.
        observe: Measures the observables. It answers those who ask the environment for its last sample of them.
        timed: Observables that do keep their clock.
        is_watched: Whether a user's code may read what the robots and controllers record of themselves. That costs
            time, and changes no trajectory.
    """

    def __init__(self, env: Any, observe: Callable[[], dict[str, Any]], timed: Sequence[Any], is_watched: bool) -> None:
        self._env = env
        self._observe = observe
        self._stock_observations = env._get_observations
        env._get_observations = self._observations

        self._env_methods: dict[str, Any] = {"_get_observations": dict}
        if not reads_earlier_samples(env):
            self._env_methods["_update_observables"] = partial(_keep_time, env, timed)
        robots = find_robots(env, is_watched)
        if robots is not None:
            self._env_methods["_pre_action"] = robots.control

        self._sim_methods: dict[str, Any] = {}
        self._solving: Callable[[], AbstractContextManager[None]] = nullcontext
        if not hasattr(env, "lite_physics"):  # From 1.5 on, robosuite splits its steps itself.
            split = SplitStep(env.sim)
            self._sim_methods = {"forward": split.forward, "step": split.step}
            self._solving = split.sparse

    @contextmanager
    def applied(self) -> Iterator[None]:
        """A context in which `env.step` is fast, and returns no observation."""
        with _replaced(self._env, self._env_methods), _replaced(self._env.sim, self._sim_methods), self._solving():
            yield

    def _observations(self, force_update: bool = False) -> dict[str, Any]:
        if force_update:
            return self._stock_observations(force_update=True)
        return self._observe()


def _keep_time(env: Any, observables: Sequence[Any]) -> None:
    for observable in observables:
        observable.update(env.model_timestep, env._obs_cache)


@contextmanager
def _replaced(instance: Any, attributes: dict[str, Any]) -> Iterator[None]:
    """Give an object other attributes for a while. `unittest.mock` would take a tenth of a control step for it."""
    own = vars(instance)
    previous = {name: own[name] for name in attributes if name in own}
    own.update(attributes)
    try:
        yield
    finally:
        for name in attributes:
            del own[name]
        own.update(previous)
