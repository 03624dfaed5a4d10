"""One compiled model for all environments of a LIBERO task, each of which sees its own changes to it."""

from collections.abc import Iterator
from contextlib import contextmanager

import mujoco
import numpy as np

from robotrial.worlds.robosuite.axes.dynamics import MASS_FIELDS
from robotrial.worlds.robosuite.models import Model, Sim, compile_for_physics
from robotrial.worlds.robosuite.renderer import renderer_of

OWN_FIELDS = ("body_pos", "body_quat", "site_rgba", *MASS_FIELDS)
"""All that a trial writes into a model: the fixtures' places, sites such as a stove's glow, and varied masses."""


class SharedModel:
    """A compiled model that holds the `OWN_FIELDS` of the sim which has used it last."""

    def __init__(self, xml: str) -> None:
        self._model = compile_for_physics(xml)
        self.renderer = renderer_of(xml, self._model)
        self._wrapper = Model(self._model, xml)

        self._fields = [getattr(self._model, name) for name in OWN_FIELDS]
        self._as_compiled = [field.copy() for field in self._fields]
        self._last_user = [field.copy() for field in self._fields]

    def new_sim(self) -> Sim:
        """A sim that starts as one with a newly compiled model would."""
        own_values = [values.copy() for values in self._as_compiled]
        return Sim(_Share(self, self._wrapper, own_values), self.renderer)

    @contextmanager
    def without_contacts(self) -> Iterator[None]:
        """Ignore contacts for a while. Until they are placed, objects lie within each other, which is slow to solve."""
        options = self._model.opt
        flags = options.disableflags
        options.disableflags = flags | int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
        try:
            yield
        finally:
            options.disableflags = flags

    def holding(self, own_values: list[np.ndarray]) -> mujoco.MjModel:
        """The model with a sim's values in place. Those of the last user are first put back into its own arrays."""
        if own_values is not self._last_user:
            for field, previous, wanted in zip(self._fields, self._last_user, own_values, strict=True):
                previous[:] = field
                field[:] = wanted
            self._last_user = own_values
        return self._model


class _Share(Model):
    """robosuite's wrapper of a model, for one sim. Each access through it puts that sim's own values in place."""

    def __init__(self, shared: SharedModel, wrapper: Model, own_values: list[np.ndarray]) -> None:
        self.__dict__.update(vars(wrapper))  # The tables of names.
        self._shared = shared
        self._own_values = own_values

    @property
    def _model(self) -> mujoco.MjModel:
        return self._shared.holding(self._own_values)

    def __del__(self) -> None:
        """The model is not this wrapper's to delete."""
