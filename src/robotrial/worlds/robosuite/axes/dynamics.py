"""The axes that change what the objects weigh, and how well they grip."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from robotrial.core.variation import Change, InvalidSceneError
from robotrial.variations import scene as shared
from robotrial.worlds.robosuite.axes.base import BuiltSceneAxis

if TYPE_CHECKING:
    from robotrial.worlds.robosuite.axes.built_scene import BuiltScene

MASS_FIELDS = (
    *("body_mass", "body_inertia", "body_subtreemass", "body_invweight0"),
    *("dof_armature", "dof_M0", "dof_invweight0"),
)
"""The arrays of a model that the axis `mass` writes."""


class ObjectMass(BuiltSceneAxis, shared.ObjectMass):
    """Makes each loose object denser. Its centre of mass stays where it is."""

    def apply(self, scene: "BuiltScene", change: Change) -> None:
        """Add the level to the mass of each object."""
        scene.require_objects()
        rehearsal = scene.rehearsal()
        model = scene.model
        masses = {}
        for body in scene.objects:
            _scale_mass(model, body, 1 + change.level / model.body_subtreemass[body])
            masses[scene.name_of(body)] = float(model.body_subtreemass[body])

        rehearsal.check_rest(rehearsal.start, rehearsal.at_rest)
        change.drawn["masses_kg"] = masses


def _scale_mass(model: Any, root: int, factor: float) -> None:
    """Scale all inertia of a loose object, and the constants that MuJoCo derives from it.

    `mj_setConst` would also derive the scene's extent anew, which changes the images.
    """
    bodies = model.body_rootid == root
    dofs = bodies[model.dof_bodyid]
    model.body_subtreemass[0] += (factor - 1) * model.body_subtreemass[root]
    for values in (model.body_mass, model.body_inertia, model.body_subtreemass):
        values[bodies] *= factor
    for values in (model.dof_armature, model.dof_M0):
        values[dofs] *= factor
    model.body_invweight0[bodies] /= factor
    model.dof_invweight0[dofs] /= factor


class ObjectFriction(BuiltSceneAxis, shared.ObjectFriction):
    """Makes the loose objects slippery. The fingers keep their grip on handles and knobs."""

    def apply(self, scene: "BuiltScene", change: Change) -> None:
        """Scale the friction of each contact that a loose object has."""
        scene.require_objects()
        rehearsal = scene.rehearsal()
        scene.contact_changes = _SlipperyContacts(scene, 1 - change.level).applied
        rehearsal.check_rest(rehearsal.start, rehearsal.at_rest)


class _SlipperyContacts:
    """Scales the friction of contacts in each physics step, after MuJoCo has found them and before it solves them.

    No values in the model have this effect. A contact takes the greater friction of its two geoms, and a geom's
    priority would bring its stiffness along. In an elliptic cone, all else of a contact depends only on the ratios of
    its friction coefficients, so it stays right.
    """

    def __init__(self, scene: "BuiltScene", factor: float) -> None:
        import mujoco

        model = scene.model
        if model.opt.cone != mujoco.mjtCone.mjCONE_ELLIPTIC:
            raise InvalidSceneError("Friction can be varied only with elliptic cones, which are robosuite's default.")
        is_loose = np.isin(model.body_rootid[model.geom_bodyid], scene.objects)
        self._model = model
        self._geom_factors = np.where(is_loose, max(factor, mujoco.mjMINMU), 1.0)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """A context in which MuJoCo's physics steps have the scaled friction."""
        import mujoco

        previous = mujoco.get_mjcb_passive()
        mujoco.set_mjcb_passive(self._scale)  # MuJoCo calls it once for each time that it finds the contacts.
        try:
            yield
        finally:
            mujoco.set_mjcb_passive(previous)

    def _scale(self, model: Any, data: Any) -> None:
        if model is not self._model:  # A policy may use MuJoCo in another thread of this process.
            return
        contacts = data.contact
        factors = np.minimum(self._geom_factors[contacts.geom1], self._geom_factors[contacts.geom2])
        contacts.friction[:] *= factors[:, None]
        contacts.mu[:] *= factors
