"""Meta-World by name, and MuJoCo's pictures. Both run in the metaworld environment, which has no lerobot."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from support.commands import call, read_json
from support.environments import OSMESA, TESTS, python_of

from robotrial import InputError
from robotrial.worlds.gym.benchmarks import metaworld, open_benchmark


def in_metaworld(*arguments, **variables):
    command = [python_of("metaworld"), *arguments]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)


def install_sentences(sentences):
    """Make a package lerobot in the working directory that has only the table of sentences."""
    Path("lerobot/envs").mkdir(parents=True)
    Path("lerobot/__init__.py").write_text("raise ImportError('It must not be imported.')")
    Path("lerobot/envs/metaworld_config.json").write_text(json.dumps({"TASK_DESCRIPTIONS": sentences}))


def test_a_picture_stays_whole_when_another_slot_starts_a_new_trial():
    ended = in_metaworld(TESTS / "support/mujoco_pictures.py", **OSMESA)
    assert ended.returncode == 0, ended.stderr


def test_a_task_by_name_has_a_scene_for_each_seed_500_steps_and_lerobots_sentence():
    install_sentences({"reach-v3": "Go there."})
    flags = "--task Metaworld-Reach-v3 --policy zero --num-episodes 2 --num-workers 1 --videos none --output-dir run"
    ended = in_metaworld("-m", "robotrial", "run", *flags.split(), PYTHONPATH=str(Path.cwd()))
    assert ended.returncode == 0, ended.stderr

    first, second = read_json("run/eval_episodes.json")
    assert (first["prompt"], first["episode_len"], first["success"]) == ("Go there.", 500, False)
    assert first["trajectory_sha256"] != second["trajectory_sha256"]
    assert "does not repeat" not in ended.stdout + ended.stderr


@pytest.fixture
def _two_tasks(monkeypatch):
    monkeypatch.setattr(metaworld, "_env_names", lambda: ["push-v3", "reach-v3"])
    monkeypatch.syspath_prepend(Path.cwd())


@pytest.mark.usefixtures("_two_tasks")
@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("metaworld-push-v2", {}, "Did you mean 'metaworld-push-v3'"),
        ("metaworld-push-v3", {}, 'no lerobot with one for push-v3 .* --task-args \'{"prompt"'),
        ("metaworld-push-v3", {"prompt": None}, "is null. Write a text"),
        ("metaworld-push-v3", {"seed": 1}, "takes only prompt in --task-args"),
    ],
)
def test_a_wrong_name_or_argument_or_a_missing_prompt_stops_the_run(name, arguments, message):
    with pytest.raises(InputError, match=message):
        open_benchmark(name, arguments)


@pytest.mark.usefixtures("_two_tasks")
def test_the_users_prompt_comes_before_lerobots_and_either_is_in_the_protocol():
    install_sentences({"reach-v3": "Go there."})
    assert open_benchmark("metaworld-reach-v3", {}).arguments == {"prompt": "Go there."}
    assert open_benchmark("metaworld-reach-v3", {"prompt": ""}).arguments == {"prompt": ""}
    with pytest.raises(InputError, match="no lerobot with one for push-v3"):
        open_benchmark("metaworld-push-v3", {})


def test_meta_world_without_its_package_says_how_to_install_it():
    ended = call("run --task metaworld-push-v3 --policy zero")
    assert ended.status == 2
    assert "pip install metaworld" in ended.err
