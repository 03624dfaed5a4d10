from dataclasses import replace
from typing import get_args

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.blocks import scene, started

from robotrial.config.common import ControlMode
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.physics.scene import physics_model

EPISODE = scene("(on block_red block_blue)", red=(0.5, 0.2), blue=(0.5, -0.2))
HOME = np.array(workcell.HOME)


@given(st.integers(0, 2**32 - 1))
def test_the_kinematics_are_those_of_the_simulated_robot(seed):
    model = physics_model(1)
    data = mujoco.MjData(model)
    joints = np.random.default_rng(seed).uniform(kinematics.JOINT_LOW, kinematics.JOINT_HIGH)
    data.qpos[:7] = joints
    mujoco.mj_kinematics(model, data)
    hand = data.body(int(model.body_parentid[model.joint("finger_joint").bodyid[0]]))
    position, axes = kinematics.hand_pose(joints)
    np.testing.assert_allclose(position, hand.xpos, atol=1e-9)
    np.testing.assert_allclose(axes, mujoco_axes(hand.xquat), atol=1e-9)


def mujoco_axes(quaternion):
    return workcell.rotation(quaternion).as_matrix()


def test_the_flange_is_where_the_published_home_pose_has_it():
    np.testing.assert_allclose(kinematics.hand_pose(HOME)[0], (0.3069, 0, 0.5903), atol=1e-4)


@given(st.floats(0.35, 0.65), st.floats(-0.3, 0.3), st.floats(0.15, 0.4), st.floats(-1.5, 1.5))
def test_pointing_down_inverts_the_kinematics(x, y, z, yaw):
    position, axes = kinematics.hand_pose(kinematics.point_down(np.array([x, y, z]), yaw))
    np.testing.assert_allclose(position, (x, y, z), atol=1e-9)
    np.testing.assert_allclose(axes[:, 2], (0, 0, -1), atol=1e-9)


@pytest.mark.parametrize("mode", get_args(ControlMode))
def test_holding_keeps_the_robot_and_the_blocks_still(mode):
    world, slots = started([EPISODE], control_mode=mode)
    start = world.record()
    for _ in range(50):
        assert not world.step(slots, world.hold(slots))
    np.testing.assert_allclose(world.record(), start, atol=1e-3)


@pytest.mark.parametrize("robot", workcell.ROBOTS)
def test_every_robot_reaches_a_far_target_within_its_velocity_limits(robot):
    gains = workcell.ROBOTS[robot]
    world, slots = started([replace(EPISODE, gains=gains)])
    target = HOME + np.array([2, 0.3, 0, 0.5, 1, 0.5, -2])
    for _ in range(100):
        world.step(slots, np.array([[*target, -1]]))
        assert (np.abs(world.state.joint_vel[0, :7]) < 1.5 * np.array(gains.velocity_limit)).all()
    np.testing.assert_allclose(world.state.joint_pos[0], (*target, gains.finger_closed), atol=0.02)


@pytest.mark.parametrize(
    ("mode", "action", "lead"),
    [
        ("arm_relative_joint_gripper_binary", 0.5, 0.1),
        ("arm_relative_joint_gripper_binary", 9, 0.2),
        ("arm_relative_joint_target_gripper_binary", 1, 0.1),
        ("arm_raw_relative_joint_gripper_binary", 0.3, 0.3),
    ],
)
def test_relative_actions_are_scaled_and_clipped(mode, action, lead):
    world, slots = started([EPISODE], control_mode=mode)
    world.step(slots, np.array([[action, 0, 0, 0, 0, 0, 0, 1]]))
    np.testing.assert_allclose(world.hold(slots)[0, 7], 1)
    assert world._controller.targets[0, 0] == pytest.approx(lead)
