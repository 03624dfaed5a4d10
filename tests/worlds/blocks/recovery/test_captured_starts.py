from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.blocks import play, scene, started

from robotrial.runner.config import RunConfig
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.gain_modes import DEFAULT_GAINS, TwoModeEpisode
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.recovery.screening import screen
from robotrial.worlds.blocks.recovery.states import episode_at

STACK = "(on block_red block_blue)"
APART = {"red": (0.5, 0.15), "blue": (0.5, -0.1), "green": (0.6, -0.25)}


def moved(episode, block, by=(0, 0, 0), tilt=0):
    blocks = list(episode.blocks)
    turn = workcell.quaternion_of(Rotation.from_euler("x", tilt, degrees=True))
    blocks[block] = replace(blocks[block], position=tuple(np.add(blocks[block].position, by).tolist()), quaternion=turn)
    return replace(episode, blocks=tuple(blocks), unsettled=True)


def still(episode, steps):
    world, slots = started([episode])
    for _ in range(steps):
        world.step(slots, world.hold(slots))
    return world


@pytest.mark.parametrize("edge", [0.03, 0.05, 0.07])
def test_a_held_block_stays_in_the_hand(edge):
    """The finger of a 7 cm cube is at an angle that otherwise counts as open."""
    episode = scene(STACK, edge, red=APART["red"], blue=APART["blue"])
    (trial,) = play([episode], episode_length_s=5)
    step = int(np.argmax(trial.states[:, 20] > workcell.TABLE_TOP + edge / 2 + 0.02))
    captured = episode_at(episode, trial.states, trial.actions, step)
    world, slots = started([captured])
    assert step > 0
    np.testing.assert_allclose(world.record()[0, 7:], trial.states[step, 7:], atol=5e-3)
    np.testing.assert_array_equal(world.state.block_pos[0], trial.states[step, 18:].reshape(-1, 7)[:, :3])
    assert not world.state.joint_vel.any()
    assert world.hold(slots)[0].tolist() == [*trial.states[step, 7:14].tolist(), -1]
    later = still(captured, 25).state
    assert later.grasped[0, 0]
    np.testing.assert_allclose(later.block_pos, world.state.block_pos, atol=5e-3)


def test_a_capture_keeps_the_wrist_camera_the_gains_and_an_opening_hand():
    origin, axes = kinematics.hand_pose(np.array(workcell.HOME))
    turn = workcell.quaternion_of(Rotation.from_matrix(axes) * workcell.rotation(workcell.WRIST_CAMERA.quaternion))
    wrist = workcell.Camera("gripper_camera", tuple(origin + axes @ workcell.WRIST_CAMERA.position), turn, (1, 1, 0, 0))
    plain = replace(scene(STACK, **APART), cameras=(workcell.FRONT_CAMERA, wrist), gains=DEFAULT_GAINS[0])
    episode = TwoModeEpisode(**vars(plain), pd_mode=0, other_gains=DEFAULT_GAINS[1])
    states = np.tile(started([episode])[0].record(), (4, 1))
    states[:, 7:15] += 0.5
    actions = np.column_stack([np.zeros((3, 7)), [-1, 1, 1], [1, 0.5, 0]])
    stiff, compliant = (episode_at(episode, states, actions, step) for step in (2, 3))
    assert (stiff.pd_mode, stiff.gains, stiff.other_gains) == (1, *DEFAULT_GAINS[::-1])
    assert (compliant.pd_mode, compliant.gains) == (0, DEFAULT_GAINS[0])
    assert still(stiff, 15).state.finger[0] < 0.05
    mounted = stiff.cameras[1]
    assert mounted.in_hand_frame
    np.testing.assert_allclose(mounted.position, workcell.WRIST_CAMERA.position, atol=1e-9)
    assert abs(np.dot(mounted.quaternion, workcell.WRIST_CAMERA.quaternion)) == pytest.approx(1, abs=1e-5)


def test_a_falling_block_is_no_collision_but_must_stay_where_it_lands():
    falling = moved(scene(STACK, **APART), 2, (0, 0, 0.15), tilt=30)
    assert still(replace(falling, unsettled=False), 40).evaluate().disturbed[0] == 1
    world = still(falling, 40)
    assert world.evaluate().disturbed[0] == 0
    x, y, _ = world.state.block_pos[0, 2]
    for height, aside, steps in ((0.3, 0.08, 30), (0.18, 0.08, 15), (0.18, -0.05, 20)):
        for _ in range(steps):
            world.step(np.array([0]), np.append(kinematics.point_down(np.array([x, y + aside, height]), 0), -1)[None])
    assert world.evaluate().disturbed[0] == 1


def test_the_oracle_recovers_from_falling_toppling_and_leaning_blocks():
    tower = scene(STACK, red=(0.5, -0.1, 1), blue=APART["blue"])
    starts = [
        moved(moved(scene(STACK, **APART), 2, (0, 0, 0.15), tilt=30), 0, (0, 0, 0.1), tilt=60),
        moved(tower, 0, (0, 0.0199, 0.012), tilt=-35),  # The goal holds at step 0.
        moved(scene(STACK, red=(0.5, -0.0526), blue=APART["blue"]), 0, (0, 0, 0.0073), tilt=30),
        replace(moved(tower, 0), finger=0.7, gripper_closed=True),
    ]
    records = [trial.record for trial in play(starts)]
    assert [record["success"] for record in records] == [True] * 4
    assert [record["stages"]["lifted"] for record in records] == [True, True, True, False]


def test_the_rule_for_reach_looks_at_needed_blocks_where_they_land():
    episode = scene(STACK, **APART)
    either = "(or (on block_red block_blue) (on block_green block_blue))"
    starts = [
        moved(episode, 0, (0, 0.3, 0.1)),
        moved(episode, 0, (0.27, 0.2, 0)),
        moved(episode, 2, (0, -0.3, 0)),
        moved(replace(episode, pddl_goal=either), 0, (0, 0.3, 0)),
        moved(episode, 0, (0, -0.25, 0.06)),
    ]
    found = list(screen(starts, RunConfig()))
    reasons = ["block_red is off the table", "block_red is outside the arm's reach, at 0.85 m", None, None, None]
    assert [one.unreachable for one in found] == reasons
    assert [one.goal_holds for one in found] == [False, False, False, False, True]
