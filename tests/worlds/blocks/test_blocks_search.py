"""The factors of a start in the blocks world, and the search for failures over them."""

import math
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
from support.commands import call, read_json
from support.short_sighted import LEFT_LIMIT

import robotrial
from robotrial.worlds.blocks.episodes.episode import Block, BlocksEpisode
from robotrial.worlds.blocks.episodes.sampling import ProblemSource
from robotrial.worlds.blocks.scoring.predicates import Predicates
from robotrial.worlds.blocks.starts import describe_start

QUICK = "--num-workers 1 --videos none"


def factors(episode):
    return {factor.name: value for factor, value in describe_start(episode, Predicates()).items()}


def test_the_target_is_the_block_of_the_first_fact_that_is_still_open():
    upright = (1, 0, 0, 0)
    turned_by_120 = (math.cos(math.pi / 3), 0, 0, math.sin(math.pi / 3))
    blocks = (
        Block.named("block_red", (0.4, -0.2, 0.03), upright),
        Block.named("block_green", (0.4, -0.2, 0.07), upright),
        Block.named("block_blue", (0.7, 0.2, 0.03), turned_by_120),
        Block.named("block_yellow", (0.7, 0.1, 0.03), upright),
    )
    episode = BlocksEpisode(
        index=0, blocks=blocks, pddl_goal="(and (on block_green block_red) (on block_blue block_green))"
    )
    found = factors(episode)
    expected = {"target_x": 0.7, "target_y": 0.2, "destination_x": 0.4, "destination_y": -0.2, "target_yaw": 30}
    expected |= {"target_to_destination": 0.5, "target_neighbour": 0.1, "blocks": 4, "blocks_to_move": 1}
    assert found["target"] == "block_blue"
    assert {name: found[name] for name in expected} == pytest.approx(expected)

    unstacking = factors(replace(episode, pddl_goal="(on_table block_green)"))
    assert (unstacking["target"], "destination_x" in unstacking) == ("block_green", False)
    assert "target" not in factors(replace(episode, pddl_goal="(on block_green block_red)"))


def test_the_target_is_one_that_the_reports_map_marks():
    result = robotrial.run(
        problem="mix", policy="random", num_episodes=12, episode_length_s=0.1, num_workers=1, videos="none"
    )
    for record in result.records():
        found = factors(ProblemSource("mix").load(record["episode_index"]))
        marked = {start["name"]: start["y"] for start in record["start_positions"] if start["target"]}
        assert marked[found["target"]] == pytest.approx(found["target_y"], abs=1e-4)
        assert len(marked) == found["blocks_to_move"]


@pytest.mark.slow
def test_a_planted_region_is_found_and_run_and_generate_take_it(tmp_path, monkeypatch):
    flags = "--problem stack2 --policy support.short_sighted:BlindOnTheLeft --episode-length-s 8 --obs-mode state"
    ended = call(f"stress {flags} {QUICK} --num-episodes 2 --axes none --search 60 --output-dir out")
    assert ended.status == 0, ended.err
    found = read_json("out/stress.json")["search"]
    (condition,) = found["region"]["conditions"]
    assert (found["confirmed"], condition["factor"], condition["at_most"]) == (True, "target_y", None)
    assert condition["above"] == pytest.approx(LEFT_LIMIT, abs=0.016)

    to_train = tomllib.loads(Path("out/search/train.toml").read_text())["episode_indices"]
    assert len(set(to_train)) > 300
    assert min(factors(ProblemSource("stack2").load(index))["target_y"] for index in to_train) > condition["above"]
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    commands = {verb: line.removeprefix("robotrial") for verb, line in found["commands"].items()}
    assert call(f"{commands['run']} {QUICK} --num-episodes 4 --output-dir again").status == 0
    assert read_json("again/summary.json")["success_rate"] <= 0.25

    assert call(f"{commands['generate']} --num-workers 1 --num-episodes 2 --no-cameras").status == 0
    assert [record["episode_index"] for record in read_json("demos/runs/0/eval_episodes.json")] == to_train[:2]
    assert read_json("demos/meta/info.json")["total_episodes"] == 2
