"""Detecting and repairing the masses that saving a model changes.

MuJoCo's saved XML drops the compiler's `inertiagrouprange`. Without it, geoms that are only for show have mass too.
"""

from typing import Any
from xml.etree import ElementTree

import numpy as np

CHANGED = (
    "The saved XML has changed the masses: it lacks the compiler's inertiagrouprange, so visual geoms weigh too. "
    "They were left so, as the stock restore leaves them. --repair-masses undoes it, which changes the benchmark."
)
REPAIRED = "The masses that the saved XML had changed were repaired. These scores are not those of the stock restore."

_ATTRIBUTE = "inertiagrouprange"
_COMPILER_WITH_ATTRIBUTE = f"compiler[@{_ATTRIBUTE}]"


def repaired(env: Any, xml: str) -> str | None:
    """A saved `xml` with the `inertiagrouprange` of the task's own model, or `None` if it has not lost that."""
    root = ElementTree.fromstring(xml)
    task_compiler = env.model.root.find(_COMPILER_WITH_ATTRIBUTE)
    saved_compiler = root.find(_COMPILER_WITH_ATTRIBUTE)
    if task_compiler is None or saved_compiler is not None:
        return None

    compiler = ElementTree.Element("compiler", {_ATTRIBUTE: task_compiler.get(_ATTRIBUTE)})
    root.insert(0, compiler)
    return ElementTree.tostring(root, encoding="unicode")


def differ(env: Any, xml: str) -> bool:
    """Whether `xml` gives the bodies other masses than the environment's loaded model does."""
    from robotrial.worlds.robosuite.models import compile_for_physics

    xml_masses = compile_for_physics(xml).body_mass
    return not np.allclose(xml_masses, env.sim.model.body_mass, rtol=1e-3)
