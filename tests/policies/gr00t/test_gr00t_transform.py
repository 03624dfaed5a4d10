from contextlib import closing

import numpy as np
import pytest
from gr00t_world import AGENT, CAMERAS, KitchenWorld
from numpy.testing import assert_array_equal
from PIL import Image
from support.gr00t_server import FORK_KEYS, NVIDIA_KEYS, Gr00tServer, split_actions
from support.policy_servers import Echo
from support.still_world import turn_of

from robotrial.core.world import Sensors
from robotrial.helpers.errors import InputError
from robotrial.policies.choice import make_actor
from robotrial.policies.server import PolicyServer
from robotrial.policies.transforms import load_transform
from robotrial.runner.config import RunConfig

VECTOR = np.arange(12) / 16
PLAYED = [*VECTOR[:6], -1, *VECTOR[7:11], 1]


def act(url, world, **flags):
    with closing(make_actor(url, RunConfig(**flags), None)) as actor:
        return actor.act(world, turn_of(1)).actions


def exchange(keys, reply=None, size=12, **flags):
    """What the server saw, what the world was asked for, and the actions."""
    seen, world = {}, KitchenWorld(size)
    reply = reply or split_actions([[VECTOR]])
    with Gr00tServer(lambda obs, seed: seen.update(obs) or reply, keys, action_keys=list(reply)) as server:
        actions = act(server.url, world, **flags)
    return seen, world.sensors, actions


def test_the_forks_keys_come_from_their_observables():
    seen, sensors, actions = exchange(FORK_KEYS)
    assert sensors == Sensors()
    assert [seen[f"video.{camera}"].mean() for camera in CAMERAS] == [10, 11, 12]
    sources = ["base_to_eef_pos", "base_to_eef_quat", "gripper_qpos", "base_pos", "base_quat"]
    assert [list(AGENT)[int(seen[key].mean()) - 100] for key in FORK_KEYS[3:8]] == sources
    assert seen["annotation.human.task_description"] == ["goal 1"]
    assert actions.tolist() == [[PLAYED]]


def test_nvidias_keys_are_rendered_at_512():
    seen, sensors, _ = exchange([*NVIDIA_KEYS, "video.res512_image_side_1", "state.end_effector_position_absolute"])
    assert sensors == Sensors(image_size=(512, 512))
    assert [(seen[key].shape[2], seen[key].mean()) for key in NVIDIA_KEYS[:3]] == [(256, 10), (256, 11), (256, 12)]
    assert_array_equal(seen["video.res512_image_side_1"], np.full((1, 1, 512, 512, 3), 11))
    assert seen["state.end_effector_position_absolute"].mean() == 100 + list(AGENT).index("eef_pos")


def test_nvidias_keys_refuse_another_image_size():
    with pytest.raises(InputError, match="Leave out --image-size"):
        exchange(NVIDIA_KEYS, image_size="225x225")


def test_halving_averages_blocks_of_four():
    image = np.random.default_rng(0).integers(0, 256, (512, 512, 3), dtype=np.uint8)
    transform = load_transform("gr00t", RunConfig(), {"obs_keys": NVIDIA_KEYS[:1]})
    sent = transform.transform({"images": {CAMERAS[0]: {"rgb": image[None]}}})
    assert_array_equal(sent[NVIDIA_KEYS[0]][0, 0], Image.fromarray(image).reduce(2))


def test_other_states_are_looked_up_and_nothing_is_rendered_without_video_keys():
    seen, sensors, _ = exchange(["state.obj_pos", "state.eef_quat"])
    assert sensors == Sensors(cameras=False, state=True)
    assert (seen["state.obj_pos"].tolist(), seen["state.eef_quat"].mean()) == ([[[1.5] * 3]], 107)
    assert exchange([FORK_KEYS[0], "state.obj_pos"])[1] == Sensors(state=True)


@pytest.mark.parametrize(
    ("keys", "flags", "message"),
    [
        (["state.waist"], {}, r"state\.waist.*obj_pos"),
        (["video.ego_view"], {}, r"video\.ego_view.*robot0_eye_in_hand"),
        (FORK_KEYS, {"obs_mode": "state"}, "Leave out --obs-mode"),
        (FORK_KEYS, {"obs_transform": "robotrial:BaseObsTransform"}, r"needs video\.robot0_agentview_left"),
    ],
)
def test_what_cannot_be_observed_is_named(keys, flags, message):
    with pytest.raises(InputError, match=message):
        exchange(keys, **flags)


def test_switches_are_thresholded_and_a_nan_stays():
    vectors = np.zeros((1, 4, 12))
    vectors[0, :, 6] = vectors[0, :, 11] = [0.49, 0.5, -3, np.nan]
    actions = exchange(FORK_KEYS[3:], split_actions(vectors))[2]
    assert_array_equal(actions[:, 0, [6, 11]].T, [[-1, 1, -1, np.nan]] * 2)


def test_an_arm_without_a_base_gets_seven_columns():
    reply = dict(list(split_actions([[VECTOR]]).items())[:3])
    assert exchange(FORK_KEYS[3:], reply, size=7)[2].tolist() == [[PLAYED[:7]]]


@pytest.mark.parametrize(
    ("key", "shape"),
    [("action.waist", (1, 1, 3)), ("action.base_motion", (1, 1, 3)), ("action.base_motion", (1, 2, 4))],
)
def test_actions_that_do_not_fit_are_named(key, shape):
    with pytest.raises(InputError, match=f"returned .*{key} "):
        exchange(FORK_KEYS[3:], split_actions([[VECTOR]]) | {key: np.zeros(shape, np.float32)})


@pytest.mark.parametrize("reply", [{"actions": np.tile(VECTOR, (3, 1, 1))}, split_actions(np.tile(VECTOR, (3, 1, 1)))])
@pytest.mark.parametrize(("name", "keys"), [("gr00t_robocasa365", FORK_KEYS), ("gr00t_nvidia", NVIDIA_KEYS)])
def test_a_websocket_policy_gets_the_same_keys(name, keys, reply):
    seen = {}
    with PolicyServer(Echo(infer=lambda obs: seen.update(obs) or reply), port=0) as server:
        assert act(server.url, KitchenWorld(), obs_transform=name).tolist() == [[PLAYED]] * 3
    for key, value in exchange(keys)[0].items():
        assert_array_equal(seen[key], value, strict=True)
