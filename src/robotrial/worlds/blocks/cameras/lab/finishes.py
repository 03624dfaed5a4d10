"""How glossy the parts of the lab are, and the adding of meshes."""

import mujoco

from robotrial.worlds.blocks.cameras.lab.shapes import Mesh
from robotrial.worlds.blocks.cameras.scenery import add_material
from robotrial.worlds.blocks.physics.scene import DRAWN_GROUP
from robotrial.worlds.blocks.workcell import Vector

GLOSSY = "glossy"
SATIN = "satin"
MATTE = "matte"
_HIGHLIGHTS = {GLOSSY: (0.7, 0.6), SATIN: (0.45, 0.09), MATTE: (0, 0)}
"""The strength and the sharpness of each finish's highlights."""


def add_finishes(spec: mujoco.MjSpec) -> None:
    """Add a material for each finish."""
    for name, (specular, shininess) in _HIGHLIGHTS.items():
        material = add_material(spec, name)
        material.specular = specular
        material.shininess = shininess


def add_mesh(spec: mujoco.MjSpec, name: str, mesh: Mesh) -> None:
    """Add a mesh that `add_shell` can then place."""
    spec.add_mesh(
        name=name,
        uservert=mesh.vertices.ravel().tolist(),
        usernormal=mesh.normals.ravel().tolist(),
        userface=mesh.faces.ravel().tolist(),
    )


def add_shell(body: mujoco.MjsBody, mesh: str, color: Vector, finish: str) -> mujoco.MjsGeom:
    """Add a geom of this mesh that is only drawn."""
    return body.add_geom(
        type=mujoco.mjtGeom.mjGEOM_MESH,
        meshname=mesh,
        rgba=(*color, 1),
        material=finish,
        group=DRAWN_GROUP,
        contype=0,
        conaffinity=0,
    )
