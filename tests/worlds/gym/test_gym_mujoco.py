"""Meta-World by name, and MuJoCo's pictures. Both run in the metaworld environment, which has no lerobot."""

import json
from pathlib import Path

import av
import pytest
from support.commands import call, read_json
from support.environments import OSMESA, ROOT, TESTS
from support.headless import run_headless

from robotrial import InputError
from robotrial.worlds.gym.adapters import metaworld, open_adapter
from robotrial.worlds.gym.options import GymTaskOptions

MT10 = {"goals": "MT10", "goal_seed": 42}
BY_ID = (
    "-m robotrial run --task metaworld:Meta-World/goal_observable --num-episodes 1 --num-workers 1 "
    """--task-args {"env_name":"reach-v3","seed":null} --episode-length-s 0.025 """
    """--policy examples.metaworld.experts:Expert --policy-args {"env_name":"reach-v3"}"""
)


def in_metaworld(*arguments, **variables):
    return run_headless("metaworld", *arguments, **variables)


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


def opened(name="metaworld-reach-v3", **options):
    return open_adapter(GymTaskOptions(task=name, **options))


@pytest.fixture
def _two_tasks(monkeypatch):
    sets = {"MT10": ["reach-v3"], "MT50": ["push-v3", "reach-v3"]}
    monkeypatch.setattr(metaworld, "_env_names", sets.get)
    monkeypatch.syspath_prepend(Path.cwd())


@pytest.mark.usefixtures("_two_tasks")
@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("metaworld-push-v2", {}, "Did you mean 'metaworld-push-v3'"),
        ("metaworld-push-v3", {"task_args": {"seed": 1}}, "takes only sentences, goals and goal_seed in --task-args"),
        ("metaworld-push-v3", {"task_args": {"sentences": "none.json"}}, "Cannot read none.json"),
        ("metaworld-push-v3", {"task_args": MT10}, "push-v3 is no task of MT10"),
        ("metaworld-reach-v3", {"task_args": {"goals": "MT10"}}, "comes with a goal_seed"),
        ("metaworld-reach-v3", {"task_args": MT10 | {"goals": ["MT10"]}}, "goals is MT10 or MT50"),
        ("metaworld-reach-v3", {"task_args": MT10 | {"goal_seed": -1}}, "goal_seed from 0"),
        ("metaworld-reach-v3", {"task_args": MT10, "seed": 1}, "Leave out --seed"),
        ("metaworld-reach-v3", {"task_args": MT10, "first_seed": 1}, "Leave out --first-seed"),
    ],
)
def test_a_wrong_name_or_argument_stops_the_run(name, options, message):
    with pytest.raises(InputError, match=message):
        opened(name, **options)


@pytest.mark.usefixtures("_two_tasks")
def test_the_prompt_is_the_users_or_from_their_table_or_from_lerobots_and_is_in_the_protocol():
    install_sentences({"reach-v3": "Go there."})
    Path("own.json").write_text(json.dumps({"TASK_DESCRIPTIONS": {"reach-v3": "Reach."}}), encoding="utf-8-sig")
    assert opened().arguments == {"prompt": "Go there."}
    assert opened(task_args={"sentences": "own.json"}).arguments == {"prompt": "Reach."}
    assert opened(prompt="").arguments == {"prompt": ""}
    assert opened().notes == []
    with pytest.raises(InputError, match="has no sentence for push-v3"):
        opened("metaworld-push-v3")


@pytest.mark.usefixtures("_two_tasks")
@pytest.mark.parametrize("text", ["", "[]", '{"TASK_DESCRIPTIONS": {"reach-v3": " "}}', "[" * 100_000], ids=range(4))
def test_a_table_without_the_sentence_is_refused(text):
    Path("own.json").write_text(text)
    with pytest.raises(InputError, match=r"own\.json (is not JSON|has no sentence for reach-v3)"):
        opened(task_args={"sentences": "own.json"})


@pytest.mark.usefixtures("_two_tasks")
def test_without_lerobot_the_prompt_is_the_tasks_name_and_a_note_says_so():
    adapter = opened()
    assert adapter.arguments == {"prompt": "reach-v3"}
    assert "each prompt is the task's name" in adapter.notes[0]
    assert opened(prompt="Reach.").notes == []


@pytest.mark.parametrize(
    ("task", "command"),
    [
        ("metaworld-push-v3", "pip install 'metaworld>=3'"),
        ("aloha-insertion", "pip install gym-aloha"),
        ("maniskill-PickCube-v1", "pip install mani-skill"),
    ],
)
def test_an_adapter_without_its_package_says_how_to_install_it(task, command):
    ended = call(f"run --task {task} --policy zero")
    assert ended.status == 2
    assert command in " ".join(ended.err.split())


def test_an_id_gets_its_video_without_a_display_or_a_variable():
    ended = in_metaworld(*BY_ID.split(), "--videos", "all", "--output-dir", "run")
    assert ended.returncode == 0, ended.stderr
    [file] = Path("run/videos").iterdir()
    with av.open(file) as video:
        assert all(frame.to_ndarray(format="rgb24").std() > 10 for frame in video.decode(video=0))


def test_without_opengl_states_are_played_and_pictures_are_refused_with_the_mend():
    Path("OpenGL.py").write_text("raise AttributeError('As PyOpenGL does without its library.')")
    without_opengl = {"PYTHONPATH": f"{Path.cwd()}:{ROOT}"}
    ended = in_metaworld(*BY_ID.split(), "--videos", "none", "--output-dir", "run", **without_opengl)
    assert ended.returncode == 0, ended.stderr
    assert read_json("run/eval_episodes.json")[0]["status"] == "scored"

    ended = in_metaworld(*BY_ID.split(), "--obs-mode", "rgb", "--output-dir", "other", **without_opengl)
    assert ended.returncode == 2, ended.stderr
    assert "apt-get install libosmesa6" in " ".join(ended.stderr.split())
