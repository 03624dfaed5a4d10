"""Comparing runs of several tasks, which a benchmark averages in its own way."""

import itertools
import shutil
import sqlite3
from contextlib import chdir, closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import call, parse_strict, read_json
from support.toy import SEEKER, TOY

import robotrial
from robotrial.comparison.loading import load_run
from robotrial.comparison.model import Row, Run
from robotrial.comparison.pairing import success_effect
from robotrial.comparison.sequential import BettingTest

BENCHMARK = f"""
format_version = 1
name = "uneven"
average = "tasks"

[tasks]
few = {{ task = "{TOY}", episodes_per_task = 8, episode_length_s = 2 }}
many = {{ task = "{TOY}", episodes_per_task = 24, episode_length_s = 0.8 }}

[variants.plain]
version = 3
"""
FLAGS = "--num-workers 1 --videos none"


@pytest.fixture(scope="module")
def _made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    (folder / "uneven.toml").write_text(BENCHMARK)
    with chdir(folder):
        for name, policy in (("still", "zero"), ("seeker", SEEKER)):
            ended = call(f"run --task uneven.toml --policy {policy} {FLAGS} --output-dir {name}")
            assert ended.status == 0, ended.err
    return folder


@pytest.fixture
def _runs(_made, tmp_path):
    shutil.copytree(_made, tmp_path, dirs_exist_ok=True)


@pytest.mark.usefixtures("_runs")
def test_every_output_has_the_benchmarks_average_and_name():
    document = parse_strict(call("compare still seeker --json --html page.html").out)
    summary = read_json("seeker/summary.json")
    run = document["runs"][1]
    assert (run["success_rate"], run["ci95"]) == (summary["success_rate"], summary["ci95"])
    assert run["success_rate"] > run["n_success"] / run["n_episodes"]
    assert document["pairs"][0]["difference"] == pytest.approx(run["success_rate"])
    assert (run["average"], run["benchmark"]["variant"]) == ("tasks", "plain")
    assert list(document["breakdown"]["task"]) == ["few", "many"]

    sentence = "Benchmark: uneven@plain, version 3. Success is the mean over the tasks."
    assert sentence in Path("page.html").read_text(encoding="utf-8")
    assert sentence in call("compare still seeker").out
    assert sentence in call("compare still seeker --markdown").out


@pytest.mark.usefixtures("_runs")
@pytest.mark.parametrize("file", ["eval_episodes.json", "episodes.jsonl", "simulation_results.csv"])
def test_an_export_has_the_runs_average(file):
    assert load_run(f"seeker/{file}").success == load_run("seeker").success


@pytest.mark.usefixtures("_runs")
def test_unfinished_trials_count_with_the_weight_of_their_task():
    with closing(sqlite3.connect("seeker/run.sqlite")) as database, database:
        database.execute("DELETE FROM trials WHERE episode_index IN (0, 2)")  # Two of the eight.
    comparison = robotrial.compare(["still", "seeker"])
    worst, best = comparison.runs[1].bounds
    assert best - worst == pytest.approx(2 / 8 / 2)
    assert comparison.pairs[0].bounds == pytest.approx((worst, best))


@pytest.mark.usefixtures("_runs")
def test_a_stopped_run_and_its_comparison_agree():
    flags = f"--policy {SEEKER} {FLAGS} --baseline still --stop-when-decided --output-dir stopped"
    ended = call(f"run --task uneven.toml {flags}")
    assert ended.status == 0, ended.err
    decision = read_json("stopped/summary.json")["decision"]
    (pair,) = read_json("stopped/comparison.json")["pairs"]
    assert (decision["verdict"], decision["scenes"]) == ("b_better", pair["n_scenes"])
    assert (decision["p_value"], decision["interval"]) == (pair["p_value"], pair["ci95"])


@pytest.mark.usefixtures("_runs")
def test_scenes_are_matched_by_their_content_and_not_their_number():
    for name, seed in (("same", 0), ("other", 1)):
        flags = f"--policy {SEEKER} --num-episodes 24 --episode-length-s 0.8 --seed {seed} {FLAGS}"
        assert call(f"run --task {TOY} {flags} --output-dir {name}").status == 0
    mixed = load_run("seeker")
    rows = tuple(row for row in mixed.rows if row.groups["task"] == "many")
    many = replace(mixed, rows=rows, episode_indices=tuple(row.episode_index for row in rows), n_trials=24)

    effect = success_effect(many, load_run("same"))
    assert 0 < effect.mean_a < 1
    assert (effect.n_scenes, effect.difference, effect.test) == (24, 0, "mcnemar")
    assert "24 of the episodes are other scenes" in call("compare same other").err
    assert robotrial.compare(["same", "other"], force=True).pairs[0].success.n_unpaired == (24, 24)
    assert robotrial.compare(["same", "same"], unpaired=True).pairs[0].success.n_unpaired == (24, 24)
    assert "episodes.sha256 was" in call("compare same other --unpaired").err


def run_of(name, scenes, side, average):
    rows = [Row(index, 0, scene[side], groups={"task": scene[0]}) for index, scene in enumerate(scenes)]
    return replace(Run.of(name, Path(), rows), average=average)


@given(st.lists(st.tuples(st.sampled_from("xyz"), st.booleans(), st.booleans()), min_size=1, max_size=9))
def test_the_weighted_test_counts_every_flip_of_signs(scenes):
    a = run_of("a", scenes, 1, "tasks")
    b = run_of("b", scenes, 2, "tasks")
    effect = success_effect(a, b)
    assert effect.difference == pytest.approx(b.success.rate - a.success.rate, abs=1e-9)

    tasks = [task for task, _, _ in scenes]
    leads = [(won_b - won_a) / tasks.count(task) for task, won_a, won_b in scenes]
    sums = np.array(list(itertools.product((-1, 1), repeat=len(leads)))) @ leads
    assert effect.p_value == pytest.approx(np.mean(np.abs(sums) >= abs(sum(leads)) - 1e-9))
    if len(set(map(tasks.count, tasks))) == 1:
        assert effect == success_effect(run_of("a", scenes, 1, "episodes"), run_of("b", scenes, 2, "episodes"))


def test_stopping_early_follows_the_weights():
    """Run b wins the large task and loses the small one, which is a tie in the mean over the two."""
    random = np.random.default_rng(0)
    decided = {"weighted": 0, "pooled": 0}
    for _ in range(60):
        in_small_task = random.permutation([True] * 20 + [False] * 80)
        weights = np.where(in_small_task, 1 / 40, 1 / 160).tolist()
        for name, test in (("weighted", BettingTest(weights=weights)), ("pooled", BettingTest())):
            for is_small in in_small_task:
                test.add([float(is_small)], [float(not is_small)])
            decided[name] += test.decided
    assert decided["weighted"] <= 3
    assert decided["pooled"] == 60
