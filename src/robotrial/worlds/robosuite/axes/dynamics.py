"""The axes that change what the objects weigh, and how well they grip."""

from typing import TYPE_CHECKING, Any

import numpy as np

from robotrial.core.variation import Change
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
        from robotrial.worlds.robosuite.axes.slippery_contacts import SlipperyContacts  # It imports MuJoCo and Numba.

        scene.require_objects()
        rehearsal = scene.rehearsal()
        model = scene.model
        is_loose = np.isin(model.body_rootid[model.geom_bodyid], scene.objects)
        scene.contact_changes = SlipperyContacts(model, is_loose, 1 - change.level).applied
        rehearsal.check_rest(rehearsal.start, rehearsal.at_rest)
