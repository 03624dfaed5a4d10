"""Episodes from HDF5 files that the real robosuite and LIBERO have recorded, on what looks like another machine."""

import h5py
import numpy as np
import pytest
from support import libero_runs, robocasa_runs
from support.libero_runs import states_of
from support.robocasa_runs import records, words


def replay_line(file, position):
    policy = f"""--policy support.demo_files:Recorded --policy-args '{{"file": "{file}", "position": "{position}"}}'"""
    return f"robotrial run --replay-state-root {file} {policy} --videos none --num-workers 1 --output-dir out"


def check_replay(file):
    """Check that each trial has succeeded, and has gone through the states of its demonstration. Returns the last."""
    with h5py.File(file) as demos:
        for record in records("out"):
            recorded = np.float32(demos[f"data/demo_{record['episode_index']}/states"])
            played = states_of("out", record)[:-1]  # A file has no state after its last action.
            assert (record["success"], record["restore"]) == (True, "stock")
            assert len(played) > 40
            np.testing.assert_array_equal(played, recorded[: len(played)])
    return record, len(recorded)


@pytest.mark.slow
@pytest.mark.xdist_group("robosuite")
def test_the_actions_of_robosuites_collector_lift_the_cube_again():
    robocasa_runs.succeed("support.demo_files lift lift.hdf5")
    robocasa_runs.succeed(replay_line("lift.hdf5", "cube_pos"))
    check_replay("lift.hdf5")
    assert [record["episode_index"] for record in records("out")] == [1, 2]


@pytest.mark.slow
@pytest.mark.xdist_group("robosuite")
def test_a_file_of_an_older_robosuite_is_refused_with_the_reason():
    libero_runs.succeed("support.demo_files old-lift lift.hdf5")
    ended = robocasa_runs.module("robotrial run --replay-state-root lift.hdf5 --policy zero --output-dir out")
    assert ended.status == 2
    assert "in the form of robosuite 1.4" in words(ended)


@pytest.mark.xdist_group("libero")
def test_a_libero_demonstration_turns_the_stove_on_again():
    libero_runs.succeed("support.demo_files libero stove_demo.hdf5")
    libero_runs.succeed(replay_line("stove_demo.hdf5", "plate_1_pos"))
    record, recorded_steps = check_replay("stove_demo.hdf5")

    assert (record["episode_index"], record["episode_len"]) == (10, recorded_steps)
    assert (record["libero_task"], record["prompt"]) == ("libero_goal:7", "turn on the stove")
    assert record["stages"]["turned_on"]
