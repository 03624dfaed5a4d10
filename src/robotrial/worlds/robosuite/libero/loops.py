"""Starting and observing an episode exactly as a harness's loop does, without playing the episodes before it.

The harnesses keep one environment for a task, and reset it for each episode. Where the fixtures stand then depends on
all that the earlier resets have drawn from NumPy's generator, but not on what a policy did in between.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from importlib import import_module
from typing import Any

import numpy as np

_CLOCK_OBSERVABLE = "robot0_joint_pos"
"""All of LIBERO's observables keep the same time, so any one would do."""
_SENSED_DATA = ("qpos", "qvel", "xpos", "xquat", "site_xpos")
_DRAWN_DATA = ("geom_xpos", "geom_xmat", "site_xmat", "cam_xpos", "cam_xmat", "light_xpos", "light_xdir")


class SampledScene:
    """The scene as it was when robosuite last sampled its observables, shortly before the end of a control step.

    That is when robosuite renders. This keeps only the poses and velocities, so that the observables can still be
    measured, and the cameras drawn, on demand.

    Attributes:
        observable: The one that takes the samples.
    """

    def __init__(self, env: Any) -> None:
        """Sample along with the observables of `env`, until its next reset."""
        # The sensor does not refer to this object, as such a cycle would keep MuJoCo's data after the trial.
        scene = _SceneArrays(env.sim)
        sampled = scene.read()
        self._scene = scene
        self._sampled = sampled

        @import_module("robosuite.utils.observables").sensor(modality="scene")
        def sample(_: dict[str, Any]) -> np.ndarray:
            sampled[:] = scene.read()
            return np.zeros(1)

        self.observable = copy(env._observables[_CLOCK_OBSERVABLE])
        self.observable.name = "sampled_scene"
        self.observable.set_sensor(sample)
        self.observable.set_active(False)  # It is updated, and is no part of an observation.
        env.add_observable(self.observable)

    def resample(self) -> None:
        """Keep the scene as it is now. The observables' clock does not move."""
        self._sampled[:] = self._scene.read()

    @contextmanager
    def shown(self) -> Iterator[None]:
        """Put the sampled scene in place of the present one for a while. Measuring it does not move the clock on."""
        present = self._scene.read()
        self._scene.write(self._sampled)
        self.observable._enabled = False  # `set_enabled` would also reset its clock.
        try:
            yield
        finally:
            self.observable._enabled = True
            self._scene.write(present)


class _SceneArrays:
    """The arrays of a sim that its observables and its cameras read."""

    def __init__(self, sim: Any) -> None:
        self._model = sim.model
        self._data_arrays = [getattr(sim.data._data, name) for name in (*_SENSED_DATA, *_DRAWN_DATA)]

    def read(self) -> list[np.ndarray]:
        return [array.copy() for array in self._arrays()]

    def write(self, values: list[np.ndarray]) -> None:
        for array, value in zip(self._arrays(), values, strict=True):
            array[:] = value

    def _arrays(self) -> list[np.ndarray]:
        return [*self._data_arrays, self._model.site_rgba]  # The last shows whether a stove is lit.
