"""Episodes whose outcome no policy could affect, and physics that does not repeat."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.blocks import play, sampled, scene
from support.scenes import holds_at_start

from robotrial.runner.config import RunConfig
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.scoring import lost_starts
from robotrial.worlds.blocks.scoring.predicates import Predicates
from robotrial.worlds.blocks.task import BlocksTask

PLACES = {"a": (0.5, -0.15), "b": (0.5, 0.15), "c": (0.65, 0)}


def outcome(episode, **options):
    (trial,) = play([episode], "zero", episode_length_s=0.6, **options)
    return trial.record["outcome_at_start"], trial.record.notes


def with_c_at(position, goal):
    episode = scene(goal, **PLACES)
    return replace(episode, blocks=(*episode.blocks[:2], replace(episode.blocks[2], position=position)))


@pytest.mark.parametrize(
    "goal",
    [
        "(and (on block_a block_b) (on block_b block_c) (on block_c block_a))",
        "(and (on block_a block_b) (clear block_b))",
        "(and (on_table block_a) (not (on_table block_a)))",
        "(and (ori_of block_a o1) (ori_of block_a o9))",
        "(ori_of block_a o25)",
        "(and (clear block_b) (or (on block_a block_b) (on block_c block_b)))",
    ],
)
def test_a_goal_that_nothing_satisfies_is_lost(goal):
    assert outcome(scene(goal, **PLACES)) == (False, (lost_starts.CONTRADICTORY,))


def test_what_contradicts_depends_on_the_grading():
    sides = scene("(and (on_left block_a block_b) (on_left block_b block_a))", **PLACES)
    assert [outcome(sides, strict_sides=strict)[0] for strict in (False, True)] == [None, False]
    turns = scene("(and (ori_of block_a o1) (ori_of block_a o2))", **PLACES)
    assert [outcome(turns, goal_ori_yaw_tol_deg=degrees)[0] for degrees in (50, 40)] == [None, False]


def test_a_block_on_the_floor_loses_only_a_goal_that_needs_it():
    floor = (1.0, 0, workcell.FLOOR + 0.02)
    assert outcome(with_c_at(floor, "(on block_c block_a)")) == (False, (lost_starts.ON_THE_FLOOR,))
    assert outcome(with_c_at(floor, "(or (on block_c block_a) (on block_b block_a))")) == (None, ())


def test_a_bystander_that_falls_by_itself_loses_the_trial_unless_collisions_are_off():
    falling = with_c_at((0.65, 0, 0.2), "(on block_a block_b)")
    assert outcome(falling) == (False, (lost_starts.TOPPLES,))
    assert outcome(falling, collision="off") == (None, ())


def test_a_goal_that_holds_is_won_and_an_ordinary_one_is_open():
    assert outcome(scene("(on_table block_a)", **PLACES)) == (True, ())
    trials = play(sampled("mix", 8), "zero", episode_length_s=0.6)
    assert {trial.record["outcome_at_start"] for trial in trials} == {None}


@settings(max_examples=100)
@given(seed=st.integers(0, 10**6), strict=st.booleans(), degrees=st.sampled_from([10, 40, 60, 180]))
def test_a_goal_that_holds_in_some_scene_is_never_called_unsatisfiable(seed, strict, degrees):
    random = np.random.default_rng(seed)
    places = {name: (0.5, 0.065 * random.integers(2), *random.integers((0, 1), (3, 25))) for name in "abc"}
    pairs = [f"block_{first} block_{second}" for first in "abc" for second in "abc" if first != second]
    facts = [f"({name} {pair})" for name in ("on", "on_left", "on_right") for pair in pairs]
    facts += [f"({name} block_{block})" for name in ("clear", "on_table") for block in "abc"]
    facts += [f"(ori_of block_a o{number})" for number in range(1, 25)]
    episode = scene("(clear block_a)", **places)
    values = holds_at_start(episode, f"(and {' '.join(facts)})", strict_sides=strict, yaw_tolerance_deg=degrees)

    true = [fact if holds else f"(not {fact})" for fact, holds in zip(facts, values, strict=True)]
    choices = [f"(or {random.choice(facts)} {fact})" for fact in random.choice(true, 3)]
    described = replace(episode, pddl_goal=f"(and {' '.join(true + choices)})")
    assert lost_starts.why_unsatisfiable(described, Predicates(degrees, strict)) is None


def test_only_exact_physics_is_said_to_repeat():
    tasks = [BlocksTask(RunConfig(problem="stack2", physics=physics)) for physics in ("cpu", "gpu")]
    assert [task.repeats for task in tasks] == [True, False]
