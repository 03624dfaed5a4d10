"""Options in a TOML file mean the same as flags, and a bad file is explained."""

import json
from pathlib import Path

import pytest
from support.commands import call
from support.toy import TOY

from robotrial import RunConfig

CLEAN = f'task = "{TOY}"\npolicy = "zero"\nnum-episodes = 4\npolicy-seed = [1, 2]\ncollision = "off"\ndepth = true\n'


def plan(text, flags=""):
    """Write a file of options, and make a dry run with it."""
    Path("run.toml").write_bytes(text.encode())
    return call(f"run --config run.toml --dry-run {flags}")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "  \r\n\r\n"),
        CLEAN.replace("num-episodes", "Num_Episodes").replace("off", "OFF").replace("zero", "Zero"),
        CLEAN.replace("[1, 2]", '"1, 2"').replace("4", '"4"').replace("depth", "--depth"),
    ],
)
def test_a_file_means_the_same_as_the_flags(text):
    flags = f"--task {TOY} --policy zero --num-episodes 4 --policy-seed 1,2 --collision off --depth"
    assert plan(text) == call(f"run {flags} --dry-run")
    assert json.loads(plan(text).out)["trials"] == 8


def test_flags_override_the_file():
    config = json.loads(plan(CLEAN, "--policy-seed 7 --no-depth --collision end").out)["config"]
    assert [config[key] for key in ("policy_seed", "depth", "collision", "num_episodes")] == [[7], False, "end", 4]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("num-env = 3", "Did you mean 'num_envs'"),
        ("num_episodes = 3", "two spellings"),
        ("num-envs = 2.5", "a whole number"),
        ("num-envs = true", "a whole number"),
        ('strict-sides = "false"', "true or false"),
        ('episode-length-s = "1,5"', "a number"),
        (f"episode-length-s = 1{'0' * 400}", "a number"),
        (f"seed = 1{'0' * 5000}", "not valid TOML"),
        ("gpus = {0 = false}", "a whole number"),
        ("episode-indices = {0 = 5}", "takes text"),
        ('output-dir = ""', "a path"),
        ("videos = all", "not valid TOML"),
        ("gpus = " + "[" * 5000, "not valid TOML"),
        ("#" * 2**21, "limit of 1 MB"),
    ],
    ids=lambda value: value[:25],
)
def test_a_bad_file_is_explained(line, message):
    ended = plan(CLEAN + line)
    assert ended.status == 2
    assert "run.toml" in ended.err
    assert message in ended.err


def test_a_stored_configuration_builds_the_same_one():
    config = RunConfig(dataset_path=Path.cwd(), episode_indices=range(3), gpus="2,3", metric=["a:b"], seed_stride=9)
    assert RunConfig(**json.loads(json.dumps(config.to_json()))) == config
    assert config.episode_indices == "0,1,2"


def test_none_stands_for_no_videos():
    assert RunConfig(videos=None) == RunConfig(videos="none")
