"""`--task pusht` against gym-pusht itself and LeRobot's own preprocessing."""

import json

import av
import gymnasium
import numpy as np
import pytest
from lerobot.envs.utils import preprocess_observation

import robotrial
from robotrial import InputError, RunConfig
from robotrial.core.world import Sensors, WorldOptions
from robotrial.runner.plan import make_plan

PLAIN_ID = "gym_pusht:gym_pusht/PushT-v0"
SLOT = np.arange(1)


def planned(task="pusht", **options):
    return make_plan(RunConfig(task=task, policy="zero", num_episodes=2, **options))


def started(plan, index):
    world = plan.task.make_world(WorldOptions(1))
    world.reset(SLOT, [plan.source.load(index)])
    return world


@pytest.mark.parametrize("size", [None, (384, 384), (120, 72)])
def test_pictures_keypoints_and_rewards_are_those_that_lerobot_gets(size):
    width, height = size or (96, 96)
    with_pixels = gymnasium.make(
        PLAIN_ID, obs_type="pixels_agent_pos", observation_width=width, observation_height=height
    )
    with_keypoints = gymnasium.make(PLAIN_ID, obs_type="environment_state_agent_pos")
    plan = planned()
    world = started(plan, 0)
    seen = with_pixels.reset(seed=1000)[0] | with_keypoints.reset(seed=1000)[0]
    first_keypoints = seen["environment_state"]

    for _ in range(12):
        observation = world.observe(SLOT, Sensors(image_size=size, cameras_demanded=True))
        ours = plan.task.lerobot_features(observation)
        assert set(ours) == set(preprocess_observation(seen))
        np.testing.assert_array_equal(ours["observation.image"].values[0], seen["pixels"])
        np.testing.assert_array_equal(ours["observation.state"].values[0], seen["agent_pos"])
        np.testing.assert_array_equal(ours["observation.environment_state"].values[0], seen["environment_state"])

        into_the_block = seen["environment_state"].reshape(8, 2).mean(axis=0).astype(np.float32)
        world.step(SLOT, into_the_block[None])
        pixels, reward, *_ = with_pixels.step(into_the_block)
        seen = pixels | with_keypoints.step(into_the_block)[0]
        assert world.evaluate().reward[0] == reward
    assert np.abs(seen["environment_state"] - first_keypoints).max() > 10


def test_nothing_is_drawn_unless_the_policy_or_a_flag_asks():
    unasked = started(planned(), 0).observe(SLOT, Sensors())
    assert set(unasked) == {"observation"}
    assert set(unasked["observation"]) == {"agent_pos", "environment_state"}
    asked = started(planned(obs_mode="rgb"), 0).observe(SLOT, Sensors())
    assert asked["observation"]["pixels"].shape == (1, 96, 96, 3)


def test_one_protocol_serves_every_spelling_and_every_kind_of_policy():
    plan = planned()
    assert planned("PushT", obs_mode="rgb", image_size="384x384").protocol == plan.protocol
    assert (plan.task.control_hz, plan.task.config.episode_length_s, plan.notes) == (10, 30, [])
    assert plan.protocol["world"]["success"] == {"from": "info", "key": "is_success"}
    assert {"gym-pusht", "pymunk"} <= set(plan.protocol["world"]["packages"])


def test_the_plain_id_needs_no_success_key():
    assert planned(PLAIN_ID).protocol == planned(PLAIN_ID, success_key="is_success").protocol


def test_the_kind_of_observation_is_not_an_argument():
    with pytest.raises(InputError, match="Leave obs_type out"):
        planned(task_args={"obs_type": "pixels"})


def test_a_run_plays_lerobots_episodes_with_rewards_and_videos(tmp_path):
    robotrial.run(task="pusht", policy="random", num_episodes=1, num_workers=1, output_dir=tmp_path / "run")
    [record] = json.loads((tmp_path / "run/eval_episodes.json").read_text())
    assert (record["reset_seed"], record["episode_len"], record["success"]) == (1000, 300, False)
    assert record["env_max_reward"] == pytest.approx(record["stats/coverage/max"] / 0.95)
    with av.open(tmp_path / "run/videos/episode_000000_seed_0.mp4") as video:
        assert len(list(video.decode(video=0))) == 301
