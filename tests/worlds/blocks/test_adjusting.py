"""The options that change every episode of a source: its cameras, its table's height and the reading of its glyphs."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.blocks import scene, started
from support.commands import call, read_json
from support.datasets import write_dataset

from robotrial import RunConfig
from robotrial.core.world import Sensors
from robotrial.worlds.blocks.episodes.content import episode_from, from_content
from robotrial.worlds.blocks.task import BlocksTask

CALIBRATED_FOCAL_PX = 393.07184
RECORDED_FOCAL_PX = 500.0
CALIBRATED_HEIGHT_M = 0.48414
RECORDED_HEIGHT_M = 0.4
CAMERA = {
    "observation.camera_pose.camera:front_camera": [0.945, 0.0, RECORDED_HEIGHT_M, 0.0, -0.3007058, 0.0, 0.9537169],
    "observation.camera_intrinsics.camera:front_camera": [500.0, 0.0, 320.0, 0.0, 500.0, 180.0, 0.0, 0.0, 1.0],
}


def first_episode(**options):
    return BlocksTask(RunConfig(**options)).source().load(0)


@pytest.mark.parametrize(
    ("options", "focal_px", "height_m"),
    [
        ({}, RECORDED_FOCAL_PX, RECORDED_HEIGHT_M),
        ({"use_render_params": True}, RECORDED_FOCAL_PX, RECORDED_HEIGHT_M),
        ({"use_render_params": False}, RECORDED_FOCAL_PX, CALIBRATED_HEIGHT_M),
        ({"use_calibrated_cameras": True}, CALIBRATED_FOCAL_PX, CALIBRATED_HEIGHT_M),
    ],
)
def test_the_policy_sees_through_the_camera_that_the_flags_choose(options, focal_px, height_m):
    episode = first_episode(dataset_path=write_dataset("data", 1, cells=CAMERA), **options)
    world, slots = started([episode])
    assert world.verify(slots)[0].to_json()["ok"]
    view = world.observe(slots, Sensors(cameras=True, depth=True))["images"]["front_camera"]

    assert view["intrinsics"][0, 0, 0] == pytest.approx(focal_px)
    # The optical axis points 35 degrees down, and meets the table, whose top is 1 cm up.
    distance = (height_m - 0.01) / np.sin(np.radians(35))
    assert view["depth"][0, 179:181, 319:321].mean() == pytest.approx(distance, abs=5e-3)


def test_a_lowered_table_takes_its_blocks_along_and_still_passes_verification():
    episode = first_episode(dataset_path=write_dataset("data", 1), eval_table_z_offset=-0.02)
    world, slots = started([episode])
    for _ in range(10):
        world.step(slots, world.hold(slots))
    assert world.state.table_top[0, 2] == pytest.approx(-0.01)
    assert_allclose(world.state.block_pos[0, :2, 2], 0.01, atol=3e-4)

    flags = "--eval-table-z-offset -0.02 --use-calibrated-cameras --vary light=0.2 --videos none --num-workers 1"
    assert call(f"run --dataset-path data --policy oracle {flags} --output-dir run").status == 0
    summary = read_json("run/summary.json")
    assert (summary["n_success"], summary["protocol"]["world"]["eval_table_z_offset"]) == (1, -0.02)
    assert read_json("run/scene_verification.json")["ok"]


def test_a_recording_that_does_not_fit_its_scene_is_still_found():
    floating = {"observation.state.object_pose.block_red": [0.45, 0.1, 0.05, 1.0, 0.0, 0.0, 0.0]}
    episode = first_episode(dataset_path=write_dataset("data", 1, cells=floating), eval_table_z_offset=0.02)
    world, slots = started([episode])
    assert not world.verify(slots)[0].to_json()["ok"]


UPRIGHT = 1
UPSIDE_DOWN = 11
"""Half a turn about x."""
BACK_TO_FRONT = 3


@pytest.mark.parametrize(
    ("name", "orientation", "plainly", "if_symmetric"),
    [
        ("h", UPRIGHT, True, True),
        ("h", UPSIDE_DOWN, False, True),
        ("o_2", UPSIDE_DOWN, False, True),
        ("h", BACK_TO_FRONT, False, False),
        ("a", UPSIDE_DOWN, False, False),
        ("o1", UPSIDE_DOWN, False, False),
    ],
)
def test_h_i_and_o_may_lie_upside_down(name, orientation, plainly, if_symmetric):
    fact = f"(ori_of block_{name} o1)"
    plain = scene(f"(and {fact} (not {fact}))", **{name: (0.5, 0, 0, orientation)})
    world, _ = started([plain, replace(plain, symmetric_glyphs=True)])
    stats = world.evaluate().stats
    assert stats["goal_conj_0"].tolist() == [plainly, if_symmetric]
    assert stats["goal_conj_1"].tolist() == [not plainly, not if_symmetric]


def test_a_stored_episode_keeps_the_reading_of_its_glyphs():
    episode = first_episode(problem="spell_turned:HI", symmetric_glyphs=True)
    assert episode.conjuncts == first_episode(problem="spell_turned:HI").conjuncts
    assert from_content(episode.content()).symmetric_glyphs
    assert episode_from(episode.content()).symmetric_glyphs


def test_the_note_on_blocks_out_of_view_names_the_offset_of_the_table():
    task = BlocksTask(RunConfig(problem="mix", eval_table_z_offset=0.15))
    source = task.source()
    (note,) = task.notes([source.load(index) for index in range(10)])
    assert "--eval-table-z-offset" in note
