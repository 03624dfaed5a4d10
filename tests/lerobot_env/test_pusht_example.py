"""The checkpoint in examples/pusht: the README's command, lerobot's own verdict, and the script that trains it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.commands import call, read_json
from support.environments import ROOT

CHECKPOINT = ROOT / "examples/pusht/checkpoint"
COMMAND = "./dev run --task pusht --policy lerobot:examples/pusht/checkpoint"


def finished(*command):
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended


def test_the_readmes_command_solves_most_scenes(tmp_path):
    assert COMMAND in (ROOT / "README.md").read_text()
    ended = finished(*COMMAND.split(), "--output-dir", tmp_path / "run")
    assert "The checkpoint's inputs: " in ended.stderr

    records = read_json(tmp_path / "run/eval_episodes.json")
    assert len(records) == 50
    assert sum(record["success"] for record in records) >= 37


def test_lerobot_eval_gives_the_same_outcomes_on_the_same_seeds(tmp_path):
    flags = "--env.type=pusht --env.obs_type=environment_state_agent_pos --eval.n_episodes=20 --eval.batch_size=1"
    lerobot_eval = Path(sys.executable).with_name("lerobot-eval")
    finished(lerobot_eval, f"--policy.path={CHECKPOINT}", *flags.split(), f"--output_dir={tmp_path / 'theirs'}")
    [task] = read_json(tmp_path / "theirs/eval_info.json")["per_task"]
    theirs = task["metrics"]

    flags = "--num-episodes 20 --num-workers 1 --videos none --output-dir ours"
    ended = call(f"run --task pusht --policy lerobot:{CHECKPOINT} {flags}")
    assert ended.status == 0, ended.err
    ours = read_json("ours/eval_episodes.json")

    assert [record["success"] for record in ours] == theirs["successes"]
    assert [record["env_max_reward"] for record in ours] == pytest.approx(theirs["max_rewards"])
    assert [record["env_return"] for record in ours] == pytest.approx(theirs["sum_rewards"])


def test_the_checkpoint_is_small_and_names_no_folder():
    assert sum(file.stat().st_size for file in CHECKPOINT.iterdir()) < 3e6
    for file in CHECKPOINT.glob("*.json"):
        assert not re.search(r'"/', file.read_text())


def test_the_script_learns_and_saves_the_files_of_the_checkpoint(tmp_path):
    flags = "--rounds 2 --episodes 1 --updates 40 --batch-size 64"
    ended = finished(sys.executable, "-m", "examples.pusht.train", tmp_path / "new", *flags.split())
    first_error, second_error = map(float, re.findall(r"off by ([\d.]+) px", ended.stdout))
    assert second_error < first_error
    assert {file.name for file in (tmp_path / "new").iterdir()} == {file.name for file in CHECKPOINT.iterdir()}
    assert read_json(tmp_path / "new/config.json") == read_json(CHECKPOINT / "config.json")
