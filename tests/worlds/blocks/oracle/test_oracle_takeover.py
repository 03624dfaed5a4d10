"""The oracle takes over in the middle of a trial, with its own count of steps at 0."""

from dataclasses import replace

import numpy as np
import pytest
from support.blocks import play, scene, started

from robotrial.core.actor import Turn
from robotrial.policies.choice import make_actor
from robotrial.runner.config import RunConfig
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.gain_modes import DEFAULT_GAINS, STIFF, TwoModeEpisode
from robotrial.worlds.blocks.task import BlocksTask

STACK = scene("(on block_red block_blue)", 0.032, red=(0.5, 0.15), blue=(0.5, -0.1), green=(0.62, -0.25))


@pytest.fixture(scope="module")
def solved():
    (trial,) = play([STACK])
    return trial


def take_over(episode, actions):
    """Play the actions, and let the oracle go on until it is done. Returns its report, and whether it won cleanly."""
    world, slots = started([episode])
    for action in actions:
        world.step(slots, action[None])

    config = RunConfig(problem="stack2")
    oracle = make_actor("oracle", config, BlocksTask(config))
    steps = 0
    while steps < 400:
        chunk = oracle.act(world, Turn(slots, slots, slots + steps, slots))
        for action in chunk.actions[: chunk.played()[0]]:
            world.step(slots, action)
            steps += 1
        if chunk.done[0]:
            break
    evaluation = world.evaluate()
    return oracle.report(0) | {"steps": steps}, evaluation.success[0] and not evaluation.disturbed[0]


def test_it_finishes_its_own_trial_from_any_step(solved):
    last_closed = np.flatnonzero(solved.actions[:, 7] < 0)[-1]
    while_letting_go = range(last_closed + 1, last_closed + 4)
    for step in (*range(5, last_closed, 12), *while_letting_go):
        assert take_over(STACK, solved.actions[:step])[1], step


@pytest.mark.parametrize("steps_after_opening", [1, 3, 5])
def test_it_waits_for_a_falling_block(solved, steps_after_opening):
    highest = solved.states[:, 20].argmax()
    actions = solved.actions[: highest + steps_after_opening].copy()
    actions[highest:, 7] = 1
    report, has_won = take_over(STACK, actions)
    assert (has_won, report["ll_oracle_failures"]) == (True, 0)


def test_it_draws_its_hand_out_from_under_a_leaning_block():
    red, blue, _ = STACK.blocks
    leaning = replace(
        STACK,
        edge=0.04937,
        table_top=(*workcell.TABLE_CENTER, 0.02374),
        block_friction=0.5,
        joints=(0.4371, 0.6409, 0.0007, -1.6073, 0.0003, 2.2492, 0.6558),
        blocks=(
            replace(red, position=(0.6111, 0.308, 0.0883), quaternion=(0.5359, -0.1248, -0.2802, -0.7866)),
            replace(blue, position=(0.6075, 0.2609, 0.0484), quaternion=(0.7678, 0, 0, -0.6407)),
        ),
    )
    report, has_won = take_over(leaning, np.tile([*leaning.joints, 1], (5, 1)))
    assert (has_won, report["ll_oracle_failures"]) == (True, 1)


def test_it_moves_by_the_gains_that_the_policy_has_switched_to():
    compliant, stiff = DEFAULT_GAINS
    switching = TwoModeEpisode(**vars(replace(STACK, gains=stiff)), pd_mode=STIFF, other_gains=compliant)
    after_switch, has_won = take_over(switching, np.array([[*workcell.HOME, 1, 0]]))
    without_switch, _ = take_over(replace(STACK, gains=compliant), np.array([[*workcell.HOME, 1]]))
    assert (has_won, after_switch["steps"]) == (True, without_switch["steps"])
