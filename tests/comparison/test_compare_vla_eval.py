"""What vla-eval writes: the installed version by running it, and earlier versions from `vla_eval_files/`.

Those files are what each version wrote for support/vla_eval_benchmark.py, with the seed 7, 4 episodes a task and a
crash in one. Their tracebacks are cut to the last line, and the recording is dumped as SQL. Each version printed 37.5%.
"""

import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from support.commands import call, parse_strict, read_json, wait_for
from support.environments import TESTS, python_of

from robotrial import InputError, compare
from robotrial.comparison.loading import load_run

FILES = Path(__file__).with_name("vla_eval_files")
LIBERO = "vla_eval.benchmarks.libero.benchmark:LIBEROBenchmark"


@pytest.fixture(scope="module")
def vla_eval():
    """Yield a function that runs vla-eval's command against a server, and returns what it prints."""
    python = python_of("vla-eval")
    variables = os.environ | {"PYTHONPATH": str(TESTS), "COLUMNS": "120", "NO_COLOR": "1"}
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def listens():
        assert server.poll() is None
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    def command(line, folder=None, **params_by_suite):
        if folder is not None:
            entry = {"benchmark": "support.vla_eval_benchmark:Shelf", "episodes_per_task": 4}
            benchmarks = [entry | {"subname": suite, "params": params} for suite, params in params_by_suite.items()]
            config = {"server": {"url": f"ws://127.0.0.1:{port}"}, "output_dir": folder, "benchmarks": benchmarks}
            Path("config.yaml").write_text(json.dumps(config))
            line += " --config config.yaml --no-docker"
        arguments = [python, "-m", "vla_eval.cli.main", *line.split()]
        ended = subprocess.run(arguments, env=variables, capture_output=True, text=True, check=False)
        assert ended.returncode == 0, ended.stderr
        return ended.stdout

    with subprocess.Popen([python, "-m", "support.vla_eval_benchmark", str(port)], env=variables) as server:
        try:
            wait_for(listens)
            yield command
        finally:
            server.terminate()


def printed_counts(output):
    return {task: (int(count), int(n)) for task, count, n in re.findall(r"  (\w.*?) +[\d.]+% \((\d+)/(\d+)\)", output)}


def printed_rates(output):
    return [float(rate) / 100 for rate in re.findall(r"Overall +([\d.]+)%", output)]


def counts(run):
    """The successes and the ended trials of each task, errors among them."""
    tasks = {row.groups["task"] for row in run.rows}
    outcomes = {task: [row.success for row in run.rows if row.groups["task"] == task] for task in tasks}
    return {task: (own.count(True), len(own)) for task, own in outcomes.items()}


def test_a_real_run_has_the_rates_that_it_prints(vla_eval):
    weak = vla_eval("run", "weak", a={"seed": 7})
    strong = vla_eval("run", "strong", a={"seed": 7, "gain": 1.6})
    for folder, output in (("weak", weak), ("strong", strong)):
        for path in (folder, f"{folder}/Shelf_a_aggregate.json", *Path(folder).glob("*.sqlite")):
            run = load_run(path)
            assert (run.name, run.notes) == (folder, ())
            assert [run.success.rate] == printed_rates(output)
            assert counts(run) == printed_counts(output)

    comparison = compare(["weak", "strong/Shelf_a_aggregate.json"])
    (pair,) = comparison.pairs
    assert (pair.success.test, pair.success.n_scenes) == ("mcnemar", 8)
    assert pair.flipped
    assert all(flip.rate_b == 1 for flip in pair.flipped)  # On the same scene, a longer reach never loses.
    assert any("gain was None and is now 1.6" in warning for warning in comparison.warnings)


def test_a_real_run_of_two_benchmarks_with_a_crash(vla_eval):
    output = vla_eval("run", "out", a={"seed": 7, "crash": [0, 2]}, b={"seed": 8})
    crashed, whole = printed_rates(output)
    run = load_run("out")
    assert (run.average, run.n_errors, run.success.n) == ("suites", 1, 15)
    assert run.bounds[0] == pytest.approx((crashed + whole) / 2)
    assert f"In Shelf_a, vla-eval prints {crashed:.1%}. It counts errors as failures" in run.notes[0]

    files = ["out/Shelf_a_aggregate.json", "out/Shelf_b_aggregate.json"]
    assert not compare(files).pairs[0].success.paired  # They have other seeds.


def test_real_shards_share_a_recording(vla_eval):
    for shard in range(2):
        vla_eval(f"run --eval-id x --shard-id {shard} --num-shards 2", "out", a={"seed": 7})
    before_export = load_run("out")
    output = vla_eval("export out/recording-x.sqlite")
    assert counts(before_export) == counts(load_run("out")) == printed_counts(output)
    assert (before_export.n_unfinished, before_export.notes) == (0, ())

    with closing(sqlite3.connect("out/recording-x.sqlite")) as database, database:
        database.execute("DELETE FROM episode_results WHERE episode_id = 3")
    killed = load_run("out")
    assert (len(killed.rows), killed.n_unfinished) == (6, 2)
    assert compare(["out", "out/Shelf_a_aggregate.json"]).pairs[0].success.n_scenes == 6


def restored_recording():
    Path("old").mkdir()
    with closing(sqlite3.connect("old/recording-x.sqlite")) as database:
        database.executescript((FILES / "0.4.0/recording.sql").read_text())
    return "old"


def test_each_earlier_layout_gives_the_same_trials():
    folders = [folder for folder in FILES.glob("*/*") if folder.is_dir()]
    files = [file for file in FILES.glob("*/*/*.json") if "_shard" not in file.name]
    comparison = compare([restored_recording(), *folders, *files])
    assert len(comparison.runs) == 11
    for run in comparison.runs:
        assert (run.success.count, run.success.n, run.n_errors, run.bounds[0]) == (3, 7, 1, 0.375)
        assert counts(run) == {"wipe the tray": (1, 4), "open the box": (2, 4)}
        assert len(run.notes) == 1
        assert "vla-eval prints 37.5%" in run.notes[0]
    assert {(pair.success.n_scenes, pair.flipped) for pair in comparison.pairs} == {(7, ())}


@pytest.mark.parametrize("version", ["0.0.3", "0.2.0"])
def test_shards_are_joined_and_missing_ones_are_unfinished(version):
    shutil.copytree(FILES / version / "shards", "out", ignore=shutil.ignore_patterns("merged.json"))
    assert load_run("out").means() == load_run(FILES / version / "whole").means()

    Path("out/Shelf_shard1of2.json").unlink()
    for path in ("out", "out/Shelf_shard0of2.json"):
        run = load_run(path)
        assert (len(run.rows), run.n_unfinished) == (4, 4)
        assert "is partial" in run.notes[-1]
        assert not compare([path, FILES / version / "whole"]).pairs[0].flipped


def changed(name, change):
    document = read_json(FILES / "0.4.0/whole/Shelf_aggregate.json")
    change(document)
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps(document))
    return name


def test_a_folder_with_two_runs_of_one_benchmark_is_refused():
    changed("out/first.json", lambda document: None)
    changed("out/second.json", lambda document: document["tasks"][0]["episodes"].pop())
    with pytest.raises(InputError, match="2 different results of Shelf"):
        load_run("out")


def test_a_stated_rate_is_held_against_the_episodes():
    run = load_run(changed("a.json", lambda document: document.update(mean_success=0.9)))
    assert "gives success in Shelf as 90.0%, but its episodes give 3/7" in run.notes[0]


def test_the_order_of_a_file_does_not_matter_but_its_tasks_and_seeds_do():
    def reverse(document):
        document["tasks"].reverse()
        document["tasks"][0]["episodes"].reverse()

    def ask_for_a_seed(document):
        document["server_info"]["observation_params"] = {"env_seed": 0}

    same = changed("a.json", lambda document: None)
    assert not compare([same, changed("b.json", reverse)]).pairs[0].flipped
    assert not compare([same, changed("b.json", ask_for_a_seed)]).pairs[0].success.paired
    ended = call(f"compare {same} {changed('b.json', lambda document: document['tasks'][0].update(task='other'))}")
    assert (ended.status, "8 and 8 episodes, 4 shared" in ended.err) == (2, True)


def test_two_tasks_of_one_name_lose_no_trial():
    def join(document):
        first, second = document["tasks"]
        document["tasks"] = [{"task": "twin", "episodes": first["episodes"] + second["episodes"]}]

    def number_and_join(document):
        for place, task in enumerate(document["tasks"]):
            for episode in task["episodes"]:
                episode["task_idx"] = place
        join(document)

    assert counts(load_run(changed("a.json", number_and_join))) == {"twin": (2, 4), "twin (2)": (1, 4)}
    unnumbered = load_run(changed("a.json", join))
    assert (counts(unnumbered), len(unnumbered.scenes)) == ({"twin": (3, 8)}, 4)


def test_liberos_start_states_pair_with_robotrials():
    def episode(start):
        return {"episode_id": start, "episode_idx": start, "task_id": 3, "metrics": {"success": start < 2}}

    config = {"benchmark": LIBERO, "params": {"suite": "libero_goal", "seed": 7}}
    tasks = [{"task": "open it", "episodes": [episode(start) for start in range(4)]}]
    Path("theirs.json").write_text(json.dumps({"benchmark": "LIBEROBenchmark", "config": config, "tasks": tasks}))
    ours = [
        {"episode_index": 10 * start + 3, "episode_sha256": str(start), "success": start < 3}
        | {"libero_task": "libero_goal:3", "start_state": start, "groups": {"task": "3: open it"}}
        for start in range(4)
    ]
    Path("ours.json").write_text(json.dumps(ours))
    (pair,) = parse_strict(call("compare ours.json theirs.json --json").out)["pairs"]
    assert (pair["paired"], pair["n_scenes"]) == (True, 4)
    assert pair["flipped"] == [{"episode_index": 23, "rate_a": 1, "rate_b": 0}]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda document: document["tasks"].clear(), "holds no trials"),
        (lambda document: document["tasks"][0].pop("episodes"), "is not as vla-eval writes it"),
        (lambda document: document["tasks"][0]["episodes"][0].update(metrics={"success": 0.5}), "success is '0.5'"),
        (lambda document: document["config"].update(episodes_per_task=10**9), "episodes_per_task"),
    ],
)
def test_unclear_files_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        load_run(changed("a.json", change))


def test_another_database_is_refused():
    Path("a.sqlite").write_text("no database")
    with pytest.raises(InputError, match="cannot be read as a recording of vla-eval"):
        load_run("a.sqlite")
