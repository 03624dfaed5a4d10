"""The benchmark `robocasa`, against the installed RoboCasa's own registry and splits."""

import json

import pytest
from support.commands import read_json
from support.robocasa_runs import records, succeed

from robotrial.runner.benchmarks.file import read_benchmark
from robotrial.runner.benchmarks.names import find_file

pytestmark = pytest.mark.xdist_group("robosuite")


def test_the_tasks_limits_and_splits_are_robocasas():
    succeed("support.robocasa_registry registry.json")
    registry = read_json("registry.json")
    variants = read_benchmark(find_file("robocasa")).variants
    assert [variant.name for variant in variants] == list(registry["splits"])

    for variant in variants:
        tasks = [[entry.suite, entry.settings["task"], entry.settings["max_steps"]] for entry in variant.entries]
        assert tasks == registry["tasks"]
        for entry in variant.entries:
            assert json.loads(entry.settings["robosuite_args"]) == registry["splits"][variant.name]


@pytest.mark.slow
def test_a_task_of_the_target_split_runs_to_its_own_limit(assets):
    kitchens = """--robosuite-args '{"layout_and_style_ids": [[1, 1], [2, 2]]}'"""
    task = "--task robocasa/PickPlaceCounterToCabinet@target --episodes-per-task 1"
    succeed(f"robotrial run {task} {kitchens} --policy zero --videos none --output-dir out", assets)

    (record,) = records("out")
    assert (record["success"], record["episode_len"]) == (False, 750)
    assert read_json("out/summary.json")["protocol"]["benchmark"]["variant"] == "target"
