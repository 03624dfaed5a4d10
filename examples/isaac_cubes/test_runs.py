"""Whole runs on the real Isaac Lab."""

import json
import sys

import av
import numpy as np
import pytest
from support.datasets import POSE, STATE, write_dataset

import robotrial

TASK = "isaac_cubes:StackCubes-v0"
SCRIPTED = "isaac_cubes.policy:Scripted"


def run(folder, **options):
    """Run the task, and return the result and its records."""
    defaults = {"task": TASK, "num_envs": 8, "videos": "none", "output_dir": folder}
    result = robotrial.run(**defaults | options)
    records = json.loads((result.folder / "eval_episodes.json").read_text())
    return result, records


def test_the_scripted_policy_stacks_the_cubes(tmp_path):
    imported = "isaaclab" in sys.modules
    result, records = run(tmp_path / "run", policy=SCRIPTED, num_episodes=40, videos="sample")
    assert ("isaaclab" in sys.modules) == imported
    assert [record["success"] for record in records] == [True] * 40
    assert {record["sim_env_idx"] for record in records} == set(range(8))
    for record in records:
        assert (record["num_goal_conjuncts_initial"], record["partial_progress"]) == (1, 1)
        assert (record["stats/task_success/min"], record["stats/task_success/final"]) == (0, 1)
        assert record["env_return"] == pytest.approx(record["stats/task_success/mean"] * record["episode_len"])
        assert record["env_max_reward"] == 1
        assert record["stats/highest_cube/final"] == pytest.approx(0.12, abs=0.005)
    assert any("only statistically" in note for note in result.notes)
    assert result.header.protocol["world"]["simulator"]["isaaclab"] == "3.0.0"
    with av.open(min((result.folder / "videos").iterdir())) as video:
        frames = [frame.to_ndarray(format="rgb24").astype(int) for frame in video.decode()]
    assert len(frames) == records[0]["episode_len"] + 1
    assert np.abs(frames[0] - frames[-1]).max() > 100


def test_zero_achieves_nothing(tmp_path):
    _, records = run(tmp_path / "run", policy="zero", num_episodes=40)
    outcomes = [(record["success"], record["partial_progress"], record["episode_len"]) for record in records]
    assert outcomes == [(False, 0, 160)] * 40


def test_a_dataset_gives_the_starts_and_the_goals(tmp_path):
    goals = [
        "(and (ori_of block_red o2) (on block_blue block_red))",
        "(and (on block_red block_blue) (on block_green block_red))",
    ]

    def cells(index):
        return {
            "pddl_goal": goals[index],
            STATE + "table_friction": 0.4,
            STATE + "friction_properties": [0.4, 0.4, 0.0],
            POSE + "block_red": [0.45, 0.12, 0.03, 0.7071, 0, 0, -0.7071],
            POSE + "block_blue": [0.6, 0.0, 0.03, 0.9801, 0, 0, 0.1987],
        }

    dataset = write_dataset(tmp_path / "data", 2, cells=cells)
    result, records = run(tmp_path / "run", policy=SCRIPTED, dataset_path=dataset, episode_length_s=3.5)
    outcomes = [(row["success"], row["num_goal_conjuncts_initial"], row["partial_progress"]) for row in records]
    assert outcomes == [(True, 1, 1), (False, 0, 0.5)]
    assert any("arm position is not used" in note for note in result.notes)
