"""What happens in one slot of a real scene stays in it."""

from dataclasses import replace

import numpy as np
import pytest

from robotrial import InputError, RunConfig
from robotrial.core.world import InvalidAction, Sensors, WorldOptions
from robotrial.worlds.isaac.world import IsaacWorld
from robotrial.worlds.registry import open_task

TASK = "isaac_cubes:StackCubes-v0"
FIRST = np.array([0])
SECOND = np.array([1])
BOTH = np.array([0, 1])
MOVE = np.array([[0.5, 0.5, 0.3, 1, 1]])


@pytest.fixture(scope="module")
def task():
    return open_task(RunConfig(task=TASK, episode_length_s=1, task_args={"env.episode_length_s": 0.2}))


@pytest.fixture
def world(task):
    return task.make_world(WorldOptions(8))


def without_pddl(task):
    """A world under the task's own success and time limit."""
    return IsaacWorld(task._open(8), None, "success", is_extended=False)


def play(world, slots, steps):
    """Take this many steps of `MOVE` in the slots, none of which may fail."""
    for _ in range(steps):
        assert not world.step(slots, MOVE.repeat(len(slots), axis=0))


def picture(world, slots):
    """Return the slots' front images as signed integers, which can be subtracted."""
    return world.observe(slots, Sensors())["images"]["front_camera"]["rgb"].astype(int)


def test_a_start_and_its_picture_depend_on_the_episode_alone(task, world):
    one, other = map(task.source().load, (3, 4))
    world.reset(BOTH, [one, other])
    start = world.record().copy()
    seen = picture(world, BOTH)
    assert np.abs(start[0] - start[1]).max() > 0.01
    play(world, BOTH, 3)
    moved = picture(world, SECOND)[0]
    world.reset(SECOND, [one])
    assert world.record()[1] == pytest.approx(start[0], abs=1e-6)
    assert np.abs(picture(world, SECOND)[0] - seen[0]).mean() < 0.05
    assert np.abs(moved - seen[0]).mean() > 1


def test_a_slot_that_waits_does_not_move_on(task, world):
    episode = task.source().load(0)
    falling = replace(episode, poses=tuple((0.3, y, 0.9, 1, 0, 0, 0) for y in (-0.2, 0, 0.2)))
    world.reset(BOTH, [falling, falling])
    play(world, BOTH, 2)
    play(world, FIRST, 3)
    ahead = world.record()[0].copy()
    world.reset(FIRST, [episode])
    play(world, SECOND, 3)
    assert world.record()[1] == pytest.approx(ahead, abs=1e-3)
    assert world.env.episode_length_buf[1] == 5


def test_isaac_lab_resets_no_slot_by_itself(task, world):
    episode = task.source().load(0)
    off_the_table = replace(episode, poses=tuple((1.2, y, 0.03, 1, 0, 0, 0) for y in (-0.2, 0, 0.2)))
    world.reset(BOTH, [episode, off_the_table])
    play(world, BOTH, 6)
    seen = world.observe(BOTH, Sensors(cameras=False, state=True))
    assert world.evaluate().over[BOTH].tolist() == [False, True]
    assert seen["observation"]["policy"][0, 1] == pytest.approx(6 * 0.015)
    assert seen["objects"]["pose"][1, :, 2].max() < -0.3


def test_evaluate_runs_once_a_step_and_the_reward_is_the_tasks_own(task, monkeypatch):
    world = without_pddl(task)
    calls = []
    evaluate = world.env.evaluate

    def counting_evaluate():
        calls.append(1)
        return evaluate()

    monkeypatch.setattr(world.env, "evaluate", counting_evaluate)
    episode = task.source().load(0)
    tower = replace(episode, poses=tuple((0.4, 0.15, z, 1, 0, 0, 0) for z in (0.03, 0.07, 0.11)))
    world.reset(BOTH, [episode, tower])
    for _ in range(3):
        assert not world.step(BOTH, world.hold(BOTH))
    assert len(calls) == 3
    assert world.evaluate().reward[BOTH].tolist() == [0, 1]
    assert [world.outcome_at_start(slot) for slot in BOTH] == [None, True]


def test_the_tasks_own_time_out_ends_a_trial_unless_the_run_asks_for_longer(task, world):
    for played, is_over in ((without_pddl(task), True), (world, False)):
        played.reset(FIRST, [task.source().load(0)])
        play(played, FIRST, world.env.max_episode_length)
        assert played.evaluate().over[0] == played.report(0)["truncated"] == is_over


def test_an_action_that_overflows_float32_is_invalid(task, world):
    world.reset(BOTH, [task.source().load(0)] * 2)
    faults = world.step(BOTH, np.concatenate([MOVE, 1e300 * MOVE]))
    assert list(faults) == [1]
    assert isinstance(faults[1], InvalidAction)


def test_depth_comes_at_the_size_that_is_asked_for(task, world):
    world.reset(FIRST, [task.source().load(0)])
    images = world.observe(FIRST, Sensors(depth=True, image_size=(64, 48)))["images"]["front_camera"]
    assert (images["rgb"].shape, images["depth"].shape) == ((1, 48, 64, 3), (1, 48, 64, 1))
    assert 0.5 < images["depth"][0, 30, 32, 0] < 0.8


def test_a_misspelt_override_is_refused():
    with pytest.raises(InputError, match=r"has no env\.scene\.spacing"):
        open_task(RunConfig(task=TASK, task_args={"env.scene.spacing": 3}))
