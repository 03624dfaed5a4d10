import shutil
from pathlib import Path

import numpy as np
import pytest
from support.checkpoints import Skilled
from support.commands import call, hashes, read_json
from support.toy import SEEKER, TOY, Faulty

import robotrial
from robotrial.comparison.sequential import shuffled
from robotrial.results.store import open_store
from robotrial.workflows.compare import compare

OPTIONS = {"task": TOY, "num_episodes": 80, "episode_length_s": 2, "videos": "none", "num_workers": 1}
FLAGS = f"--task {TOY} --num-episodes 80 --episode-length-s 2 --videos none --num-workers 1"


@pytest.fixture(scope="module")
def half(tmp_path_factory):
    return robotrial.run(policy=Skilled(5), output_dir=tmp_path_factory.mktemp("runs") / "half", **OPTIONS).folder


def test_a_regression_stops_the_run_and_the_run_can_be_finished(half):
    ended = call(f"run {FLAGS} --policy zero --baseline {half} --stop-when-decided --output-dir out")
    summary = read_json("out/summary.json")
    decision = summary["decision"]
    assert ended.status == 0, ended.err
    assert decision["verdict"] == "a_better"
    assert decision["scenes"] <= summary["n_episodes"] < 50
    assert "--no-stop-when-decided" in ended.out
    assert "unfinished" not in ended.out
    assert "--no-stop-when-decided</code>" in Path("out/report.html").read_text(encoding="utf-8")
    order = shuffled(range(80), summary["protocol_sha256"])
    assert {scene for scene, _ in hashes("out")} == set(order[: summary["n_episodes"]])

    shutil.copytree(half, "moved")
    forward = read_json("out/comparison.json")["pairs"][0]
    backward = compare(["out", "moved"]).to_json()["pairs"][0]
    assert [forward["p_value"], backward["p_value"]] == pytest.approx([decision["p_value"]] * 2)
    assert forward["ci95"] == pytest.approx(decision["interval"])
    assert (forward["verdict"], backward["verdict"]) == ("a_better", "b_better")
    assert Path("out/comparison.html").is_file()

    assert call("resume out --stop-when-decided --fail-on-regression").status == 3
    assert len(hashes("out")) == summary["n_episodes"]
    assert call("resume out --no-stop-when-decided --no-fail-on-regression").status == 0
    assert (len(hashes("out")), robotrial.load("out").header.decision) == (80, None)
    assert read_json("out/comparison.json")["pairs"][0]["p_value"] == pytest.approx(2 * 0.5**40)


def test_the_decision_depends_on_neither_workers_nor_resumes(half):
    options = OPTIONS | {"policy": Skilled(9), "policy_seed": (1, 2), "baseline": half, "stop_when_decided": True}
    first = robotrial.run(**options | {"num_envs": 1})
    second = robotrial.run(**options | {"num_workers": 2, "num_envs": 23})
    assert (first.verdict, first.stopped_early) == ("b_better", True)
    assert first.success.n == 2 * first.header.decision["scenes"]
    assert first.header.decision == second.header.decision
    with open_store(second.folder, write=True) as store, store._database as database:
        for table in ("trials", "rollouts"):
            database.execute(f"DELETE FROM {table} WHERE id % 3 = 0")
    assert robotrial.resume(second.folder, policy=Skilled(9)).header.decision == first.header.decision


def test_an_undecided_run_keeps_to_the_anytime_valid_test(half):
    result = robotrial.run(
        policy=Skilled(6),
        baseline=half,
        stop_when_decided=True,
        fail_on_regression=True,
        **OPTIONS,
        policy_seed=1,
    )
    fixed = 2 * 0.5**8
    assert compare([half, result.folder]).pairs[0].success.p_value == result.header.decision["p_value"] > fixed
    assert result.exit_status == 0


def test_errors_are_reported_and_decide_nothing(half):
    options = OPTIONS | {"task": "support.toy:Wrecked"}
    result = robotrial.run(policy=SEEKER, baseline=half, stop_when_decided=True, **options)
    assert result.header.decision["scenes_with_errors"] == 79
    assert (result.verdict, result.verdict_withheld, result.exit_status) == ("not_separated", True, 1)


def test_invalid_actions_decide_against_the_policy(half):
    policy = Faulty(lambda actions, rows: np.copyto(actions, np.nan, where=rows[:, None]), range(1, 80))
    result = robotrial.run(policy=policy, baseline=half, stop_when_decided=True, fail_on_regression=True, **OPTIONS)
    assert (result.verdict, result.stopped_early, result.exit_status) == ("a_better", True, 3)


def test_a_bad_baseline_is_refused_before_any_work(half):
    shutil.copytree(half, "partial")
    with open_store(Path("partial"), write=True) as store, store._database as database:
        database.execute("DELETE FROM trials WHERE id = 0")
    for flags, cause in (
        (f"--baseline {half} --collision off", "scoring.collision"),
        (f"--baseline {half} --seed 1 --dry-run", "episodes.sha256"),
        ("--baseline partial", "robotrial resume partial"),
        ("--baseline nowhere", "not a run folder"),
        ("--baseline out", "its own baseline"),
    ):
        ended = call(f"run {FLAGS} --policy {SEEKER} --output-dir out {flags}")
        assert (ended.status, cause in ended.err, Path("out").exists()) == (2, True, False), ended.err
