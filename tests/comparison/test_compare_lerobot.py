"""The layouts of lerobot-eval's eval_info.json. tests/lerobot_env has the test that runs lerobot-eval itself."""

import json
from pathlib import Path

import pytest
from support.commands import call, parse_strict

from robotrial import InputError, compare
from robotrial.comparison.loading import load_run


def write(folder, document):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "eval_info.json").write_text(json.dumps(document))
    return folder


def by_task(folder, outcomes, group="shelf", **stated):
    tasks = [
        {"task_group": group, "task_id": task, "metrics": {"successes": [mark == "1" for mark in marks]}}
        for task, marks in outcomes.items()
    ]
    return write(folder, {"per_task": tasks, **stated})


def by_episode(folder, marks, seeds):
    episodes = [{"success": mark == "1", "seed": seed} for mark, seed in zip(marks, seeds, strict=True)]
    return write(folder, {"per_episode": episodes})


def test_files_are_paired_by_task_in_whichever_order_the_tasks_ended():
    by_task("a", {0: "1101", 1: "0100"})
    by_task("b", {1: "0110", 0: "1111"})
    document = parse_strict(call("compare a/eval_info.json b --json").out)
    assert [(run["name"], run["n_success"], run["n_episodes"]) for run in document["runs"]] == [
        ("a", 4, 8),
        ("b", 6, 8),
    ]
    (pair,) = document["pairs"]
    assert (pair["paired"], pair["n_scenes"], pair["p_value"]) == (True, 8, pytest.approx(0.5))
    assert [rates["b"]["count"] for rates in document["breakdown"]["task"].values()] == [4, 2]
    assert load_run("a").rows[0].groups == {"suite": "shelf", "task": "shelf 0"}


def test_other_tasks_are_never_paired_by_their_place():
    folders = [by_task("a", {0: "1101"}, "libero_goal"), by_task("b", {0: "1111"}, "libero_10")]
    with pytest.raises(InputError, match="the tasks differ"):
        compare(folders)
    assert not compare(folders, force=True).pairs[0].success.paired


@pytest.mark.parametrize(("seeds", "n_scenes"), [([3, 2, 1, 0], 4), ([4, 5, 6, 7], 0), ([None] * 4, 0)])
def test_the_older_layout_is_paired_by_seed(seeds, n_scenes):
    (pair,) = compare([by_episode("a", "1100", range(4)), by_episode("b", "0011", seeds)]).pairs
    assert (pair.success.n_scenes, pair.flipped) == (n_scenes, ())


def test_a_label_gives_the_seed_that_the_newer_layout_lacks():
    by_episode("old", "1100", range(1000, 1004))
    by_task("new", {0: "1100"}, "pusht")
    by_task("other", {0: "1100"}, "pusht")

    def is_paired(line):
        return parse_strict(call(f"compare {line} --json").out)["pairs"][0]["paired"]

    assert not is_paired("old new")
    assert is_paired("old new --label new:seed=1000")
    assert not is_paired("new other --label new:seed=1000 --label other:seed=2000")


def test_stated_figures_are_held_against_the_episodes():
    run = load_run(by_task("a", {0: "11", 1: "10"}, overall={"pc_success": 50.0, "n_episodes": 5}))
    assert "gives success as 50.0%, but its episodes give 3/4, which is used. 1 more" in run.notes[-1]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"per_task": []}, "holds no trials"),
        ({"per_task": [{"task_group": "a", "task_id": 0}]}, "is not as lerobot-eval writes it"),
        ({"per_task": [{"task_group": "a", "task_id": 0, "metrics": {"successes": [1]}}] * 2}, "listed twice"),
        ({"per_episode": [{"success": 0.5}]}, "success is '0.5'"),
    ],
)
def test_unclear_files_are_refused(document, message):
    with pytest.raises(InputError, match=message):
        load_run(write("a", document))
