"""The cubes and the table of a task's scene, as its configuration describes them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from robotrial.goals.domain import TABLES
from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks.workcell import Vector


@dataclass(frozen=True)
class Layout:
    blocks: tuple[str, ...]
    edge: float
    table_top: Vector
    table_half_size: Vector
    block_frictions: tuple[float, ...]
    """Those that the configuration states."""
    table_frictions: tuple[float, ...]


def read_layout(scene: Any) -> Layout:
    """`scene` is an `InteractiveSceneCfg`."""
    spawns = {name: item.spawn for name, item in vars(scene).items() if hasattr(item, "spawn")}
    blocks = tuple(name for name in spawns if name.startswith("block_"))
    table = next((name for name in TABLES if name in spawns), None)
    if not blocks or table is None:
        raise InputError(
            f"A PDDL goal needs cubes named block_* and a table in the task's scene, which has: {', '.join(spawns)}."
        )
    for name in (*blocks, table):
        if np.shape(getattr(spawns[name], "size", ())) != (3,):
            raise InputError(f"The size of {name} is not known, so no PDDL goal can be graded. Spawn a CuboidCfg.")
    edges = sorted({float(side) for name in blocks for side in spawns[name].size})
    if len(edges) > 1:
        raise InputError(f"The scene's blocks have sides of {edges} m. PDDL goals need cubes of one size.")
    placed, (length, width, height) = getattr(scene, table).init_state, spawns[table].size
    if any(placed.rot[:3]):
        raise InputError(f"The scene's {table} is turned. PDDL goals need its rot to be (0, 0, 0, 1).")
    top = (*placed.pos[:2], placed.pos[2] + height / 2)
    frictions = _frictions([spawns[name] for name in blocks]), _frictions([spawns[table]])
    return Layout(blocks, edges[0], top, (length / 2, width / 2), *frictions)


def _frictions(spawns: list[Any]) -> tuple[float, ...]:
    materials = [spawn.physics_material for spawn in spawns]
    parts = [part for item in materials for part in (item if isinstance(item, list) else [item])]
    return tuple(sorted({value for part in parts if (value := getattr(part, "static_friction", None)) is not None}))
