"""Reading a scene from ToyBlocks' columns."""

import json
from math import nan

import numpy as np
import pytest
from support.datasets import DROP, GOAL, POSE, STATE, pose, write_dataset
from support.scenes import holds_at_start

from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.dataset import DatasetSource

FRONT = "camera:front_camera"


@pytest.fixture
def load(tmp_path_factory):
    def load(cells=None, info=None, **options):
        root = write_dataset(tmp_path_factory.mktemp("data"), 2, length=1, cells=cells, info=info)
        return DatasetSource(root, **options).load(1)

    return load


def test_a_plain_row(load):
    episode = load()
    assert [(b.name, b.color) for b in episode.blocks] == [("block_green", (0, 1, 0)), ("block_red", (1, 0, 0))]
    assert episode.prompt == "put the green block on the red block"
    assert episode.joints == pytest.approx(workcell.HOME)
    assert (episode.block_friction, episode.cameras) == (0.5, workcell.CAMERAS)
    assert holds_at_start(episode, episode.pddl_goal) == [True, False]


@pytest.mark.parametrize("absent", [None, [], [nan] * 7, pose(0, 0, -5)])
def test_a_block_that_this_episode_lacks(load, absent):
    assert load(lambda index: {POSE + "block_blue": absent if index else pose(0.6, 0)}) == load()


@pytest.mark.parametrize("wrap", [lambda text: [text], str.encode, lambda text: [text.encode()]])
def test_cells_of_one_element(load, wrap):
    cells = {"pddl_goal": wrap(GOAL), "scene_id": wrap("Sim2Real"), STATE + "cube_scale": [0.04]}
    assert load(cells) == load()


@pytest.mark.parametrize(("stored", "edge"), [(0.033, 0.033), (0.2, 0.2), (DROP, 0.04)])
def test_cube_scale_is_the_edge_in_metres(load, stored, edge):
    assert load({STATE + "cube_scale": stored}).edge == pytest.approx(edge)


def test_a_cube_size_in_only_some_episodes_is_refused(load):
    with pytest.raises(InputError, match="cube_scale is missing"):
        load(lambda index: {STATE + "cube_scale": nan if index else 0.03})
    with pytest.raises(InputError, match="cube_scale is missing"):
        load({STATE + "cube_scale": DROP}, {"features": {STATE + "cube_scale": {}}})


def test_a_table_pose_wins_over_the_delta_and_furniture_is_no_block(load):
    cells = {STATE + "table_height_delta": 0.03, POSE + "robot_table": pose(0, 0, -0.3)}
    assert load(cells).table_top == pytest.approx((0.4888, 0, 0.04))
    episode = load(cells | {POSE + "workspace_table": pose(0.5, 0.01, -0.02)})
    assert episode.table_top == pytest.approx((0.5, 0.01, -0.01))
    assert len(episode.blocks) == 2


def test_ids_come_from_the_flag_then_the_column_then_info(load):
    soft = "fr3_robotiq_gripper_soft"
    softer = "fr3_robotiq_gripper_softer"
    info = {"robot_id": soft, "scene_id": "sim2real"}
    assert load({"robot_id": DROP, "scene_id": DROP}, info).gains == workcell.ROBOTS[soft]
    assert load(None, info).gains == workcell.ROBOTS[workcell.DEFAULT_ROBOT]
    assert load({"robot_id": "ur5"}, info, robot_id=softer).gains == workcell.ROBOTS[softer]


def test_recorded_gains_and_finger(load):
    episode = load({STATE + "current_stiffness": [77.0] * 7 + [0.0] * 6, STATE + "gripper_position": 0.5})
    assert (episode.gains.stiffness, episode.gains.damping[0], episode.finger) == ((77,) * 7, 35, 0.5)


def test_renamed_blocks_are_graded_by_their_old_names_and_told_by_their_new(load):
    renames = {
        "Block_X": {"from": "BLOCK_RED", "pose_column": POSE + "block_red", "kind": "glyph", "glyph": "X"},
        "block_red": {"from": "block_green", "kind": "cuboid", "color": "red", "rgb": [0.9, 0.1, 0.0]},
    }
    episode = load({"pddl_goal": "(on block_red BLOCK_x)", "block_variable_map": json.dumps(renames)})
    assert episode.conjuncts == ("(on block_green block_red)",)
    assert episode.prompt == "put the red block on the X block"
    assert (episode.blocks[0].color, episode.blocks[1].glyph) == ((0.9, 0.1, 0), "X")


def test_glyph_map_changes_the_look_only(load):
    episode = load({"glyph_map": '{"block_red": "q"}', "block_variable_map": "null"})
    assert ([block.glyph for block in episode.blocks], episode.pddl_goal) == ([None, "Q"], GOAL)


def test_a_recorded_prompt_wins(load):
    assert load({"goal.hl_prompt": "spell <CAT>"}).prompt == "spell <CAT>"


def test_camera_poses_are_recorded_with_x_forward(load):
    recorded = [0.9, 0.0, 0.5, 0.0, -0.3007058, 0.0, 0.9537169]
    cells = {f"observation.camera_pose.{FRONT}": recorded, "observation.camera_pose.camera:gripper_camera": [0.0] * 7}
    front, wrist = load(cells).cameras
    assert front.position == pytest.approx(recorded[:3])
    assert abs(np.dot(front.quaternion, workcell.FRONT_CAMERA.quaternion)) == pytest.approx(1)
    assert wrist == workcell.WRIST_CAMERA


@pytest.mark.parametrize("shape", [[720, 1280, 3], [3, 720, 1280]])
def test_intrinsics_are_scaled_from_the_recorded_image(load, shape):
    cells = {f"observation.camera_intrinsics.{FRONT}": [800.0, 0, 640, 0, 810, 360, 0, 0, 1]}
    episode = load(cells, {"features": {f"observation.images.{FRONT}": {"shape": shape}}})
    assert episode.cameras[0].intrinsics == (400, 405, 320, 180)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"is_first": DROP}, "lacks the column 'is_first'"),
        ({"is_first": False}, "no row for it with is_first true"),
        ({"is_first": "maybe"}, "'is_first' in .* cannot be read"),
        ({"pddl_goal": DROP}, "pddl_goal is missing"),
        ({STATE + "joint_position": DROP}, "joint_position is missing"),
        ({STATE + "joint_position": [0.0] * 6}, "needs 7 finite numbers"),
        ({STATE + "joint_position": [0.0, -45, 0, -135, 0, 90, 0]}, "in radians"),
        ({STATE + "table_height_delta": DROP}, "table_height_delta .*workspace_table.* is missing"),
        ({STATE + "cube_scale": 1.0}, "edge length in metres"),
        ({STATE + "table_friction": "high"}, "table_friction must hold numbers"),
        ({"robot_id": DROP}, "No robot_id is recorded.*--robot-id"),
        ({"robot_id": "ur5"}, "Unknown robot id 'ur5'.*--robot-id"),
        ({"scene_id": "kitchen"}, "Unknown scene id 'kitchen'.*--scene-preset"),
        ({"pddl_goal": "(under block_red block_green)"}, "Unknown predicate 'under'"),
        ({"pddl_goal": "(on block_red block_blue)"}, "Unknown object 'block_blue'"),
        ({POSE + "block_red": [0.5, 0, 0.03, nan, 0, 0, 0]}, "block_red is .*finite"),
        ({POSE + "block_red": [0.5, 0, 0.03, 0, 0, 0, 0]}, "unit quaternion"),
        ({f"{POSE}block_{n}": pose(0.5, 0) for n in range(31)}, "33 blocks. Give it 1 to 32"),
        ({"block_variable_map": "{'a': 1}"}, "block_variable_map cannot be read"),
        ({"glyph_map": "[" * 100_000}, "glyph_map .* cannot be read"),
        ({"glyph_map": '{"block_red": "?"}'}, "Unknown glyph"),
    ],
)
def test_a_bad_row_is_explained(load, cells, message):
    with pytest.raises(InputError, match=f"^Episode 1 of .*{message}"):
        load(cells)
