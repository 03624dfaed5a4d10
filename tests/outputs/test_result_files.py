"""The files of one run, which has successes, time-outs, errors and user metrics."""

import csv
import sqlite3
from contextlib import closing
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import parse_strict, read_json
from support.toy import BAD, SEEKER, ToySource

import robotrial
from robotrial.helpers.files import replacing
from robotrial.helpers.formats import csv_cells, to_json
from robotrial.results.store import open_store


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    options = {"num_episodes": 10, "policy_seed": "1,2", "episode_length_s": 0.8, "save_step_metrics": True}
    options |= {"metric": "support.toy:height,support.toy:several", "output_dir": tmp_path_factory.mktemp("run")}
    return robotrial.run(task="support.toy:Unstable", policy=SEEKER, **options).folder


@pytest.fixture(scope="module")
def scored(folder):
    return [record for record in read_json(folder / "eval_episodes.json") if record["status"] == "scored"]


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_each_trial_has_one_record_with_the_contracts_keys(folder):
    records = read_json(folder / "eval_episodes.json")
    assert [(r["episode_index"], r["policy_seed"]) for r in records] == [(i, s) for i in range(10) for s in (1, 2)]
    for record in records:
        if record["episode_index"] == BAD:
            assert (record["status"], record["success"], record["trajectory_sha256"]) == ("error", None, None)
            assert record["error"] == "The solver diverged."
        else:
            assert (record["status"], record["error"], len(record["trajectory_sha256"])) == ("scored", None, 64)
            assert record["success"] is not record["timed_out"]


def test_the_files_agree_and_errors_are_no_failures(folder, scored):
    summary = read_json(folder / "summary.json")
    results = read_json(folder / "eval_results.json")
    successes = sum(record["success"] for record in scored)
    assert 0 < successes < 18
    assert [summary[key] for key in ("n_trials", "n_episodes", "n_errors", "n_scenes")] == [20, 18, 2, 9]
    assert summary["success_rate"] == results["success_rate"] == results["metrics"]["success"]["mean"] == successes / 18
    assert summary["success_rate_bounds"] == [successes / 20, (successes + 2) / 20]
    for key in ("format_version", "ci95", "protocol", "protocol_sha256"):
        assert summary[key] == results[key]
    assert {len(values) for values in results["per_episode"].values()} == {18}
    assert results["per_episode"]["episode_len"] == [record["episode_len"] for record in scored]
    lines = [parse_strict(line) for line in (folder / "episodes.jsonl").read_text().splitlines()]
    rows = read_csv(folder / "simulation_results.csv")
    assert [list(line) for line in lines] == [list(row) for row in rows]
    assert [{True: "1", False: "0", None: ""}[line["success"]] for line in lines] == [row["success"] for row in rows]
    assert sum(row["near"] == "1" for row in rows) == summary["stages"]["near"]["count"]


def test_text_stays_text(folder, scored):
    prompt = ToySource(0).load(0).prompt
    assert scored[0]["prompt"] == prompt
    assert {row["language"] for row in read_csv(folder / "simulation_results.csv")} == {f"'{prompt}"}
    assert csv_cells(["\t@a", "-b", -1.5, "c"]) == ["'\t@a", "'-b", -1.5, "c"]


def test_a_users_metric_reaches_records_aggregates_and_step_files(folder, scored):
    metrics = read_json(folder / "eval_results.json")["metrics"]
    finals = [record["stats/height/final"] for record in scored]
    assert metrics["stats/height/final"]["mean"] == pytest.approx(np.mean(finals))
    assert metrics["stats/odd_only/mean"]["count"] == 8
    assert metrics["stats/far/max"] == {"mean": None, "std": None, "min": None, "max": None, "count": 0}
    assert len(list(folder.glob("step_metrics/*"))) == 18
    rows = read_csv(folder / "step_metrics/episode_000000_seed_1.csv")
    assert [int(row["step"]) for row in rows] == list(range(scored[0]["episode_len"]))
    assert "'=index" in rows[0]
    with open_store(folder) as store:
        states, actions = store.rollout(0)
    assert len(actions) == len(rows)
    assert [float(row["height"]) for row in rows] == pytest.approx(states[1:, 1])
    assert float(rows[-1]["height"]) == finals[0]


def test_the_sample_is_two_successes_and_two_failures(folder, scored):
    filmed = [record for record in scored if record["video_path"]]
    assert sorted(record["success"] for record in filmed) == [False, False, True, True]
    with av.open(folder / filmed[0]["video_path"]) as video:
        assert len(list(video.decode())) == filmed[0]["episode_len"] + 1


def test_a_newer_or_damaged_store_is_refused():
    with closing(sqlite3.connect("run.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(robotrial.InputError, match="format version 99"):
        robotrial.load(".")
    Path("run.sqlite").write_text("not a database" * 100)
    with pytest.raises(robotrial.InputError, match="The store is damaged"):
        robotrial.resume(".")


def test_reading_a_store_that_is_still_empty_leaves_it_empty():
    Path("run.sqlite").touch()
    with pytest.raises(robotrial.InputError, match="before it began"):
        robotrial.load(".")
    assert Path("run.sqlite").read_bytes() == b""


def test_a_file_is_replaced_whole_or_not_at_all():
    Path("file").write_text("old")
    with pytest.raises(UnicodeError), replacing(Path("file")) as file:
        file.writelines(["new", "\ud800"])
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


@given(st.lists(st.floats(width=32)))
def test_json_is_strict(values):
    expected = [value if np.isfinite(value) else None for value in values]
    assert parse_strict(to_json({1: np.array(values, np.float32), 2: tuple(values)})) == {"1": expected, "2": expected}
