"""The MuJoCo model of a scene: built once per number of cubes, then fitted to each episode."""

from copy import copy
from functools import cache
from importlib.resources import files

import mujoco
import numpy as np

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.precision import unit

SUBSTEPS = 8
ROBOT_JOINTS = 11
"""Seven of the arm, then the finger joint and the three that follow it. The cubes come after them."""
DENSITY = 1000.0

EPISODE_FIELDS = (
    *("geom_size", "geom_rbound", "geom_aabb", "geom_friction"),
    *("body_mass", "body_subtreemass", "body_inertia", "body_invweight0", "dof_invweight0"),
    *("actuator_gainprm", "actuator_biasprm", "actuator_forcerange"),
)
"""The fields of the model that `fit` changes, directly or through `mj_setConst`."""

_TABLE_DEPTH = 0.05
"""Half the thickness of the table's collider: deeper than it looks, so that nothing is pressed through."""


def robot_spec() -> mujoco.MjSpec:
    return mujoco.MjSpec.from_string(files(__package__).joinpath("robot.xml").read_text())


def physics_model(count: int) -> mujoco.MjModel:
    """A new model with `count` cubes, which wait in the air far from the table."""
    return copy(_template(count))


@cache
def _template(count: int) -> mujoco.MjModel:
    spec = robot_spec()
    for part in (*(g for g in spec.geoms if g.group == 1), *(b for b in spec.bodies if "inner" in b.name)):
        spec.delete(part)
    box, world = mujoco.mjtGeom.mjGEOM_BOX, spec.worldbody
    world.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), pos=(0, 0, workcell.FLOOR), contype=0)
    table = world.add_body(name="table", mocap=True, pos=(*workcell.TABLE_CENTER, workcell.TABLE_TOP))
    table_size = (*workcell.TABLE_HALF_SIZE, _TABLE_DEPTH)
    table.add_geom(name="table", type=box, size=table_size, pos=(0, 0, -_TABLE_DEPTH), contype=0, priority=1)
    for index in range(count):
        cube = world.add_body(pos=(-5, index, 5))
        cube.add_freejoint()
        cube.add_geom(name=f"cube{index}", type=box, size=(0.02, 0.02, 0.02), group=3)
    return spec.compile()


def fit(model: mujoco.MjModel, scratch: mujoco.MjData, episode: BlocksEpisode) -> None:
    """Give a physics model the episode's cubes, friction and gains."""
    first, half = model.geom("cube0").id, episode.edge / 2
    geoms, bodies = slice(first, None), slice(model.geom_bodyid[first], None)
    model.geom_size[geoms] = model.geom_aabb[geoms, 3:] = half
    model.geom_rbound[geoms] = half * np.sqrt(3)
    model.bvh_aabb[model.body_bvhadr[bodies], 3:] = half
    model.body_mass[bodies] = mass = DENSITY * episode.edge**3
    model.body_inertia[bodies] = mass * episode.edge**2 / 6
    model.geom_friction[geoms, 0] = episode.block_friction
    # The table's value decides its contacts. PhysX, in which datasets are recorded, averages the two.
    model.geom("table").friction[0] = (episode.block_friction + episode.table_friction) / 2
    gains = episode.gains
    model.actuator_gainprm[:7, 0] = gains.stiffness
    model.actuator_biasprm[:7, 1:3] = -np.transpose([gains.stiffness, gains.damping])
    model.actuator_forcerange[:7] = np.outer(gains.effort_limit, (-1, 1))
    mujoco.mj_setConst(model, scratch)


def shapes(model: mujoco.MjModel, geom_size: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre of the table's top and the cubes' edge lengths, from one world's sizes and place of the table."""
    collider = model.geom("table")
    return table + collider.pos + (0, 0, geom_size[collider.id, 2]), 2 * geom_size[model.geom("cube0").id :]


def start_positions(episode: BlocksEpisode) -> np.ndarray:
    """The episode's `qpos`."""
    poses = np.array([(*block.position, *unit(block.quaternion)) for block in episode.blocks])
    return np.concatenate([episode.joints, [episode.finger] * (ROBOT_JOINTS - 7), poses.ravel()])
