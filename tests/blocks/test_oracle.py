import numpy as np
import pytest
from support.blocks import play, sampled, scene

from robotrial.config import RunConfig
from robotrial.episodes.blocks import setup
from robotrial.policies.actor import Actor, Chunk
from robotrial.policies.two_level.actor import TwoLevelActor
from robotrial.worlds.blocks import kinematics
from robotrial.worlds.blocks.oracle.planner import OracleHighLevel
from robotrial.worlds.blocks.oracle.skills import OracleLowLevel

APART = {"red": (0.5, 0.2), "blue": (0.5, -0.2), "green": (0.6, 0.0)}
TOWER = {"red": (0.5, 0.1, 0), "blue": (0.5, 0.1, 1), "green": (0.5, 0.1, 2)}


@pytest.mark.parametrize("problem", ["stack2", "stack3", "unstack", "spell", "mix"])
def test_the_oracle_solves_the_built_in_problems_and_zero_does_not(problem):
    episodes = sampled(problem, 4)
    for trial in play(episodes, episode_length_s=60):
        assert (trial.record["success"], trial.record["partial_progress"]) == (True, 1)
        assert trial.record["stages"] == {"grasped": True, "lifted": True}
    for trial in play(episodes, "zero", episode_length_s=1):
        assert (trial.record["success"], trial.record["partial_progress"]) == (False, 0)
        assert trial.record["stages"] == {"grasped": False, "lifted": False}


def test_the_oracle_solves_a_different_kind_of_goal_in_every_slot():
    goals = [
        *((f"({side} block_red block_blue)", APART) for side in ("on_left", "on_right", "on_front", "on_back")),
        ("(next_to block_red block_blue)", APART),
        ("(or (on block_red block_blue) (on block_green block_blue))", APART),
        ("(exists (?b - block) (on ?b block_green))", APART),
        ("(forall (?b - block) (on_table ?b))", TOWER),
        ("(and (clear block_red) (not (on block_green block_blue)))", TOWER),
        ("(and (on block_red block_blue) (on block_blue block_green))", TOWER),
    ]
    trials = play([scene(goal, **places) for goal, places in goals], strict_sides=True)
    assert [goal for (goal, _), trial in zip(goals, trials, strict=True) if not trial.record["success"]] == []


def test_the_oracle_tries_again_after_a_dropped_block():
    class Clumsy(OracleLowLevel):
        drops = 3

        def execute(self, world, turn, commands, new):
            chunk = super().execute(world, turn, commands, new)
            if self.drops and (self.drops < 3 or world.state.block_pos[0, 0, 2] > 0.06):
                self.drops -= 1
                chunk.actions[..., 7] = 1
            return chunk

    low = Clumsy()
    actor = TwoLevelActor(OracleHighLevel(), low, RunConfig(), setup.CONTROL_HZ, OracleHighLevel())
    (trial,) = play([scene("(on block_red block_blue)", **APART)], actor)
    assert (low.drops, trial.record["success"]) == (0, True)


def test_the_oracle_gives_up_on_a_block_out_of_reach():
    (trial,) = play([scene("(on block_red block_blue)", red=(0.78, 0.39), blue=(0.5, 0))])
    assert (trial.record["status"], trial.record["success"], trial.record["timed_out"]) == ("scored", False, False)


class Sweeper(Actor):
    """Drags the closed gripper across the middle of the table."""

    def act(self, world, turn):
        start, end = (kinematics.point_down(np.array([0.6, y, 0.19]), 0) for y in (-0.1, 0.1))
        path = np.vstack([np.linspace(setup.HOME, start, 50), np.linspace(start, end, 50)])
        return Chunk(np.column_stack([path, -np.ones(100)])[:, None])


@pytest.mark.parametrize(("mode", "collision", "early"), [("end", True, True), ("penalize", True, False)])
def test_pushing_a_block_that_the_goal_does_not_name_is_a_collision(mode, collision, early):
    (trial,) = play([scene("(on block_red block_blue)", **APART)], Sweeper(), collision=mode, episode_length_s=4)
    assert (trial.record["collision"], trial.record["episode_len"] < 100) == (collision, early)


def test_pushing_a_block_that_must_move_is_none():
    (trial,) = play([scene("(on block_green block_blue)", **APART)], Sweeper(), episode_length_s=4)
    assert np.linalg.norm(trial.states[-1, -7:-4] - trial.states[0, -7:-4]) > 0.02
    assert trial.record["collision"] is False


def test_the_goal_counts_only_once_the_gripper_has_let_go():
    (trial,) = play([scene("(on block_red block_blue)", **APART)])
    assert trial.record["goal_progress"][0]["first_true_step"] < trial.record["first_success_step"]
    assert trial.record["first_success_step"] >= trial.record["goal_gripper_open_trace"][-1][0]
