from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.blocks import scene, started

from robotrial.core.actor import Turn
from robotrial.core.commands import Command
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.cameras.pointing import pixel_of
from robotrial.worlds.blocks.oracle.low_level import OracleLowLevel
from robotrial.worlds.blocks.physics import kinematics

GOAL = "(on block_a block_red)"
TURNS = {
    "flip forward": ("y", -90),
    "flip backward": ("y", 90),
    "flip left": ("x", 90),
    "flip right": ("x", -90),
    "rotate cw": ("z", -90),
    "rotate ccw": ("z", 90),
}


class Bench:
    """The low level alone, with one robot."""

    def __init__(self, episode, **options):
        self.episode = episode
        self.low = OracleLowLevel(**options)
        self.steps = 0
        self.world, self.slots = started([episode])

    def do(self, skill, block=None, position=None):
        """Returns the steps that the command took."""
        if block is not None:
            position = self.positions[block]
        command = Command(skill)
        if position is not None:
            command = Command(skill, pixel_of(self.episode, np.array(position)))

        start = self.steps
        while True:
            turn = Turn(self.slots, self.slots, np.array([self.steps]), self.slots)
            chunk = self.low.execute(self.world, turn, [command], np.array([self.steps == start]))
            for actions in chunk.actions[: chunk.lengths[0]]:
                self.world.step(self.slots, actions)
                assert kinematics.within_limits(self.world.state.joint_pos[0, :7], margin=0.01)
                self.steps += 1
            if chunk.done[0]:
                return self.steps - start

    @property
    def positions(self):
        return self.world.state.block_pos[0]

    @property
    def failures(self):
        return self.low.report(0)["ll_oracle_failures"]

    def degrees_from(self, block, wanted):
        return np.degrees((workcell.rotation(self.world.state.block_quat[0, block]) * wanted.inv()).magnitude())


@given(st.floats(0.45, 0.54), st.floats(-0.15, 0.15), st.floats(-90, 90), st.floats(-40, 40))
def test_the_inverse_kinematics_reach_tilted_hands(x, y, yaw, tilt):
    axes = Rotation.from_euler("ZX", [yaw - 90, 180 + tilt], degrees=True).as_matrix()
    pose = np.eye(4)
    pose[:3, :3] = axes
    pose[:3, 3] = np.array([x, y, 0.05]) - 0.155 * axes[:, 2]
    (joints,), (reached,) = kinematics.solve(pose[None])
    assert reached
    assert kinematics.within_limits(joints)
    position, found = kinematics.hand_pose(joints)
    np.testing.assert_allclose(np.column_stack([found, position]), pose[:3], atol=1e-3)


@pytest.mark.parametrize(("edge", "place"), [(0.03, (0.4, -0.1)), (0.05, (0.7, 0.15))])
@pytest.mark.parametrize("skill", TURNS)
def test_a_turn_is_a_quarter_turn_about_an_axis_of_the_base(skill, edge, place):
    bench = Bench(scene(GOAL, edge, a=(*place, 0, 6), red=(0.55, 0)))
    wanted = Rotation.from_euler(*TURNS[skill], degrees=True) * workcell.rotation(bench.episode.blocks[0].quaternion)
    bench.do(skill, 0)
    assert (bench.failures, bench.degrees_from(0, wanted) < 2) == (0, True)
    assert bench.positions[0, 2] == pytest.approx(workcell.TABLE_TOP + edge / 2, abs=0.001)
    np.testing.assert_allclose(bench.positions[1], bench.episode.blocks[1].position, atol=0.001)


def test_a_letter_keeps_its_orientation_where_the_first_grip_does_not_fit():
    bench = Bench(scene(GOAL, a=(0.5, 0.2), red=(0.5, -0.1)))
    spot = (0.5, -0.04, 0.03)
    bench.do("pick", 0)
    bench.do("place on table", position=spot)
    np.testing.assert_allclose(bench.positions, [spot, (0.5, -0.1, 0.03)], atol=0.003)
    assert bench.degrees_from(0, Rotation.identity()) < 2


def test_without_a_point_a_free_spot_is_chosen_and_the_arm_can_go_home():
    bench = Bench(scene(GOAL, red=(0.5, 0, 0), a=(0.5, 0, 1)), go_home=True)
    bench.do("pick", 1)
    assert bench.world.state.hand_pose[0][0, 2] < 0.3
    bench.do("place on table")
    assert np.linalg.norm(bench.positions[1] - bench.positions[0]) > 0.1
    assert bench.positions[1, 2] == pytest.approx(0.03, abs=0.001)
    np.testing.assert_allclose(bench.world.state.joint_pos[0, :7], workcell.HOME, atol=0.02)


def test_commands_that_cannot_be_done_end_at_once_and_are_counted():
    episode = scene(GOAL, a=(0.5, 0.2), red=(0.5, 0, 0), blue=(0.5, 0, 1), green=(0.9, 0.35))
    bench = Bench(replace(episode, table_top=(0.75, 0, workcell.TABLE_TOP)))
    steps = [bench.do("done"), bench.do("unparsed"), bench.do("pick", position=(0.5, -0.2, 0.03))]
    steps += [bench.do("pick", 1), bench.do("pick", 3), bench.do("place", 0), bench.do("place on table")]
    bench.do("pick", 0)
    steps += [bench.do("pick", 2), bench.do("flip left", 2), bench.do("place on table", position=(0.5, 0.6, 0.03))]
    assert (set(steps), bench.failures) == ({5}, 9)
    assert bench.world.state.grasped[0, 0]
