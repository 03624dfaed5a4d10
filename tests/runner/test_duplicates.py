"""An episode that is listed again is repeated or noted, and its repeats never count as further scenes."""

import json
from pathlib import Path

import pytest
from support.commands import call, hashes, read_json
from support.datasets import write_dataset
from support.toy import TOY

from robotrial.results.statistics import wilson

PLAN = f"run --task {TOY} --policy zero --dry-run"
ALLOW = "--allow-duplicate-episodes"


def plan(flags):
    return json.loads(call(f"{PLAN} {flags}").out)


@pytest.mark.parametrize("indices", ["0,0,0", "0 --episode-indices 0 --episode-indices 0", "@list.txt"])
def test_without_the_flag_an_episode_runs_once_and_a_note_says_so(indices):
    Path("list.txt").write_text("0\r\n0\r\n\r\n0\r\n")
    once = plan(f"--episode-indices {indices}")
    assert once["trials"] == 1
    assert [note for note in once["notes"] if "Episode 0 is listed 3 times" in note and ALLOW in note]
    assert plan(f"--episode-indices {indices} {ALLOW}")["trials"] == 3


@pytest.mark.parametrize(("given", "seeds"), [("0", [0, 1]), ("7", [7, 8]), ("5,9", [5, 9])])
def test_repeats_are_policy_seeds_under_the_same_protocol(given, seeds):
    repeated = plan(f"--episode-indices 0-2,2,1,0 {ALLOW} --policy-seed {given}")
    assert (repeated["trials"], repeated["config"]["policy_seed"]) == (6, seeds)
    assert repeated["protocol_sha256"] == plan("--episode-indices 0-2")["protocol_sha256"]


@pytest.mark.parametrize(
    ("flags", "message"), [("0,0,1", "list each equally often"), ("0,0,0 --policy-seed 1,2", "one seed, or 3")]
)
def test_repeats_that_make_no_whole_table_of_episodes_and_seeds_are_refused(flags, message):
    ended = call(f"{PLAN} {ALLOW} --episode-indices {flags}")
    assert ended.status == 2
    assert message in ended.err


def test_five_repeats_of_one_scene_have_the_interval_of_one_scene():
    flags = f"--episode-indices 0,0,0,0,0 {ALLOW} --episode-length-s 0.4 --videos none --num-workers 1"
    assert call(f"run --problem stack2 --policy random {flags} --output-dir run").status == 0
    trajectories = hashes("run")
    assert list(trajectories) == [(0, seed) for seed in range(5)]
    assert len(set(trajectories.values())) == 5

    summary = read_json("run/summary.json")
    assert (summary["n_episodes"], summary["n_scenes"], summary["n_success"]) == (5, 1, 0)
    assert summary["ci95"] == pytest.approx(wilson(0, 1))

    assert call(f"resume run {flags}").status == 0
    assert hashes("run") == trajectories


def test_a_recording_can_be_replayed_several_times():
    write_dataset("data", 1)
    ended = call(f"run --dataset-path data --replay --episode-indices 0,0 {ALLOW} --dry-run")
    assert json.loads(ended.out)["trials"] == 2
