"""The keys and files that ToyBlocks' analysis scripts read, from trials whose course is scripted."""

from pathlib import Path

import gymnasium
import numpy as np
import pyarrow.parquet as pq
import pytest
from support.commands import call, hashes, read_json
from support.datasets import demonstrated, write_dataset
from support.gym_envs import Reach

import robotrial
from robotrial import Command, HighLevel
from robotrial.core.commands import PICK
from robotrial.outputs.eval_results import EvalResults
from robotrial.results.derived_keys import oracle_backstop
from robotrial.results.former_keys import update_keys
from robotrial.worlds.blocks.episodes.dataset import DatasetSource
from robotrial.worlds.blocks.task import BlocksTask

QUIET = "--num-workers 1 --videos none --no-save-lerobot"


class Failing(Reach):
    """It reports `fail` in the step whose number is twice its seed, of four."""

    _steps = 0

    def step(self, action):
        *outcome, info = super().step(action)
        self._steps += 1
        return *outcome, info | {"fail": np.array([self._steps == 2 * self._seed])}


gymnasium.register("Failing-v0", Failing, max_episode_steps=4)


def test_a_tasks_fail_gives_fail_once_and_fail_at_end():
    assert call(f"run --task {__name__}:Failing-v0 --policy zero --num-episodes 3 {QUIET} --output-dir out").status == 0
    flags = [(record["fail_once"], record["fail_at_end"]) for record in read_json("out/eval_episodes.json")]
    assert flags == [(False, False), (True, False), (True, True)]
    metrics = read_json("out/eval_results.json")["metrics"]
    assert (metrics["fail_once"]["mean"], metrics["fail_at_end"]["mean"]) == pytest.approx((2 / 3, 1 / 3))


class Hesitant(HighLevel):
    """The oracle's commands, but in episode 1 it first points twice at nothing."""

    def __init__(self):
        self._oracle = BlocksTask(robotrial.RunConfig()).make_high_oracle()
        self._calls = {}

    def command(self, world, turn):
        commands = list(self._oracle.command(world, turn))
        for row, slot in enumerate(turn.slots.tolist()):
            index = world.episodes[slot].index
            self._calls[index] = self._calls.get(index, 0) + 1
            if index == 1 and self._calls[index] <= 2:
                commands[row] = Command(PICK, (5, 5))
        return commands


def test_efficiency_is_the_commands_over_the_demonstrations():
    robotrial.generate(problem="stack2", num_episodes=2, num_workers=1, cameras=False, output_dir="data")
    flags = f"--dataset-path data --high-level {__name__}:Hesitant --ll-oracle --toyblocks-results"
    assert call(f"run {flags} {QUIET} --output-dir out").status == 0

    records = read_json("out/eval_episodes.json")
    assert [(record["success"], record["expert_commands"], record["hl_calls"]) for record in records] == [
        (True, 2, 3),
        (True, 2, 5),
    ]
    assert read_json("out/eval_results.json")["success_efficiency"] == pytest.approx((3 / 3 + 5 / 3) / 2)
    assert "fail_once" not in records[0]

    assert records[0]["sub_goals"] == ["pick block_red", "place block_red on block_blue"]
    assert records[0]["sub_goal_details"][0]["skill"] == PICK
    assert records[0]["stats/ee_pos_z/min"] < 0.1  # The fingertips come down to the block, and the hand does not.
    assert read_json("out/launch_params.json")["ll_oracle"] is True

    *_, command = Path("out/launch_command.sh").read_text().removesuffix(' "$@"\n').split(" && robotrial ")
    assert call(f"{command} --output-dir again").status == 0
    assert hashes("again") == hashes("out")


def test_a_demonstrations_commands_are_counted_within_each_action():
    actions = [("pnp_table_block", "a")] * 4 + [("reorient", "left"), ("reorient", "back"), ("done", "")]
    root = demonstrated(Path("data"), actions)
    (path,) = root.glob("data/*/*.parquet")
    commands = ["pick", "", "Pick ", "place", "flip", "flip", "done"]
    pq.write_table(pq.read_table(path).append_column("goal.action", [commands]), path)
    assert DatasetSource(root).load(0).provenance["expert_commands"] == 4
    assert DatasetSource(write_dataset("bare", 1)).load(0).provenance["expert_commands"] is None


def test_a_skills_success_is_over_its_sub_goals():
    call(f"run --problem stack2 --policy zero --num-episodes 1 --episode-length-s 0.04 {QUIET} --output-dir out")
    results = EvalResults(robotrial.load("out"))
    for index, outcomes in enumerate([[True], [False, False, True]]):
        record = {"episode_index": index, "policy_seed": 0, "stages": {}, "sub_goal_success": outcomes}
        record |= {"sub_goals": [{"name": "pick block_a"}] * len(outcomes), "sub_goal_success_pick": np.mean(outcomes)}
        results.add(record)
    results.write()

    written = read_json("out/eval_results.json")
    pooled, per_trial = (written["metrics"][f"sub_goal_success_pick{end}"] for end in ("", "_per_trial"))
    assert (pooled["mean"], pooled["count"], per_trial["mean"]) == (0.5, 4, pytest.approx(2 / 3))
    assert written["success_efficiency"] is None


@pytest.mark.parametrize(
    ("trace", "said_done", "ends_at_goal", "backstop"),
    [
        ([[1, 0], [41, 1]], False, True, True),
        ([[1, 0], [42, 1]], False, True, False),
        ([[1, 0], [41, 1]], True, True, False),
        ([[1, 0], [41, 1]], False, False, False),
        ([[1, 1], [5, 0]], False, True, False),
    ],
)
def test_the_backstop_is_ten_steps_of_success_without_done(trace, said_done, ends_at_goal, backstop):
    record = {"episode_len": 50, "goal_success_trace": trace, "oracle_done": said_done}
    assert oracle_backstop(record, ends_at_goal) == {"oracle_success_backstop": backstop}


@pytest.mark.parametrize(("async_hl", "calls"), [(False, 2), (True, 3)])
def test_an_older_records_calls_and_pauses_get_todays_names(async_hl, calls):
    answers = [{"skill": PICK, "point": [1, 2]}] * 2 + [{"skill": "done", "point": None}]
    record = {"hl_answers": answers, "hl_calls": 3, "ll_pause_steps": 7}
    for _ in range(2):
        update_keys(record, {"async_hl": async_hl, "ll_oracle": False, "policy": "ws://server"})
        assert (record["hl_calls"], record["hl_queries"]) == (calls, 3)
        assert (record["ll_pause_steps"], record["ll_hold_steps"]) == (None, 7)
