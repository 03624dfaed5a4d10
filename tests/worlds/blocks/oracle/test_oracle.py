from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.blocks import play, sampled, scene, started

from robotrial.core.actor import Actor, Chunk, Turn
from robotrial.policies.two_level.actor import TwoLevelActor
from robotrial.runner.config import RunConfig
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.oracle.high_level import OracleHighLevel
from robotrial.worlds.blocks.oracle.low_level import OracleLowLevel
from robotrial.worlds.blocks.physics import kinematics

APART = {"red": (0.5, 0.2), "blue": (0.5, -0.2), "green": (0.6, 0.0)}
TOWER = {"red": (0.5, 0.1, 0), "blue": (0.5, 0.1, 1), "green": (0.5, 0.1, 2)}


@pytest.mark.parametrize("problem", ["stack2", "stack3", "unstack", "spell", "spell_turned:OK", "mix"])
def test_the_oracle_solves_the_built_in_problems_and_zero_does_not(problem):
    episodes = sampled(problem, 2)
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
    actor = TwoLevelActor(OracleHighLevel(), low, RunConfig(), workcell.CONTROL_HZ, OracleHighLevel())
    (trial,) = play([scene("(on block_red block_blue)", **APART)], actor)
    assert (low.drops, trial.record["success"]) == (0, True)


def skills_of(trial):
    return [command["skill"] for command in trial.record["commands"]]


def far_table(episode):
    return replace(episode, table_top=(0.75, 0, workcell.TABLE_TOP))


def posed(episode, index, position, **turn):
    """With one block elsewhere, turned by degrees about an axis."""
    ((axis, degrees),) = turn.items()
    quaternion = workcell.quaternion_of(Rotation.from_euler(axis, degrees, degrees=True))
    blocks = list(episode.blocks)
    blocks[index] = replace(blocks[index], position=position, quaternion=quaternion)
    return replace(episode, blocks=tuple(blocks))


def test_all_24_orientations_are_reached_by_shortest_sequences():
    trials = play([scene(f"(ori_of block_a o{number})", a=(0.5, 0)) for number in range(2, 25)])
    assert all(trial.record["success"] for trial in trials)
    turns = [sum(skill != "done" for skill in skills_of(trial)) for trial in trials]
    assert np.bincount(turns).tolist() == [0, 6, 11, 6]


def test_negations_rows_and_obstructions_are_planned_for():
    corner = {"red": (0.5, 0), "blue": (0.5, 0.06), "green": (0.56, 0), "pink": (0.5, -0.2)}
    episodes = [
        scene("(on block_red block_pink)", **corner),
        scene("(ori_of block_red o13)", **corner),
        scene("(on_left block_pink block_red)", **corner),
        scene("(not (pick_obstructs block_red block_blue))", **corner),
        scene("(not (ori_of block_blue o1))", **TOWER),
        scene("(not (on_table block_red))", **APART),
        scene("(and (on_left block_a block_b) (on_left block_b block_c))", a=(0.45, 0), b=(0.6, 0.1), c=(0.5, -0.2)),
        far_table(scene("(exists (?b - block) (on ?b block_a))", red=(1.0, 0), a=(0.5, 0), green=(0.5, 0.2))),
        scene("(on block_red block_blue)", red=(0.76, 0.37), blue=(0.5, 0)),
    ]
    trials = play(episodes, strict_sides=True)
    assert [(trial.record["success"], trial.record["ll_oracle_failures"]) for trial in trials] == [(True, 0)] * 9


def test_the_oracle_takes_over_what_a_failed_policy_leaves():
    base = scene("(and (on block_red block_blue) (ori_of block_red o1))", **APART)
    lifted = kinematics.point_down(np.array([0.5, 0.1, 0.3]), 0.4) + np.array([0, 0, 0, 0, 0, 0.5, 0])
    hand, axes = kinematics.hand_pose(lifted)
    red = replace(
        base.blocks[0],
        position=tuple((hand + 0.153 * axes[:, 2]).tolist()),
        quaternion=workcell.quaternion_of(Rotation.from_matrix(axes)),
    )
    episodes = [
        posed(base, 0, (0.5, 0.2, 0.03), z=43),
        posed(base, 0, (0.6, 0.0418, 0.0372), x=-30),  # It leans on the green block.
        posed(base, 0, (0.652, -0.284, 0.045), xy=(40, 30)),
        replace(base, joints=tuple(lifted), finger=kinematics.finger_angle(0.04), blocks=(red, *base.blocks[1:])),
        replace(base, joints=tuple(kinematics.point_down(np.array([0.6, 0.06, 0.19]), 1.5)), finger=0.72),
        replace(base, joints=(2.0, -1.0, -2.0, -1.5, 2.0, 3.5, -2.5)),
    ]
    assert [trial.record["success"] for trial in play(episodes, episode_length_s=40)] == [True] * 6


def test_an_unreachable_goal_is_reported_with_its_reason():
    stack = "(on block_red block_blue)"
    cases = [
        (far_table(scene(stack, red=(1.0, 0), blue=(0.6, 0))), "block_red is out of reach"),
        (scene(stack, red=(0.5, 0), blue=(0.5, 0.6, -19)), "block_blue is off the table"),
        (scene(f"(and {stack} (on block_blue block_red))", **APART), "no arrangement"),
        (scene("(and (ori_of block_red o2) (ori_of block_red o3))", **APART), "no arrangement"),
        (scene("(and (on_left block_red block_blue) (on_front block_red block_blue))", **APART), "no arrangement"),
    ]
    for trial, (_, reason) in zip(play([episode for episode, _ in cases]), cases, strict=True):
        assert (trial.record["success"], trial.record["timed_out"], trial.record["oracle_stuck"]) == (
            False,
            False,
            True,
        )
        assert reason in " ".join(trial.record["notes"])


@pytest.mark.parametrize(
    ("mid_skill", "obeyed", "answers"), [(False, True, 6), (True, True, 61), (False, False, 70), (True, False, 70)]
)
def test_how_long_the_high_level_insists_when_nothing_happens(mid_skill, obeyed, answers):
    world, slots = started([scene("(on block_red block_blue)", **APART)])
    high = OracleHighLevel(mid_skill, obeyed)
    commands = [high.command(world, Turn(slots, slots, slots + 25 * second, slots))[0] for second in range(70)]
    assert commands[:answers] == [commands[0]] * answers
    assert commands[0].skill == "pick"
    assert all(command.skill == "done" and "no progress" in command.reason for command in commands[answers:])


def test_asked_in_the_middle_of_skills_it_gives_the_same_skills():
    class Unpaced(OracleLowLevel):
        paces = False
        last = None

        def execute(self, world, turn, commands, new):
            changed = commands != self.last
            self.last = commands
            return Chunk(super().execute(world, turn, commands, np.array([changed])).actions)

    episodes = [scene("(and (on block_a block_red) (ori_of block_a o6))", a=(0.5, 0.1), red=(0.5, -0.15))]
    actor = TwoLevelActor(
        OracleHighLevel(mid_skill=True), Unpaced(), RunConfig(), workcell.CONTROL_HZ, OracleHighLevel()
    )
    (paced,) = play(episodes)
    (unpaced,) = play(episodes, actor)
    assert unpaced.record["success"]
    assert skills_of(unpaced)[:4] == skills_of(paced)[:4]
    assert skills_of(unpaced)[2:] in (["pick", "place"], ["pick", "place", "done"])


def test_the_expected_calls_are_those_that_a_plain_scene_takes():
    episodes = [
        scene("(on block_red block_blue)", **APART),
        scene("(and (on block_red block_blue) (ori_of block_red o3))", **APART),
        scene("(clear block_red)", **TOWER),
    ]
    world, slots = started(episodes)
    taken = [sum(skill != "done" for skill in skills_of(trial)) + 1 for trial in play(episodes)]
    assert [OracleHighLevel().expected_calls(world, slot) for slot in slots] == taken == [3, 5, 5]


def test_a_trial_with_turns_is_the_same_in_any_slot():
    episodes = [scene("(ori_of block_a o5)", a=(0.62, 0.1)), scene("(ori_of block_a o20)", 0.03, a=(0.45, -0.2))]
    together = play(episodes)
    alone = play(episodes[::-1], num_envs=1)[::-1]
    assert [t.record["trajectory_sha256"] for t in together] == [t.record["trajectory_sha256"] for t in alone]


class Sweeper(Actor):
    """Drags the closed gripper across the middle of the table."""

    def act(self, world, turn):
        start, end = (kinematics.point_down(np.array([0.6, y, 0.19]), 0) for y in (-0.1, 0.1))
        path = np.vstack([np.linspace(workcell.HOME, start, 50), np.linspace(start, end, 50)])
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
