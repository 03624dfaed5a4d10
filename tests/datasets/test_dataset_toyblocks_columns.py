"""ToyBlocks' columns in our datasets, each on a trial whose answer is known, or that the simulator itself can tell."""

import json
from dataclasses import replace
from itertools import groupby

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.blocks import play, sampled, scene, started
from support.recordings import read_columns, record

from robotrial.core.actor import Actor, Chunk
from robotrial.runner.config import RunConfig
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.gain_modes import DEFAULT_GAINS, TwoModeEpisode
from robotrial.worlds.blocks.physics import scene as physics_scene
from robotrial.worlds.blocks.physics.control import ABSOLUTE
from robotrial.worlds.blocks.physics.wrench import _turns_between
from robotrial.worlds.blocks.task import BlocksTask

pytestmark = pytest.mark.xdist_group("toyblocks_columns")

STATE = "observation.state."
HOME = np.array(workcell.HOME)
STACK = scene("(on block_red block_blue)", red=(0.5, 0.1), blue=(0.55, -0.1))
CUBE_WEIGHT_N = 1000 * 0.04**3 * 9.81


class Scripted(Actor):
    def __init__(self, actions, control_mode=ABSOLUTE):
        self.control_mode = control_mode
        self._actions = np.array(actions, dtype=float)

    def act(self, world, turn):
        return Chunk(self._actions[:, None])


def recorded(folder, episode, actions=None, control_mode=ABSOLUTE):
    """The columns of one trial, which plays these actions or else the oracle."""
    if actions is None:
        trials = play([episode])
    else:
        trials = play([episode], Scripted(actions, control_mode), episode_length_s=len(actions) / 25, collision="off")
    record(folder, [episode], trials, with_gripper_gains=True)
    return read_columns(folder)


@pytest.fixture(scope="module")
def stacked(tmp_path_factory):
    return recorded(tmp_path_factory.mktemp("stacked"), STACK)


def runs_of(texts):
    return [text for text, _ in groupby(texts)]


def test_a_turn_of_the_first_joint_turns_the_hand_about_the_vertical(tmp_path):
    rows = recorded(tmp_path, STACK, [[*(HOME + np.eye(7)[0] / 10), 1]] * 40)
    reach, _, height = rows[STATE + "ee_position"][0, :3]
    target = np.array([reach * np.cos(0.1), reach * np.sin(0.1), height])
    assert rows["action.ee_target"][0, :3] == pytest.approx(target, abs=1e-6)
    turn = [np.cos(0.05), 0, 0, np.sin(0.05)]
    assert rows["action.relative_ee_target"][0] == pytest.approx([*(target - (reach, 0, height)), *turn], abs=1e-6)
    assert rows["action.relative_ee_target"][-1] == pytest.approx([0, 0, 0, 1, 0, 0, 0], abs=1e-3)

    arrived = Rotation.from_euler("xyz", rows[STATE + "ee_position"][-1, 3:])
    assert (arrived * workcell.rotation(rows["action.ee_target"][0, 3:]).inv()).magnitude() < 1e-3

    # The changes are those that followed each action, so they add up to the whole motion.
    assert rows["action.joint_position"][:-1].sum(axis=0) == pytest.approx([0.1, 0, 0, 0, 0, 0, 0], abs=1e-3)
    moved = [*(target - (reach, 0, height)), 0, 0, 0.1]
    assert rows["action.ee_position"][:-1].sum(axis=0) == pytest.approx(moved, abs=1e-3)
    assert rows["action.joint_position"][0, 0] == pytest.approx(rows[STATE + "joint_position"][1, 0])
    for name in ("action.joint_position", "action.ee_position"):
        assert np.array_equal(rows[name][-1], rows[name][-2])


def test_the_policys_own_action_is_kept_beside_its_targets(tmp_path):
    actions = [[0.5, 0, 0, 0, 0, 0, 3, -0.25], [0, 0, 0, 0, 0, 0, 0, 0.75]]
    rows = recorded(tmp_path, STACK, actions, "arm_relative_joint_gripper_binary")
    assert rows["action.policy"].tolist() == [*actions, actions[1]]
    assert rows["action.relative_joint_target"][0] == pytest.approx([0.1, 0, 0, 0, 0, 0, 0.2], abs=1e-6)
    assert rows["action.gripper_raw"] == pytest.approx([0.72, 0, 0])


def test_toyblocks_results_choose_the_gains_of_all_joints():
    for is_chosen, width in {False: 7, True: 13}.items():
        columns = BlocksTask(RunConfig(problem="stack2", toyblocks_results=is_chosen)).columns()
        assert len(columns.names()[STATE + "current_stiffness"]) == width


def test_gains_are_those_of_13_joints(stacked):
    assert stacked[STATE + "current_stiffness"][0].tolist() == [300, 300, 300, 300, 150, 100, 50, 100, 0, 0, 0, 0, 0]

    model = physics_scene.robot_spec().compile()
    assert model.njnt == 13
    finger = model.actuator(7)
    assert stacked[STATE + "current_damping"][0, 7:].tolist() == model.dof_damping[7:].tolist()
    assert stacked[STATE + "current_effort_limit"][0, 7:].tolist() == [finger.forcerange[1], 0, 0, 0, 0, 0]
    fastest = np.diff(stacked[STATE + "gripper_position"]).max() * 25
    assert stacked[STATE + "current_velocity_limit"][0, 7:] == pytest.approx([fastest] * 6, rel=0.02)


@pytest.mark.parametrize("switches", [False, True])
def test_accelerations_and_torques_are_the_step_metrics(tmp_path, switches):
    episode = TwoModeEpisode(**vars(STACK), pd_mode=1, other_gains=DEFAULT_GAINS[0])
    random = np.random.default_rng(0)
    actions = np.column_stack([HOME + random.normal(size=(12, 7)) / 2, random.normal(size=12), np.ones(12)])
    if switches:  # Targets within reach of a step, as the steps of a switch are not recorded.
        actions[:, :7] = HOME + random.normal(size=(12, 7)) / 50
        actions[6:, 8] = 0
    rows = recorded(tmp_path, episode, actions)

    world, slots = started([episode])
    for row in range(len(actions) + 1):
        stats = world.evaluate().stats
        torques = [value[0] for name, value in stats.items() if name.startswith("joint_effort/")]
        accelerations = [value[0] for name, value in stats.items() if name.startswith("joint_accel/")]
        assert rows[STATE + "current_torque"][row] == pytest.approx([*torques, 0, 0, 0, 0, 0], abs=1e-3)
        assert rows[STATE + "joint_effort"][row] == pytest.approx(torques[:7], abs=1e-3)
        if not (switches and row == 7):  # There the column also spans the steps that the switch took.
            assert rows[STATE + "joint_acceleration"][row] == pytest.approx(accelerations[:7], abs=1e-3)
        if row < len(actions):
            world.step(slots, actions[None, row])
    assert np.abs(rows[STATE + "joint_effort"]).max() > 0.5


def test_the_wrist_bears_nothing_but_the_cube_that_it_holds(tmp_path, stacked):
    assert stacked[STATE + "wrench"][0] == pytest.approx(np.zeros(6), abs=1e-4)

    highest = stacked[STATE + "object_pose.block_red"][:, 2].argmax()
    rows = recorded(tmp_path, STACK, [*stacked["action"][:highest], *[stacked["action"][highest]] * 40])
    # The link's z points down, and the arm pulls it up.
    assert rows[STATE + "wrench"][-1] == pytest.approx([0, 0, -CUBE_WEIGHT_N, 0, 0, 0], abs=0.01)


def test_a_cube_turns_between_rows_as_scipy_says():
    starts, ends = np.random.default_rng(0).normal(size=(2, 50, 4))
    expected = (workcell.rotation(starts).inv() * workcell.rotation(ends)).as_rotvec()
    assert _turns_between(starts, ends) == pytest.approx(expected)


def test_the_wrench_is_what_a_sensor_reads_in_the_simulation(tmp_path, stacked):
    """The oracle stacks a cube, and the hand then presses down on the tower. The sensor knows every velocity."""
    release = np.flatnonzero(stacked["action.gripper_position"])[-1]
    pressing = stacked["action"][release] + np.eye(8)[1] / 20
    actions = np.array([*stacked["action"][:release], *[pressing] * 15], dtype=float)
    wrenches = recorded(tmp_path, STACK, actions)[STATE + "wrench"][1:]

    spec = physics_scene.physics_spec(2)
    spec.body("panda_link7").add_site(name="wrist")
    spec.add_sensor(type=mujoco.mjtSensor.mjSENS_FORCE, objtype=mujoco.mjtObj.mjOBJ_SITE, objname="wrist")
    model = spec.compile()
    data = mujoco.MjData(model)
    physics_scene.fit(model, data, STACK)
    data.mocap_pos[0] = STACK.table_top
    hand_weight = model.body("panda_link7").subtreemass * model.opt.gravity

    world, slots = started([STACK])
    sensed = []
    for action in actions:
        world.step(slots, action[None])
        data.qpos[:] = world._physics.qpos[0]
        data.qvel[:] = world._physics.qvel[0]
        data.ctrl[:] = world._controller._controls[0]
        mujoco.mj_forward(model, data)
        sensed.append(data.sensordata + hand_weight @ data.site_xmat.reshape(3, 3))

    errors = np.linalg.norm(wrenches[:, :3] - sensed, axis=1)
    assert wrenches[-1, 2] > 10
    assert np.median(errors) < 0.02
    assert errors.max() < 0.1 * wrenches[-1, 2]


def test_a_pick_and_place_goes_through_toyblocks_phases(stacked):
    assert runs_of(stacked["action.low_level_action"]) == [
        *("grasp_traj", "gripper_close_traj", "grasp_delta_traj"),
        *("place_traj", "place_delta_traj", "gripper_open_traj", "lift_traj"),
    ]
    secondary = ["move_robot", "gripper_close", "move_robot", "gripper_open", "move_robot"]
    assert runs_of(stacked["goal.action_secondary"]) == secondary
    assert json.loads(stacked["action.low_level_args"][0]) == {"ll_action_name": "grasp_traj"}
    closing = stacked["action.low_level_action"] == "gripper_close_traj"
    assert closing.argmax() == stacked["action.gripper_position"].argmax()


def test_a_flip_has_toyblocks_phases_and_its_direction(tmp_path):
    rows = recorded(tmp_path, scene("(ori_of block_red o20)", red=(0.5, 0.0)))
    assert runs_of(rows["action.low_level_action"]) == ["reorient_start_traj", "reorient_traj", "reorient_retract_traj"]
    arguments = ["robot", "block_red", "left_flip", "o1", "o20", "workspace_table"]
    assert json.loads(rows["action.high_level_args"][0]) == arguments


def test_a_trial_without_commands_has_no_phase_and_no_point(tmp_path):
    rows = recorded(tmp_path, STACK, [[*HOME, -1]] * 2)
    for name in ("action.low_level_action", "action.low_level_args", "goal.action_secondary"):
        assert set(rows[name]) == {""}
    assert np.isnan(rows["goal.position"]).all()
    assert np.isposinf(rows["goal.position_gripper"]).all()


def test_each_action_has_the_facts_that_it_starts_from(tmp_path):
    places = {"red": (0.5, 0.1), "blue": (0.5, 0.1, 1), "green": (0.5, 0.035)}
    goal = "(and (on block_blue block_green) (on block_red block_blue) (not (on_left block_red block_green)))"
    rows = recorded(tmp_path / "moves", scene(goal, **places))
    first, second = (set(text.split("\n")) for text in runs_of(rows["high_level_state"]))
    turns = {f"(ori_of block_{name} o1)" for name in places}
    assert first == turns | {
        *("(on block_blue block_red)", "(on_table block_red workspace_table)"),
        *("(on_table block_green workspace_table)", "(clear block_blue)", "(clear block_green)", "(handempty robot)"),
    }
    assert {"(on block_blue block_green)", "(clear block_red)"} <= second - first

    beside = scene("(and (on_left block_red block_green) (on block_blue block_green))", **places)
    assert (
        "(on_left block_red block_green)" in recorded(tmp_path / "beside", beside, [[*HOME, 1]])["high_level_state"][0]
    )


def test_a_trial_that_starts_with_a_cube_in_the_hand_says_so(tmp_path, stacked):
    row = stacked[STATE + "object_pose.block_red"][:, 2].argmax()
    pose = stacked[STATE + "object_pose.block_red"][row].tolist()
    red = replace(STACK.blocks[0], position=tuple(pose[:3]), quaternion=tuple(pose[3:]))
    *joints, finger = stacked["observation.state"][row].tolist()
    holding = replace(STACK, blocks=(red, STACK.blocks[1]), joints=tuple(joints), finger=finger)
    facts = recorded(tmp_path, holding, [[*joints, -1]])["high_level_state"][0].split("\n")
    assert [fact for fact in facts if "block_red" in fact or "hand" in fact] == [
        "(holding robot block_red)",
        "(ori_of block_red o1)",
    ]


def test_the_wrist_cameras_point_is_where_its_picture_has_the_cube(stacked):
    model = physics_scene.robot_spec().compile()
    data = mujoco.MjData(model)
    mount = workcell.WRIST_CAMERA
    seen = {"pick": 0, "place": 0}
    for row, phase in enumerate(stacked["action.low_level_action"]):
        data.qpos[:7] = stacked[STATE + "joint_position"][row]
        mujoco.mj_kinematics(model, data)
        hand = data.body(workcell.HAND_LINK)
        skill = stacked["goal.action"][row]
        poses = stacked[STATE + "object_pose." + {"pick": "block_red", "place": "block_blue"}[skill]]
        position = poses[row, :3]
        if phase == "grasp_delta_traj":  # It stays where the cube was grasped.
            position = poses[(stacked["action.low_level_action"] == phase).argmax(), :3]

        in_hand = (position - hand.xpos) @ hand.xmat.reshape(3, 3)
        if mount.has_in_picture(in_hand):
            seen[skill] += 1
            assert stacked["goal.position_gripper"][row] == pytest.approx(mount.project(in_hand), abs=0.05)
        else:
            assert np.isposinf(stacked["goal.position_gripper"][row]).all()
    assert min(seen.values()) > 10
    assert np.isposinf(stacked["goal.position_target_gripper"]).all()


def test_a_push_has_both_points_in_the_wrist_camera(tmp_path):
    rows = recorded(tmp_path, sampled("push", 1)[0])
    both = np.hstack([rows["goal.position_gripper"], rows["goal.position_target_gripper"]])
    seen = both[np.isfinite(both).all(axis=1)]
    assert len(seen) > 5
    assert (np.linalg.norm(seen[:, :2] - seen[:, 2:], axis=1) > 20).all()
    assert "push_traj" in rows["action.low_level_action"]


def test_the_scenes_constants(tmp_path):
    lettered = replace(STACK, index=17, blocks=(replace(STACK.blocks[0], glyph="X"), STACK.blocks[1]))
    rows = recorded(tmp_path, lettered, [[*HOME, 1]])
    assert json.loads(rows["glyph_map"][0]) == {"block_red": "X"}
    assert (rows["instance_id"][0], rows[STATE + "profile_id"][0]) == (17, -1)
    assert rows[STATE + "scale_properties"][0].tolist() == [1, 1, 1]

    features = json.loads((tmp_path / "meta/info.json").read_text())["features"]
    assert features["instance_id"]["dtype"] == features[STATE + "profile_id"]["dtype"] == "int64"
    for name, feature in features.items():
        assert feature["shape"] == [1] or feature["shape"] == [len(feature["names"])], name
        assert not (name.startswith("observation.") and feature["dtype"] == "string"), "lerobot-train fails on it"

    model = physics_scene.physics_model(1)
    assert features[STATE + "gripper_linkage"]["names"] == [model.joint(joint).name for joint in (8, 9, 10)]
