"""A release's runs resume, and the same commands give the same seeds, trajectories and result keys today."""

import numpy as np
import pytest
from release import cases
from release.observing import as_toml, read_rollouts, read_run
from release.pinned import SCHEDULING, WORDING, Release, assert_compared_under_a_note, key_paths, losses, result_files
from support.commands import call, hashes, read_json
from support.robocasa_runs import succeed

import robotrial
from robotrial.core.protocol import corrected_since

SCORES = ["n_trials", "n_episodes", "n_success", "n_errors", "n_unfinished", "success_rate", "ci95", "decision"]
OUTCOME = ["episode_index", "policy_seed", "episode_sha256", "prompt", "status", "success", "stages"]
EARLY_STEPS = 25
"""The first second, in which the arm touches nothing. Later, contacts magnify the last bits."""


def only(keys, record):
    return {key: record[key] for key in keys}


def assert_same_trials(pinned, now, is_exact):
    """Takes two results of `read_run`."""
    assert losses([only(OUTCOME, record) for record in pinned["records"]], now["records"]) == []
    if is_exact:
        assert losses(pinned["records"], now["records"], [*SCHEDULING, *WORDING, "video_path"]) == []
        assert losses(pinned["rollouts"], now["rollouts"]) == []


def assert_similar_starts(old, new):
    for pinned, now in zip(read_rollouts(old), read_rollouts(new), strict=True):
        np.testing.assert_allclose(now.states[:EARLY_STEPS], pinned.states[:EARLY_STEPS], atol=1e-3)


def run_again(name, more=""):
    ended = call(f"run {cases.FINISHED_RUNS[name]} {more} --output-dir new")
    assert ended.status == 0, ended.err


@pytest.mark.parametrize("name", ["finished", "two_level", "gym_seeded", "own_world"])
def test_a_command_gives_the_same_trials_and_keys(release, name):
    is_blocks = name in ("finished", "two_level")
    run_again(name, "--videos none" if name == "finished" else "")
    assert_same_trials(read_json(f"as_read/{name}.json"), read_run("new"), release.bits_repeat_here or not is_blocks)
    assert_similar_starts(name, "new")
    assert key_paths(result_files(name)) - key_paths(result_files("new")) == set()
    assert assert_compared_under_a_note(name, "new").pairs[0].success.difference == 0


@pytest.mark.parametrize("name", cases.INTERRUPTED_RUNS)
def test_an_interrupted_run_resumes(release, name):
    before = read_run(name)
    assert before["summary"]["n_unfinished"] > 0
    moved_baseline = "--baseline gym_baseline" if name == "gym_undecided" else ""
    ended = call(f"resume {name} {moved_baseline}")
    assert ended.status == 0, ended.err
    pinned, now = read_json(f"as_resumed/{name}.json"), read_run(name)
    assert_same_trials(pinned, now, release.bits_repeat_here or name.startswith("gym_"))
    assert losses(only(SCORES, pinned["summary"]), now["summary"], unpinned=["baseline"]) == []
    for record in before["records"]:
        assert hashes(name)[record["episode_index"], record["policy_seed"]] == record["trajectory_sha256"]
    for rule in corrected_since(before["summary"]["protocol"]):
        assert any(rule in note for note in now["summary"]["notes"])


def test_an_old_run_is_the_baseline_of_a_new_one(release):
    run_again("gym_solved", "--baseline gym_baseline --stop-when-decided --fail-on-regression")
    summary = read_json("new/summary.json")
    assert summary["decision"]["verdict"] == "b_better"
    assert summary["n_unfinished"] > 0
    assert read_json("new/comparison.json").keys() >= read_json("compare_stopped.json").keys()


@pytest.mark.parametrize("release", [Release("8b7c1f7")], indirect=True, ids=["8b7c1f7"])
class TestInvalidActionsThatWereErrors:
    """The policy of `gym_nan` returns NaN in 20 of 40 scenes, and solves the others."""

    def test_they_stay_errors_and_fail_the_gate(self, release):
        summary = robotrial.load("gym_nan").to_json()
        assert (summary["n_errors"], summary["success_rate_bounds"]) == (20, (0.5, 1))
        assert call("compare gym_solved gym_nan --fail-on-regression").status == 1

    def test_they_are_failures_in_a_new_run(self, release):
        run_again("gym_nan")
        summary = read_json("new/summary.json")
        assert (summary["n_episodes"], summary["n_success"]) == (40, 20)
        assert_compared_under_a_note("gym_nan", "new")

    def test_they_become_failures_when_they_are_retried(self, release):
        assert call("resume gym_nan --retry-errors").status == 0
        summary = read_json("gym_nan/summary.json")
        assert (summary["n_episodes"], summary["n_success"], summary["n_errors"]) == (40, 20, 0)


@pytest.mark.xdist_group("robosuite")
def test_a_collected_set_replays(release):
    assets = succeed("support.robocasa_assets assets").out.splitlines()[-1]
    options = f"{as_toml(cases.REPLAY_OPTIONS)} {cases.KITCHEN_POLICY} --no-save-lerobot"
    succeed(f"robotrial run {options} --output-dir new", assets)
    pinned = read_rollouts("collected")[1]
    (replayed,) = read_rollouts("new")
    assert replayed.record["restore"] == "full"
    assert key_paths(pinned.record) <= key_paths(replayed.record)
    assert replayed.record["groups"] == pinned.record["groups"]
    np.testing.assert_allclose(replayed.states[:5], pinned.states[:5], atol=1e-3)
    if release.bits_repeat_here:
        assert replayed.record["trajectory_sha256"] == pinned.record["trajectory_sha256"]
