"""Whether two objects touch. LIBERO's predicates ask in every step, and robosuite compares names for each contact."""

from typing import Any

import numpy as np
from robosuite.models.base import MujocoModel


class ContactCheck:
    """Gives the answers of an environment's `check_contact`, from the ids of the geoms."""

    def __init__(self, env: Any) -> None:
        self._env = env
        self._masks: dict[str, np.ndarray] = {}

    def __call__(self, geoms_1: Any, geoms_2: Any = None) -> bool:
        """Whether a geom of the first is in contact with one of the second."""
        if not isinstance(geoms_1, MujocoModel) or not isinstance(geoms_2, MujocoModel):
            return type(self._env).check_contact(self._env, geoms_1, geoms_2)

        pairs = self._env.sim.data.contact.geom
        is_of_first = self._mask(geoms_1)[pairs]
        is_of_second = self._mask(geoms_2)[pairs]
        return bool((is_of_first & is_of_second[:, ::-1]).any())

    def _mask(self, thing: Any) -> np.ndarray:
        """For each geom of the model, whether it is one with which an object can collide."""
        if thing.name not in self._masks:
            model = self._env.sim.model
            names = set(thing.contact_geoms)
            self._masks[thing.name] = np.array([model.geom_id2name(geom) in names for geom in range(model.ngeom)])
        return self._masks[thing.name]
