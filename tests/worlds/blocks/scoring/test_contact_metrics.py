"""The metrics of `--track-collisions`, on scenes whose forces follow from a weight or a torque."""

import csv
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
import pytest
from support.blocks import play, scene, started
from support.commands import call, read_json

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.contact_filters import ContactFilters
from robotrial.worlds.blocks.episodes.episode import Block
from robotrial.worlds.blocks.exact_world import ExactBlocksWorld
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.physics import scene as models
from robotrial.worlds.blocks.physics.cpu import CpuPhysics
from robotrial.worlds.blocks.physics.gpu import GpuPhysics
from robotrial.worlds.blocks.physics.indices import LINK_NAMES

GOAL = "(on block_red block_blue)"
PALM = "robotiq_arg2f_base_link"
GRAVITY = 9.81
HAND_UP = (0, -np.pi / 4, 0, -np.pi / 4, 0, np.pi, 0)
FOLDED = (0, 0.9, 0, -3.0, 0, 0.6, 0)
"""The gripper is inside the first link."""


def cpu(num_envs):
    return CpuPhysics(num_envs, threads=1, keeps_contacts=True)


def gpu(num_envs):
    return GpuPhysics(num_envs, keeps_contacts=True)


def weight_on_palm(mass):
    """Return an episode in which a red cube of this mass lies on the upturned palm, between the open fingers."""
    position, axes = kinematics.hand_pose(np.array(HAND_UP))
    assert axes[2, 2] == pytest.approx(1)
    episode = scene(GOAL, blue=(0.5, 0.2), red=(0.5, -0.2))
    red = Block.named("block_red", tuple(position + np.array([0, 0, 0.084 + 0.02])), (1, 0, 0, 0))
    return replace(episode, joints=HAND_UP, blocks=(episode.blocks[0], red), added_mass=mass - 0.064)


def held_still(world, slots, steps):
    for _ in range(steps):
        assert world.step(slots, world.hold(slots)) == {}
    return world.evaluate().stats


@pytest.mark.parametrize("physics", [cpu, gpu])
def test_a_weight_on_the_palm_is_measured_in_newtons(physics):
    episodes = [weight_on_palm(0.2), weight_on_palm(0.064), scene("(clear block_blue)", blue=(0.5, 0.2))]
    filters = ContactFilters.of([PALM, "panda_link7"], ["{ENV_REGEX_NS}/block_red", "workspace_table"])
    world, slots = started(episodes, physics(3), contact_filters=filters)
    before = held_still(world, slots, 10)
    stats = held_still(world, slots, 4)

    weights = GRAVITY * np.array([0.2, 0.064, 0])
    assert stats["contact_force_norm"] == pytest.approx(weights, rel=0.02)
    assert stats[f"contact_force/{PALM}/z"] == pytest.approx(-weights, rel=0.02)
    assert stats[f"contact_pair/{PALM}/block_red/z"] == pytest.approx([*-weights[:2], np.nan], rel=0.02, nan_ok=True)
    assert not stats[f"contact_pair/{PALM}/workspace_table/z"].any()
    assert not stats["contact_force/panda_link7/z"].any()

    # The lighter cube weighs less than the threshold of 1 N.
    assert stats["bodies_in_contact"].tolist() == [1, 0, 0]
    for name in ("env_collision_count", "self_collision_count"):
        assert (stats[name] - before[name]).tolist() == [4, 0, 0]


def test_a_press_on_the_table_balances_the_arms_torques():
    """Without friction, the table's force is what the joints' torques give through the arm's Jacobian."""
    episode = replace(scene(GOAL, red=(0.4, 0.3), blue=(0.4, -0.3)), friction_scale=0.0)
    pads = ["left_inner_finger", "right_inner_finger"]
    world, slots = started([episode], cpu(1), contact_filters=ContactFilters.of(pads, ["workspace_table"]))
    assert held_still(world, slots, 2)["contact_force_norm"] == 0

    for _ in range(60):
        world.step(slots, np.array([[0, 0.48, 0, -2.2, 0, 2.68, 0, 1]]))
    stats = world.evaluate().stats
    force = sum(stats[f"contact_pair/{pad}/workspace_table/z"][0] for pad in pads)
    lever_m = world.state.between_pads[0, 0]
    assert force > 5
    assert force == pytest.approx(stats["joint_effort/panda_joint2"][0] / lever_m, rel=0.03)
    assert (stats["bodies_in_contact"], stats["contact_force_norm"]) == (2, pytest.approx(force))


def test_links_inside_each_other_count_as_self_collisions():
    episode = replace(scene(GOAL, red=(0.5, 0.3), blue=(0.5, -0.3)), table_top=(2.0, 0.0, 0.01))
    filters = ContactFilters.of([PALM], ["/Robot/panda_link1", "panda_link7", PALM])
    world, slots = started([replace(episode, joints=FOLDED), episode], cpu(2), contact_filters=filters)
    assert held_still(world, slots, 3)["self_collision_count"].tolist() == [3, 0]


def test_the_links_are_the_models_bodies():
    model = models.physics_model(2)
    names = [model.body(number).name for number in range(1, len(LINK_NAMES) + 2)]
    assert names == [*LINK_NAMES[:9], "left_knuckle", "left_finger", "right_knuckle", "right_finger", "table"]
    assert model.opt.cone == mujoco.mjtCone.mjCONE_ELLIPTIC


def test_tracking_changes_no_trajectory_and_no_slot_sees_another():
    episodes = [scene(GOAL, red=(0.5, y), blue=(0.5, -y), green=(0.4, 0)) for y in (0.1, 0.15)]
    episodes.append(scene(GOAL, red=(0.45, 0.1), blue=(0.55, -0.1)))
    plain = play(episodes)
    together, alone = (play(episodes, num_envs=num_envs, track_collisions=True) for num_envs in (3, 1))

    for untracked, first, second in zip(plain, together, alone, strict=True):
        assert untracked.record["trajectory_sha256"] == first.record["trajectory_sha256"]
        assert not any("contact" in key for key in untracked.record)
        assert first.record.score == second.record.score
        assert (first.record["stats/bodies_in_contact/max"], first.record["stats/bodies_in_contact/final"]) == (2, 0)


def test_a_snapshot_has_the_counts():
    episode = weight_on_palm(0.2)
    world = ExactBlocksWorld(cpu(2))
    first, second = np.array([0]), np.array([1])
    world.reset(np.array([0, 1]), [episode, episode])
    held_still(world, first, 5)
    world.restore_snapshot(1, world.snapshot(0))
    held_still(world, first, 2)
    stats = held_still(world, second, 2)
    assert stats["env_collision_count"][0] == stats["env_collision_count"][1] > 2
    assert stats["contact_force_norm"][0] == stats["contact_force_norm"][1]


SHORT_RUN = "run --problem stack2 --policy zero --num-episodes 1 --episode-length-s 0.08 --num-workers 1 --videos none"


def test_a_run_writes_the_metrics_and_keeps_them_on_a_resume():
    filters = "--collision-filter-body-names panda_link7 --collision-filter-prim-paths /World/workspace_table"
    assert call(f"{SHORT_RUN} --track-collisions {filters} --save-step-metrics --output-dir out").status == 0
    (table,) = Path("out/step_metrics").iterdir()
    columns = next(csv.reader(table.read_text().splitlines()))
    assert {"contact_force/panda_link3/x", "contact_pair/panda_link7/workspace_table/z"} <= set(columns)
    assert read_json("out/eval_results.json")["metrics"]["stats/env_collision_count/final"]["mean"] == 0
    assert call("resume out --no-track-collisions").status == 2


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--collision-filter-body-names panda_link7 --collision-filter-prim-paths workspace_table", "Add that flag"),
        ("--track-collisions --collision-filter-body-names panda_link7", "Give both"),
        ("--track-collisions --collision-filter-body-names panda_link8 --collision-filter-prim-paths a", "panda_link8"),
        ("--track-collisions --collision-filter-body-names panda_link7 --collision-filter-prim-paths /Cup", "Cup"),
    ],
)
def test_filters_that_would_measure_nothing_are_refused(flags, words):
    ended = call(f"{SHORT_RUN} {flags} --output-dir out")
    assert (ended.status, words in ended.err, Path("out/run.sqlite").exists()) == (2, True, False)


def test_toyblocks_end_effector_is_the_tool_point_of_the_last_link():
    episode = replace(scene(GOAL, red=(0.5, 0.2), blue=(0.5, -0.2)), joints=tuple(np.add(workcell.HOME, 0.3)))
    world, _ = started([episode], ee_frame="tool")
    stats = world.evaluate().stats

    model = models.physics_model(2)
    data = mujoco.MjData(model)
    data.qpos[:7] = world.state.joint_pos[0, :7]
    mujoco.mj_kinematics(model, data)
    link = data.body("panda_link7")
    position = link.xpos + 0.2418 * link.xmat.reshape(3, 3)[:, 2]
    assert [stats[f"ee_pos_{axis}"][0] for axis in "xyz"] == pytest.approx(position)
    assert abs(np.dot([stats[f"ee_quat_{part}"][0] for part in "wxyz"], link.xquat)) == pytest.approx(1)
