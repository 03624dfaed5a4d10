"""The commands' exit statuses and messages, for good and bad input."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest
from support.commands import ROBOTRIAL, call
from support.toy import SEEKER, TOY, Seeker

from robotrial import PolicyServer
from robotrial.helpers import extras
from robotrial.workflows import doctor

RUN = f"run --task {TOY} --num-episodes 5 --videos none --output-dir out"


def test_a_run_of_failures_ends_with_status_0_and_the_table():
    ended = call(f"{RUN} --policy zero --episode-length-s 1")
    assert ended.status == 0
    assert "0.0% (0/5), 95% interval 0.0% to 43.4%" in ended.out
    again = call(f"{RUN} --policy zero")
    assert again.status == 2
    assert "robotrial resume out" in again.err


def test_a_nan_action_is_a_failure_with_status_0():
    ended = call(f"{RUN} --policy support.toy:NotANumber")
    assert ended.status == 0
    assert "80.0% (4/5)" in ended.out
    assert "1 of the trials failed by an invalid action. The policy returned a NaN" in ended.out


def test_an_error_ends_with_status_1():
    ended = call(f"run --task support.toy:Unstable --policy {SEEKER} --num-episodes 5 --videos none")
    assert ended.status == 1
    assert "Error in 1 of the trials: The solver diverged." in ended.out
    assert "--retry-errors" in ended.out


def test_a_wrong_shape_ends_with_status_2_and_leaves_the_folder_usable():
    ended = call(f"{RUN} --policy support.toy:WrongShape")
    assert ended.status == 2
    assert "shape (2, 5, 5). Return (T, 5, 2)" in ended.err
    assert call(f"{RUN} --policy {SEEKER}").status == 0


def test_a_folder_with_other_files_is_left_alone():
    Path("out").mkdir()
    Path("out/notes.txt").write_text("mine")
    ended = call(f"{RUN} --policy zero")
    assert ended.status == 2
    assert "not an empty folder" in ended.err
    assert list(Path("out").iterdir()) == [Path("out/notes.txt")]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rnu", "Did you mean 'run'"),
        ("run --policy zero", "exactly one of"),
        (RUN, "Name a --policy"),
        (f"{RUN} --policy orcale", "Did you mean 'oracle'"),
        (f"{RUN} --policy oracle", "has no oracle"),
        (f"{RUN} --policy nowhere:Mine", "Cannot find the module"),
        (f"{RUN} --policy http://127.0.0.1:1", "ws://HOST:PORT"),
        (f"{RUN} --policy zero --metric support.toy:missing", "Cannot load the metric"),
        (f"{RUN} --policy zero --num-envs 0", "between 1 and"),
        (f"{RUN} --policy zero --episode-length-s nan", "between 0.01 and"),
        (f"{RUN} --policy zero --policy-seed 1,1", "distinct seeds"),
        (f"{RUN} --policy zero --policy-seed one", "--policy-seed"),
        (f"{RUN} --policy zero --episode-indices 5-2", "cannot read '5-2'"),
        (f"{RUN} --policy zero --expert-timeout-scale 2", "needs demonstrations"),
        (f"{RUN} --policy zero --config missing.toml", "Cannot read missing.toml"),
        (f"{RUN} --policy zero --output-dir ~no-such-user/out", "It takes a path"),
        (f"{RUN} --serve true", "{port}"),
        (f"run --task {SEEKER} --policy zero", "subclass of robotrial.Task"),
        ("run --task libero_goal --policy zero --success-key done", "for a Gymnasium id"),
        ("resume nowhere", "not a run folder"),
    ],
)
def test_bad_input_gets_status_2_and_a_message_before_any_work(line, message):
    ended = call(line)
    assert ended.status == 2
    assert message in ended.err
    assert not list(Path().iterdir())


def test_a_dry_run_prints_the_plan_and_starts_nothing():
    ended = call(f"run --task {TOY} --serve 'touch {{port}}' --smoke-test --policy-seed 1,2 --dry-run")
    plan = json.loads(ended.out)
    assert (ended.status, plan["trials"], plan["workers"], plan["envs_per_worker"]) == (0, 20, 1, 2)
    assert plan["protocol"]["scoring"]["episode_length_s"] == 3
    assert not list(Path().iterdir())


@pytest.mark.parametrize("line", ["run --help", "--help"])
def test_a_reader_that_has_left_gets_no_traceback(line):
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run(shlex.split(f"{ROBOTRIAL} {line}"), stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert ended.stderr == b""


def test_text_that_the_output_cannot_encode_is_escaped():
    line = f"{ROBOTRIAL} run --task {TOY} --policy zero --num-episodes 1 --videos none --output-dir \u00e9"
    variables = {"PYTHONIOENCODING": "ascii", "PYTHONPATH": str(Path(__file__).parents[1])}
    ended = subprocess.run(shlex.split(line), capture_output=True, env=os.environ | variables)
    assert ended.returncode == 0, ended.stderr
    assert rb"Results: \xe9" in ended.stdout


def test_doctor_tries_each_part():
    with PolicyServer(Seeker("step_7"), port=0) as server:
        ended = call(f"doctor --policy {server.url}")
    statuses = {line[8:24].strip(): line[:8].strip() for line in ended.out.splitlines()}
    assert ended.status == 0, ended.out
    assert {statuses[part] for part in ("policy server", "video", "CPU physics", "cameras", "your server")} == {"ok"}
    assert "step_7" in ended.out


def test_doctor_tells_what_is_absent_from_what_fails(monkeypatch):
    monkeypatch.setitem(extras.MODULES, "blocks", ("no_such_simulator",))
    findings = {finding.part: finding for finding in doctor.examine()}
    assert findings["cameras"].status == doctor.ABSENT
    assert "pip install" in findings["cameras"].detail
    assert call("doctor").status == 0
    assert call("doctor --policy nonsense").status == 1
