"""A chunk lasts as long as the policy's rate says, whatever the world's."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support.commands import read_json
from support.policy_servers import Echo, stock_server
from support.still_world import StillWorld, turn_of
from support.toy import TOY, Seeker, Toy

import robotrial
from robotrial import InputError, RunConfig
from robotrial.policies.clients import LocalClient
from robotrial.policies.model.actor import ModelActor
from robotrial.policies.model.rates import Resampler

RATES = st.integers(1, 60)


def actor_at(control_hz, actions, **metadata):
    """In the toy's world, which steps at 10 Hz."""
    client = LocalClient(Echo(infer=lambda obs: {"actions": actions}))
    client.metadata |= {"control_hz": control_hz, **metadata}
    return ModelActor(client, RunConfig(), Toy(RunConfig()))


@given(RATES, RATES, st.integers(1, 30))
def test_chunks_never_drift_from_the_policys_clock(policy_hz, world_hz, count):
    assume(count * world_hz >= policy_hz)
    resampler = Resampler(policy_hz, world_hz, None)
    step = 0
    for chunks in range(1, 40):
        played = resampler.resample(np.arange(count, dtype=float)[:, None], step)[:, 0].tolist()
        step += len(played)
        assert step == math.ceil(Fraction(chunks * count * world_hz, policy_hz))
        assert played == sorted(played)
        assert played[-1] == count - 1
        assert policy_hz > world_hz or len(set(played)) == count


@given(RATES, RATES, st.integers(0, 1000))
def test_changes_that_add_up_reach_the_same_target(policy_hz, world_hz, seed):
    actions = np.random.default_rng(seed).normal(size=(60, 8))
    played = Resampler(policy_hz, world_hz, "arm_raw_relative_joint_gripper_binary").resample(actions, 0)
    assert_allclose(played[:, :7].sum(axis=0), actions[:, :7].sum(axis=0), atol=1e-9)
    assert set(played[:, 7]) <= set(actions[:, 7])


@given(RATES, RATES, st.integers(0, 59), st.sampled_from([None, "arm_raw_relative_joint_gripper_binary"]))
def test_an_invalid_action_strikes_when_it_is_due_even_if_it_is_skipped(policy_hz, world_hz, invalid, mode):
    actions = np.zeros((60, 8))
    actions[invalid] = np.nan
    played = Resampler(policy_hz, world_hz, mode).resample(actions, 0)
    first = np.flatnonzero(np.isnan(played).any(axis=1))[0]
    assert abs(first - invalid * world_hz / policy_hz) <= 1


def test_a_stop_is_not_skipped():
    actions = np.ones((8, 1, 9))
    actions[2, 0, 8] = -1
    actor = actor_at(40, actions, action_dim8="play_mode")
    world, turn = StillWorld(), turn_of(0)
    chunk, _ = actor.answer(world, turn, actor.observe(world, turn))
    assert (chunk.played().tolist(), chunk.done.tolist()) == ([2], [True])


@pytest.mark.parametrize("stated", [0, -15, "15", True, float("nan"), float("inf")])
def test_a_rate_that_is_none_is_refused(stated):
    with pytest.raises(InputError, match=r"control_hz is .* actions per second"):
        actor_at(stated, None)


def test_a_chunk_that_is_shorter_than_a_step_is_refused():
    with pytest.raises(InputError, match="at least 3 long"):
        actor_at(25, np.zeros((2, 1, 8))).act(StillWorld(), turn_of(0))


def test_droid_is_played_at_15_hz_in_the_blocks_world():
    steps = []

    def answer(obs):
        steps.append(int(obs["__step__"]))
        return {"actions": np.zeros((15, 8))}

    with stock_server(answer) as url:
        options = {"num_episodes": 1, "episode_length_s": 1.8, "videos": "none", "output_dir": "out"}
        robotrial.run(problem="stack2", policy=url, obs_transform="droid", **options)
    assert steps == [0, 14, 27, 40]  # 24 actions take 1.6 s.
    assert "acts at 15 Hz, and the world steps at 25 Hz" in " ".join(read_json("out/summary.json")["notes"])


class Slow(Seeker):
    @property
    def metadata(self):
        return {"control_hz": 4}


def test_a_policys_own_rate_holds_in_a_users_world():
    options = {"num_episodes": 1, "episode_length_s": 2, "episode_end": "horizon", "videos": "none"}
    robotrial.run(task=TOY, policy=Slow(), output_dir="out", **options)
    (record,) = read_json("out/eval_episodes.json")
    assert (record["episode_len"], record["policy_steps"]) == (20, 4)
