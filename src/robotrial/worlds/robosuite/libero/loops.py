"""Starting and observing an episode exactly as a harness's loop does, without playing the episodes before it.

The harnesses keep one environment for a task, and reset it for each episode. Where the fixtures stand then depends on
all that the earlier resets have drawn from NumPy's generator, but not on what a policy did in between.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from importlib import import_module
from typing import Any

import numpy as np

_CLOCK_OBSERVABLE = "robot0_joint_pos"
"""All of LIBERO's observables keep the same time, so any one would do."""
_DRAWN_DATA = ("geom_xpos", "geom_xmat", "site_xpos", "site_xmat", "cam_xpos", "cam_xmat", "light_xpos", "light_xdir")


def rehearsal(env: Any) -> Callable[[], None]:
    """A function that draws all that `env.reset` draws, many times faster, as it builds no new model."""
    env._destroy_sim()
    env._initialize_sim()  # The samplers read where a fixture's sites are before it has been placed.
    model = env.sim.model
    positions = model.body_pos.copy()
    orientations = model.body_quat.copy()

    def rehearse() -> None:
        # Each new model adds samplers for the drawers and knobs, and LIBERO keeps those of the earlier ones.
        env._setup_placement_initializer(None)
        model.body_pos[:] = positions
        model.body_quat[:] = orientations
        env.sim.reset()
        env.sim.forward()
        env._reset_internal()

    return rehearse


class SampledScene:
    """The scene as it was when robosuite last sampled its observables, shortly before the end of a control step.

    That is when robosuite renders. This keeps only the poses, so that the cameras can still render on demand.
    """

    def __init__(self, env: Any) -> None:
        """Sample along with the observables of `env`, until its next reset."""
        self._arrays = [getattr(env.sim.data._data, name) for name in _DRAWN_DATA]
        self._arrays.append(env.sim.model.site_rgba)  # It shows whether a stove is lit.
        self._sampled = self._read()

        @import_module("robosuite.utils.observables").sensor(modality="scene")
        def sample(_: dict[str, Any]) -> np.ndarray:
            self._sampled = self._read()
            return np.zeros(1)

        observable = copy(env._observables[_CLOCK_OBSERVABLE])
        observable.name = "sampled_scene"
        observable.set_sensor(sample)
        observable.set_active(False)  # It is updated, and is no part of an observation.
        env.add_observable(observable)

    @contextmanager
    def shown(self) -> Iterator[None]:
        """Put the sampled poses in place of the present ones for a while."""
        present = self._read()
        self._write(self._sampled)
        try:
            yield
        finally:
            self._write(present)

    def _read(self) -> list[np.ndarray]:
        return [array.copy() for array in self._arrays]

    def _write(self, values: list[np.ndarray]) -> None:
        for array, value in zip(self._arrays, values, strict=True):
            array[:] = value
