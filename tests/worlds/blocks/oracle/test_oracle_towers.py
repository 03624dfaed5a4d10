"""The oracle on problems of the blocksworld domain, and on towers that the arm cannot swing over."""

from dataclasses import replace

import numpy as np
import pytest
from support.blocks import play, scene, started
from support.blocksworld import apart, episode_of, facts, numbered, random_towers, text_of, written

import robotrial
from robotrial.worlds.blocks.axes.placing import with_table_raised
from robotrial.worlds.blocks.axes.validity import Start
from robotrial.worlds.blocks.episodes.dataset import DatasetSource
from robotrial.worlds.blocks.oracle.destinations import free_spot
from robotrial.worlds.blocks.oracle.snapshot import Snapshot
from robotrial.worlds.blocks.oracle.survey import Survey


def unsolved(episodes, seconds=120):
    """The notes of each trial that the oracle does not solve, by its place."""
    records = [trial.record for trial in play(episodes, episode_length_s=seconds)]
    return {place: record["notes"] for place, record in enumerate(records) if not record["success"]}


def test_random_problems_are_solved():
    rng = np.random.default_rng(0)
    episodes = []
    for index in range(6):
        names = numbered(4 + index % 3)
        goal = facts(random_towers(names, rng), on_table=["ontable", None][index % 2])
        episodes.append(episode_of(text_of(" ".join(names), facts(random_towers(names, rng)), goal), index))
    assert unsolved(episodes) == {}


def test_a_finished_tower_is_moved_off_a_block_that_the_goal_needs():
    starts_and_goals = [
        ([["a", "b", "c"], ["d"]], "(on c b) (on a d)"),
        ([["a", "b", "c", "d"], ["e"]], "(on d c) (on e a)"),
        ([["a", "b", "c"], ["d"], ["e"]], "(on d c) (on e a)"),
    ]
    episodes = [episode_of(text_of("a b c d e", facts(start), goal)) for start, goal in starts_and_goals]
    assert unsolved(episodes) == {}


def test_a_scene_may_start_with_a_block_in_the_hand():
    init = "(holding a) (ontable b) (ontable c)"
    goals_and_edges = [("(on a b)", 0.04), ("(on b c)", 0.02), ("(on b a)", 0.07)]
    episodes = [episode_of(text_of("a b c", init, goal, edge)) for goal, edge in goals_and_edges]
    for trial in play(episodes):
        assert (trial.record["success"], trial.record["dropped"]) == (True, False)
        assert trial.record["commands"][0]["skill"].startswith("place")


def test_the_top_of_a_tall_tower_is_put_down_wherever_that_stands():
    names = [f"block_{letter}" for letter in "abcdefgh"]
    text = text_of(" ".join(names), facts([names], "on_table"), "(on_table block_h)")
    assert unsolved([episode_of(text, index) for index in range(12)], seconds=12) == {}


def test_a_tower_at_the_limit_of_the_arm_is_turned_upside_down():
    names = numbered(10)
    assert unsolved([episode_of(text_of(" ".join(names), facts([names]), facts([names[::-1]]), edge=0.06))]) == {}


def test_a_tall_tower_is_built_within_reach():
    """Its lowest block starts where the arm would not reach the seventh."""
    letters = "abcdefgh"
    spots = [(0.72, 0.2), *((x, y) for x in (0.4, 0.58) for y in (-0.3, -0.15, 0, 0.3))]
    episode = scene(
        f"(and {facts([[f'block_{letter}' for letter in letters]], None)})", **dict(zip(letters, spots, strict=False))
    )
    blocks = [replace(block, position=(*block.position[:2], 0.04)) for block in episode.blocks]
    (trial,) = play([replace(episode, blocks=tuple(blocks), edge=0.06)], episode_length_s=60)
    assert trial.record["success"]
    assert len(trial.record["commands"]) <= 2 * len(letters) + 1


def test_a_block_is_fetched_from_behind_a_tower_before_that_is_tall():
    names = numbered(8)
    text = text_of(" ".join(names), facts(apart(names)), facts([names]), edge=0.074)
    assert unsolved([episode_of(text, index=14, seed=5)], seconds=70) == {}


@pytest.mark.slow
def test_as_many_blocks_as_the_table_holds_are_spread_out():
    names = numbered(20)
    start = facts([names[first::4] for first in range(4)])
    assert unsolved([episode_of(text_of(" ".join(names), start, facts(apart(names)), edge=0.06))]) == {}


def test_a_block_gets_a_spot_on_a_table_that_is_above_the_usual_camera_s_view():
    episode = scene("(on block_a block_b)", a=(0.5, 0.1), b=(0.5, -0.2))
    world, _ = started([with_table_raised(Start(episode), 0.4)])
    holding = replace(Snapshot.of(world, 0), held=0)
    spot = free_spot(Survey(world, 0, holding), block=0)

    holding.positions[0] = spot  # To make room it must go elsewhere, and no spot of the wider grid is in view.
    assert free_spot(Survey(world, 0, holding), block=0, makes_room=True) == pytest.approx(spot)


def test_labels_and_a_held_block_survive_a_dataset(tmp_path):
    path = written(text_of("b1 b2", "(holding b1) (ontable b2)", "(on b1 b2)"))
    robotrial.generate(problem=path, num_episodes=1, image_size="32x18", num_workers=1, output_dir=tmp_path / "data")

    recorded = DatasetSource(tmp_path / "data").load(0)
    assert [(block.name, block.glyph) for block in recorded.blocks] == [("b1", "1"), ("b2", "2")]
    assert recorded.prompt == "put the 1 block on the 2 block"
    assert unsolved([recorded]) == {}
