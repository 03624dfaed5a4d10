"""The sub-goal of a push, with blocks that are put in place by hand."""

import numpy as np
import pytest
from support.blocks import scene, started

from robotrial.core.commands import PUSHES, Command
from robotrial.worlds.blocks.cameras.pointing import pixel_of
from robotrial.worlds.blocks.physics.control import CLOSE
from robotrial.worlds.blocks.physics.cpu import CpuPhysics
from robotrial.worlds.blocks.physics.indices import ROBOT_JOINTS

EPISODE = scene("(on_right block_red block_blue)", red=(0.5, -0.2), blue=(0.5, 0), green=(0.6, 0.2))
RED, BLUE, GREEN = range(3)
BESIDE_BLUE = {"push right": (0.5, 0.05), "push left": (0.5, -0.05), "push front": (0.55, 0), "push back": (0.45, 0)}


class Stage:
    def __init__(self, skill, neighbour=BLUE):
        self.physics = CpuPhysics(1, 1)
        self.world, self.slots = started([EPISODE], self.physics)
        self.say(skill, neighbour)

    def say(self, skill, neighbour):
        point, target = (pixel_of(EPISODE, self.world.state.block_pos[0, block]) for block in (RED, neighbour))
        self.world.announce(0, Command(skill, point, target=target), anew=False)

    def move(self, block, *position):
        self.physics._groups[3].batch.qpos[0, ROBOT_JOINTS + 7 * block :][: len(position)] = position
        self.wait(2)

    def wait(self, steps, gripper=1.0):
        for _ in range(steps):
            self.world.step(self.slots, np.column_stack([self.world.hold(self.slots)[:, :7], [gripper]]))

    @property
    def successes(self):
        return self.world.report(0)["sub_goal_success"]


@pytest.mark.parametrize("skill", PUSHES)
def test_a_push_is_reached_on_its_own_side_alone(skill):
    for other, position in BESIDE_BLUE.items():
        stage = Stage(skill)
        stage.move(RED, *position)
        assert stage.successes == [other == skill]


def test_a_push_without_a_side_is_reached_where_the_goal_holds():
    for side, position in BESIDE_BLUE.items():
        stage = Stage("push")
        stage.move(RED, *position)
        assert stage.successes == [side in ("push right", "push left")]


@pytest.mark.parametrize(("distance", "success"), [(0.074, True), (0.076, False)])
def test_a_push_has_the_tolerance_of_its_effect(distance, success):
    stage = Stage("push right")
    stage.move(RED, 0.5, distance)
    assert stage.successes == [success]


def test_a_block_that_was_lifted_has_not_been_pushed():
    stage = Stage("push right")
    stage.move(RED, 0.5, -0.2, 0.1)
    stage.wait(10)
    stage.move(RED, *BESIDE_BLUE["push right"])
    stage.wait(10)
    assert (stage.successes, stage.world.evaluate().success[0]) == ([False], True)


def test_a_push_is_reached_only_once_the_hand_has_opened():
    stage = Stage("push right")
    stage.wait(20, CLOSE)
    stage.move(RED, *BESIDE_BLUE["push right"])
    assert stage.successes == [False]
    stage.wait(20)
    assert stage.successes == [True]


@pytest.mark.parametrize(("shift", "is_collision"), [(0.015, False), (0.025, True)])
def test_a_push_may_nudge_its_neighbour_but_not_shove_it_away(shift, is_collision):
    stage = Stage("push left")
    stage.move(BLUE, 0.5, shift)
    stage.move(RED, 0.5, shift - 0.045)
    (sub_goal,) = stage.world.report(0)["sub_goals"]
    assert (sub_goal["success"], sub_goal["success_ignore_collision"]) == (not is_collision, True)


def test_a_push_goes_on_while_its_points_follow_the_blocks_and_ends_with_another_neighbour():
    stage = Stage("push left")
    stage.move(RED, 0.5, -0.12)
    stage.say("push left", BLUE)
    stage.say("push left", GREEN)
    stage.move(RED, 0.6, 0.15)
    sub_goals = stage.world.report(0)["sub_goals"]
    assert [(goal["neighbour"], goal["success"]) for goal in sub_goals] == [
        ("block_blue", False),
        ("block_green", True),
    ]
