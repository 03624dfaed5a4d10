"""No flag that is given twice is dropped in silence."""

import json
from dataclasses import fields
from pathlib import Path

import pytest
from support.commands import call
from support.toy import TOY

from robotrial import InputError, RunConfig
from robotrial.cli.repeats import settle_repeats
from robotrial.config.text import flag

PLAN = f"run --task {TOY} --policy zero --dry-run"


@pytest.mark.parametrize("command", ["run", "sweep zero", "diagnose", "generate", "collect", "check-world", "resume x"])
@pytest.mark.parametrize("flags", ["--problem=a --problem b", "--dataset_path a --dataset-path b"])
def test_two_sources_of_episodes_are_refused(command, flags):
    ended = call(f"{command} {flags}")
    assert ended.status == 2
    assert "more than once, as 'a' and as 'b'" in ended.err
    assert not list(Path().iterdir())


def test_lists_are_joined():
    seeds = "--policy-seed 1,2 --policy-seed=3 --policy-seed 4 2"
    ended = call(f"{PLAN} {seeds} --label a=1 --label b=2 --episode-indices 0-2 --episode-indices 7")
    plan = json.loads(ended.out)
    assert plan["config"]["policy_seed"] == [1, 2, 3, 4]
    assert plan["config"]["label"] == ["a=1", "b=2"]
    assert plan["trials"] == 4 * 4
    assert ended.err == ""


def test_tasks_are_joined():
    assert settle_repeats(RunConfig, ["--task", "a", "--task=b,c"])[-1] == "--task=a,b,c"


def test_a_card_that_is_named_twice_stays_twice():
    assert settle_repeats(RunConfig, ["--gpus", "2", "--gpus", "2"])[-1] == "--gpus=2,2"


def test_a_file_of_indices_is_not_dropped():
    assert "List them all in the file" in call(f"{PLAN} --episode-indices @mine --episode-indices 7").err


def test_the_last_of_two_values_wins_with_a_warning():
    ended = call(f"{PLAN} --seed 1 --seed 2 --depth --no-depth")
    config = json.loads(ended.out)["config"]
    assert (config["seed"], config["depth"]) == (2, False)
    assert ended.err.splitlines() == [
        "--seed is given more than once, as '1' and as '2'. The last one is used.",
        "--depth is given more than once, as '--depth' and as '--no-depth'. The last one is used.",
    ]


def test_one_value_given_twice_needs_no_word():
    ended = call(f"{PLAN} --task {TOY} --dry-run")
    assert (ended.status, ended.err) == (0, "")


@pytest.mark.parametrize("option", fields(RunConfig), ids=lambda option: option.name)
def test_no_option_of_a_run_loses_a_value_in_silence(option, caplog):
    name = flag(option.name)
    words = [name, "41", name, "42"]
    if option.type in (bool, bool | None):
        words = [name, flag(f"no_{option.name}")]

    try:
        outcome = settle_repeats(RunConfig, words)[-1] + caplog.text
    except InputError as error:
        outcome = str(error)
    assert "41,42" in outcome or f"{name} is given more than once" in outcome
