"""Both oracles push blocks: by contact alone, to the side that is asked for, and only where a problem says so."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.blocks import play, sampled, scene, started, varied
from support.pushers import Unpaced

from robotrial.core.commands import PUSHES, Command
from robotrial.core.levels import HighLevel
from robotrial.policies.two_level.actor import TwoLevelActor
from robotrial.runner.config import RunConfig
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.cameras.pointing import pixel_of
from robotrial.worlds.blocks.episodes.sampling import ProblemSource
from robotrial.worlds.blocks.oracle.high_level import OracleHighLevel
from robotrial.worlds.blocks.oracle.low_level import OracleLowLevel
from robotrial.worlds.blocks.physics import scene as physics_scene
from robotrial.worlds.blocks.recordings import state_layout

NEXT_TO = "(next_to block_red block_blue)"
ON_RIGHT = "(on_right block_red block_blue)"
RED, BLUE, GREEN = range(3)


def pushable(episode, *blocks, yaw=0.0):
    """Return the episode with these blocks of the type that is pushed, and turned by `yaw` degrees."""
    turned = workcell.quaternion_of(Rotation.from_euler("z", yaw, degrees=True))
    changed = list(episode.blocks)
    for block in blocks:
        changed[block] = replace(changed[block], types=("block_pushable",), quaternion=turned)
    return replace(episode, blocks=tuple(changed))


def skills_of(trial):
    return [sub_goal["skill"] for sub_goal in trial.record["sub_goals"]]


def positions_of(trial, block):
    return state_layout.block_poses(trial.states, block)[:, :3]


def final_offset(trial, block=RED, neighbour=BLUE):
    return positions_of(trial, block)[-1, :2] - positions_of(trial, neighbour)[-1, :2]


class Script(HighLevel):
    """Gives each slot its one command, and then says `done`."""

    def __init__(self, commands):
        self.commands = commands

    def command(self, world, turn):
        rows = zip(turn.slots, turn.steps, strict=True)
        return [Command("done") if step else self.commands[slot] for slot, step in rows]


def told(episode, *commands):
    """Return a trial of the low-level oracle for each (skill, block, neighbour)."""
    pixels = [pixel_of(episode, np.array(block.position)) for block in episode.blocks]
    pixels = {**dict(enumerate(pixels)), None: None, "nothing": (5.0, 5.0)}
    script = Script([Command(skill, pixels[block], target=pixels[other]) for skill, block, other in commands])
    actor = TwoLevelActor(script, OracleLowLevel(), RunConfig(), workcell.CONTROL_HZ, OracleHighLevel())
    return play([episode] * len(commands), actor)


@pytest.fixture(scope="module")
def built_in():
    episodes = sampled("push", 8)
    return list(zip(episodes, play(episodes), strict=True))


def test_the_built_in_problem_is_solved_by_one_push_of_either_kind(built_in):
    assert {episode.pddl_goal.split()[1] for episode, _ in built_in} == {"(on_right", "(next_to"}
    for episode, trial in built_in:
        record = trial.record
        assert (record["success"], record["collision"], record["ll_oracle_failures"]) == (True, False, 0)
        assert (record["stages"], record["sub_goal_success_push"]) == ({"reached": True, "pushed": True}, 1)
        assert len(skills_of(trial)) == 1
        assert set(record["commands"][0]) == {"step", "skill", "point", "target"}
        if "on_right" in episode.pddl_goal:
            assert skills_of(trial) == ["push right"]


def test_the_block_moves_only_by_the_touch_of_one_pad_and_never_leaves_the_table(built_in):
    for episode, trial in built_in:
        model = physics_scene.physics_model(len(episode.blocks))
        data = mujoco.MjData(model)
        physics_scene.fit(model, data, episode)
        cube = model.geom("cube0").id
        pads = [model.geom(name).id for name in ("left_pad", "right_pad")]

        gaps = []
        for state in trial.states:
            data.qpos[:] = state[workcell.ARM_JOINTS :]
            mujoco.mj_kinematics(model, data)
            gaps.append([mujoco.mj_geomDistance(model, data, cube, pad, 1.0, None) for pad in pads])
        nearer_pad, further_pad = np.sort(gaps).T

        positions = positions_of(trial, 0)
        travel = np.linalg.norm(np.diff(positions, axis=0), axis=1)
        is_touched = np.minimum(nearer_pad[1:], nearer_pad[:-1]) < 0.002
        assert travel.sum() > 0.05
        assert travel[is_touched].sum() > 0.97 * travel.sum()
        assert further_pad.min() > 0.01
        assert np.abs(positions[:, 2] - positions[0, 2]).max() < 0.003
        for other in (1, 2):
            assert np.ptp(positions_of(trial, other), axis=0).max() < 0.005


def test_a_block_is_pushed_to_the_right_from_any_direction_and_keeps_its_orientation():
    episodes = []
    for eighth in range(8):
        x, y = 0.13 * np.cos(eighth * np.pi / 4), 0.13 * np.sin(eighth * np.pi / 4)
        episode = scene(ON_RIGHT, edge=0.03 + eighth * 0.02 / 7, red=(0.53 + x, y), blue=(0.53, 0))
        episodes.append(pushable(episode, RED, yaw=13 * eighth))

    for trial in play(episodes):
        assert (trial.record["success"], skills_of(trial)) == (True, ["push right"])
        assert final_offset(trial)[1] > 0
        first, last = workcell.rotation(state_layout.block_poses(trial.states, RED)[[0, -1], 3:])
        assert np.degrees((last * first.inv()).magnitude()) < 10


def test_the_low_level_takes_the_block_to_the_side_and_the_neighbour_that_it_is_told():
    episode = scene("(on block_red block_blue)", red=(0.45, -0.1), blue=(0.55, 0.02), green=(0.4, 0.25))
    trials = told(episode, *[(skill, RED, BLUE) for skill in PUSHES])
    offsets = [final_offset(trial) for trial in trials]
    np.testing.assert_allclose(offsets, 0.045 * np.array([(0, 1), (0, -1), (1, 0), (-1, 0)]), atol=0.008)
    assert [trial.record["sub_goal_success"] for trial in trials] == [[True]] * 4


def test_the_goal_gives_the_neighbour_and_the_side_that_a_command_leaves_out():
    episode = scene(ON_RIGHT, red=(0.4, 0), blue=(0.55, 0), green=(0.4, 0.15))
    without_both, without_neighbour = told(episode, ("push", RED, None), ("push back", RED, None))
    assert (without_both.record["success"], without_both.record["sub_goal_success"]) == (True, [True])
    assert (without_neighbour.record["success"], without_neighbour.record["sub_goal_success"]) == (False, [True])
    assert without_neighbour.record["sub_goals"][0]["name"] == "push block_red back of block_blue"


def test_a_push_that_cannot_be_done_ends_at_once_and_is_counted():
    episode = scene(NEXT_TO, red=(0.5, -0.2), blue=(0.5, 0), green=(0.5, 0.05), a=(0.4, 0.2), b=(0.4, 0.2, 1))
    covered, on_top = 3, 4
    commands = [
        ("push right", RED, BLUE),  # The spot is taken.
        ("push left", RED, "nothing"),
        ("push left", GREEN, None),  # The goal gives it no neighbour.
        ("push left", covered, BLUE),
        ("push left", on_top, BLUE),
        ("push left", RED, on_top),
    ]
    for trial in told(episode, *commands):
        assert (trial.record["ll_oracle_failures"], trial.record["episode_len"]) == (1, 10)


def test_the_side_is_one_that_the_run_counts():
    episode = pushable(scene(ON_RIGHT, red=(0.4, 0), blue=(0.55, 0)), RED)
    (trial,) = play([episode], strict_sides=True)
    assert (trial.record["success"], skills_of(trial)) == (True, ["push left"])


def test_only_a_pushable_block_is_pushed_whichever_the_goal_names_first():
    episode = scene(ON_RIGHT, red=(0.5, 0.1), blue=(0.5, -0.1))
    demonstrated = replace(episode, provenance={"expert_skill": "reorient + push_to_right"})
    stacking = pushable(replace(episode, pddl_goal="(on block_red block_blue)"), RED)
    trials = play([episode, pushable(episode, BLUE), demonstrated, stacking])

    assert [trial.record["success"] for trial in trials] == [True] * 4
    assert [[goal["name"] for goal in trial.record["sub_goals"]] for trial in trials] == [
        ["pick block_red", "place block_red on workspace_table"],
        ["push block_blue left of block_red"],
        ["push block_red right of block_blue"],
        ["pick block_red", "place block_red on block_blue"],
    ]
    stages = [list(trial.record["stages"]) for trial in trials]
    assert stages == [["grasped", "lifted"], ["reached", "pushed"], ["reached", "pushed"], ["grasped", "lifted"]]
    assert demonstrated.digest() == episode.digest()


def test_a_pushable_block_that_is_in_place_leaves_the_stages_to_the_rest_of_the_goal():
    goal = f"(and {ON_RIGHT} (on block_green block_a))"
    episode = scene(goal, red=(0.5, 0.05), blue=(0.5, 0), green=(0.5, -0.2), a=(0.5, 0.2))
    world, _ = started([pushable(episode, RED)])
    assert list(world.evaluate().stages) == ["grasped", "lifted"]


def test_a_block_that_is_walled_in_is_carried():
    walls = {"a": (0.42, 0.1), "b": (0.58, 0.1), "c": (0.5, 0.18), "d": (0.5, 0.02)}
    episode = scene(NEXT_TO, red=(0.5, 0.1), blue=(0.5, -0.2), **walls)
    (trial,) = play([pushable(episode, RED)])
    assert (trial.record["success"], skills_of(trial)) == (True, ["pick", "place on table"])


def test_a_problem_file_gets_its_blocks_off_their_towers_and_pushes_them_into_a_row(tmp_path):
    path = tmp_path / "row.pddl"
    path.write_text(
        "(define (problem row) (:domain blocks-tamp)"
        " (:objects block_red block_green - Block_Pushable block_blue - block)"
        " (:init (on block_red block_blue))"
        " (:goal (and (next_to block_green block_red) (on_right block_red block_blue))))"
    )
    (trial,) = play([ProblemSource(str(path)).load(0)], episode_length_s=60)
    steps = [(goal["skill"].split()[0], goal["block"]) for goal in trial.record["sub_goals"]]
    assert steps == [("pick", "block_red"), ("place", "block_red"), ("push", "block_red"), ("push", "block_green")]
    assert (trial.record["success"], trial.record["sub_goal_success"]) == (True, [True] * 4)


def test_over_a_low_level_that_never_stops_one_command_follows_the_block_until_the_hand_opens(built_in):
    episode, _ = built_in[0]
    high = OracleHighLevel(mid_skill=True)
    actor = TwoLevelActor(high, Unpaced(), RunConfig(), workcell.CONTROL_HZ, OracleHighLevel())
    (trial,) = play([episode], actor)

    assert (trial.record["success"], trial.record["sub_goal_success"]) == (True, [True])
    for command in trial.record["commands"][:-1]:
        pixel = pixel_of(episode, positions_of(trial, 0)[command["step"]])
        np.testing.assert_allclose(command["point"], pixel, atol=0.1)


def test_a_push_counts_as_one_call(built_in):
    world, _ = started([built_in[0][0]])
    assert OracleHighLevel().expected_calls(world, 0) == 2


def test_a_push_is_the_same_under_another_camera(built_in):
    episode, trial = built_in[0]
    (under_other_camera,) = play([varied(episode, "camera=0.05")])
    np.testing.assert_array_equal(under_other_camera.states, trial.states)
