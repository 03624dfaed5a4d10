"""Scaling the friction of some contacts in each physics step, after MuJoCo has found them and before it solves them.

No values in the model have this effect. A contact takes the greater friction of its two geoms, and a geom's priority
would bring its stiffness along. In an elliptic cone, all else of a contact depends only on the ratios of its friction
coefficients, so it stays right.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import mujoco
import numba
import numpy as np

from robotrial.core.variation import InvalidSceneError


class SlipperyContacts:
    """Multiplies the friction of each contact of some geoms by a factor."""

    def __init__(self, model: mujoco.MjModel, geoms: np.ndarray, factor: float) -> None:
        """`geoms` is a mask. Raises `InvalidSceneError` for a model whose cones are pyramids."""
        if model.opt.cone != mujoco.mjtCone.mjCONE_ELLIPTIC:
            raise InvalidSceneError("Friction can be varied only with elliptic cones, which are robosuite's default.")
        self._model = model
        self._geoms = geoms
        self._factor = max(float(factor), mujoco.mjMINMU)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """A context in which MuJoCo's physics steps have the scaled friction."""
        previous = mujoco.get_mjcb_passive()
        mujoco.set_mjcb_passive(self._scale)  # MuJoCo calls it once for each time that it finds the contacts.
        try:
            yield
        finally:
            mujoco.set_mjcb_passive(previous)

    def _scale(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        if model is self._model:  # A policy may use MuJoCo in another thread of this process.
            contacts = data.contact
            _scale_friction(contacts.geom, contacts.friction, contacts.mu, self._geoms, self._factor)


@numba.njit("void(int32[:, :], float64[:, :], float64[:], boolean[:], float64)", cache=True)
def _scale_friction(pairs: np.ndarray, friction: np.ndarray, mu: np.ndarray, geoms: np.ndarray, factor: float) -> None:
    for contact in range(len(mu)):
        if geoms[pairs[contact, 0]] or geoms[pairs[contact, 1]]:
            mu[contact] *= factor
            for direction in range(friction.shape[1]):
                friction[contact, direction] *= factor
