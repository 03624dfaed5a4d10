from dataclasses import replace

import numpy as np
import pytest
from support.blocks import play, scene, started

from robotrial.core.commands import Command
from robotrial.core.levels import HighLevel
from robotrial.policies.two_level.actor import TwoLevelActor
from robotrial.runner.config import RunConfig
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.cameras.captions import with_commands
from robotrial.worlds.blocks.cameras.pointing import pixel_of
from robotrial.worlds.blocks.oracle.high_level import OracleHighLevel
from robotrial.worlds.blocks.oracle.low_level import OracleLowLevel
from robotrial.worlds.blocks.physics.cpu import CpuPhysics

EPISODE = scene("(on block_red block_blue)", red=(0.5, 0.2), blue=(0.5, -0.2), green=(0.6, 0.0))
RED, BLUE, GREEN = (pixel_of(EPISODE, np.array(block.position)) for block in EPISODE.blocks)
SPOT = pixel_of(EPISODE, np.array([0.42, 0.0, 0.03]))


class Script(HighLevel):
    def __init__(self, commands):
        self.commands = iter(commands)

    def command(self, world, turn):
        return [next(self.commands, Command("done"))]


class Mishearing(OracleLowLevel):
    def __init__(self, points):
        super().__init__()
        self.points = points

    def execute(self, world, turn, commands, new):
        heard = [replace(command, point=self.points.get(command.point, command.point)) for command in commands]
        return super().execute(world, turn, heard, new)


def scripted(*commands, mishears=None, **options):
    config = RunConfig(ll_oracle_hl_call_scale=10)
    high = Script([Command(*command) for command in commands])
    actor = TwoLevelActor(high, Mishearing(mishears or {}), config, workcell.CONTROL_HZ, OracleHighLevel())
    return play([EPISODE], actor, **options)[0].record


def test_the_oracle_reaches_every_sub_goal():
    tower = scene("(on block_red block_blue)", red=(0.5, 0.2), blue=(0.5, -0.1), green=(0.5, -0.1, 1))
    record, next_in_the_slot = (trial.record for trial in play([tower, EPISODE], num_envs=1))
    goals = record["sub_goals"]
    assert [(goal["name"], goal.get("from_block")) for goal in goals] == [
        ("pick block_green", True),
        ("place block_green on workspace_table", None),
        ("pick block_red", False),
        ("place block_red on block_blue", None),
    ]
    assert [0, *(goal["end_step"] for goal in goals)] == [*(g["start_step"] for g in goals), record["episode_len"]]
    assert (record["sub_goal_success"], record["sub_goal_success_pick"]) == ([True] * 4, 1)
    assert next_in_the_slot["sub_goal_success"] == [True] * 2


def test_moving_the_commanded_block_is_no_collision_whatever_the_goal():
    record = scripted(("pick", GREEN), ("place on table", SPOT))
    assert (record["collision"], record["sub_goal_success"], record["success"]) == (False, [True, True], False)


def test_a_block_that_lands_far_from_the_point_is_not_placed():
    record = scripted(("pick", GREEN), ("place on table", SPOT), mishears={SPOT: GREEN})
    assert (record["sub_goal_success_pick"], record["sub_goal_success_place"]) == (1, 0)


def test_a_pick_of_another_block_fails():
    record = scripted(("pick", GREEN), ("place", BLUE), mishears={GREEN: RED}, collision="off")
    assert record["sub_goal_success_pick"] == 0
    assert not [key for key in (*record, *record["sub_goals"][0]) if "ignore_collision" in key]


class Stage:
    """A world whose blocks are put in place by hand."""

    def __init__(self):
        self.physics = CpuPhysics(1, 1)
        self.world, self.slots = started([EPISODE], self.physics)

    def say(self, skill, point, anew=True):
        self.world.announce(0, Command(skill, point), anew)

    def move(self, block, shift=0.0, orientation=1):
        pose = self.physics._groups[3].batch.qpos[0, 11 + 7 * block :]
        pose[0] += shift
        pose[3:7] = workcell.ORIENTATION_QUATERNIONS[orientation - 1]
        for _ in range(3):
            self.world.step(self.slots, self.world.hold(self.slots))
        return int(self.world.evaluate().disturbed[0])


TURNS = {"flip forward": 5, "flip backward": 13, "flip left": 20, "flip right": 24, "rotate cw": 2, "rotate ccw": 4}


@pytest.mark.parametrize("skill", TURNS)
def test_a_turn_is_reached_by_its_own_quarter_turn_alone(skill):
    for other, orientation in TURNS.items():
        stage = Stage()
        stage.say(skill, GREEN)
        assert stage.move(2, orientation=orientation) == 0
        (goal,) = stage.world.report(0)["sub_goals"]
        assert (goal["name"], goal["success"]) == (skill.replace(" ", " block_green "), other == skill)


def test_a_block_must_stay_where_it_was_when_its_attempt_ended():
    stage = Stage()
    stage.say("pick", RED)
    assert stage.move(0, 0.1) == 0
    stage.say("rotate cw", GREEN)
    assert [stage.move(0, 0.01), stage.move(0, 0.02), stage.move(2, orientation=2)] == [0, 1, 1]
    stage.say("rotate ccw", GREEN)
    stage.move(2, orientation=1)
    record = stage.world.report(0)
    assert record["sub_goal_success"] == [False, False, True]
    assert record["sub_goal_success_ignore_collision"] == [False, True, True]
    assert (record["sub_goal_success_rotate"], record["sub_goal_success_rotate_ignore_collision"]) == (0.5, 1)


def test_a_repeat_continues_the_attempt_and_a_point_at_nothing_begins_none():
    stage = Stage()
    assert "sub_goals" not in stage.world.report(0)
    for point, anew, count in ((SPOT, True, 0), (RED, False, 1), ((RED[0] + 5, RED[1]), False, 1), (RED, True, 2)):
        stage.say("pick", point, anew)
        assert len(stage.world.report(0)["sub_goals"]) == count


@pytest.mark.parametrize("height", [180, 360])
def test_frames_show_the_command_of_their_step(height):
    frame = np.full((height, height * 32 // 9, 3), 128, dtype=np.uint8)
    commands = [{"step": 1, "skill": "pick", "point": [400.0, 200.0]}, {"step": 3, "skill": "done", "point": None}]
    frames = list(with_commands([frame] * 4, commands))
    u = 400 * height // 360
    v = 200 * height // 360
    assert [bool((shown[:14] == 255).any()) for shown in frames] == [False, True, True, True]
    assert [bool(shown[v, u].min() == 255) for shown in frames] == [False, True, True, False]
    assert (frame == 128).all()
