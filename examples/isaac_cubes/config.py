"""The scene: a gripper, three cubes, a camera, and a table where ToyBlocks has it."""

from pathlib import Path

import isaaclab.sim as sim_utils
from gymnasium.spaces import Box
from isaaclab.actuators import ImplicitActuatorCfg
from isaaclab.assets import ArticulationCfg, AssetBaseCfg, RigidObjectCfg
from isaaclab.envs import DirectRLEnvCfg
from isaaclab.scene import InteractiveSceneCfg
from isaaclab.sensors import CameraCfg
from isaaclab.sim.spawners.materials import UsdPhysicsRigidBodyMaterialCfg
from isaaclab.utils import configclass
from isaaclab_newton.physics import MJWarpSolverCfg, NewtonCfg
from isaaclab_newton.renderers import NewtonWarpRendererCfg

EDGE = 0.04
"""The edge of a cube, in metres."""
TABLE_TOP = (0.4888, 0.0, 0.01)
"""The centre of the table's surface, in metres."""

_TABLE_SIZE = (0.6, 0.8, 0.1)
_TABLE_CENTRE = (TABLE_TOP[0], TABLE_TOP[1], TABLE_TOP[2] - _TABLE_SIZE[2] / 2)
_CUBE_MASS_KG = 0.05
_SOLVER = MJWarpSolverCfg(
    integrator="euler",  # Contacts do not see implicit damping, so a held cube would slip when the gantry accelerates.
    cone="elliptic",
    impratio=10.0,
    nconmax=48,
    njmax=160,
    use_mujoco_contacts=False,  # With these, two boxes touch in one point, and a tower falls.
)


def _box(size: tuple[float, ...], color: tuple[float, ...], **properties: object) -> sim_utils.CuboidCfg:
    """Describe a coloured box that collides. Without further `properties`, it is fixed in place."""
    return sim_utils.CuboidCfg(
        size=size,
        collision_props=sim_utils.UsdPhysicsCollisionCfg(),
        physics_material=UsdPhysicsRigidBodyMaterialCfg(static_friction=0.4, dynamic_friction=0.4),
        visual_material=sim_utils.PreviewSurfaceCfg(diffuse_color=color),
        **properties,
    )


def _cube(name: str, color: tuple[float, ...], y: float) -> RigidObjectCfg:
    """Describe a free cube that rests on the table at this y."""
    spawn = _box(
        (EDGE, EDGE, EDGE),
        color,
        rigid_props=sim_utils.UsdPhysicsRigidBodyCfg(),
        mass_props=sim_utils.MassCfg(mass=_CUBE_MASS_KG),
    )
    position = (TABLE_TOP[0], y, TABLE_TOP[2] + EDGE / 2)
    return RigidObjectCfg(
        prim_path=f"{{ENV_REGEX_NS}}/{name}",
        spawn=spawn,
        init_state=RigidObjectCfg.InitialStateCfg(pos=position),
    )


@configclass
class SceneCfg(InteractiveSceneCfg):
    """What each environment holds. The cubes' names are those that a PDDL goal uses."""

    table = AssetBaseCfg(
        prim_path="{ENV_REGEX_NS}/Table",
        spawn=_box(_TABLE_SIZE, color=(0.7, 0.65, 0.55)),
        init_state=AssetBaseCfg.InitialStateCfg(pos=_TABLE_CENTRE),
    )
    robot = ArticulationCfg(
        prim_path="{ENV_REGEX_NS}/Gripper",
        spawn=sim_utils.UsdFileCfg(usd_path=str(Path(__file__).with_name("gripper.usda"))),
        init_state=ArticulationCfg.InitialStateCfg(joint_pos={"x": 0.49, "z": 0.18}),
        actuators={
            "gantry": ImplicitActuatorCfg(
                joint_names_expr=["x", "y", "z"], stiffness=10000.0, damping=550.0, armature=10.0
            ),
            "wrist": ImplicitActuatorCfg(joint_names_expr=["yaw"], stiffness=20.0, damping=0.8, armature=0.01),
            "fingers": ImplicitActuatorCfg(
                joint_names_expr=["left", "right"], stiffness=400.0, damping=15.0, armature=0.1
            ),
        },
    )
    block_red = _cube("Red", (0.9, 0.05, 0.05), -0.14)
    block_green = _cube("Green", (0.05, 0.7, 0.05), 0.0)
    block_blue = _cube("Blue", (0.05, 0.1, 0.9), 0.14)
    front_camera = CameraCfg(
        prim_path="{ENV_REGEX_NS}/Camera",
        offset=CameraCfg.OffsetCfg(pos=(1.05, 0.0, 0.45), rot=(-0.3007058, 0.0, 0.953717, 0.0), convention="world"),
        spawn=sim_utils.PinholeCameraCfg(focal_length=22.0),
        data_types=["rgb", "distance_to_image_plane"],
        width=256,
        height=192,
        renderer_cfg=NewtonWarpRendererCfg(),
    )


@configclass
class StackCubesCfg(DirectRLEnvCfg):
    """The task: its goal, its time limit, its spaces and its physics, at 20 control steps a second."""

    pddl_goal = "(and (on_table block_red) (on block_green block_red) (on block_blue block_green))"
    episode_length_s = 8.0
    decimation = 5
    action_space = Box(-1.0, 1.0, (5,))
    observation_space = 11
    scene = SceneCfg(num_envs=8, env_spacing=2.0)
    sim = sim_utils.SimulationCfg(dt=0.01, render_interval=decimation, physics=NewtonCfg(solver_cfg=_SOLVER))
