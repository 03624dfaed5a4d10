"""What is played under a delay and under action noise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.sensing import Spy, play
from support.toy import TOY

from robotrial import ActionSpace, BaseObsTransform, Change
from robotrial.variations.axes import ActionContext
from robotrial.variations.noise import ActionNoise

STEPS = 20
SCALE = 1e-4
TOY_RUN = {"task": TOY, "episode_length_s": STEPS / 10}


def stamped(length, invalid=None):
    """A policy whose actions say when they were asked for, and which step they are meant for."""

    def act(obs):
        asked = np.tile(obs["__step__"], (length, 1))
        actions = np.stack([asked, asked + np.arange(length)[:, None]], axis=-1).astype(float)
        actions[(actions == invalid).all(axis=-1)] = np.nan
        return SCALE * actions

    return act


def stamps(trial):
    return np.rint(trial.actions[:, :2] / SCALE).astype(int).tolist()


@given(st.integers(1, 8), st.integers(1, 8), st.integers(1, 12), st.booleans())
def test_a_step_plays_what_the_newest_chunk_that_has_arrived_meant_for_it(length, horizon, delay, is_batched):
    period = min(length, horizon)
    policy = Spy(stamped(length)) if is_batched else OneAtATime(length)
    plain, late = play(["", f"delay={delay}"], policy, action_horizon=horizon, **TOY_RUN)

    asked = [max(0, step - delay) // period * period for step in range(STEPS)]
    assert stamps(late) == [[at, min(step, at + length - 1)] for step, at in enumerate(asked)]
    assert stamps(plain) == [[step // period * period, step] for step in range(STEPS)]


class OneAtATime(Spy):
    batched = False

    def __init__(self, length):
        super().__init__(stamped(length))

    def infer(self, obs):
        return {"actions": self._act({"__step__": np.atleast_1d(obs["__step__"])})[:, 0]}


class Counting(BaseObsTransform):
    """It adds the number of its calls to the first column."""

    calls = 0

    def action_postprocess(self, actions):
        self.calls += 1
        return actions + np.array([self.calls * SCALE, 0])


def test_the_tail_goes_through_the_transform_and_no_other_trial_notices():
    options = {"action_horizon": 2, "obs_transform": Counting, **TOY_RUN}
    (alone,) = play([""], Spy(stamped(4)), **options)
    beside, late = play(["", "delay=1"], Spy(stamped(4)), **options)
    assert stamps(beside) == stamps(alone)
    assert stamps(late)[:5] == [[1, 0], [1, 1], [1, 2], [4, 3], [4, 4]]


def test_the_tail_of_a_slower_policy_is_resampled():
    (late,) = play(["delay=3"], Spy(stamped(4), control_hz=5), action_horizon=2, **TOY_RUN)
    assert stamps(late)[:9] == [[0, 0], [0, 0], [0, 1], [0, 1], [0, 2], [0, 2], [0, 3], [4, 5], [4, 6]]


def test_the_tail_of_a_low_level_ends_at_its_stop():
    def act(obs):
        actions = np.zeros((5, len(obs["__step__"]), 9))
        actions[..., :2] = stamped(5)(obs)
        actions[4, :, 8] = -1
        return actions

    spy = Spy(act, action_dim8="play_mode", obs_mode="state")
    (late,) = play(["delay=3"], spy, action_horizon=2, high_level="oracle", problem="stack2", episode_length_s=0.24)
    assert stamps(late) == [[0, 0], [0, 1], [0, 2], [0, 3], [0, 3], [2, 5]]


@pytest.mark.parametrize("vary", ["delay=2", "action_noise=0.1"])
def test_an_invalid_action_fails_its_trial_at_the_same_step(vary):
    plain, varied = play(["", vary], Spy(stamped(4, invalid=(4, 4))), **TOY_RUN)
    assert varied.record["invalid_action"] == plain.record["invalid_action"] is not None
    assert len(varied.actions) == len(plain.actions) == 4


def test_a_delay_has_not_reached_a_trial_of_one_chunk():
    (late,) = play(["delay=2"], Spy(stamped(STEPS)), **TOY_RUN)
    assert late.record["variations"] == {"delay": {"level": 2, "reached": False}}


def noisy(actions, space, level=0.1, step=0):
    axis = ActionNoise()
    return axis.vary_actions(actions, ActionContext(step, space, actions[:0]), Change(axis, level, "episode"))


def test_action_noise_has_its_level_and_does_not_depend_on_the_chunks():
    space = ActionSpace(-np.ones(3), np.ones(3))
    whole = noisy(np.zeros((1000, 3)), space)
    assert whole.std() == pytest.approx(0.1, rel=0.05)
    assert len(np.unique(whole)) > 2990
    assert np.array_equal(noisy(np.zeros((70, 3)), space, step=60), whole[60:130])


def test_action_noise_heeds_bounds_switches_and_the_mode_column():
    is_bounded = np.array([True, True, False, True])
    space = ActionSpace(-np.ones(4), np.ones(4), is_bounded=is_bounded, is_switch=np.arange(4) == 3)
    played = noisy(np.tile([0.9, 1.1, 3, 0, 1], (200, 1)), space, level=2)
    assert (played[:, 0].min(), played[:, 0].max()) == (-1, 1)
    assert played[:, 2].std() > 1.5
    assert (played[:, [1, 3, 4]] == [1.1, 0, 1]).all()
