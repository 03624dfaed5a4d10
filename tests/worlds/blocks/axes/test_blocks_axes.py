"""Each axis of the blocks world changes its own thing by exactly its level, and leaves a fair scene."""

import json
import re
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from support.blocks import play, sampled, scene, started, variation, varied
from support.scenes import holds_at_start

from robotrial.core.world import Sensors
from robotrial.goals.domain import COLORS
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import support
from robotrial.worlds.blocks.episodes.content import episode_from, from_content
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.physics.cpu import CpuPhysics
from robotrial.worlds.blocks.physics.gpu import GpuPhysics
from robotrial.worlds.blocks.recovery.states import episode_at

STACK = "(on block_red block_blue)"
APART = {"red": (0.5, 0.15), "blue": (0.5, -0.1), "green": (0.62, -0.25)}
PHYSICS = "object_size=0.01 table_height=0.03 object_place=0.03 distractors=3 robot_start=0.5 mass=0.5 friction=0.6"
CAMERAS = "camera=0.1 camera_turn=10 fov=10"
ALL = [*PHYSICS.split(), "shove=0.5", *CAMERAS.split()]


def positions(episode):
    return np.array([block.position for block in episode.blocks])


def poses(episode):
    return np.array([(*block.position, *block.quaternion) for block in episode.blocks])


def changes(plain, episode):
    """The paths of the values that differ, such as `blocks.position`."""
    old = plain.content()
    paths = set()
    for key, value in episode.content().items():
        if key in ("blocks", "cameras"):
            for before, after in zip(old[key], value, strict=False):
                prefix = before["name"] if key == "cameras" else key
                paths |= {f"{prefix}.{name}" for name in after if after[name] != before[name]}
        elif value != old.get(key):
            paths.add(key)
    return paths


def camera_turn(plain, episode):
    before, after = (workcell.rotation(each.cameras[0].quaternion) for each in (plain, episode))
    return np.degrees((after * before.inv()).magnitude())


def field_of_view(episode):
    return np.degrees(2 * np.arctan(180 / episode.cameras[0].intrinsics[1]))


def distance(before, after):
    return np.linalg.norm(np.subtract(after, before), axis=-1)


MEASURES = {
    "camera": ({"front_camera.position"}, lambda a, b: distance(a.cameras[0].position, b.cameras[0].position)),
    "camera_turn": ({"front_camera.quaternion"}, camera_turn),
    "fov": ({"front_camera.intrinsics"}, lambda a, b: abs(field_of_view(b) - field_of_view(a))),
    "robot_start": ({"joints"}, lambda a, b: distance(a.joints, b.joints)),
    "object_place": ({"blocks.position"}, lambda a, b: distance(positions(a)[:, :2], positions(b)[:, :2])),
    "mass": ({"added_mass"}, lambda a, b: b.added_mass),
    "friction": ({"friction_scale"}, lambda a, b: 1 - b.friction_scale),
    "shove": ({"shove"}, lambda a, b: distance(0, [push.velocity for push in b.shove.pushes])),
    "distractors": (set(), lambda a, b: len(b.blocks) - len(a.blocks)),
    "object_size": ({"edge", "blocks.position"}, lambda a, b: abs(b.edge - a.edge)),
    "table_height": ({"table_top", "blocks.position"}, lambda a, b: distance(a.table_top, b.table_top)),
}
"""For each axis: what it changes, and the size of the change between two episodes."""


@pytest.fixture(scope="module")
def holding():
    """The oracle's state with the red block 5 cm up in its hand."""
    episode = scene(STACK, **APART)
    (trial,) = play([episode])
    step = int(np.argmax(trial.states[:, 20] > workcell.TABLE_TOP + 0.07))
    return episode_at(episode, trial.states, trial.actions, step)


@pytest.mark.parametrize("vary", ALL)
def test_an_axis_changes_its_own_thing_by_its_level_and_leaves_a_sound_scene(vary):
    axis, level = vary.split("=")
    paths, measure = MEASURES[axis]
    for plain in sampled("mix", 12):
        episode = varied(plain, vary)
        assert changes(plain, episode) == paths
        np.testing.assert_allclose(measure(plain, episode), float(level), atol=1e-9)

        assert support.misfits(poses(episode), episode.edge, episode.table_top, tolerance=1e-6) == []
        assert holds_at_start(episode, plain.pddl_goal) == holds_at_start(plain, plain.pddl_goal)
        pixels = episode.cameras[0].project(positions(episode)[list(episode.goal.blocks)])
        assert ((pixels > 0) & (pixels < workcell.IMAGE_SIZE)).all()
        assert kinematics.within_limits(np.array(episode.joints))

        stored = json.loads(json.dumps(episode.content()))
        assert from_content(stored) == episode_from(stored) == episode


@pytest.mark.parametrize("axis", ["object_size", "table_height"])
def test_size_and_height_move_no_block_along_the_table(axis):
    for plain in sampled("mix", 6):
        np.testing.assert_array_equal(positions(varied(plain, f"{axis}=0.01"))[:, :2], positions(plain)[:, :2])


@pytest.mark.parametrize(
    ("axis", "key"), [("camera", "shift_m"), ("robot_start", "offset_rad"), ("table_height", "rise_m")]
)
def test_a_higher_level_goes_further_the_same_way_and_each_episode_its_own(axis, key):
    directions = set()
    for plain in sampled("stack2", 6):
        near, far = (variation(plain, f"{axis}={level}").to_record()[axis][key] for level in (0.001, 0.004))
        np.testing.assert_allclose(far, 4 * np.array(near))
        directions.add(str(near))
    assert len(directions) > 1


def test_under_the_cameras_axes_the_oracle_moves_the_same_and_the_front_picture_differs():
    (plain,) = sampled("unstack", 1)  # Its commands point at the table, which takes a pixel back into the scene.
    episodes = [plain, *(varied(plain, vary) for vary in CAMERAS.split())]
    assert len({trial.record["trajectory_sha256"] for trial in play(episodes)}) == 1

    world, slots = started(episodes)
    images = world.observe(slots, Sensors(cameras=True))["images"]
    assert len({picture.tobytes() for picture in images["front_camera"]["rgb"]}) == len(episodes)
    assert len({picture.tobytes() for picture in images["gripper_camera"]["rgb"]}) == 1


def test_the_oracle_solves_varied_scenes_the_same_in_any_slot_and_after_any_other():
    (plain,) = sampled("stack2", 1)
    episodes = [plain, *(varied(plain, vary) for vary in (*PHYSICS.split(), "shove=0.5")), plain]
    together = [trial.record for trial in play(episodes)]
    assert all(record["success"] for record in together)

    hashes = [record["trajectory_sha256"] for record in together]
    assert len(set(hashes)) == len(episodes) - 1
    assert [trial.record["trajectory_sha256"] for trial in play(episodes, num_envs=1)] == hashes


@pytest.mark.parametrize("vary", ["mass=5", "friction=0.99"])
def test_mass_and_friction_reach_the_fingers(vary):
    (trial,) = play([varied(scene(STACK, **APART), vary)], episode_length_s=4)
    assert trial.record["stages"] == {"grasped": True, "lifted": False}


def test_warp_has_the_mass_the_friction_and_the_shove_and_forgets_them():
    plain = scene(STACK, **APART)
    episode = varied(plain, "mass=1,friction=0.5,shove=0.4")
    episode = replace(episode, shove=replace(episode.shove, latest_step=1))

    travels = []
    for physics in (CpuPhysics(1, 1), GpuPhysics(1)):
        world, slots = started([episode], physics)
        for _ in range(7):
            world.step(slots, world.hold(slots))
        travels.append(distance(positions(plain), world.state.block_pos[0]).max())
    np.testing.assert_allclose(travels, 0.4**2 / (2 * 9.81 * 0.2), rtol=0.1)
    assert physics._fields["body_mass"][0, -1] == pytest.approx(1.064)

    world.reset(slots, [plain])
    fresh = started([plain], GpuPhysics(1))[0]._physics
    for name, values in physics._fields.items():
        np.testing.assert_array_equal(values, fresh._fields[name])


def test_towers_and_neighbours_stay_as_they_are_arranged():
    places = {"red": (0.5, 0.1), "blue": (0.5, 0.1, 1), "green": (0.5, 0.165), "cyan": (0.56, 0.1), "gray": (0.5, -0.2)}
    facts = "(and (on block_blue block_red) (on_left block_green block_red) (next_to block_cyan block_red))"
    for index in range(6):
        plain = replace(scene("(on block_gray block_green)", **places), index=index)
        for vary in ("object_place=0.08", "object_size=0.01", "table_height=0.1"):
            assert all(holds_at_start(varied(plain, vary), facts, strict_sides=True))


@pytest.mark.parametrize("vary", ALL)
def test_a_held_block_stays_in_the_hand(vary, holding):
    episode = varied(holding, vary.replace("0.5", "0.2"))
    world, slots = started([episode])
    for _ in range(10):
        world.step(slots, world.hold(slots))
    assert world.state.grasped[0, 0]
    assert distance(positions(episode), world.state.block_pos[0]).max() < 0.01


@pytest.mark.parametrize(
    ("vary", "reason"),
    [
        ("object_size=0.04", "edges would not be between|too wide for the gripper"),
        ("table_height=0.5", "out of the arm's reach|no room between|front camera's picture"),
        ("shove=5", "would leave the table"),
        ("friction=1,shove=0.2", "would leave the table|would not come to rest"),
    ],
)
def test_a_scene_without_a_fair_direction_is_left_out(vary, reason):
    assert re.search(reason, variation(scene(STACK, **APART), vary).left_out)


def test_the_other_sign_is_taken_where_the_drawn_one_is_not_valid():
    for index in range(6):
        at_pictures_edge = replace(scene(STACK, red=(0.67, 0.1), blue=(0.5, 0)), index=index)
        assert field_of_view(varied(at_pictures_edge, "fov=20")) > field_of_view(at_pictures_edge)
        assert varied(replace(scene(STACK, 0.07, **APART), index=index), "object_size=0.01").edge < 0.07


def test_an_arm_that_starts_far_from_home_touches_nothing():
    episodes = [varied(plain, "robot_start=2") for plain in sampled("stack3", 30)]
    world, slots = started(episodes)
    before = world.state
    for _ in range(3):
        world.step(slots, world.hold(slots))
    assert np.abs(world.state.joint_pos - before.joint_pos).max() < 1e-3
    assert np.abs(world.state.block_pos - before.block_pos).max() < 1e-3


def test_moving_blocks_never_does_a_part_of_the_goal():
    goal = "(pick_obstructs block_red block_blue)"
    for index in range(20):
        plain = replace(scene(goal, red=(0.5, 0.055), blue=(0.5, -0.055)), index=index)
        assert holds_at_start(varied(plain, "object_place=0.02"), goal) == [False]


def test_distractors_are_unlike_the_goals_blocks_and_a_higher_level_keeps_them():
    for plain in sampled("stack2", 8):
        plain = replace(plain, prompt=f"{plain.prompt} Leave anything Grey alone.")
        few, many = (varied(plain, f"distractors={level}") for level in (2, 6))
        assert many.blocks[: len(few.blocks)] == few.blocks
        for added in many.blocks[len(plain.blocks) :]:
            assert (added.glyph, added.color == COLORS["gray"]) == (None, False)
            assert min(distance(added.color, plain.blocks[block].color) for block in plain.goal.blocks) > 0.7
            assert distance(added.position, positions(plain)[list(plain.goal.blocks)]).min() >= 0.12
        assert min(distance(a, b) for a, b in combinations(positions(many), 2)) > 1.42 * plain.edge

    for plain in sampled("spell:NO", 8):
        letters = {block.glyph for block in varied(plain, "distractors=6").blocks[len(plain.blocks) :]}
        assert len(letters) == 6
        assert letters.isdisjoint([None, *"NOZQD"])


def test_no_distractor_comes_under_a_quantifier():
    any_letter = scene("(exists (?x - block_letter) (on ?x block_red))", a=(0.5, 0.15), red=(0.5, -0.1))
    episode = varied(any_letter, "distractors=3")
    assert episode.goal.conjuncts == any_letter.goal.conjuncts
    assert [block.glyph for block in episode.blocks[2:]] == [None] * 3

    any_block = scene("(exists (?x - block) (on ?x block_red))", **APART)
    assert "would also be about any block" in variation(any_block, "distractors=1").left_out
