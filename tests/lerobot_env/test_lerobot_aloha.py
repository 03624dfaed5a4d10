"""A checkpoint acts on `--task aloha` as it does in lerobot's own environment and loop."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from lerobot_loop import run_actions
from support.environments import python_of
from tiny_checkpoints import save_checkpoint

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

STEPS = 12


def with_aloha(*arguments, **variables):
    """Run this environment's Python as that of a user who has installed lerobot[aloha]."""
    [packages] = python_of("robotics").parents[1].glob("lib/*/site-packages")
    Path("aloha").mkdir(exist_ok=True)
    own_packages = Path(np.__file__).parents[1]
    for package in packages.iterdir():
        link = Path("aloha", package.name)
        is_wanted = package.name.startswith("mujoco") or not (own_packages / package.name).exists()
        if is_wanted and not link.exists():
            link.symlink_to(package)

    variables = os.environ | {"PYTHONPATH": str(Path("aloha").absolute())} | variables
    ended = subprocess.run([sys.executable, *arguments], env=variables, capture_output=True, text=True, check=False)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended


def test_a_checkpoint_gets_its_camera_and_joints_and_acts_as_in_lerobots_loop(tmp_path):
    inputs = {"observation.images.top": (3, 480, 640), "observation.state": (14,)}
    folder = save_checkpoint(tmp_path / "checkpoint", "act", inputs, action_size=14, low=-0.5, high=0.5)
    with_aloha(Path(__file__).with_name("beside_lerobots_aloha.py"), folder, str(STEPS), MUJOCO_GL="osmesa")
    expected = np.load("actions.npy")
    assert not np.array_equal(expected[0, 0], expected[1, 0])  # The two starts differ in the picture alone.

    flags = f"--task aloha/insertion --num-episodes 2 --episode-length-s {STEPS / 50} --num-workers 1 --videos none"
    with_aloha("-m", "robotrial", "run", *flags.split(), "--policy", f"lerobot:{folder}", "--output-dir", "run")
    np.testing.assert_array_equal(run_actions("run"), expected)
