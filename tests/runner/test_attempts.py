"""A policy gains nothing by breaking down: every attempt is on record, and the bounds hold its true rate."""

import csv
import re
import signal
from pathlib import Path

import pytest
from support.breakdowns import HalfNaN, Liar, SecondTry, Unlucky
from support.commands import call, read_json, started
from support.toy import SEEKER, TOY

import robotrial
from robotrial.comparison.blame import Diagnosis
from robotrial.workflows.diagnose.arms import TITLES

OPTIONS = {"task": TOY, "num_episodes": 20, "episode_length_s": 2, "videos": "none", "num_workers": 1, "num_envs": 1}
FLAGS = f"--task {TOY} --num-episodes 20 --episode-length-s 2 --videos none --num-workers 1"


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    return robotrial.run(policy=SEEKER, output_dir=tmp_path_factory.mktemp("runs") / "good", **OPTIONS).folder


def test_nan_in_half_of_the_scenes_scores_half_and_fails_the_gate(good):
    result = robotrial.run(policy=HalfNaN, output_dir="out", **OPTIONS | {"num_envs": 7})
    assert (result.success.count, result.success.n, result.bounds) == (10, 20, (0.5, 0.5))
    assert read_json("out/summary.json")["failure_causes"] == {"invalid action": 10}
    causes = [None, "invalid action"] * 10
    assert [record["failure_cause"] for record in read_json("out/eval_episodes.json")] == causes
    with Path("out/simulation_results.csv").open(newline="") as file:
        assert [row["failure_cause"] or None for row in csv.DictReader(file)] == causes
    assert call(f"compare {good} out --fail-on-regression").status == 3


def test_restarts_are_counted_and_the_bounds_hold_the_true_rate(good):
    result = robotrial.run(policy=SecondTry(), output_dir="out", baseline=good, fail_on_regression=True, **OPTIONS)
    summary = read_json("out/summary.json")
    assert (summary["n_restarted"], summary["success_rate_bounds"]) == (10, [0.5, 1])
    assert [record["attempts"] for record in result.records()] == [1, 2] * 10
    assert "IK did not converge" in next(iter(summary["restarts"]))
    assert "in doubt" in Path("out/report.html").read_text()

    assert (result.verdict, result.verdict_withheld, result.exit_status) == ("not_separated", True, 1)
    gate = call(f"compare {good} out --fail-on-regression")
    assert gate.status == 1
    assert "No verdict on out" in gate.err


def test_early_stopping_decides_nothing_from_second_chances():
    poor = robotrial.run(policy=HalfNaN, output_dir="poor", **OPTIONS | {"num_episodes": 40}).folder
    result = robotrial.run(policy=SecondTry(), baseline=poor, stop_when_decided=True, **OPTIONS | {"num_episodes": 40})
    assert result.success.rate == 1
    assert (result.verdict, result.verdict_withheld, result.stopped_early) == ("not_separated", True, False)


def test_retried_errors_stay_on_record_and_in_the_bounds():
    policy = SecondTry(losses=7)
    result = robotrial.run(policy=policy, output_dir="out", **OPTIONS | {"num_episodes": 4})
    for _ in range(2):
        assert (result.n_errors, result.bounds) == (2, (0.5, 1))
        result = robotrial.resume("out", policy=policy, retry_errors=True)
    assert (result.n_errors, result.success.rate, result.bounds) == (0, 1, (0.5, 1))
    assert [record["attempts"] for record in result.records()] == [1, 8, 1, 8]


def test_a_policy_that_repeats_keeps_its_restarted_trials():
    result = robotrial.run(policy=Unlucky(), **OPTIONS)
    assert (result.n_restarted, result.n_in_doubt, result.bounds) == (10, 0, (1, 1))


def test_a_policy_that_only_claims_to_repeat_is_found_out():
    result = robotrial.run(policy=Liar(), **OPTIONS)
    assert (result.n_in_doubt, result.bounds) == (10, (0.5, 1))


def test_the_trials_that_a_killed_run_had_begun_are_on_record():
    Path("hold").touch()
    with started(f"run {FLAGS} --num-envs 1 --policy {SEEKER} --output-dir out") as command:
        command.wait_for(lambda: list(Path().glob("held_*")))
        command.signal(signal.SIGKILL)
        command.end()
    Path("hold").unlink()
    result = robotrial.resume("out")
    assert result.restarts == {"The run stopped while the trial was under way.": 1}
    assert result.bounds == (1, 1)


def test_a_sweep_ranks_by_what_is_certain():
    policies = ["support.breakdowns:SecondTry", "support.breakdowns:HalfNaN", SEEKER]
    comparison = robotrial.sweep(policies, output_dir="out", **OPTIONS).comparison
    assert re.match(r"\S*Seeker is better than \S*HalfNaN, but is not shown to be better", comparison.verdict)
    assert "In 2 of the 3 pairs, the trials without a trustworthy score" in comparison.verdict


def test_a_diagnosis_clears_no_trial_that_is_in_doubt():
    run = robotrial.run(policy=SecondTry(), **OPTIONS | {"num_episodes": 4})
    diagnosis = Diagnosis(run.folder, dict.fromkeys(TITLES, run), [])
    assert [case.blame for case in diagnosis.trials] == [None, "error"] * 2
    assert diagnosis.verdict == "No failure could be blamed."
