"""How `--replay` reads a recording's actions, and what it refuses."""

import numpy as np
import pytest
from support.blocks import play, started
from support.commands import call
from support.datasets import DROP, HOME, STATE, write_dataset

from robotrial import InputError, RunConfig
from robotrial.worlds.blocks.episodes.dataset import DatasetSource
from robotrial.worlds.blocks.recordings.replay import ReplayActor


def load(root):
    return DatasetSource(root, replay=True).load(0)


@pytest.mark.parametrize(
    ("position", "raw", "played", "noted"), [(1.0, DROP, -1, 0), (0.0, 0.0, 1, 0), (1.0, 0.7, -1, 0), (1.0, 0.0, 1, 1)]
)
def test_one_is_closed_unless_the_raw_gripper_says_otherwise(position, raw, played, noted):
    motion = load(
        write_dataset("data", 1, cells={"action.gripper_position": position, "action.gripper_raw": raw})
    ).motion
    assert (motion.actions[:, 7].tolist(), len(motion.notes)) == ([played] * 4, noted)


def test_a_row_that_is_not_valid_is_never_played(edit_column):
    root = write_dataset("data", 1, cells={"action.is_valid": True})
    edit_column(root, "action.is_valid", lambda _: [False, True, False, True, False])
    edit_column(root, "action.joint_target", lambda _: [[joint, *HOME[1:]] for joint in (1, 0.25, 1, 0.5, 1)])
    assert load(root).motion.actions[:, 0].tolist() == [0, 0.25, 0.25, 0.5]


def test_the_arm_starts_at_its_recorded_velocity():
    root = write_dataset("data", 1, cells={STATE + "joint_velocity": [0.5, *[0.0] * 6]})
    world, slots = started([load(root), DatasetSource(root).load(0)])
    world.step(slots, world.hold(slots))
    assert world.state.joint_pos[:, 0].tolist() == [pytest.approx(0.01, abs=0.008), pytest.approx(0, abs=1e-6)]


def test_divergence_is_found_at_its_step_and_split_at_a_switch_of_gains(edit_column):
    root = write_dataset("data", 1, cells={"action.pd_mode": 1.0})
    edit_column(root, "action.pd_mode", lambda _: [1, 1, 0, 0, 0])
    edit_column(root, STATE + "joint_position", lambda _: [[joint, *HOME[1:]] for joint in (0, 0, 0.005, 0.1, 0.05)])
    record = play([load(root)], ReplayActor())[0].record
    expected = {"first_divergence_step": 3, "num_frames": 5, "num_actions": 4, "profile_switch_frame": 2}
    expected |= {"switch_hold_steps": 5, "unrecorded_ticks": 0, "past_limit_frames": 0}
    expected |= {"joint_pos_error_max": 0.1, "joint_pos_error_final": 0.05, "pre_switch_joint_pos_error_max": 0.005}
    expected |= {"post_switch_joint_pos_error_mean": 0.075, "object_block_red_pos_error_max": 0}
    assert {key: record[f"replay_{key}"] for key in expected} == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"info": {"fps": 30}}, "30 frames a second"),
        ({"cells": {"action.joint_target": DROP}}, "action.joint_target"),
        ({"cells": {"action.joint_target": [np.nan] * 7}}, "not finite in row 0"),
        ({"cells": {"action.is_valid": False}}, "no valid action"),
    ],
)
def test_a_recording_that_cannot_be_played_is_refused(options, words):
    write_dataset("data", 1, **options)
    ended = call("run --dataset-path data --replay")
    assert (ended.status, words in ended.err) == (2, True)


@pytest.mark.parametrize(
    "option", [{"policy": "zero"}, {"ll_oracle": True}, {"init_after_hl_action": "flip"}, {"episode_length_s": 5}]
)
def test_flags_that_make_no_sense_are_refused(option):
    with pytest.raises(InputError, match=f"Leave out --{next(iter(option)).replace('_', '-')}."):
        RunConfig(dataset_path="data", replay=True, **option)


def test_replay_needs_a_dataset():
    with pytest.raises(InputError, match="--dataset-path"):
        RunConfig(problem="stack2", replay=True)
