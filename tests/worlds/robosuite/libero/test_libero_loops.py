"""The variants of the benchmark `libero`, against loops in the manner of their harnesses on LIBERO's own classes."""

import json

import numpy as np
import pytest
from support.commands import read_json
from support.libero_runs import states_of, succeed

pytestmark = pytest.mark.xdist_group("libero")

slow = pytest.mark.slow


def play_both(harness, task, episodes, policy, max_steps=0):
    """Check that the variant and the loop agree in every state of a task's first episodes. Returns the outcomes."""
    suite, number = task.split(":")
    indices = ",".join(str(10 * start + int(number)) for start in range(episodes))
    limit = f"--episode-length-s {max_steps / 20}" if max_steps else ""
    policy = f"support.libero_loops:{policy}"
    folder = f"{harness}_{suite}_{number}"

    succeed(f"support.libero_loops {harness} {task} {episodes} {policy} loop.json {max_steps}")
    succeed(
        f"robotrial run --task libero/{suite}@{harness} --episode-indices {indices} {limit} --policy {policy} "
        f"--stepping stock --videos none --num-workers 1 --output-dir {folder}"
    )

    records = read_json(f"{folder}/eval_episodes.json")
    for record, expected in zip(records, read_json("loop.json"), strict=True):
        assert (record["success"], record["episode_len"]) == (expected["success"], expected["episode_len"])
        np.testing.assert_array_equal(states_of(folder, record), np.float32(expected["states"]))
    return [record["success"] for record in records]


def test_two_short_episodes_are_those_of_openpis_loop():
    assert any(play_both("openpi", "libero_goal:7", 2, "ShakyExpert", max_steps=110))


@slow
@pytest.mark.timeout(3600)
def test_outcomes_are_those_of_the_harnesses():
    """A drawer is open at the start of libero_spatial:4, so each reset of it draws more than the one before."""
    outcomes = []
    for harness, task in [
        ("openpi", "libero_spatial:4"),
        ("openpi", "libero_10:2"),
        ("openvla", "libero_object:1"),
        ("openvla", "libero_goal:1"),
        ("lerobot", "libero_spatial:4"),
        ("lerobot", "libero_goal:0"),
    ]:
        outcomes += play_both(harness, task, 4, "ShakyExpert")
        print(harness, task, outcomes[-4:])
    assert set(outcomes) == {True, False}


@slow
@pytest.mark.parametrize("harness", ["openpi", "lerobot"])
def test_the_images_are_those_that_robosuite_renders(harness):
    play_both(harness, "libero_spatial:4", 2, "Shaky", max_steps=6)


@slow
@pytest.mark.parametrize(
    ("variant", "trials", "spatial_steps"), [("", 2000, 220), ("@openvla", 2000, 220), ("@lerobot", 400, 280)]
)
def test_the_four_suites_are_planned_as_one_run(variant, trials, spatial_steps):
    plan = json.loads(succeed(f"robotrial run --task libero{variant} --policy zero --dry-run").stdout)
    protocol = plan["protocol"]
    limits = [20 * task["scoring"]["episode_length_s"] for task in protocol["tasks"].values()]
    assert (plan["trials"], len(protocol["episodes"]["by_task"])) == (trials, 40)
    assert limits == [spatial_steps, 280, 300, 520]


@slow
def test_a_worker_that_turns_to_another_suite_draws_the_same_images():
    """`Shaky` seeds its noise with every bit of the images."""
    flags = "--episodes-per-task 2 --episode-length-s 0.15 --policy support.libero_loops:Shaky --videos none"
    succeed(f"robotrial run --task libero_spatial:0,libero_goal:1 {flags} --output-dir mixed")
    succeed(f"robotrial run --task libero_goal:1 {flags} --output-dir alone")

    mixed = [record for record in read_json("mixed/eval_episodes.json") if record["libero_task"] == "libero_goal:1"]
    alone = read_json("alone/eval_episodes.json")
    assert [record["trajectory_sha256"] for record in mixed] == [record["trajectory_sha256"] for record in alone]
    assert len(alone) == 2
