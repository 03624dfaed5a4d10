"""The parts of the Isaac Lab world that need no simulator. examples/isaac_cubes has the tests that need one."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from support.datasets import POSE, STATE, pose, write_dataset

from robotrial import InputError
from robotrial.worlds.blocks.episodes.dataset import DatasetSource
from robotrial.worlds.blocks.scoring.predicates import Predicates
from robotrial.worlds.isaac import states
from robotrial.worlds.isaac.description import portable
from robotrial.worlds.isaac.episodes import RecordedStarts, SampledStarts
from robotrial.worlds.isaac.grading import Grader
from robotrial.worlds.isaac.layout import Layout, read_layout
from robotrial.worlds.isaac.world import read_evaluation

LAYOUT = Layout(("block_red", "block_green"), 0.04, (0.4888, 0, 0.01), (0.3, 0.4), (0.5,), (0.5,))


def recorded(cells):
    return RecordedStarts(DatasetSource(write_dataset("data", 1, cells=cells)), LAYOUT, 0).load(0)


def scene_state(slots=2):
    widths = {"root_pose": 7, "root_velocity": 6}
    state = {("rigid_object", b, key): np.zeros((slots, n)) for b in LAYOUT.blocks for key, n in widths.items()}
    return state | {("articulation", "arm", key): np.ones((slots, 8)) for key in ("joint_position", "joint_velocity")}


def test_a_recorded_start_goes_into_its_slot_with_isaac_labs_quaternions():
    turned = [0.4, 0.1, 0.03, 0.8, 0, 0, 0.6]
    episode = recorded({POSE + "block_red": turned})
    state = scene_state()
    assert states.lay_start(state, 1, episode, {"arm": ["finger", *reversed(states.ARM_JOINTS)]})
    assert state["rigid_object", "block_red", "root_pose"][1] == pytest.approx([0.4, 0.1, 0.03, 0, 0, 0.6, 0.8])
    assert states.block_poses(state, LAYOUT.blocks)[1, 0] == pytest.approx(turned)
    assert state["articulation", "arm", "joint_position"][1] == pytest.approx([1, *reversed(episode.joints)])
    assert (states.flatten(state)[0] == states.flatten(scene_state())[0]).all()
    assert not states.lay_start(state, 1, episode, {"arm": ["x", "y", "z"]})
    again = states.unflatten(states.flatten(state), scene_state(5))
    assert all((again[key] == state[key]).all() for key in state)


@pytest.mark.parametrize(
    ("cells", "named"),
    [
        ({STATE + "cube_scale": 0.03}, "cube size is 0.03, the scene's 0.04"),
        ({STATE + "table_height_delta": 0.02}, "table top"),
        ({STATE + "table_friction": 0.9}, "table friction is 0.9"),
        ({STATE + "friction_properties": [0.2, 0.2, 0]}, "block friction is 0.2"),
        ({POSE + "block_blue": pose(0.6, 0)}, "the scene has no block_blue"),
        ({POSE + "block_green": [np.nan] * 7, "pddl_goal": "(clear block_red)"}, "no pose for block_green"),
        ({"glyph_map": '{"block_red": "X"}'}, "block_red another colour or glyph"),
        ({STATE + "gripper_position": 0.5}, "closed gripper"),
    ],
)
def test_what_the_scene_cannot_take_is_named(cells, named):
    with pytest.raises(InputError, match=named):
        recorded(cells)


def test_a_reset_seed_follows_from_the_seed_and_the_index():
    seeds = [[SampledStarts("A-v0", seed, "").load(i).reset_seed for i in range(50)] for seed in (0, 1, 0)]
    assert seeds[0] == seeds[2]
    assert len({*seeds[0], *seeds[1]}) == 100


def test_success_needs_the_goal_rest_and_an_open_gripper_on_the_scenes_own_table():
    goal = "(and (on_table block_red) (on block_green block_red))"
    episode = SampledStarts("A-v0", 0, "", goal, LAYOUT.blocks).load(0)
    grader = Grader(4, replace(LAYOUT, table_half_size=(1, 0.1)), Predicates())
    state = scene_state(4)
    grader.reset(np.arange(4), [episode] * 4)
    for name, z in zip(LAYOUT.blocks, (0.03, 0.07), strict=True):
        state["rigid_object", name, "root_pose"][:] = [(1.2, y, z, 0, 0, 0, 1) for y in (0, 0, 0, 0.2)]
    state["rigid_object", "block_green", "root_velocity"][1, 0] = 0.5
    stats = grader.grade(state, np.array([1, 1, 0, 1]))
    assert stats["goal_success"].tolist() == [True, False, False, False]
    assert (stats["goal_conj_0"].tolist(), stats["goal_conj_1"].tolist()) == ([1, 1, 1, 0], [1] * 4)


def test_the_layout_is_read_from_the_scenes_configuration():
    def box(*size):
        spawn = SimpleNamespace(size=size, physics_material=None)
        return SimpleNamespace(spawn=spawn, init_state=SimpleNamespace(pos=(1, 0, 0.25), rot=(0, 0, 0, 1)))

    scene = SimpleNamespace(num_envs=1, table=box(2, 1, 0.5), block_a=box(0.03, 0.03, 0.03))
    assert read_layout(scene) == Layout(("block_a",), 0.03, (1, 0, 0.5), (1, 0.5), (), ())
    scene.block_b = box(0.05, 0.05, 0.05)
    with pytest.raises(InputError, match="cubes of one size"):
        read_layout(scene)


def test_evaluate_gives_one_number_per_environment():
    stats = read_evaluation({"success": np.array([True, False]), "stats": {"gap": np.ones((2, 1))}}, 2)
    assert {name: values.tolist() for name, values in stats.items()} == {"success": [1, 0], "gap": [1, 1]}
    with pytest.raises(InputError, match=r"gap has the shape \(2, 3\)"):
        read_evaluation({"gap": np.ones((2, 3))}, 2)


def test_the_protocol_knows_an_asset_by_its_content(tmp_path):
    for name, text in (("a", "one"), ("b", "one"), ("c", "two")):
        (tmp_path / name).write_text(text)
    a, b, c = (portable({"spawn": {"usd_path": str(tmp_path / name)}}) for name in "abc")
    assert a == b != c
