"""A checkpoint gets from `--task metaworld-NAME` what lerobot's own environment gives it."""

import json
import os
import shlex
import subprocess
import sys
import tomllib
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from lerobot_loop import run_actions
from support.environments import ROOT, python_of
from tiny_checkpoints import save_checkpoint

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

BESIDE_LEROBOT = Path(__file__).with_name("beside_lerobots_metaworld.py")
TASK = "metaworld-pick-place-v3"
STEPS = 16
RUN = (
    f"-m robotrial run --task {TASK} --episode-indices 1000,1001 --episode-length-s {STEPS / 80} --num-workers 1 "
    "--videos none --output-dir run"
)


def finished(*command, **variables):
    ended = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended


def with_metaworld(*arguments, **variables):
    """Run this environment's Python as that of a user who has installed lerobot[metaworld]."""
    [packages] = python_of("lerobot-metaworld").parents[1].glob("lib/*/site-packages")
    return finished(sys.executable, *arguments, PYTHONPATH=f"{packages}:{ROOT}", **variables)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """A checkpoint's folder, and its actions in lerobot's loop."""
    folder = tmp_path_factory.mktemp("metaworld")
    inputs = {"observation.image": (3, 480, 480), "observation.state": (4,)}
    save_checkpoint(folder / "checkpoint", "act", inputs, action_size=4, low=-1.0, high=1.0)
    arguments = (folder / "checkpoint", TASK, str(STEPS), folder / "actions.npy")
    with_metaworld(BESIDE_LEROBOT, "actions", *arguments, MUJOCO_GL="osmesa")

    actions = np.load(folder / "actions.npy")
    assert not np.array_equal(actions[0, 0], actions[1, 0])  # The two starts differ in the picture alone.
    return folder / "checkpoint", actions


def test_pictures_states_prompts_rewards_and_successes_are_those_of_lerobots_environment():
    ended = with_metaworld(BESIDE_LEROBOT, "features", TASK, "metaworld-drawer-open-v3", MUJOCO_GL="osmesa")
    assert [line.split(maxsplit=2)[2] for line in ended.stdout.splitlines()] == ["solved"] * 4


def test_every_task_of_mt50_ends_as_in_lerobots_environment():
    flags = "-m examples.benchmarks.check mt50@lerobot --episodes-per-task 1"
    ended = with_metaworld(*flags.split(), MUJOCO_GL="osmesa")
    episodes, successes, own_successes, equal = map(int, ended.stdout.splitlines()[-1].split()[1:])
    assert equal == episodes == 50
    assert 0 < successes == own_successes < episodes


def test_the_suites_of_mt50_are_lerobots_groups():
    table = json.loads((files("lerobot") / "envs/metaworld_config.json").read_text())
    groups = {task: group for group, tasks in table["DIFFICULTY_TO_TASKS"].items() for task in tasks}
    tasks = tomllib.loads((files("robotrial") / "worlds/gym/benchmarks/mt50.toml").read_text())["tasks"]
    assert {name: entry["suite"] for name, entry in tasks.items()} == groups


def test_a_checkpoint_acts_as_in_lerobots_loop_and_the_mapping_is_printed(checkpoint):
    folder, expected = checkpoint
    ended = with_metaworld(*RUN.split(), "--policy", f"lerobot:{folder}")
    np.testing.assert_array_equal(run_actions("run"), expected)
    assert "observation.image = the camera corner2" in " ".join(ended.stderr.split())
    assert "Traceback" not in ended.stderr


def test_a_served_checkpoint_acts_the_same_in_an_environment_without_lerobot(checkpoint):
    folder, expected = checkpoint
    server = shlex.join([sys.executable, "-m", "robotrial", "serve", f"lerobot:{folder}"]) + " --port {port}"
    finished(
        python_of("metaworld"),
        *RUN.split(),
        "--serve",
        server,
    )
    np.testing.assert_array_equal(run_actions("run"), expected)
