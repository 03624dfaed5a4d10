"""A block that falls after it was set down has toppled. One that falls from the hand was dropped."""

from dataclasses import replace

import numpy as np
import pytest
from support.blocks import play, scene

from robotrial.core.actor import Actor, Chunk
from robotrial.results.causes import failure_cause

STACK = scene("(on block_red block_blue)", red=(0.5, 0.15), blue=(0.5, -0.1))


class Player(Actor):
    """Plays fixed actions, and then repeats the last."""

    def __init__(self, actions):
        self._actions = np.pad(actions, ((0, 40), (0, 0)), mode="edge")

    def act(self, world, turn):
        return Chunk(self._actions[:, None])


def record_of(episode, actions):
    (trial,) = play([episode], Player(actions), episode_length_s=(len(actions) + 25) / 25)
    return trial.record


def with_blue_aside(distance):
    red, blue = STACK.blocks
    x, y, z = blue.position
    return replace(STACK, blocks=(red, replace(blue, position=(x + distance, y, z))))


@pytest.fixture(scope="module")
def solved():
    (trial,) = play([STACK])
    return trial


@pytest.mark.parametrize(("distance", "cause"), [(0.01, None), (0.035, "toppled"), (0.1, "dropped")])
def test_a_block_that_is_released_off_centre_topples(solved, distance, cause):
    record = record_of(with_blue_aside(distance), solved.actions)
    assert failure_cause(record) == cause
    assert record["toppled"] == (record["topple_step"] is not None) == (cause == "toppled")


def test_a_topple_needs_no_speed(solved):
    records = [record_of(with_blue_aside(distance), solved.actions) for distance in (0.023, 0.024, 0.025, 0.026)]
    assert {failure_cause(record) for record in records} == {"toppled"}


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ({"topple_step": 5, "collision_step": 6}, "toppled"),
        ({"topple_step": 5, "collision_step": 4}, "knocked another block"),
        ({"topple_step": 5, "drop_step": 6}, "toppled"),
        ({"topple_step": 5, "drop_step": 4}, "dropped"),
    ],
)
def test_the_first_mishap_is_the_cause(steps, cause):
    flags = {"toppled": True, "dropped": "drop_step" in steps, "collision": "collision_step" in steps}
    assert failure_cause({"success": 0, "pddl_goal": STACK.pddl_goal, **flags, **steps}) == cause


def test_a_block_that_is_let_go_in_the_air_is_dropped(solved):
    actions = solved.actions.copy()
    actions[solved.states[:, 20].argmax() :, 7] = 1
    assert failure_cause(record_of(STACK, actions)) == "dropped"


def test_a_block_that_is_taken_up_again_can_be_dropped(solved):
    grasp = np.flatnonzero(solved.actions[:, 7] < 0)[0]
    regrasp = np.tile(solved.actions[grasp], (30, 1))
    regrasp[15:, 7] = 1
    actions = solved.actions.copy()
    actions[solved.states[:, 20].argmax() :, 7] = 1
    assert failure_cause(record_of(STACK, np.vstack([actions[:grasp], regrasp, actions[grasp:]]))) == "dropped"
