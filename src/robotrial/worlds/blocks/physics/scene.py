"""The MuJoCo model of a scene: built once per number of cubes, then fitted to each episode."""

from copy import copy
from functools import cache
from importlib.resources import files

import mujoco
import numpy as np

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.precision import unit
from robotrial.worlds.blocks.physics.indices import ARM, ROBOT_JOINTS
from robotrial.worlds.blocks.workcell import ARM_JOINTS, Gains

SUBSTEPS = 8
"""How many steps of the physics make one control step."""
DENSITY = 1000.0
"""The density of the cubes, in kg/m³."""

EPISODE_FIELDS = (
    "geom_size",
    "geom_rbound",
    "geom_aabb",
    "geom_friction",
    "body_mass",
    "body_subtreemass",
    "body_inertia",
    "body_invweight0",
    "dof_invweight0",
    "actuator_gainprm",
    "actuator_biasprm",
    "actuator_forcerange",
)
"""The fields of the model that `fit` changes, directly or through `mj_setConst`."""

DRAWN_GROUP = 1
"""The group of the geoms that are only drawn."""
_COLLIDING_GROUP = 3

_TABLE_HALF_DEPTH_M = 0.05
"""Half the thickness of the table's collider: deeper than it looks, so that nothing is pressed through."""


def robot_spec() -> mujoco.MjSpec:
    """A new, editable description of the robot alone, with both its colliders and the parts that are only drawn."""
    xml = files(__package__).joinpath("robot.xml").read_text()
    return mujoco.MjSpec.from_string(xml)


def physics_model(count: int) -> mujoco.MjModel:
    """A new model with `count` cubes, which wait in the air far from the table."""
    return copy(_template(count))


@cache
def _template(count: int) -> mujoco.MjModel:
    return physics_spec(count).compile()


def physics_spec(count: int) -> mujoco.MjSpec:
    """A new, editable description of what `physics_model` compiles."""
    spec = robot_spec()
    drawn_geoms = [geom for geom in spec.geoms if geom.group == DRAWN_GROUP]
    drawn_links = [body for body in spec.bodies if "inner" in body.name]
    for part in (*drawn_geoms, *drawn_links):
        spec.delete(part)

    world = spec.worldbody
    world.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), pos=(0, 0, workcell.FLOOR), contype=0)

    table = world.add_body(name="table", mocap=True, pos=(*workcell.TABLE_CENTER, workcell.TABLE_TOP))
    table.add_geom(
        name="table",
        type=mujoco.mjtGeom.mjGEOM_BOX,
        size=(*workcell.TABLE_HALF_SIZE, _TABLE_HALF_DEPTH_M),
        pos=(0, 0, -_TABLE_HALF_DEPTH_M),
        contype=0,
        priority=1,
    )

    for index in range(count):
        cube = world.add_body(pos=(-5, index, 5))
        cube.add_freejoint()
        cube.add_geom(
            name=f"cube{index}", type=mujoco.mjtGeom.mjGEOM_BOX, size=(0.02, 0.02, 0.02), group=_COLLIDING_GROUP
        )
    return spec


def fit(model: mujoco.MjModel, scratch: mujoco.MjData, episode: BlocksEpisode) -> None:
    """Give a model of `physics_model` the episode's cubes, friction and gains. `scratch` is overwritten."""
    fit_cubes(model, episode)
    _fit_friction(model, episode)
    _fit_gains(model, episode.gains)
    mujoco.mj_setConst(model, scratch)


def cube_mass(episode: BlocksEpisode) -> float:
    """The mass of each of the episode's cubes, in kilograms."""
    return DENSITY * episode.edge**3 + episode.added_mass


def fit_cubes(model: mujoco.MjModel, episode: BlocksEpisode) -> None:
    """Give a model's cubes the episode's size and mass."""
    first_geom = model.geom("cube0").id  # The cubes are the model's last geoms and bodies.
    geoms = slice(first_geom, None)
    bodies = slice(model.geom_bodyid[first_geom], None)

    half_edge = episode.edge / 2
    model.geom_size[geoms] = half_edge
    model.geom_aabb[geoms, 3:] = half_edge
    model.geom_rbound[geoms] = half_edge * np.sqrt(3)
    model.bvh_aabb[model.body_bvhadr[bodies], 3:] = half_edge

    mass = cube_mass(episode)
    model.body_mass[bodies] = mass
    model.body_inertia[bodies] = mass * episode.edge**2 / 6


def _fit_friction(model: mujoco.MjModel, episode: BlocksEpisode) -> None:
    first_cube = model.geom("cube0").id
    sliding = _template(model.ngeom - first_cube).geom_friction[:, 0].copy()  # The model may have had another episode.
    sliding[first_cube:] = episode.block_friction
    # The table's value decides its contacts. PhysX, in which datasets are recorded, averages the two.
    sliding[model.geom("table").id] = (episode.block_friction + episode.table_friction) / 2
    model.geom_friction[:, 0] = episode.friction_scale * sliding


def _fit_gains(model: mujoco.MjModel, gains: Gains) -> None:
    """Make each actuator of the arm exert stiffness * (control - position) - damping * velocity."""
    model.actuator_gainprm[ARM, 0] = gains.stiffness
    model.actuator_biasprm[ARM, 1:3] = -np.transpose([gains.stiffness, gains.damping])
    model.actuator_forcerange[ARM] = np.outer(gains.effort_limit, (-1, 1))


def shapes(model: mujoco.MjModel, geom_size: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Measure the table and the cubes of one slot.

    Args:
        model: A model with the slot's geoms, which says where to find each.
        geom_size: (geoms, 3): the slot's own half sizes.
        table: (3,): the position of the slot's table body.

    Returns:
        The centre of the table's top (3,), and the lengths of the cubes' edges (cubes, 3).
    """
    collider = model.geom("table")
    half_depth = geom_size[collider.id, 2]
    table_top = table + collider.pos + (0, 0, half_depth)
    edges = 2 * geom_size[model.geom("cube0").id :]
    return table_top, edges


def start_positions(episode: BlocksEpisode) -> np.ndarray:
    """The `qpos` that an episode starts from."""
    gripper_joints = [episode.finger] * (ROBOT_JOINTS - ARM_JOINTS)
    poses = np.array([(*block.position, *unit(block.quaternion)) for block in episode.blocks])
    return np.concatenate([episode.joints, gripper_joints, poses.ravel()])
