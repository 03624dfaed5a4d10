"""`robotrial table` on real runs of two toy suites."""

import csv
import io
import shutil
import sqlite3
from contextlib import chdir, closing
from pathlib import Path

import pytest
from support.commands import call, read_json
from support.toy import SEEKER
from support.toy_suites import FAR, NEAR

import robotrial

BENCHMARK = f"""
average = "suites"
episodes_per_task = 10
max_steps = 20
[tasks]
near = {{ task = "{NEAR}" }}
far = {{ task = "{FAR}" }}
[variants.long]
version = 3
[variants.short.tasks]
far = {{ max_steps = 15 }}
"""
RUNS = {
    "seeker": f"--task points.toml --episodes-per-task 12 --policy {SEEKER}",
    "still": "--task points.toml --episodes-per-task 12 --policy zero",
    "hasty": f"--task points.toml@short --episodes-per-task 12 --policy {SEEKER}",
    "part": "--task points.toml/far --episodes-per-task 12 --policy zero",
    "mix": f"--task {NEAR},{FAR} --episode-length-s 2 --policy zero --policy-seed 1,2",
    "near": f"--task {NEAR} --episode-length-s 2 --policy {SEEKER}",
    "far": f"--task {FAR} --episode-length-s 2 --policy {SEEKER}",
}


@pytest.fixture(scope="module")
def _made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    with chdir(folder):
        Path("points.toml").write_text(BENCHMARK)
        for name, options in RUNS.items():
            ended = call(f"run {options} --num-workers 1 --videos none --no-save-lerobot --output-dir {name}")
            assert ended.status == 0, ended.err
    return folder


@pytest.fixture(autouse=True)
def _runs(_made, tmp_path):
    shutil.copytree(_made, tmp_path, dirs_exist_ok=True)


def change(run, statement):
    with closing(sqlite3.connect(f"{run}/run.sqlite")) as database, database:
        assert database.execute(statement).rowcount


def unfinish(run, condition):
    change(run, f"DELETE FROM trials WHERE {condition}")


def test_a_benchmark_has_its_suites_and_its_own_average():
    table = robotrial.table(["still", "seeker"])
    assert [column.name for column in table.columns] == ["near", "far", "Average"]
    near, far, average = (table.cell("seeker", column.name).success for column in table.columns)
    assert (near.count, near.n, far.n) == (24, 24, 36)
    assert 0 < far.rate < 1
    assert average.rate == pytest.approx((1 + far.rate) / 2)

    summary = read_json("seeker/summary.json")
    assert (average.rate, *average.ci95) == pytest.approx((summary["success_rate"], *summary["ci95"]))
    assert {place[0] for place, cell in table.cells.items() if cell.bold} == {"seeker"}


def test_the_caption_states_the_protocol():
    ended = call("table still seeker")
    assert ended.status == 0
    assert "| still  | 0.0 [0.0, 13.8] (n = 24) " in ended.out
    assert "| seeker | **100.0** [86.2, 100.0] (n = 24) " in ended.out
    for fact in (
        "Benchmark: points@long, version 3, but with 12 episodes a task in place of 10.",
        "Episodes: 12 a task. Step limit: 20 at 10 Hz. Success: the goal holds after any one step.",
        "Simulator: toy, version 1.",
        "the average is the mean of the 2 suites",
        "Bold marks the best",
    ):
        assert fact in ended.out


def test_by_task_states_n_once():
    ended = call("table still seeker --by task")
    assert "| near 0: go there " in ended.out
    assert "n = 12 in each cell, and 60 in the average." in ended.out
    assert ended.out.count("n = ") == 1


def test_unlike_protocols_are_refused_unless_forced():
    ended = call("table seeker hasty")
    assert (ended.status, ended.out) == (2, "")
    assert "episode_length_s was 2.0 and is now 1.5" in ended.err
    assert "--force" in ended.err

    ended = call("table seeker hasty --force")
    assert "The protocols differ between the policies" in ended.out
    assert "15 at 10 Hz (hasty on far)" in ended.out
    lines = list(csv.DictReader(io.StringIO(call("table seeker hasty --force --format csv").out)))
    assert all("was 2.0 and is now 1.5" in line["notes"] for line in lines)
    assert "Step limit: 15 at 10 Hz." in lines[4]["protocol"]


def test_a_part_of_a_benchmark_does_not_pass_for_the_whole():
    assert "Only these parts of the benchmark were run: far." in robotrial.table("part").protocol
    table = robotrial.table(["seeker", "part"])
    assert table.cell("part", "far").success.n == 36
    assert table.cell("part", "Average").success.rate is None
    with pytest.raises(robotrial.InputError, match="benchmark was points@short, version 1 and is now points@long"):
        robotrial.table(["hasty", "part"])


def test_runs_of_one_policy_join_and_stand_beside_a_mix():
    table = robotrial.table(["near", "mix", "far"])
    assert table.policies == ("a", "mix")  # The seeker's metadata calls its checkpoint a.
    assert "a joins the runs near and far." in table.notes
    assert [column.name for column in table.columns] == [NEAR, FAR, "Average"]
    assert table.cell("a", FAR).success == robotrial.table(["seeker"]).cell("seeker", "far").success
    assert table.cell("mix", "Average").success.n == 120
    assert not table.cell("mix", "Average").bold


def test_a_plain_run_is_held_to_the_rules_of_a_mix():
    change("far", "UPDATE run SET header = json_set(header, '$.protocol.scoring.episode_length_s', 3.0)")
    with pytest.raises(robotrial.InputError, match=f"In {FAR}: From mix to far, scoring.episode_length_s was 2.0"):
        robotrial.table(["mix", "far"])


@pytest.mark.parametrize(
    ("path", "value"),
    [("policy_metadata.checkpoint", "'b'"), ("args.action_horizon", "1"), ("working_directory", "'/elsewhere'")],
)
def test_other_policies_join_only_by_name(path, value):
    change("far", f"UPDATE run SET header = json_set(header, '$.{path}', {value})")
    table = robotrial.table(["near", "far"])
    assert table.policies == ("near", "far")
    assert table.cell("near", "Average").success.rate is None

    table = robotrial.table(["near", "far"], names=["both", "both"])
    assert table.policies == ("both",)
    assert any("differ in" in note for note in table.notes) == (path != "working_directory")


def test_an_address_does_not_identify_a_policy():
    for run in ("near", "far"):
        served = "'$.args.policy', 'ws://localhost:8000', '$.policy_metadata', json('{}')"
        change(run, f"UPDATE run SET header = json_set(header, {served})")
    assert robotrial.table(["near", "far"]).policies == ("near", "far")


def test_two_runs_of_one_task_are_never_one_row():
    shutil.copytree("near", "again")
    assert robotrial.table(["near", "again"]).policies == ("near", "again")
    ended = call("table near again --names x,x")
    assert ended.status == 2
    assert "near and again both have results for" in ended.err


def test_one_plain_suite_is_shown_by_task_with_the_runs_own_rate():
    table = robotrial.table("far")
    assert len(table.columns) == 4
    assert table.cell("far", "Average").success == robotrial.load("far").success
    assert not any(cell.bold for cell in table.cells.values())


def test_a_suite_that_has_not_begun_leaves_no_average():
    unfinish("seeker", "episode_index % 2 = 1")
    ended = call("table seeker")
    assert "(0 of 3 tasks, 36 unfinished)" in ended.out
    assert "\N{EN DASH} (2 of 5 tasks, 36 unfinished)" in ended.out


@pytest.mark.parametrize(("run", "rival"), [("still", "seeker"), ("mix", "near")])
def test_unfinished_trials_withhold_a_separation(run, rival):
    unfinish(run, "episode_index >= 24")
    table = robotrial.table([run, rival], by="suite")
    cell = table.cell(run, table.columns[0].name)
    assert (cell.success.rate, cell.n_unfinished) == (0, cell.success.n)
    assert not cell.bold  # Twelve scenes lost, and twelve that could at best be tied.

    unfinish(rival, f"episode_index >= {24 if rival == 'seeker' else 12}")
    cell = robotrial.table([run, rival], by="suite").cell(run, table.columns[0].name)
    assert cell.bold
    assert cell.withheld


def test_a_plain_run_cannot_tell_the_tasks_of_its_unfinished_trials():
    unfinish("far", "episode_index >= 30")
    row = call("table far").out.splitlines()[2]
    assert row.count("(up to 6 unfinished)") == 3
    assert row.count("(6 unfinished)") == 1


def test_a_published_count_stands_beside_a_run():
    Path("paper.csv").write_text("model,task,successes,trials\nold,Near,10,100\nold,FAR,0,100\n")
    table = robotrial.table(["seeker", "paper.csv"])
    assert table.cell("old", "Average").success.rate == pytest.approx(0.05)
    assert not table.cell("old", "near").bold
    assert "The protocol of old is unknown." in table.protocol
    assert "Use --by suite" in call("table seeker paper.csv --by task").err


@pytest.mark.parametrize(("name", "start"), [("t.tex", "% The preamble"), ("t.CSV", "policy,"), ("t.md", "| Policy")])
def test_a_file_takes_its_format_from_its_suffix(name, start):
    ended = call(f"table seeker --output paper/{name}")
    assert (ended.status, ended.out) == (0, "")
    assert Path("paper", name).read_text(encoding="utf-8").startswith(start)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("seeker still --names one", "2 runs and 1 names"),
        ("seeker still --names one,", "A name is empty"),
        ("nowhere", "nowhere does not exist"),
        ("seeker 14/20", "names no task, and the table has several"),
        ("seeker --output still", "Cannot write still"),
        ("seeker/run.sqlite --output seeker/run.sqlite", "which it is made from"),
    ],
)
def test_bad_input_is_explained(line, message):
    ended = call(f"table {line}")
    assert ended.status == 2
    assert message in ended.err
