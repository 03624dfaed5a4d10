"""The `replay_` keys with ToyBlocks' meaning, its skipped ticks and its two flags."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.blocks import play, started
from support.commands import call, read_json
from support.datasets import HOME, POSE, STATE, write_dataset

import robotrial
from robotrial import InputError, RunConfig
from robotrial.worlds.blocks.episodes.dataset import DatasetSource
from robotrial.worlds.blocks.episodes.skipped_ticks import find_skipped_ticks
from robotrial.worlds.blocks.episodes.target_bands import TargetBands
from robotrial.worlds.blocks.recordings.replay import ReplayActor
from robotrial.worlds.blocks.task import BlocksTask

REPLAY = "run --dataset-path data --replay --num-workers 1 --videos none --no-save-lerobot --no-verify-scene"


def replayed(**options):
    episode = BlocksTask(RunConfig(dataset_path="data", replay=True, **options)).source().load(0)
    return play([episode], ReplayActor())[0]


def write_statistics(q01, q99):
    Path("stats.json").write_text(json.dumps({"action.joint_target": {"q01": list(q01), "q99": list(q99)}}))


def test_the_errors_are_the_norm_over_the_joints_and_one_less_the_dot(edit_column):
    root = write_dataset("data", 1)
    off = np.add(HOME, [0.03, 0.04, 0, 0, 0, 0, 0]).tolist()
    edit_column(root, STATE + "joint_position", lambda cells: [*cells[:-1], off])
    turned = [-np.cos(0.25), 0, 0, -np.sin(0.25)]
    edit_column(root, POSE + "block_red", lambda cells: [*cells[:-1], [*cells[-1][:3], *turned]])

    record = replayed().record
    expected = {"joint_pos_error_final": 0.05, "joint_pos_error_mean": 0.0125, "worst_joint_error_max": 0.04}
    expected["object_block_red_quat_error_max"] = 1 - np.cos(0.25)
    expected["object_block_red_quat_chord_max"] = 2 * np.sin(0.125)
    assert {key: record[f"replay_{key}"] for key in expected} == pytest.approx(expected, abs=1e-5)
    assert (record["replay_profile_switch_frame"], record["replay_post_switch_joint_pos_error_max"]) == (None, None)
    assert "replay_clipped_frames" not in record


def test_a_change_of_the_stiffness_alone_is_a_switch_of_the_profile(edit_column):
    root = write_dataset("data", 1, cells={STATE + "current_stiffness": [300.0] * 7})
    edit_column(root, STATE + "current_stiffness", lambda cells: [*cells[:3], [200.0] * 7, [200.0] * 7])
    record = replayed().record
    assert (record["replay_profile_switch_frame"], record["replay_switch_hold_steps"]) == (3, 0)


@pytest.mark.parametrize(("dropped", "ticks"), [((), 0), ((4,), 1), ((4, 5), 2), ((3, 7, 8), 3)])
def test_ticks_that_a_recording_has_skipped_are_replayed_as_holds(edit_column, dropped, ticks):
    target = [1.5, *HOME[1:]]
    cells = {"action.joint_target": target, STATE + "joint_velocity": [0.0] * 7}
    root = write_dataset("data", 1, length=13 - ticks, cells=cells)

    world, slots = started([DatasetSource(root).load(0)])
    states = [world.state]
    for _ in range(12):
        world.step(slots, np.array([[*target, 1]]))
        states.append(world.state)
    kept = [state for step, state in enumerate(states) if step not in dropped]
    edit_column(root, STATE + "joint_position", lambda _: [state.joint_pos[0, :7].tolist() for state in kept])
    edit_column(root, STATE + "joint_velocity", lambda _: [state.joint_vel[0, :7].tolist() for state in kept])

    record = replayed().record
    assert (record["replay_unrecorded_ticks"], record["episode_len"]) == (ticks, 12 - ticks)
    assert record["replay_joint_pos_error_max"] == 0
    assert any("holds" in note for note in record["notes"]) == (ticks > 0)


@given(st.lists(st.integers(0, 4), min_size=1, max_size=8), st.floats(0.05, 2), st.booleans())
def test_an_arm_at_a_steady_speed_shows_each_gap_while_its_target_stands_still(gaps, speed, target_moves):
    times = np.cumsum([0, *np.add(gaps, 1)]) / 25
    joints = np.outer(speed * times, np.eye(7)[2])
    velocities = np.tile(speed * np.eye(7)[2], (len(times), 1))
    ticks = find_skipped_ticks(joints, velocities, joints * target_moves, np.ones(len(times)))
    expected = [0, *np.minimum(gaps[1:], 2) * (not target_moves), 0]
    assert ticks.tolist() == expected


def test_clipped_targets_are_played_counted_and_in_the_protocol(edit_column):
    root = write_dataset("data", 1)
    edit_column(root, "action.joint_target", lambda _: [[joint, *HOME[1:]] for joint in (0, 0.1, 0.35, -0.2, 9)])
    write_statistics([-0.1, *HOME[1:]], [0.1, *HOME[1:], 1.0])
    trial = replayed(replay_clip_stats="stats.json")
    assert trial.actions[:, 0] == pytest.approx([0, 0.1, 0.1, -0.1])
    assert (trial.record["replay_clipped_frames"], trial.record["replay_clip_max_rad"]) == (2, pytest.approx(0.25))

    assert call(f"{REPLAY} --replay-clip-stats stats.json --output-dir out").status == 0
    assert read_json("out/eval_results.json")["metrics"]["replay_clipped_frames"]["mean"] == 2
    write_statistics([-0.2, *HOME[1:]], [0.1, *HOME[1:]])
    ended = call("resume out")
    assert (ended.status, "replay_clip" in ended.err) == (2, True)


@pytest.mark.parametrize(
    "entry",
    [
        None,
        {"q01": [0] * 7},
        {"q01": [0] * 6, "q99": [1] * 6},
        {"q01": [1] * 7, "q99": [0] * 7},
        {"q01": [None] * 7, "q99": [1] * 7},
        {"q01": [0] * 7, "q99": [10**400] * 7},
        {"q01": "low", "q99": {}},
    ],
)
def test_statistics_without_bands_are_refused(entry):
    Path("stats.json").write_text(json.dumps({"action.joint_target": entry}))
    with pytest.raises(InputError, match=r"stats\.json.*q01"):
        TargetBands.read(Path("stats.json"))


def test_clipping_needs_a_replay():
    with pytest.raises(InputError, match="Add --replay"):
        RunConfig(dataset_path="data", policy="zero", replay_clip_stats="stats.json")


@pytest.mark.parametrize(("target", "reached"), [(None, 0.72), (0.4, 0.4)])
def test_the_gripper_closes_to_its_target(target, reached):
    write_dataset("data", 1, length=30, cells={"action.gripper_position": 1.0, "action.pd_mode": 1.0})
    finger = replayed(replay_gripper_close_target=target).states[-1, 14]
    assert finger == pytest.approx(reached, abs=0.005)


def as_an_older_release_stored(record):
    keys = {key: value for key, value in record.items() if not key.startswith("replay_")}
    errors = {"joint_pos_error": 0.04, "object_block_red_pos_error": 0.0, "object_block_red_quat_error": 0.25}
    for name, value in errors.items():
        keys |= {f"replay_{name}_{statistic}": value for statistic in ("mean", "max", "final")}
    counts = {"num_frames": 4, "unrecorded_ticks": 5, "clipped_frames": 1, "clip_max_rad": 0.5}
    counts |= {"first_divergence_step": 4, "profile_switch_frame": None}
    return keys | {f"replay_{name}": value for name, value in counts.items()}


def test_an_older_releases_values_never_stand_under_a_corrected_name():
    write_dataset("data", 2)
    for folder in ("old", "new"):
        assert call(f"{REPLAY} --output-dir {folder}").status == 0
    with closing(sqlite3.connect("old/run.sqlite")) as database, database:
        (text,) = database.execute("SELECT record FROM trials WHERE id = 0").fetchone()
        older = json.dumps(as_an_older_release_stored(json.loads(text)))
        database.execute("UPDATE trials SET record = ? WHERE id = 0", [older])
        database.executescript("DELETE FROM trials WHERE id = 1; DELETE FROM rollouts WHERE id = 1")
    assert call("resume old").status == 0

    columns = read_json("old/eval_results.json")["per_episode"]
    expected = {"joint_pos_error_max": [None, 0], "worst_joint_error_max": [0.04, 0], "num_frames": [5, 5]}
    expected |= {"num_actions": [4, 4], "unrecorded_ticks": [None, 0], "switch_hold_steps": [5, 0]}
    expected |= {"clipped_frames": [None, None], "past_limit_frames": [1, 0], "past_limit_max_rad": [0.5, 0]}
    for key, values in expected.items():
        assert columns[f"replay_{key}"] == pytest.approx(values, abs=1e-9), key
    assert columns["replay_object_block_red_quat_error_max"][0] is None
    assert columns["replay_object_block_red_quat_chord_max"][0] == 0.25

    summary = read_json("old/summary.json")
    assert (summary["replay"]["largest"]["joint_pos_error"], summary["replay"]["n_diverged"]) == (None, 1)
    for notes in (summary["notes"], robotrial.compare(["old", "new"]).warnings):
        assert any("An older release replayed 1 of the trials" in note for note in notes)
