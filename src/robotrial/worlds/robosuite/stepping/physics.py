"""The physics step of robosuite 1.4, which computes the forward dynamics three times, with the repeats left out.

Two of the three passes come before the controls are set, and only their positions and velocities are read. Yet their
constraint solves count: each starts the next, and the solver stops at a tolerance. Without them a step in contact
ends up to 1e-4 from robosuite's. So they are dropped only where the last solve is exact, and needs no good start.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mujoco
import numpy as np

_EXACT_GRADIENT = 1e-15
"""A solve whose first Newton step leaves no greater gradient has found the minimum up to rounding."""
_STATE = mujoco.mjtState.mjSTATE_INTEGRATION


class SplitStep:
    """Stands in for a sim's `forward` and `step`, which robosuite calls before and after it sets the controls."""

    def __init__(self, sim: Any) -> None:
        self._sim = sim
        self._model = sim.model._model
        self._data = sim.data._data
        self._controls = self._data.ctrl
        self._iterations = self._data.solver_niter
        self._gradients = self._data.solver.gradient

        self._previous_controls = self._controls.copy()
        self._state = np.empty(mujoco.mj_stateSize(self._model, _STATE))
        self._is_begun = False
        self._was_exact = False

    @contextmanager
    def sparse(self) -> Iterator[None]:
        """Solve with sparse matrices for a while. MuJoCo takes dense ones for LIBERO's few bodies, which are slower."""
        options = self._model.opt
        jacobian = options.jacobian
        options.jacobian = mujoco.mjtJacobian.mjJAC_SPARSE
        try:
            yield
        finally:
            options.jacobian = jacobian

    def forward(self) -> None:
        """Compute all that follows from the positions and velocities, once in a physics step."""
        if not self._is_begun:
            self._is_begun = True
            self._previous_controls[:] = self._controls
            self._model = self._sim.model._model  # A shared model now takes this sim's own values.
            mujoco.mj_step1(self._model, self._data)

    def step(self) -> None:
        """Finish the physics step under the present controls."""
        model = self._model
        data = self._data
        self._is_begun = False

        if self._was_exact:
            mujoco.mj_getState(model, data, self._state, _STATE)
            mujoco.mj_step2(model, data)
            if self._is_exact():
                return
            mujoco.mj_setState(model, data, self._state, _STATE)
            mujoco.mj_step1(model, data)

        self._solve_under_previous_controls(model)
        mujoco.mj_step2(model, data)
        self._was_exact = self._is_exact()

    def _solve_under_previous_controls(self, model: mujoco.MjModel) -> None:
        """Leave the solver's warm start as robosuite's two extra passes do."""
        controls = self._controls.copy()
        self._controls[:] = self._previous_controls
        mujoco.mj_forwardSkip(model, self._data, mujoco.mjtStage.mjSTAGE_VEL, skipsensor=True)
        mujoco.mj_fwdConstraint(model, self._data)
        self._controls[:] = controls

    def _is_exact(self) -> bool:
        return self._iterations[0] == 1 and self._gradients[0] < _EXACT_GRADIENT
