import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.policy_servers import Echo
from support.still_world import StillWorld, turn_of

from robotrial import BaseObsTransform
from robotrial.core.world import Sensors
from robotrial.helpers.errors import InputError
from robotrial.policies.clients import LocalClient
from robotrial.policies.model.actor import ModelActor
from robotrial.policies.transforms import load_transform
from robotrial.runner.config import RunConfig


def observe(**sensors):
    return StillWorld().observe(np.array([0, 1, 3]), Sensors(**sensors))


def maniflow(obs, ratio=None, **metadata):
    return load_transform("maniflow_blocks_table", RunConfig(center_crop_ratio=ratio), metadata).transform(obs)


def test_maniflow_sends_square_channel_first_images_from_0_to_1():
    sent = maniflow(observe())
    assert sorted(sent) == ["agent_pos", "front_rgb", "gripper_rgb", "task_name"]
    assert sent["task_name"] == ["goal 0", "goal 1", "goal 3"]
    for key, colour in {"front_rgb": (1, 0.2, 0), "gripper_rgb": (0, 0.4, 1)}.items():
        assert (sent[key].shape, sent[key].dtype) == ((3, 1, 3, 224, 224), np.float32)
        assert np.allclose(np.moveaxis(sent[key], 2, -1), colour)


@pytest.mark.parametrize("state_dim", [8, 9, 19, None])
def test_maniflow_lays_out_the_state_that_the_server_asks_for(state_dim):
    arm, finger = 1 + np.arange(7) / 10, np.pi / 8
    layouts = {8: [*arm, finger], 9: [*arm, finger, 1], 19: [*arm, *-arm, *arm[:3] + 100, finger, 1]}
    state = maniflow(observe(), state_dim=state_dim)["agent_pos"]
    assert (state.shape, state.dtype) == ((3, 1, state_dim or 19), np.float32)
    assert_allclose(state[1, 0], layouts[state_dim or 19], rtol=1e-6)


def test_maniflow_zeroes_far_and_invalid_depth_and_sends_empty_point_maps():
    obs = observe(depth=True)
    obs["images"]["front_camera"]["depth"][:] = np.reshape([1.0, 2.6, np.nan], (3, 1, 1, 1))
    sent = maniflow(obs, obs_keys=["front_depth", "gripper_ptmap"])
    assert (sent["front_depth"].shape, sent["front_depth"].dtype) == ((3, 1, 1, 224, 224), np.float32)
    assert [np.unique(depth).tolist() for depth in sent["front_depth"]] == [[1.0], [0], [0]]
    assert_array_equal(sent["gripper_ptmap"], np.zeros((3, 1, 3, 224, 224)))


def test_droid_sends_padded_images_and_a_gripper_from_open_0_to_closed_1():
    obs = observe()
    sent = load_transform("droid", RunConfig(), {}).transform(obs)
    for key, colour in {"exterior_image_1_left": (255, 51, 0), "wrist_image_left": (0, 102, 255)}.items():
        expected = np.zeros((3, 224, 224, 3), np.uint8)
        expected[:, 49:175] = colour
        assert_array_equal(sent.pop(f"observation/{key}"), expected, strict=True)
    assert_array_equal(sent.pop("observation/joint_position"), obs["agent"]["joint_pos"][:, :7], strict=True)
    assert_array_equal(sent.pop("observation/gripper_position"), np.float32([[0], [0.5], [1]]), strict=True)
    assert sent == {"prompt": obs["prompt"]}


@pytest.mark.parametrize(
    ("name", "mode"), [("droid", "arm_relative_joint_gripper_binary"), ("droid_jointpos", "arm_joint_gripper_binary")]
)
def test_droid_closes_the_gripper_above_one_half(name, mode):
    transform = load_transform(name, RunConfig(), {})
    actions = np.tile(np.reshape([0, 0.5, 0.51, 1], (4, 1, 1)), (1, 1, 8))
    played = transform.action_postprocess(actions)
    assert transform.control_mode == mode
    assert (played[:, 0, 7] < 0).tolist() == [False, False, True, True]
    assert_array_equal(played[..., :7], actions[..., :7])


@pytest.mark.parametrize(
    ("name", "metadata", "message"),
    [
        ("droid", {}, "--obs-mode rgb"),
        ("maniflow", {}, "--obs-mode rgb"),
        ("maniflow", {"state_dim": 12}, "state_dim of 12"),
        ("json:loads", {}, "subclass of robotrial.BaseObsTransform"),
    ],
)
def test_a_transform_that_does_not_fit_is_explained(name, metadata, message):
    with pytest.raises(InputError, match=message):
        load_transform(name, RunConfig(), metadata).transform(observe(cameras=False))


class Negating(BaseObsTransform):
    obs_mode, action_horizon = "state", 2

    def transform(self, obs):
        return {"edge": obs["objects"]["edge"]}

    def action_postprocess(self, actions):
        return -actions


class Forgetful(BaseObsTransform):
    def transform(self, obs):
        obs.pop("images")


def act_with(transform, policy):
    actor = ModelActor(LocalClient(policy), RunConfig(obs_transform=f"{__name__}:{transform.__name__}"))
    return actor.act(StillWorld(), turn_of(1))


def test_a_user_s_transform_shapes_both_directions_and_the_signals_survive_it():
    policy = Echo()
    assert_array_equal(act_with(Negating, policy).actions, np.full((2, 1, 8), -101))
    assert sorted(policy.calls[0]) == ["__reset__", "__seed__", "__step__", "__trial_id__", "edge"]


def test_a_transform_that_returns_nothing_is_explained():
    with pytest.raises(InputError, match="returned a NoneType"):
        act_with(Forgetful, Echo())
