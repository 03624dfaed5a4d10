"""The cubes and the table of a task's scene, as its configuration describes them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from robotrial.goals.domain import TABLES
from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks.workcell import Vector


@dataclass(frozen=True)
class Layout:
    """What grading a PDDL goal, and checking a recorded start, need to know of a scene. Lengths are in metres."""

    blocks: tuple[str, ...]
    """The names of the cubes."""
    edge: float
    """The side of every cube."""
    table_top: Vector
    """The x, y and z of the centre of the table's surface."""
    table_half_size: Vector
    """Half the table's size along x and y."""
    block_frictions: tuple[float, ...]
    """The distinct static frictions that the configuration states for the cubes."""
    table_frictions: tuple[float, ...]
    """The distinct static frictions that it states for the table."""


def read_layout(scene: Any) -> Layout:
    """Find the cubes and the table in an `InteractiveSceneCfg`.

    Raises:
        InputError: Unless it has cubes of one size that are named block_*, and a cuboid table that is not turned.
    """
    spawns = {name: asset.spawn for name, asset in vars(scene).items() if hasattr(asset, "spawn")}
    blocks = tuple(name for name in spawns if name.startswith("block_"))
    table = next((name for name in TABLES if name in spawns), None)
    if not blocks or table is None:
        raise InputError(
            f"A PDDL goal needs cubes named block_* and a table in the task's scene, which has: {', '.join(spawns)}."
        )
    for name in (*blocks, table):
        size = getattr(spawns[name], "size", ())
        if np.shape(size) != (3,):
            raise InputError(f"The size of {name} is not known, so no PDDL goal can be graded. Spawn a CuboidCfg.")

    block_spawns = [spawns[name] for name in blocks]
    edge = _common_edge(block_spawns)

    table_pose = getattr(scene, table).init_state
    if any(table_pose.rot[:3]):
        raise InputError(f"The scene's {table} is turned. PDDL goals need its rot to be (0, 0, 0, 1).")
    x, y, z = table_pose.pos
    length, width, height = spawns[table].size

    return Layout(
        blocks=blocks,
        edge=edge,
        table_top=(x, y, z + height / 2),
        table_half_size=(length / 2, width / 2),
        block_frictions=_frictions(block_spawns),
        table_frictions=_frictions([spawns[table]]),
    )


def _common_edge(spawns: list[Any]) -> float:
    """The one length that all sides of all these cuboids have."""
    sides: set[float] = set()
    for spawn in spawns:
        sides.update(float(side) for side in spawn.size)
    if len(sides) > 1:
        raise InputError(f"The scene's blocks have sides of {sorted(sides)} m. PDDL goals need cubes of one size.")
    return sides.pop()


def _frictions(spawns: list[Any]) -> tuple[float, ...]:
    """The distinct static frictions of these spawns. Each has one material, a list of them, or none."""
    materials = []
    for spawn in spawns:
        if isinstance(spawn.physics_material, list):
            materials += spawn.physics_material
        else:
            materials.append(spawn.physics_material)

    frictions = [getattr(material, "static_friction", None) for material in materials]
    return tuple(sorted({friction for friction in frictions if friction is not None}))
