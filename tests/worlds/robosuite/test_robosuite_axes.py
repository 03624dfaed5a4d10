"""The scene axes in the real LIBERO, robosuite and RoboCasa."""

import json
import shlex

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import libero_runs
from support.commands import call, read_json
from support.robocasa_runs import KITCHENS, TASK, records, succeed, words
from support.varied_scenes import CAMERAS, LEVELS, PHYSICAL, STEPS, VISUAL

pytestmark = pytest.mark.xdist_group("robosuite axes")

QUICK = "--num-workers 1 --videos none --no-save-lerobot"
ONE_KITCHEN = {"robosuite_args": json.dumps({"layout_ids": [1], "style_ids": [1]})}


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(("libero_spatial:0", {}), id="libero"),
        pytest.param(("Lift", {}), id="lift", marks=pytest.mark.slow),
        pytest.param(("libero_10:4", {"libero_loop": "openpi"}), id="loop", marks=pytest.mark.slow),
        pytest.param(("Stack", {"stepping": "stock"}), id="stack", marks=pytest.mark.slow),
        pytest.param(("PickPlaceCounterToCabinet", ONE_KITCHEN), id="kitchen", marks=pytest.mark.slow),
    ],
)
def measured(request, assets):
    task, options = request.param
    line = f"support.varied_scenes axes,physics,pictures {task} {shlex.quote(json.dumps(options))}"
    printed = libero_runs.succeed(line).stdout if task.startswith("libero") else succeed(line, assets).out
    return json.loads(printed.splitlines()[-1])[task]


@pytest.fixture(scope="module")
def trials(measured):
    return measured["axes"]["alone"]


def test_a_visual_axis_changes_the_images_and_nothing_else(trials):
    plain = trials["plain"]
    for name in VISUAL:
        trial = trials[name]
        assert (trial["states"], trial["wrist"], trial["prompt"]) == (plain["states"], plain["wrist"], plain["prompt"])
        for camera, image in trial["images"].items():
            stays = camera == "robot0_eye_in_hand" and name in CAMERAS
            assert (image == plain["images"][camera]) == stays, (name, camera)


def test_an_axis_of_physics_changes_the_trajectory_and_not_the_look(trials):
    plain = trials["plain"]
    for name in PHYSICAL:
        trial = trials[name]
        if name != "friction":  # Nothing slides in these few steps.
            assert trial["states"][-1] != plain["states"][-1], name
        assert (trial["prompt"], trial["light_colors"]) == (plain["prompt"], plain["light_colors"])
        for key, axis in (("joints", "robot_start"), ("places", "object_place"), ("masses", "mass")):
            assert np.allclose(trial[key], plain[key], rtol=0, atol=1e-4) == (name != axis), (name, key)


def test_a_trial_is_the_same_beside_all_others(measured, trials):
    """The plain trial ran first in its process, and then after all the others, in the same model and renderer."""
    for name, together in measured["axes"]["together"].items():
        assert together == {key: trials[name][key] for key in together}, name


def test_the_cameras_change_by_the_level(trials):
    plain = trials["plain"]["scene"]
    for name in CAMERAS:
        camera = trials[name]["scene"]
        turn = Rotation.from_quat(camera["quaternion"]) * Rotation.from_quat(plain["quaternion"]).inv()
        sizes = {
            "camera": np.linalg.norm(np.subtract(camera["position"], plain["position"])),
            "camera_turn": np.degrees(turn.magnitude()),
            "fov": abs(camera["fov"] - plain["fov"]),
        }
        assert sizes == pytest.approx(dict.fromkeys(sizes, 0) | {name: LEVELS[name]}, abs=1e-4)

    widening = trials["fov"]["scene"]["fov"] - plain["fov"]
    assert trials["fov"]["drawn"]["widening_degrees"] == pytest.approx(widening, abs=1e-4)
    assert np.linalg.norm(trials["camera"]["drawn"]["shift_m"]) == pytest.approx(LEVELS["camera"])


def test_every_light_changes_by_the_level(trials):
    plain = trials["plain"]
    assert len(plain["light_colors"]) > 1
    stops = np.log2(np.divide(trials["light"]["light_colors"], plain["light_colors"]))
    np.testing.assert_allclose(stops, trials["light"]["drawn"]["brightening_stops"], rtol=1e-5)
    np.testing.assert_allclose(abs(stops), LEVELS["light"], rtol=1e-5)

    tints = np.divide(trials["light_color"]["light_colors"], plain["light_colors"])
    np.testing.assert_allclose(np.ptp(tints, axis=1), LEVELS["light_color"], rtol=1e-5)

    cosines = np.multiply(trials["light_direction"]["light_directions"], plain["light_directions"]).sum(axis=1)
    np.testing.assert_allclose(np.degrees(np.arccos(cosines)), LEVELS["light_direction"], rtol=1e-4)


def test_the_start_and_the_masses_change_by_the_level(trials):
    plain = trials["plain"]
    turns = np.subtract(trials["robot_start"]["joints"], plain["joints"])
    offset = (turns + np.pi) % (2 * np.pi) - np.pi
    np.testing.assert_allclose(offset, trials["robot_start"]["drawn"]["offset_rad"], atol=1e-4)
    assert np.linalg.norm(offset) == pytest.approx(LEVELS["robot_start"], abs=1e-4)

    shifts = np.subtract(trials["object_place"]["places"], plain["places"])
    np.testing.assert_allclose(shifts[:, :2], list(trials["object_place"]["drawn"]["shifts_m"].values()))
    np.testing.assert_allclose(np.linalg.norm(shifts, axis=1), LEVELS["object_place"])
    np.testing.assert_allclose(np.subtract(trials["mass"]["masses"], plain["masses"]), LEVELS["mass"])


def test_a_trial_is_the_plain_one_until_its_shove(trials):
    shoved = trials["shove"]
    step = shoved["shove_step"]
    assert step == STEPS // 2
    assert shoved["states"][:step] == trials["plain"]["states"][:step]
    assert shoved["states"][step] != trials["plain"]["states"][step]
    for velocity in shoved["drawn"]["velocities_m_s"].values():
        assert np.linalg.norm(velocity) == pytest.approx(LEVELS["shove"])


def test_the_physics_follows_a_change(measured):
    physics = measured["physics"]
    assert physics["arm_drift"] < 0.01
    assert physics["stale"] == []

    plain = physics["plain"]
    slippery = physics["slippery"]
    assert slippery["distance"] == pytest.approx(0.2**2 / (2 * 0.25 * 9.81), rel=0.15)
    assert plain["distance"] < slippery["distance"] / 2
    assert (slippery["object_shares"], slippery["other_shares"]) == ([0.25], [1])


def test_videos_and_clips_show_the_varied_scene(measured):
    assert max(measured["pictures"]["varied"]) < 0.1
    assert min(measured["pictures"]["plain"]) > 5


def test_moved_objects_of_libero_still_fit_the_prompt():
    tasks = ("libero_spatial:1", "libero_spatial:3", "libero_spatial:4", "libero_10:6")
    printed = libero_runs.succeed(f"support.varied_scenes places {','.join(tasks)}").stdout
    next_to_ramekin, on_box, in_drawer, right_of_plate = (
        facts["places"] for facts in json.loads(printed.splitlines()[-1]).values()
    )

    def shift(start, name):
        return np.subtract(start["moved"][name], start["plain"][name])

    for start in next_to_ramekin:
        places = start["moved"]
        ramekin = places["glazed_rim_porcelain_ramekin_1"]
        target, other = (np.linalg.norm(np.subtract(places[f"akita_black_bowl_{n}"], ramekin)) for n in (1, 2))
        assert target < min(0.201, other - 0.039)
    for start in on_box:
        np.testing.assert_allclose(shift(start, "akita_black_bowl_1"), shift(start, "cookies_1"), atol=1e-3)
    for start in next_to_ramekin + on_box:
        assert np.linalg.norm(shift(start, "akita_black_bowl_1")) == pytest.approx(0.1, abs=1e-3)
        assert max(abs(shift(start, name)[2]) for name in start["plain"]) < 1e-3
    for start in right_of_plate:
        assert np.linalg.norm(shift(start, "plate_1")) < 1e-6
        assert np.linalg.norm(shift(start, "chocolate_pudding_1")) == pytest.approx(0.1, abs=1e-3)
    assert all("akita_black_bowl_1" in start["left_out"] for start in in_drawer)


def test_libero_shoves_as_the_hand_arrives_and_leaves_out_a_goal_without_objects():
    flags = "--task libero_goal --episode-indices 7,8 --policy examples.libero.policy:Expert"
    libero_runs.succeed(f"robotrial run {flags} {QUICK} --vary shove=0.5 --output-dir out")
    stove, bowl = read_json("out/eval_episodes.json")
    assert stove["left_out"]
    assert "no loose object to shove" in stove["error"]
    assert (bowl["left_out"], bowl["shove_object"]) == (False, "akita_black_bowl_1")
    assert 5 < bowl["shove_step"] < 60
    assert list(bowl["variations"]["shove"]["velocities_m_s"]) == ["akita_black_bowl_1"]


@pytest.mark.parametrize(("task", "shoved"), [(f"{TASK} {KITCHENS}", "obj"), ("--task Lift", "cube")])
def test_a_run_takes_all_axes_at_once(assets, task, shoved):
    vary = ",".join(f"{name}={level}" for name, level in LEVELS.items())
    flags = f"{task} --num-episodes 1 --episode-length-s 0.2 --policy zero"
    succeed(f"robotrial run {flags} {QUICK} --vary {vary} --output-dir out", assets)
    (record,) = records("out")
    assert (record["error"], record["shove_object"]) == (None, shoved)
    assert set(record["variations"]) == set(LEVELS)
    assert set(record["variations"]["texture"]) > {"table_texture", "floor_texture", "walls_texture"}


@pytest.mark.slow
def test_a_replay_set_is_varied_once():
    both = f"--policy zero --episode-length-s 0.2 {QUICK.removesuffix('--no-save-lerobot')}"
    succeed(f"robotrial collect --task Lift --num-episodes 1 {both} --output-dir live")
    succeed(f"robotrial run --replay-state-root live {both} --vary object_place=0.05,fov=5 --output-dir moved")
    starts = [libero_runs.states_of(folder, records(folder)[0])[0] for folder in ("live", "moved")]
    assert np.linalg.norm(starts[1] - starts[0]) == pytest.approx(0.05, abs=1e-6)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run --vary distractors=2", "lacks the axis 'distractors'. Choose from: robot_start, object_place"),
        ("run --vary table_height=0.1", "lacks the axis 'table_height'"),
        ("run --vary mass=1 --save-episodes", "add --vary when you replay it"),
        ("collect --vary camera=0..0.1", "add --vary when you replay it"),
    ],
)
def test_what_these_worlds_cannot_vary_is_refused(line, message):
    ended = call(f"{line} --task Lift --policy zero")
    assert ended.status == 2
    assert message in words(ended)
