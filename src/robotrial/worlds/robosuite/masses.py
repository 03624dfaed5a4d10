"""MuJoCo's saved XML drops the compiler's `inertiagrouprange`, which gives mass to geoms that are only for show."""

from typing import Any
from xml.etree import ElementTree

import mujoco
import numpy as np

_ATTRIBUTE = "inertiagrouprange"
CHANGED = (
    "The saved XML has changed the masses: it lacks the compiler's inertiagrouprange, so visual geoms weigh too. "
    "They were left so, as the stock restore leaves them. --repair-masses undoes it, which changes the benchmark."
)
REPAIRED = "The masses that the saved XML had changed were repaired. These scores are not those of the stock restore."


def repaired(env: Any, xml: str) -> str | None:
    """The XML with the attribute that the task's own model has, or `None` if it has not lost it."""
    root, path = ElementTree.fromstring(xml), f"compiler[@{_ATTRIBUTE}]"
    source = env.model.root.find(path)
    if source is None or root.find(path) is not None:
        return None
    root.insert(0, ElementTree.Element("compiler", {_ATTRIBUTE: source.get(_ATTRIBUTE)}))
    return ElementTree.tostring(root, encoding="unicode")


def differ(env: Any, xml: str) -> bool:
    """Whether this XML gives other masses than the loaded model has."""
    return not np.allclose(mujoco.MjModel.from_xml_string(xml).body_mass, env.sim.model.body_mass, rtol=1e-3)
