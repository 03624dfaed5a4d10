"""Compiling a scene's XML. Physics needs no textures, and they take most of a model's time and memory."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
from unittest.mock import patch
from xml.etree import ElementTree

import mujoco
import numpy as np
from robosuite.utils import binding_utils

from robotrial.worlds.robosuite.renderer import Renderer, compile_xml, renderer_of

_BLANK_TEXTURE = {"builtin": "flat", "width": "1", "height": "1"}
_PARTS = ("body_", "jnt_", "dof_", "geom_", "site_", "cam_", "light_", "mat_", "eq_", "tendon_", "actuator_")
"""The arrays of a model that a task may change after compiling it have these prefixes."""


class Model(binding_utils.MjModel):
    """robosuite's wrapper of a model that lacks the textures of its `xml`."""

    def __init__(self, model: mujoco.MjModel, xml: str) -> None:
        super().__init__(model)
        self._xml = xml

    def get_xml(self) -> str:
        """The model as it is now, with its textures. MuJoCo can save only the one that it has loaded last."""
        textured = mujoco.MjModel.from_xml_string(self._xml)
        for name in dir(textured):
            values = getattr(self._model, name)
            if name.startswith(_PARTS) and isinstance(values, np.ndarray):
                getattr(textured, name)[:] = values
        return binding_utils.MjModel(textured).get_xml()


class Sim(binding_utils.MjSim):
    """robosuite's pair of a model and its data, for a model that lacks its textures.

    Attributes:
        renderer: Draws the model with its real textures.
    """

    def __init__(self, model: Model, renderer: Renderer) -> None:
        self.model = model
        self.data = binding_utils.MjData(model)
        self.renderer = renderer
        self._render_context_offscreen = None

    @classmethod
    def from_xml_string(cls, xml: str) -> "Sim":
        """Compile `xml`."""
        model = compile_for_physics(xml)
        return cls(Model(model, xml), renderer_of(xml, model))

    def free(self) -> None:
        """Let go of the model and its data. robosuite's own method also collects all garbage, which is slow."""
        del self.model
        del self.data


def compile_for_physics(xml: str) -> mujoco.MjModel:
    """The model of `xml`, with a single pixel in place of each texture's file. All ids stay as they are."""
    root = ElementTree.fromstring(xml)
    for texture in root.iterfind("asset/texture[@file][@name]"):
        is_plain = "nchannel" not in texture.attrib
        if is_plain and Path(texture.attrib["file"]).is_file():  # MuJoCo is left to report one that is missing.
            identity = {key: value for key, value in texture.items() if key in ("name", "type")}
            texture.attrib = identity | _BLANK_TEXTURE
    return compile_xml(ElementTree.tostring(root, encoding="unicode"))


def compiling_with(make_sim: Callable[[str], Sim] = Sim.from_xml_string) -> AbstractContextManager[Any]:
    """A context in which robosuite's environments get their sims from `make_sim`, which takes the XML."""
    return patch.object(binding_utils.MjSim, "from_xml_string", make_sim)
