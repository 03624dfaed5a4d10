"""The shipped benchmarks against their own loops, and their pictures, each in the environment of its simulator."""

from pathlib import Path

import av
import pytest
from support.commands import read_json
from support.environments import TESTS
from support.headless import run_headless

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

PICTURES = TESTS / "support/adapter_pictures.py"


def finished(environment, *arguments, **variables):
    ended = run_headless(environment, *arguments, **variables)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended


def run(environment, flags, **variables):
    common = "-m robotrial run --policy random --num-workers 1 --output-dir run"
    return run_headless(environment, *common.split(), *flags.split(), **variables)


@pytest.mark.parametrize(
    ("environment", "task", "episodes_per_task", "num_tasks"),
    [
        ("robotics", "fetch", 5, 4),
        ("robotics", "aloha", 10, 2),
        ("metaworld", "mt10", 3, 10),
        ("maniskill", "maniskill", 2, 16),
        ("maniskill", "maniskill@success_at_end", 1, 16),
    ],
)
def test_every_episode_ends_as_in_the_benchmarks_own_loop(environment, task, episodes_per_task, num_tasks):
    flags = f"-m examples.benchmarks.check {task} --episodes-per-task {episodes_per_task}"
    ended = finished(environment, *flags.split())
    episodes, successes, own_successes, equal = map(int, ended.stdout.splitlines()[-1].split()[1:])
    assert equal == episodes == episodes_per_task * num_tasks
    assert 0 < successes == own_successes < episodes


def test_metaworld_draws_the_same_goals_without_moving_the_hand():
    program = (
        "import metaworld; from robotrial.worlds.gym.adapters.metaworld_env import _draw_goals;"
        "assert _draw_goals('MT50', 7).train_tasks == metaworld.MT50(seed=7).train_tasks"
    )
    finished("metaworld", "-c", program)


def test_all_tasks_of_metaworld_have_the_same_facts():
    program = """
import pickle
from dataclasses import replace
from robotrial import RunConfig
from robotrial.runner.plan import make_plan
from robotrial.worlds.gym.adapters.metaworld import MetaWorld

MetaWorld.has_common_facts = False
all_facts = [part.task._facts for part in make_plan(RunConfig(task="mt50", policy="zero")).parts]
assert len({id(facts) for facts in all_facts}) == 50
assert len({replace(facts, codec=pickle.dumps(facts.codec.action_space)) for facts in all_facts}) == 1
"""
    finished("metaworld", "-c", program)


def test_metaworld_has_no_51st_goal():
    ended = run("metaworld", "--task mt10/reach-v3 --episode-indices 50 --dry-run")
    assert ended.returncode == 2, ended.stderr


@pytest.mark.parametrize(
    ("environment", "task"),
    [
        ("robotics", "gym_aloha:gym_aloha/AlohaTransferCube-v0"),
        ("robotics", "gymnasium_robotics:FetchReach-v4"),
        ("robotics", "aloha/insertion"),
        ("robotics", "adroit/pen"),
        ("maniskill", "mani_skill:PickCube-v1"),
        ("maniskill", "maniskill/StackCube"),
    ],
)
def test_a_task_is_played_and_filmed_without_a_display(environment, task):
    ended = run(environment, f"--task {task} --num-episodes 2 --episode-length-s 0.1 --videos all")
    assert ended.returncode == 0, ended.stderr
    assert [record["status"] for record in read_json("run/eval_episodes.json")] == ["scored"] * 2

    files = list(Path("run/videos").iterdir())
    assert len(files) == 2
    for file in files:
        with av.open(file) as video:
            assert all(frame.to_ndarray(format="rgb24").std() > 10 for frame in video.decode(video=0))


@pytest.mark.parametrize(
    ("environment", "program", "variables"),
    [
        ("robotics", "aloha", {}),
        ("robotics", "mixed", {"MUJOCO_GL": "osmesa"}),
        ("robotics", "mixed", {"MUJOCO_GL": "egl"}),
        ("maniskill", "maniskill", {}),
    ],
)
def test_each_slot_shows_what_the_simulator_itself_does(environment, program, variables):
    finished(environment, PICTURES, program, **variables)


def test_aloha_plays_states_without_opengl_in_robotics():
    ended = run("robotics", "--task aloha --num-episodes 2 --episode-length-s 0.1 --videos none", MUJOCO_GL="disable")
    assert ended.returncode == 0, ended.stderr
    assert [record["prompt"] for record in read_json("run/eval_episodes.json")] == ["transfer_cube", "insertion"]


def test_maniskill_without_a_vulkan_driver_names_the_command():
    ended = run("maniskill", "--task maniskill --dry-run", VK_ICD_FILENAMES="none.json")
    assert ended.returncode == 2, ended.stderr
    assert "-c conda-forge mesa-lavapipe" in " ".join(ended.stderr.split())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--task maniskill-PickSingleYCB-v1", "robotrial downloads nothing"),
        ("--task mani_skill:PickCubeWidowXAI-v1", "robotrial downloads nothing"),
        ('--task maniskill/PickCube --task-args {"sim_backend":"gpu"}', "is set up with sim_backend = physx_cpu"),
    ],
)
def test_maniskill_starts_no_download_even_if_its_variable_allows_one(flags, message):
    """The functions that would download are replaced, so a broken guard fails the test and fetches nothing."""
    program = (
        "import sapien.physx; from mani_skill.utils import download_asset; from robotrial.cli import main;"
        "download_asset.download = sapien.physx.enable_gpu = None; raise SystemExit(main())"
    )
    arguments = f"run --policy zero --dry-run {flags}".split()
    variables = {"MS_SKIP_ASSET_DOWNLOAD_PROMPT": "1", "MS_ASSET_DIR": str(Path.cwd())}
    ended = run_headless("maniskill", "-c", program, *arguments, **variables)
    assert ended.returncode == 2, ended.stderr
    assert message in " ".join(ended.stderr.split())
