"""When a shove comes, what it moves, and that none of that is held against the policy."""

from dataclasses import replace

import numpy as np
import pytest
from support.blocks import play, sampled, scene, started, variation, varied

from robotrial.helpers.errors import InputError
from robotrial.variations.scene import NEVER_SHOVED
from robotrial.worlds.blocks.episodes.content import episode_from
from robotrial.worlds.blocks.episodes.shove import Push, Shove

STACK = "(on block_red block_blue)"
APART = {"red": (0.5, 0.15), "blue": (0.5, -0.1), "green": (0.62, -0.25)}


def shoved(episode, block, velocity, step=2):
    return replace(episode, shove=Shove((Push(block, velocity),), latest_step=step))


def test_the_block_that_the_hand_comes_for_is_shoved_and_the_oracle_recovers():
    plain = sampled("stack2", 4)
    for episode, before, trial in zip(plain, play(plain), play([varied(e, "shove=1") for e in plain]), strict=True):
        record = trial.record
        step = record["shove_step"]
        assert (record["success"], record["collision"], record["shove_object"]) == (True, False, episode.blocks[1].name)
        assert record["episode_len"] > before.record["episode_len"]
        assert step > 10
        np.testing.assert_array_equal(trial.states[:step], before.states[:step])
        assert np.abs(trial.states[step] - before.states[step]).max() > 0.02


def test_a_policy_that_stays_away_gets_its_shove_at_a_fixed_time_or_a_note():
    episode = varied(scene(STACK, **APART), "shove=0.5")
    (late,) = play([episode], "zero", episode_length_s=4)
    (early,) = play([episode], "zero", episode_length_s=1)
    assert (late.record["shove_step"], list(late.record["notes"])) == (75, [])
    assert (early.record["shove_step"], list(early.record["notes"])) == (None, [NEVER_SHOVED])
    assert "shove_step" not in play([scene(STACK, **APART)], "zero", episode_length_s=0.1)[0].record


def test_what_a_shove_moves_is_no_collision_but_must_stay_where_it_stops():
    in_line = scene(STACK, red=(0.5, 0.25), blue=(0.5, 0.0), green=(0.5, -0.06), cyan=(0.5, -0.06, 1), gray=(0.4, 0.1))
    world, slots = started([shoved(in_line, "block_blue", (0, -1.6))])
    start = world.state.block_pos[0]
    for _ in range(40):
        world.step(slots, world.hold(slots))
    has_moved = np.linalg.norm(world.state.block_pos[0] - start, axis=1) > 0.02
    assert has_moved.tolist() == [False, True, True, True, False]
    assert (world.report(0)["collision_step"], world.outcome_at_start(0)) == (None, None)

    world._physics.push(0, 2, (0.7, 0))
    for _ in range(10):
        world.step(slots, world.hold(slots))
    assert world.report(0)["collision_step"] > 40


def test_a_collision_elsewhere_counts_while_a_shoved_block_slides():
    world, slots = started([shoved(scene(STACK, **APART), "block_red", (1, 0), step=1)])
    world._physics.push(0, 2, (-0.7, 0))
    for _ in range(3):
        world.step(slots, world.hold(slots))
    assert world.report(0)["collision_step"] == 1


def test_no_shove_reaches_the_goal_by_itself():
    tower = scene("(on_table block_red)", blue=(0.5, 0), red=(0.5, 0, 1))
    assert variation(tower, "shove=0.1").left_out is None
    assert "would reach the goal by itself" in variation(tower, "shove=0.7").left_out


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"shove": {"pushes": [{"block": "block_rde", "velocity": [1, 0]}], "latest_step": 5}}, "mean 'block_red'"),
        ({"shove": {"pushes": [{"block": "block_red", "velocity": [1]}], "latest_step": 5}}, "list of 2 numbers"),
        ({"shove": {"pushes": [{"block": "block_red", "speed": 1}], "latest_step": 5}}, "key of pushes 'speed'"),
        ({"shove": {"pushes": [], "latest_step": 5}}, "has no pushes"),
        ({"shove": {"pushes": []}}, "has no latest_step"),
        ({"shove": 0.5}, "must be an object"),
        ({"added_mass": -1}, "between 0 and 100"),
        ({"friction_scale": "low"}, "must be a number"),
    ],
)
def test_an_episode_set_with_a_wrong_value_is_refused(edit, message):
    with pytest.raises(InputError, match=message):
        episode_from(scene(STACK, **APART).content() | edit)
