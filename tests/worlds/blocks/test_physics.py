import fcntl
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

import numpy as np
import pytest
from support.blocks import play, sampled, scene, started

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.physics.cpu import CpuPhysics
from robotrial.worlds.blocks.physics.gpu import GpuPhysics

GOAL = "(on block_red block_blue)"


def test_a_trajectory_does_not_depend_on_its_slot_its_company_or_what_ran_before():
    episodes = sampled("mix", 8)
    alone, together = (play(episodes, num_envs=count, episode_length_s=5) for count in (1, 5))
    backwards = play(episodes[::-1], num_envs=3, episode_length_s=5)[::-1]
    for first, *others in zip(alone, together, backwards, strict=True):
        for other in others:
            slotless = {key: other.record[key] for key in ("sim_env_idx", "episode_idx_for_sim_env")}
            assert first.record | slotless == other.record
    assert len({trial.record["trajectory_sha256"] for trial in alone}) == len(episodes)


def test_sizes_and_table_heights_differ_within_a_batch():
    episodes = []
    for edge, height in ((0.03, -0.05), (0.05, 0.005), (0.04, -0.02)):
        episode = scene(GOAL, edge, red=(0.5, 0.2, 1), blue=(0.5, -0.2, 1))
        episodes.append(replace(episode, table_top=(*workcell.TABLE_CENTER, height)))
    world, slots = started(episodes)
    for _ in range(25):
        world.step(slots, world.hold(slots))
    resting = [episode.table_top[2] + episode.edge / 2 for episode in episodes]
    np.testing.assert_allclose(world.state.block_pos[:, 0, 2], resting, atol=3e-4)


def test_friction_differs_within_a_batch():
    episode = scene(GOAL, red=(0.5, 0.0), blue=(0.5, -0.2))
    physics = CpuPhysics(2, 1)
    world, slots = started([replace(episode, block_friction=mu, table_friction=mu) for mu in (0.2, 0.8)], physics)
    physics._groups[2].batch.qvel[slots, 12] = 0.5
    for _ in range(25):
        world.step(slots, world.hold(slots))
    slid = world.state.block_pos[:, 0, 1]
    np.testing.assert_allclose(slid, 0.5**2 / (2 * 9.81 * np.array([0.2, 0.8])), rtol=0.25)


def test_twelve_cubes_stand_in_towers():
    places = {letter: (0.5, 0.15 * (n // 4 - 1), n % 4) for n, letter in enumerate("abcdefghijkl")}
    world, slots = started([scene("(on block_a block_l)", **places)])
    start = world.state.block_pos
    for _ in range(75):
        assert not world.step(slots, world.hold(slots))
    np.testing.assert_allclose(world.state.block_pos, start, atol=1e-3)


def test_an_unstable_world_is_an_error_for_its_trial_alone():
    sound = scene(GOAL, red=(0.5, 0.2), blue=(0.5, -0.2))
    far = replace(sound.blocks[0], position=(1e12, 0, 0))
    trials = play([replace(sound, blocks=(far, sound.blocks[1])), sound, sound], "zero", 2, episode_length_s=1)
    assert [trial.record["status"] for trial in trials] == ["error", "scored", "scored"]
    assert "broke down" in trials[0].record["error"]
    assert trials[0].record["success"] is None
    assert trials[1].record["trajectory_sha256"] == trials[2].record["trajectory_sha256"]


@pytest.mark.xdist_group("warp physics")
def test_warp_physics_follows_the_exact_physics_and_pauses_other_slots():
    episodes = [scene(GOAL, 0.03, red=(0.5, 0.2, 1), blue=(0.5, -0.2)), scene("(clear block_a)", 0.05, a=(0.5, 0, 0.5))]
    exact, slots = started(episodes)
    fast, _ = started(episodes, GpuPhysics(2))
    actions = np.tile([*np.add(workcell.HOME, 0.1), -1], (2, 1))
    for world in (exact, fast):
        for _ in range(8):
            assert not world.step(slots, actions)
    np.testing.assert_allclose(fast.record()[:, 7:], exact.record()[:, 7:], atol=1e-3)
    paused = fast.record()[1]
    fast.step(slots[:1], actions[:1])
    np.testing.assert_array_equal(fast.record()[1], paused)


@pytest.mark.xdist_group("warp physics")
def test_an_overflow_of_warp_physics_is_a_fault():
    episode = scene(GOAL, red=(0.5, 0.2), blue=(0.5, -0.2))
    world, slots = started([episode], GpuPhysics(1, contacts_per_world=2))
    assert "MuJoCo Warp flagged" in world.step(slots, world.hold(slots))[0]


@pytest.mark.xdist_group("warp physics")
def test_warp_physics_waits_for_its_turn_on_the_card(tmp_path):
    lock = tmp_path / "lock"
    world, slots = started([scene(GOAL, red=(0.5, 0.2), blue=(0.5, -0.2))], GpuPhysics(1, lock=lock))
    assert not world.step(slots, world.hold(slots))

    with ThreadPoolExecutor(1) as thread:
        with lock.open() as other_worker:
            fcntl.flock(other_worker, fcntl.LOCK_EX | fcntl.LOCK_NB)
            step = thread.submit(world.step, slots, world.hold(slots))
            assert not wait([step], timeout=1).done
        assert not step.result()
