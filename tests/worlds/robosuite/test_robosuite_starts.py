"""The factors of a start in the real LIBERO and RoboCasa."""

import json
import shlex

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import libero_runs
from support.robocasa_runs import succeed

ONE_KITCHEN = {"robosuite_args": json.dumps({"layout_ids": [1], "style_ids": [1]})}


def line(task, position_key, options):
    return f"support.described_starts {task} {shlex.quote(json.dumps(options))} {position_key}"


def place(start):
    return [start["factors"]["target_x"], start["factors"]["target_y"]]


def test_libero_gives_the_goals_objects_from_the_robots_base_where_a_variation_has_put_them():
    printed = libero_runs.succeed(line("libero_spatial:0", "akita_black_bowl_1_pos", {})).stdout
    plain, moved = json.loads(printed.splitlines()[-1])
    assert plain["factors"]["target"] == "akita_black_bowl_1"
    assert {"plate_1_x", "plate_1_y", "target_to_plate_1", "target_neighbour", "target_yaw"} < plain["factors"].keys()

    base = np.array([-0.66, 0])
    for start in (plain, moved):
        assert place(start) == pytest.approx(start["position"][:2] - base, abs=1e-3)
    assert np.linalg.norm(np.subtract(place(moved), place(plain))) == pytest.approx(0.02, abs=1e-3)


@pytest.mark.slow
def test_a_kitchen_gives_its_layout_and_the_object_as_the_mobile_base_sees_it(assets):
    printed = succeed(line("PickPlaceCounterToCabinet", "obj_pos", ONE_KITCHEN), assets).out
    start, _ = json.loads(printed.splitlines()[-1])
    assert (start["factors"]["layout"], start["factors"]["style"], start["factors"]["target"]) == ("1", "1", "obj")

    offset = np.subtract(start["position"], start["robot0_base_pos"])
    ahead, left, _ = Rotation.from_quat(start["robot0_base_quat"]).inv().apply(offset)
    assert place(start) == pytest.approx([ahead, left], abs=1e-3)
