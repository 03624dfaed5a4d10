import re
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.policy_servers import Echo, client_of, stock_server
from support.still_world import StillWorld, turn_of

from robotrial.core.policy import RESET, SEED, STEP, TRIAL_ID
from robotrial.core.world import ActionSpace
from robotrial.helpers.errors import InputError, PolicyCallError
from robotrial.policies.baselines import RandomPolicy, ZeroPolicy
from robotrial.policies.choice import check_policy, make_actor
from robotrial.policies.clients import LocalClient
from robotrial.policies.model.actor import ModelActor
from robotrial.policies.server import PolicyServer
from robotrial.runner.config import RunConfig

WORLD = StillWorld()


def act(url, turn, **flags):
    with client_of(url) as client:
        return ModelActor(client, RunConfig(**flags)).act(WORLD, turn)


def act_served(policy, turn, metadata=None, **flags):
    with PolicyServer(policy, port=0, metadata=metadata) as server:
        return act(server.url, turn, **flags)


def replying(reply):
    return Echo(infer=lambda obs: reply)


def test_a_request_carries_seeds_resets_trials_and_steps():
    policy = Echo()
    chunk = act_served(policy, turn_of(0, 2, steps=[25, 0]))
    (obs,) = policy.calls
    signals = [obs.pop(key).tolist() for key in (SEED, RESET, TRIAL_ID, STEP)]
    assert signals == [[100, 102], [False, True], [10, 12], [25, 0]]
    assert sorted(obs) == ["agent", "images", "prompt"]
    assert_array_equal(chunk.actions, np.tile([[100], [102]], (3, 1, 8)))


def test_a_stock_openpi_server_gets_one_observation_at_a_time():
    seen = []

    def answer(obs):
        seen.append(obs)
        return {"actions": np.tile(np.append(obs["observation/joint_position"], len(seen) - 1), (15, 1))}

    with stock_server(answer) as url:
        chunk = act(url, turn_of(0, 1), obs_transform="droid")
    assert [obs["prompt"] for obs in seen] == ["goal 0", "goal 1"]
    assert seen[0]["observation/exterior_image_1_left"].shape == (224, 224, 3)
    assert seen[0]["observation/gripper_position"].shape == (1,)
    assert chunk.actions.shape == (8, 2, 8)
    assert chunk.actions[0, :, 0].tolist() == [0, 1]
    assert np.sign(chunk.actions[0, :, 7]).tolist() == [1, -1]


def test_unbatched_chunks_may_differ_in_length():
    replies = iter([np.ones(8), np.full((4, 8), 2)])
    with stock_server(lambda obs: {"actions": next(replies)}) as url:
        chunk = act(url, turn_of(0, 1), obs_mode="state")
    assert chunk.lengths.tolist() == [1, 4]
    assert (chunk.actions[0, 0, 0], chunk.actions[3, 1, 0]) == (1, 2)


@pytest.mark.parametrize(("greeting", "flags"), [({"supports_batched_obs": True}, {}), ({}, {"batched": True})])
def test_a_toyblocks_server_gets_batches_and_its_seed_after_a_reset(greeting, flags):
    seen = []
    with stock_server(lambda obs: seen.append(obs) or {"actions": np.zeros((5, 2, 9))}, greeting) as url:
        chunks = [act(url, turn_of(0, 1, steps=steps), obs_mode="state", **flags) for steps in ([5, 0], [10, 5])]
    assert chunks[0].actions.shape == (5, 2, 8)
    assert [obs.get("__episode_seed__") for obs in seen] == [101, None]


@pytest.mark.parametrize(("asked", "flag", "played"), [(None, None, 6), (4, None, 4), (4, 2, 2), (4, 0, 1), (4, 9, 6)])
def test_the_horizon_comes_from_the_flag_then_the_metadata(asked, flag, played):
    actions = np.arange(6 * 2 * 8).reshape(6, 2, 8)
    chunk = act_served(replying({"actions": actions}), turn_of(0, 1), {"action_horizon": asked}, action_horizon=flag)
    assert_array_equal(chunk.actions, actions[:played])


def test_one_step_as_lists_under_another_key():
    chunk = act_served(replying({"out": [[1] * 8, [2] * 8]}), turn_of(0, 1), action_key="out")
    assert chunk.actions.tolist() == [[[1] * 8, [2] * 8]]


def test_the_metadata_chooses_the_sensors_and_the_flags_override_it():
    policy, metadata = Echo(), {"obs_mode": "rgb+state", "depth": True}
    act_served(policy, turn_of(0), metadata)
    act_served(policy, turn_of(0), metadata, obs_mode="state")
    assert [("images" in obs, "objects" in obs) for obs in policy.calls] == [(True, True), (False, True)]
    assert "depth" in policy.calls[0]["images"]["front_camera"]


@pytest.mark.parametrize("shape", [(), (8,), (3, 8), (2, 7), (2, 10), (2, 5, 8), (0, 2, 8), (1, 5, 2, 8)])
def test_actions_of_the_wrong_shape_name_the_right_one(shape):
    with pytest.raises(InputError, match=re.escape(f"shape {shape}. Return (T, 2, 8)") + ".*7 joints"):
        act_served(replying({"actions": np.zeros(shape)}), turn_of(0, 1), obs_mode="state")


@pytest.mark.parametrize(
    ("reply", "metadata", "message"),
    [
        ({"action": [[0] * 8]}, {}, r"\['action', .*--action-key"),
        ({"actions": "left"}, {}, "array of numbers"),
        ({"actions": [[0] * 8, [0]]}, {}, "array of numbers"),
        ({}, {"control_mode": "torque"}, "Unknown control_mode 'torque'"),
        ({}, {"action_horizon": "all"}, "action_horizon is 'all'"),
        ({}, {"obs_transform": "driod"}, "Did you mean 'droid'"),
    ],
)
def test_bad_replies_and_metadata_are_explained(reply, metadata, message):
    with pytest.raises(InputError, match=message):
        act_served(replying(reply), turn_of(0), metadata)


def test_a_policy_in_the_worker_acts_like_a_served_one():
    local = ModelActor(LocalClient(RandomPolicy()), RunConfig()).act(WORLD, turn_of(0, 1))
    assert_array_equal(local.actions, act_served(RandomPolicy(), turn_of(0, 1)).actions)
    with pytest.raises(PolicyCallError, match="ValueError: a negative seed"):
        ModelActor(LocalClient(Echo()), RunConfig()).act(WORLD, turn_of(-101))


def test_zero_holds_still():
    actions = make_actor("zero", RunConfig(), None).act(WORLD, turn_of(1, 3)).actions
    assert_array_equal(actions, np.tile([[0.1], [0.3]], (25, 1, 8)))


def test_random_fills_the_action_space_and_follows_from_each_trial_s_seed():
    actor = make_actor("random", RunConfig(), None)
    actions = actor.act(WORLD, turn_of(*range(20))).actions
    assert_allclose(actions.min(axis=(0, 1)), WORLD.action_space.low, atol=0.05)
    assert_allclose(actions.max(axis=(0, 1)), WORLD.action_space.high, atol=0.05)
    assert_array_equal(actor.act(WORLD, turn_of(7)).actions[:, 0], actions[:, 7])
    assert (actions[:, 6] != actions[:, 7]).all()


def test_random_stays_near_the_still_action_where_the_space_has_no_end():
    world, most = StillWorld(), np.finfo(float).max
    low = np.array([-np.inf, 5, -np.inf, -most, np.finfo(np.float32).min, -3, 2, 0])
    high = np.array([np.inf, np.inf, -5, most, np.finfo(np.float32).max, 3, 2, 0.5])
    world.action_space = ActionSpace(low, high)
    actor = make_actor("random", RunConfig(), None)
    turns = [replace(turn_of(0), seeds=np.array([seed])) for seed in range(20)]
    actions = np.concatenate([actor.act(world, turn).actions[:, 0] for turn in turns])
    assert_allclose(actions.min(axis=0), [-1, 5, -6, -1, -1, -3, 2, 0], atol=0.1)
    assert_allclose(actions.max(axis=0), [1, 6, -5, 1, 1, 3, 2, 0.5], atol=0.1)


@pytest.mark.parametrize("unbatched", [False, True])
@pytest.mark.parametrize("transform", [None, "maniflow", "droid", "droid_jointpos"])
def test_served_zero_holds_still_with_an_open_gripper_under_any_transform(transform, unbatched):
    with PolicyServer(ZeroPolicy(), port=0) as server, client_of(server.url) as client:
        actor = ModelActor(client, RunConfig(obs_transform=transform, unbatched=unbatched))
        actions = actor.act(WORLD, turn_of(0, 1)).actions
    assert actor.control_mode == "arm_joint_gripper_binary"
    assert_allclose(actions[-1, :, :7], np.add.outer([0, 1], np.arange(7) / 10), atol=1e-6)
    assert (actions[..., 7] > 0).all()


def test_served_random_does_not_depend_on_the_batch():
    together = act_served(RandomPolicy(), turn_of(0, 1)).actions
    assert_array_equal(act_served(RandomPolicy(), turn_of(1, 0), unbatched=True).actions[:, ::-1], together)
    assert 0.1 < np.abs(together[:, 0, 0]).max() <= 0.2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({}, "Name a --policy"),
        ({"policy": "orcale"}, "Did you mean 'oracle'"),
        ({"policy": "no_such_module:Mine"}, "Cannot find the module"),
        ({"policy": "http://127.0.0.1:1"}, "ws://HOST:PORT"),
        ({"policy": "zero", "serve": "serve {port}"}, "Leave out --policy"),
        ({"policy": "zero", "obs_transform": "maniflw"}, "Did you mean 'maniflow'"),
    ],
)
def test_bad_flags_are_refused_before_any_work(flags, message):
    with pytest.raises(InputError, match=message):
        check_policy(RunConfig(**flags), None)
