"""The checks that need no picture, on datasets with one fault each."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.blocks import started
from support.commands import call, read_json
from support.datasets import HOME, POSE, STATE, pose, write_dataset

import robotrial
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import support
from robotrial.worlds.blocks.episodes.dataset import DatasetSource
from robotrial.worlds.blocks.physics import kinematics, scene

HAND = kinematics.hand_pose(np.array(HOME))[0]
RED = POSE + "block_red"
GREEN = POSE + "block_green"
TABLE = POSE + "workspace_table"
FRONT = {
    "observation.camera_pose.camera:front_camera": [*workcell.FRONT_CAMERA.position, 0, -0.3007058, 0, 0.9537169],
    "observation.camera_intrinsics.camera:front_camera": [400.0, 0, 310, 0, 390, 185, 0, 0, 1],
}


def hard_failures(report):
    return {diff["name"]: diff["note"] for diff in report["diffs"] if diff["hard"] and not diff["passed"]}


@pytest.mark.parametrize(
    ("cells", "name", "words"),
    [
        ({STATE + "table_height_delta": 0.01}, "support/block_red", "sinks 10.0 mm into the table"),
        ({STATE + "table_height_delta": -0.01}, "support/block_red", "floats 10.0 mm above the table"),
        ({STATE + "cube_scale": 0.045}, "support/block_red", "sinks 2.5 mm"),
        ({STATE + "cube_scale": 0.03}, "support/block_green", "floats 5.0 mm"),
        ({GREEN: pose(0.45, 0.1, 0.08)}, "support/block_green", "floats 10.0 mm above block_red"),
        ({GREEN: pose(0.45, 0.13)}, "support/block_red", "sinks 10.0 mm into block_green"),
        ({TABLE: pose(0.4888, 0, 0), STATE + "table_height_delta": 0.01}, "table_height_delta", "disagree"),
        ({"robot.poses.panda_link1": pose(0, 0, 0.36)}, "link_position/panda_link1", "another robot"),
        ({STATE + "ee_position": [HAND[0] + 0.05, *HAND[1:], np.pi, 0, 0]}, "hand_position", "50.0 mm"),
        ({STATE + "joint_position": [*HOME[:3], 0.5, *HOME[4:]]}, "joint_limits", "0.65 rad"),
    ],
)
def test_a_fault_is_named(cells, name, words):
    report = robotrial.verify(write_dataset("data", 1, cells=cells))
    assert not report["ok"]
    assert words in hard_failures(report)[name]


@pytest.mark.parametrize(
    "cells",
    [
        FRONT | {TABLE: pose(0.4888, 0, 0), "robot.poses.panda_link1": pose(0, 0, 0.333)},
        {STATE + "ee_position": [*(HAND - (0, 0, 0.1348)), np.pi, 0, 0]},
        {GREEN: pose(0.46, 0.1, 0.07)},
        {GREEN: pose(*(HAND - (0, 0, 0.14))), STATE + "gripper_position": 0.45},
        {GREEN: pose(0.9, 0.0, workcell.FLOOR + 0.02)},
        {GREEN: [0.5, -0.1, 0.01 + 0.02 * 2**0.5, np.cos(np.pi / 8), np.sin(np.pi / 8), 0, 0]},
    ],
    ids=["more columns", "tool point", "stacked", "held", "on the floor", "on an edge"],
)
def test_a_sound_scene_passes(cells):
    report = robotrial.verify(write_dataset("data", 1, cells=cells))
    assert (report["ok"], report["episodes"]) == (True, [])


def test_a_block_in_the_air_with_no_later_row_is_only_a_warning():
    report = robotrial.verify(write_dataset("data", 1, length=1, cells={GREEN: pose(0.5, -0.1, 0.1)}))
    assert (report["ok"], report["num_soft_failures"]) == (True, 1)
    assert not robotrial.verify(write_dataset("low", 1, length=1, cells={STATE + "table_height_delta": -0.01}))["ok"]


def test_a_falling_block_is_no_mismatch(edit_column):
    root = write_dataset("data", 1)
    edit_column(root, GREEN, lambda _: [pose(0.5, -0.1, 0.2 - 0.008 * row**2) for row in range(5)])
    assert robotrial.verify(root)["episodes"] == []


def test_the_simulator_is_read_back(monkeypatch):
    """Faults of the reset itself, with a sound dataset."""
    episode = DatasetSource(write_dataset("data", 1, cells=FRONT | {TABLE: pose(0.4888, 0, 0)}), verify=True).load(0)
    fit = scene.fit
    start_positions = scene.start_positions
    monkeypatch.setattr(scene, "fit", lambda model, scratch, episode: fit(model, scratch, replace(episode, edge=0.043)))
    monkeypatch.setattr(scene, "start_positions", lambda episode: start_positions(episode) + 0.02)
    turned = replace(workcell.FRONT_CAMERA, position=(1, 0, 0.5), quaternion=(0, 1, 0, 0))
    world, slots = started([replace(episode, table_top=(0.4888, 0, 0.02), cameras=(turned, workcell.WRIST_CAMERA))])
    assert {diff.kind for diff in world.verify(slots)[0].failures(hard=True)} == {
        *("joint_position", "block_position", "block_orientation", "cube_size", "table_z", "table_height_delta"),
        *("camera_position", "camera_orientation", "camera_intrinsics", "support"),
    }


@given(st.floats(0.02, 0.06), st.floats(-3, 3), st.floats(-3, 3), st.floats(0.003, 0.009), st.sampled_from([-1, 1]))
def test_a_gap_in_a_stack_is_measured_at_any_yaw(edge, lower, upper, size, sign):
    def stack(gap):
        levels = ((0.5 * edge, lower), (1.5 * edge + gap, upper))
        return np.array([(0.5, 0, z, np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)) for z, yaw in levels])

    assert support.misfits(stack(0), edge, (0.5, 0, 0)) == []
    assert support.misfits(stack(sign * size), edge, (0.5, 0, 0)) == [(1, 0, pytest.approx(sign * size))]


def test_a_mismatch_makes_its_trial_an_error_unless_skipped():
    write_dataset("data", 3, cells=lambda index: {STATE + "table_height_delta": -0.01 * (index == 1)})
    line = "run --dataset-path data --policy zero --episode-length-s 0.1 --num-workers 1 --videos none --output-dir out"
    assert call(line).status == 1
    records = read_json("out/eval_episodes.json")
    report = read_json("out/scene_verification.json")
    assert [record["status"] for record in records] == ["scored", "error", "scored"]
    assert "floats 10.0 mm above the table" in records[1]["error"]
    counts = {"format_version": 1, "episode_index": 1, "ok": False, "num_episodes": 3, "num_hard_failures": 2}
    assert counts.items() <= report.items()
    assert set(report["diffs"][0]) == {
        "name",
        "passed",
        "hard",
        "dataset_value",
        "sim_value",
        "diff",
        "tol",
        "margin",
        "note",
    }

    ended = call("verify --dataset-path data")
    assert (ended.status, "2 of 3" in ended.out, "first in episode 1" in ended.out) == (1, True, True)
    assert read_json("scene_verification.json") == report
    assert call("verify --dataset-path data --episode-indices 0,2").status == 0
    assert call("resume out --retry-errors --no-verify-scene").status == 0
