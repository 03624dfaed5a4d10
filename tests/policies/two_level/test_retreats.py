"""--go-home and --post-place-lift under a learned low level, which here only goes to one pose and stops."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support.blocks import play, sampled

from robotrial import BasePolicy, InputError, RunConfig
from robotrial.workflows.diagnose.arms import arms_of
from robotrial.worlds.blocks import retreats
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.physics.indices import RECORDED_QPOS
from robotrial.worlds.blocks.workcell import HOME

CHUNK = 10
STOP_STEP = 34
AWAY = np.add(HOME, [0.5, 0.1, 0, 0, 0, 0, -0.25])
"""At 0.5 rad/s and 25 Hz, the way home from here takes 25 steps."""


class Low(BasePolicy):
    """It goes to `AWAY` and stops at `STOP_STEP`, or a chunk later in odd trials. Then it keeps its targets."""

    gripper, kind, seen = None, None, None

    @property
    def metadata(self):
        return {"obs_mode": "state", "takes_commands": True, "action_dim8": self.kind}

    def infer(self, obs):
        self.seen.append(obs)
        stop_steps = STOP_STEP + CHUNK * (obs["__trial_id__"] % 2)
        has_stopped = obs["__step__"] > stop_steps
        actions = np.ones((CHUNK, len(stop_steps), 9), dtype=np.float32)
        actions[..., :7] = np.where(has_stopped[:, None], obs["agent"]["joint_targets"][:, :7], AWAY)
        actions[..., 7] = self.gripper
        actions[..., 8] = np.where(obs["__step__"] + np.arange(CHUNK)[:, None] == stop_steps, -1, 1)
        return {"actions": actions}


class High(BasePolicy):
    answer = None

    @property
    def metadata(self):
        return {"obs_mode": "state"}

    def infer(self, obs):
        return {"hl_model_text": [self.answer] * len(obs["hl_goal"])}


def trials(answer="place on table", gripper=1, kind="play_mode", count=1, **options):
    High.answer, Low.gripper, Low.kind, Low.seen = answer, gripper, kind, []
    options = {"high_level": f"{__name__}:High", "episode_length_s": 4} | options
    return play(sampled("stack2", count), f"{__name__}:Low", **options)


def asked_steps():
    return [int(obs["__step__"][0]) for obs in Low.seen]


def test_the_arm_goes_home_at_half_a_radian_a_second_before_either_level_is_asked_again():
    (trial,) = trials(gripper=-1, async_hl=True, go_home=True)

    shares = np.arange(1, 26)[:, None] / 25
    assert_allclose(trial.actions[STOP_STEP : STOP_STEP + 25, :7], AWAY + shares * (HOME - AWAY), atol=1e-6)
    assert trial.actions[STOP_STEP - 1 : STOP_STEP + 1, 7].tolist() == [-1, 1]

    # The target is home after step 59, but the arm lags, so it is waited for through one more chunk.
    assert asked_steps() == [0, 10, 20, 30, 70, 80, 90]
    assert [answer["step"] for answer in trial.record["hl_answers"]] == [0, 70]
    assert_allclose(Low.seen[4]["agent"]["joint_pos"][0, :7], HOME, atol=0.02)
    assert (trial.record["episode_len"], trial.record["ll_skill_stops"]) == (100, 1)


def test_the_hand_is_lifted_straight_up_by_the_height_that_is_asked_for():
    (trial,) = trials(post_place_lift=0.035)

    joints = trial.states[[STOP_STEP, -1]][:, RECORDED_QPOS][:, :7]
    (before, after), (turned_before, turned_after) = kinematics.hand_pose(joints.astype(float))
    assert_allclose(after - before, [0, 0, 0.035], atol=1e-3)
    assert_allclose(turned_after, turned_before, atol=3e-3)

    is_rising = np.abs(np.diff(trial.actions[STOP_STEP - 1 :], axis=0)).max(axis=1) > 1e-6
    assert np.flatnonzero(is_rising).tolist() == list(range(11))  # 35 mm at 80 mm/s.
    assert asked_steps()[3:5] == [30, 50]


@pytest.mark.parametrize(
    ("policy", "option"),
    [
        ({"answer": "pick <300, 200>", "async_hl": True}, {"go_home": True}),
        ({"gripper": -1}, {"post_place_lift": 0.035}),
    ],
)
def test_no_retreat_follows_a_pick(policy, option):
    (plain,) = trials(**policy)
    (trial,) = trials(**policy, **option)
    assert_array_equal(trial.actions, plain.actions)
    assert trial.record["trajectory_sha256"] == plain.record["trajectory_sha256"]


@pytest.mark.parametrize("options", [{"async_hl": True, "go_home": True}, {"post_place_lift": 0.1}])
def test_a_retreat_depends_neither_on_its_neighbours_nor_on_the_slot_s_last_trial(options):
    options = options | {"count": 3, "episode_length_s": 2.6}  # The second trial ends in the middle of its retreat.
    together = trials(**options)
    assert {len(obs["prompt"]) for obs in Low.seen} > {3}
    alone = trials(**options, num_envs=1)
    assert [trial.record["trajectory_sha256"] for trial in together] == [
        trial.record["trajectory_sha256"] for trial in alone
    ]


@settings(max_examples=25)
@given(st.lists(st.floats(-1e9, 1e9), min_size=7, max_size=7))
def test_the_way_home_is_short_and_slow_from_any_target(targets):
    way = retreats.way_home(np.array([*targets, -1]))
    assert len(way) < 200
    assert_allclose(way[-1], [*HOME, 1], atol=1e-9)
    assert np.abs(np.diff(way, axis=0)).max(initial=0) < 0.02 + 1e-9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "pd_mode"}, "needs a low level that ends its skills"),
        ({"control_mode": "arm_relative_joint_gripper_binary"}, "needs absolute joint targets"),
        ({"high_level": "none"}, "Name one with --high-level"),
        ({"go_home": True}, "Give one"),
        ({"ll_oracle": True}, "is for a learned low level"),
    ],
)
def test_a_lift_that_cannot_happen_is_refused(options, message):
    with pytest.raises(InputError, match=f"--post-place-lift .*{message}"):
        trials(post_place_lift=0.035, **options)


def test_a_diagnosis_keeps_a_retreat_with_the_learned_low_level():
    model = RunConfig(problem="stack2", policy="ws://127.0.0.1:1", async_hl=True)
    lifted = arms_of(model.updated({"post_place_lift": 0.035, "depth_aug": "ejbl"}), "server")
    assert {arm: config.post_place_lift for arm, config in lifted.items()} == {
        "both_oracles": 0,
        "high_oracle": 0.035,
        "low_oracle": 0,
    }
    assert all(config.go_home for config in arms_of(model.updated({"go_home": True}), "server").values())
