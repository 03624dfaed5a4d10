"""Trials with small and large cubes, through physics."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.blocks import play, scene, started
from support.datasets import POSE, pose, write_dataset

from robotrial.core.protocol import corrected_since, protocol_changes
from robotrial.runner.config import RunConfig
from robotrial.runner.plan import make_plan
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.physics.control import CLOSE, OPEN
from robotrial.worlds.blocks.physics.cpu import CpuPhysics
from robotrial.worlds.blocks.physics.scene import ROBOT_JOINTS
from robotrial.worlds.blocks.recovery.states import episode_at
from robotrial.worlds.blocks.scoring.notes import HELD_WIDE_OPEN

STACK = "(on block_red block_green)"
UNSTACK = "(and (on_table block_red) (on_table block_green))"
EDGES = (0.012, 0.02, 0.04, 0.058, 0.065, 0.074)


def apart(edge, goal=STACK):
    return scene(goal, edge, red=(0.5, -0.1), green=(0.5, 0.1))


def tower(edge):
    return scene(UNSTACK, edge, red=(0.5, 0, 1), green=(0.5, 0))


@pytest.fixture(scope="module")
def stackings():
    episodes = [apart(edge) for edge in EDGES]
    return list(zip(episodes, play(episodes), strict=True))


def about_to_place(episode, trial):
    """The state in which the red cube has come within a fifth of its edge of the green one's top."""
    poses = trial.states[:, 7 + ROBOT_JOINTS :]
    miss = poses[:, :3] - poses[:, 7:10] - (0, 0, episode.edge)
    step = int(np.argmax(np.abs(miss).max(axis=1) < episode.edge / 5))
    assert trial.actions[step, 7] == CLOSE
    return episode_at(episode, trial.states, trial.actions, step)


def test_the_oracle_stacks_cubes_of_every_size_that_it_can_grasp(stackings):
    for _, trial in stackings:
        assert trial.record["success"]
        assert trial.record["sub_goal_success"] == [True, True]
        assert all(trial.record.score.stages.values())
        assert (trial.record["dropped"], trial.record.notes) == (False, ())


def test_the_oracle_unstacks_small_cubes_and_puts_large_ones_side_by_side():
    trials = play([tower(0.02), apart(0.07, "(on_front block_red block_green)")], strict_sides=True)
    assert [trial.record["success"] for trial in trials] == [True, True]


def test_a_cube_that_is_held_over_its_target_succeeds_only_once_it_is_let_go(stackings):
    world, slots = started([about_to_place(*pair) for pair in stackings])
    for _ in range(10):
        world.step(slots, world.hold(slots))
        evaluation = world.evaluate()
        assert evaluation.stats["goal_conj_0"].all()
        assert not evaluation.success.any()
    assert evaluation.stats["goal_blocks_settled"].all()

    opening = world.hold(slots)
    opening[:, 7] = OPEN
    for _ in range(25):
        world.step(slots, opening)
        success = world.evaluate().success
        gap = world.state.block_pos[:, 0, 2] - world.state.block_pos[:, 1, 2] - EDGES
        assert (gap[success] < 0.001).all()
    assert success.all()


def test_a_recorded_start_with_a_large_cube_in_the_hand_keeps_the_gripper_closed(stackings):
    world, slots = started([replace(about_to_place(*stackings[-1]), gripper_closed=None)])
    assert world.hold(slots)[0, 7] == CLOSE


def test_a_cube_of_toyblocks_that_is_held_by_its_edges_is_noted(stackings):
    held = about_to_place(*stackings[-1])
    red, green = held.blocks
    diagonal = workcell.quaternion_of(Rotation.from_euler("z", 45, degrees=True) * workcell.rotation(red.quaternion))
    world, _ = started([replace(held, edge=0.05, finger=0.16, blocks=(replace(red, quaternion=diagonal), green))])
    assert world.evaluate().stats["goal_gripper_open"][0]
    assert world.report(0)["notes"] == [HELD_WIDE_OPEN]


def test_a_tower_is_not_taken_apart_by_doing_nothing():
    trials = play([tower(edge) for edge in (0.005, 0.01, 0.02, 0.1, 0.2)], "zero", episode_length_s=0.4)
    for trial in trials:
        assert (trial.record["success"], trial.record["partial_progress"]) == (False, 0)
        assert trial.record["collision_count"] == 0


@pytest.mark.parametrize("edge", [0.005, 0.02, 0.04, 0.2])
def test_a_bystander_that_is_pushed_off_its_place_is_a_collision(edge):
    physics = CpuPhysics(2, 1)
    episode = scene("(not (on_table block_red))", edge, red=(0.6, -0.25), green=(0.6, 0.25))
    world, slots = started([episode] * 2, physics)
    pushes = np.array([0.05, 0.8]) * edge
    green = replace(episode.blocks[1], position=None)
    moved = [replace(green, position=(0.6 + push, *episode.blocks[1].position[1:])) for push in pushes]
    physics.reset(slots, [replace(episode, blocks=(episode.blocks[0], block)) for block in moved])
    world.step(slots, world.hold(slots))
    assert world.evaluate().disturbed.tolist() == [0, 1]


def test_a_tiny_cube_that_spins_fast_is_no_breakdown():
    class Flicked(CpuPhysics):
        def reset(self, slots, episodes):
            super().reset(slots, episodes)
            self.qpos[:, ROBOT_JOINTS + 2] += 0.2
            self.qvel[:, ROBOT_JOINTS + 3] = 2000
            self._load(slots, episodes)

    world, slots = started([apart(0.005), apart(0.04)], Flicked(2, 1))
    assert list(world.step(slots, world.hold(slots))) == [1]


def notes_of(objects, edge=0.04):
    first, second = objects.split()[:2]
    Path("things.pddl").write_text(
        f";block_size_range = [{edge}, {edge}]\n"
        f"(define (problem things) (:domain blocks-tamp) (:objects {objects}) (:init) (:goal (on {first} {second})))"
    )
    return " ".join(make_plan(RunConfig(problem="things.pddl", policy="zero", num_episodes=1)).notes)


@pytest.mark.parametrize(
    ("objects", "edge", "note"),
    [
        ("block_red block_a - block kettle - kettle", 0.04, "graded as cubes: kettle."),
        ("plate fork", 0.04, "graded as cubes: fork, plate."),
        ("block_red block_green - block", 0.1, "wider than the open gripper"),
        ("block_red block_green - block", 0.008, "too small to grasp"),
    ],
)
def test_objects_that_are_not_what_they_seem_are_noted(objects, edge, note):
    assert note in notes_of(objects, edge)


@pytest.mark.parametrize("objects", ["a b - block workspace_table - table", "cube_1 block_red"])
def test_cubes_need_no_note(objects):
    assert "cubes" not in notes_of(objects)


def test_the_objects_of_a_dataset_are_noted_as_cubes():
    root = write_dataset("kitchen", 1, cells={POSE + "kettle": pose(0.6, 0.2)})
    assert "graded as cubes: kettle." in " ".join(make_plan(RunConfig(dataset_path=root, policy="zero")).notes)


def test_a_run_under_the_tolerances_of_one_size_still_compares_under_a_note():
    new = make_plan(RunConfig(problem="stack2", policy="zero", num_episodes=1)).protocol
    old = new | {"world": new["world"] | {"version": 2}}
    assert protocol_changes(old, new) == corrected_since(new) == []
    assert "cubes of under 3 cm or over 5 cm" in corrected_since(old)[0]
