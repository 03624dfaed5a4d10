"""Runs and sets that version 1 of the robosuite world makes. This takes minutes, so it runs only by name:

./dev test -n0 tests/worlds/robosuite/check_first_version.py
"""

import io
import os
import shlex
import subprocess
import tarfile
from pathlib import Path

import pytest
from support.commands import hashes, read_json, wait_for
from support.environments import ROOT
from support.robocasa_runs import KITCHENS, TASK, python, records, succeed, words

COMMIT = "8b7c1f7"
RULE = "have their own step limits"
LIFT = "--task Lift --policy random --videos none --num-workers 1"


@pytest.fixture(scope="module")
def start_first_version(assets, tmp_path_factory):
    """A function that starts a command of that version."""
    folder = tmp_path_factory.mktemp("first_version")
    exported = subprocess.run(["git", "archive", COMMIT, "src"], cwd=ROOT, stdout=subprocess.PIPE, check=True)
    with tarfile.open(fileobj=io.BytesIO(exported.stdout)) as archive:
        archive.extractall(folder, filter="data")
    path = os.pathsep.join([str(folder / "src"), str(ROOT / "tests")])
    variables = os.environ | {"PYTHONPATH": path, "ROBOCASA_ASSETS_PATH": assets, "MUJOCO_GL": "osmesa"}
    return lambda line: subprocess.Popen(shlex.split(f"{python()} -m robotrial {line}"), env=variables)


@pytest.mark.parametrize(
    ("scenes", "both", "steps"),
    [
        ("--task Lift", "--policy random", 752),
        ("--task Lift", "--policy random --episode-length-s 1", 32),
        ("--task Lift", "--policy random --episode-length-s 1.1 --action-horizon 5", 25),
        (f"{TASK} {KITCHENS}", "--policy random", 752),
    ],
)
def test_its_sets_replay_bit_for_bit(start_first_version, assets, scenes, both, steps):
    assert start_first_version(f"collect {scenes} {both} --num-episodes 1 --videos none --output-dir old").wait() == 0
    succeed("robotrial slice old cut")
    for folder in ("old", "cut"):
        succeed(f"robotrial run --replay-state-root {folder} {both} --videos none --output-dir of_{folder}", assets)
        assert hashes(f"of_{folder}") == hashes("old")
    assert [record["episode_len"] for record in records("old")] == [steps]


def test_its_run_resumes_under_its_own_limit_and_compares_with_a_new_one(start_first_version):
    with start_first_version(f"collect {LIFT} --num-episodes 3 --output-dir old") as command:
        wait_for(lambda: any(Path("old/episodes").glob("episode_*")) or command.poll() is not None)
        command.terminate()
    assert len(records("old")) < 3
    assert read_json("old/summary.json")["protocol"]["world"]["version"] == 1

    assert RULE in words(succeed("robotrial resume old"))
    assert [record["episode_len"] for record in records("old")] == [752] * 3

    succeed(f"robotrial run {LIFT} --num-episodes 3 --output-dir new")
    assert [record["episode_len"] for record in records("new")] == [1000] * 3
    compared = words(succeed("robotrial compare old new"))
    assert RULE in compared
    assert "--episode-length-s (old: 37.6; new: 50.0)" in compared
