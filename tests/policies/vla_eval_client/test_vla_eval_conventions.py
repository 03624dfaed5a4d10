"""What each stock server declares, and what it is then given. No simulator is needed."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.toy import Toy
from support.vla_eval_servers import spec, stock

from robotrial.core.world import ActionSpace
from robotrial.helpers.errors import InputError
from robotrial.policies.transforms import load_transform
from robotrial.policies.vla_eval.adapters import LiberoAdapter
from robotrial.policies.vla_eval.hello import KEY, Hello
from robotrial.policies.vla_eval.parameters import protocol_notes
from robotrial.runner.config import RunConfig

pytestmark = pytest.mark.xdist_group("vla-eval")

RNG = np.random.default_rng(0)
KITCHEN_CAMERAS = ("robot0_agentview_left", "robot0_agentview_right", "robot0_eye_in_hand")
SIZES = {"eef_pos": 3, "eef_quat": 4, "gripper_qpos": 2, "joint_pos": 7}
KITCHEN_SIZES = SIZES | {"base_to_eef_pos": 3, "base_to_eef_quat": 4, "base_pos": 3, "base_quat": 4}
X_VLA = {"output_action_dim": 7, "_euler_offset": None, "use_predicted_proprio": True}
STOCK_SERVERS = {
    "openvla": ("openvla:OpenVLAModelServer", {}),
    "oft": ("oft:OFTModelServer", {"num_images_in_input": 2, "use_proprio": True}),
    "pi0": ("pi0:Pi0ModelServer", {"wrist_image_key": "wrist", "state_key": "state"}),
    "cogact": ("cogact:CogACTModelServer", {}),
    "db_cogact": ("dexbotic.cogact:CogACTModelServer", {"camera_keys": None}),
    "groot": ("groot:GR00TModelServer", {"invert_gripper": True, "_extra_obs_params": {}}),
    "groot_01": ("groot:GR00TModelServer", {"invert_gripper": False, "_extra_obs_params": {}}),
    "groot_365": ("robocasa365_groot:RoboCasa365GR00TModelServer", {}),
    "xvla": ("xvla:XVLAModelServer", X_VLA | {"benchmark_profile": "libero", "_image_keys": ("agentview", "wrist")}),
    "xvla_calvin": ("xvla:XVLAModelServer", X_VLA | {"benchmark_profile": "calvin", "_image_keys": ("rgb_static",)}),
    "xvla_simpler": ("xvla:XVLAModelServer", X_VLA | {"benchmark_profile": "simpler", "_image_keys": ("primary",)}),
    "mme": ("mme_vla:MmeVlaModelServer", {"wrist_image_key": "", "state_key": "", "use_history": True}),
    "molmobot": ("molmobot:MolmoBotModelServer", {}),
    "robodojo": ("robodojo_pi05:RoboDojoPi05ModelServer", {}),
}
"""Each class, with the attributes that its constructor would set before it loads the model."""


class Libero(Toy):
    control_hz = 20

    def protocol(self):
        return {"libero": {"idle_steps": 10}}


def hello(params=None, actions=None, observations=None):
    return {
        "observation_params": params or {},
        "action_spec": {name: part.to_dict() for name, part in (actions or {}).items()},
        "observation_spec": {name: part.to_dict() for name, part in (observations or {}).items()},
    }


def stock_hello(name):
    path, attributes = STOCK_SERVERS[name]
    module, _, class_name = path.partition(":")
    server = object.__new__(getattr(stock(f"model_servers.{module}"), class_name))
    vars(server).update(attributes)
    return hello(server.get_observation_params(), server.get_action_spec(), server.get_observation_spec())


def pixels():
    return RNG.integers(0, 256, (1, 4, 6, 3), dtype=np.uint8)


def observation(cameras=("agentview", "robot0_eye_in_hand"), sizes=SIZES):
    agent = {name: RNG.normal(size=(1, size)).astype(np.float32) for name, size in sizes.items()}
    return {"agent": agent, "images": {name: {"rgb": pixels()} for name in cameras}, "prompt": ["go"]}


def bound(declared, task_class=Libero, width=7, description="", name="vla_eval"):
    transform = load_transform(name, RunConfig(), {KEY: declared})
    transform.bind_world(task_class(RunConfig()), ActionSpace(-np.ones(width), np.ones(width), description))
    return transform


def raw_observation(obs):
    """The first row of an observation as robosuite gives it, with the images upside down."""
    raw = {f"robot0_{name}": values[0].astype(float) for name, values in obs["agent"].items()}
    return raw | {f"{name}_image": camera["rgb"][0, ::-1] for name, camera in obs["images"].items()}


def assert_same_images(request, expected):
    assert list(request["images"]) == list(expected["images"])
    for name, image in expected["images"].items():
        np.testing.assert_array_equal(request["images"][name][0], image)


@pytest.mark.parametrize("server", ["openvla", "oft", "pi0", "cogact", "db_cogact", "groot", "xvla"])
@given(quaternion=st.tuples(*[st.floats(-1, 1)] * 4).filter(lambda q: min(np.abs(q[2:])) > 0.05))
def test_a_stock_server_gets_what_the_stock_libero_adapter_sends(server, quaternion):
    declared = stock_hello(server)
    obs = observation()
    obs["agent"]["eef_quat"] = np.array([quaternion]) / np.linalg.norm(quaternion)
    site = Rotation.from_quat(quaternion) * Rotation.from_euler("z", 1)
    obs["agent"]["controller_pose"] = np.array([[1, 2, 3, *site.as_rotvec()]])
    request = bound(declared).transform(obs)

    benchmark_class = stock("benchmarks.libero.benchmark").LIBEROBenchmark
    known = (*LiberoAdapter.applied, *LiberoAdapter.stock_parameters)
    benchmark = benchmark_class(**{key: value for key, value in declared["observation_params"].items() if key in known})
    controller = SimpleNamespace(ee_pos=[1, 2, 3], ee_ori_mat=site.as_matrix())
    benchmark._env = SimpleNamespace(robots=[SimpleNamespace(controller=controller)])
    expected = benchmark.make_obs(raw_observation(obs), {"name": "go"})

    assert set(request) == set(expected)
    assert request["task_description"] == ["go"]
    assert_same_images(request, expected)
    for key in {"states", "controller_states"} & set(expected):
        np.testing.assert_allclose(request[key][0], expected[key], atol=1e-5, strict=True)


def test_liberos_gripper_opens_below_zero_and_else_closes():
    transform = bound(stock_hello("pi0"))
    transform.transform(observation())
    actions = np.tile(np.array([-0.01, 0, 0.3, 4])[:, None, None], (1, 1, 7))
    played = transform.action_postprocess(actions)
    assert played[:, 0, -1].tolist() == [-1, 1, 1, 1]
    np.testing.assert_array_equal(played[..., :-1], actions[..., :-1])


@pytest.mark.parametrize(
    ("server", "message"),
    [
        ("groot_01", "gripper as continuous_01.* invert_gripper"),
        ("groot_365", "gripper as binary_close_01"),
        ("xvla_calvin", "cameras rgb_static"),
        ("xvla_simpler", "control_mode="),
        ("mme", "send_video_history=true"),
        ("molmobot", "state as joint_positions"),
        ("robodojo", "absolute_joint_positions_with_grippers"),
    ],
)
def test_a_stock_server_for_another_robot_is_refused_on_libero(server, message):
    with pytest.raises(InputError, match=message):
        bound(stock_hello(server)).transform(observation())


@pytest.mark.parametrize(
    ("params", "actions", "message"),
    [
        ({}, {"position": "POSITION_ABSOLUTE"}, "add absolute_action"),
        ({"absolute_action": True}, {"rotation": "ROTATION_EULER"}, "rotation as euler_xyz"),
        ({}, {"gripper": "GRIPPER_CLOSE_NEG"}, "binary_close_negative"),
        ({"camera_size": "big"}, {}, "camera_size"),
    ],
)
def test_actions_that_libero_would_misread_are_refused(params, actions, message):
    with pytest.raises(InputError, match=message):
        bound(hello(params, spec(**actions))).transform(observation())


def test_robocasa_gives_what_its_stock_adapter_sends_and_holds_the_base_still():
    obs = observation(KITCHEN_CAMERAS, KITCHEN_SIZES)
    transform = bound(stock_hello("pi0"), Toy, 12)
    request = transform.transform(obs)
    benchmark = stock("benchmarks.robocasa.benchmark").RoboCasaBenchmark(send_state=True)
    expected = benchmark.make_obs(raw_observation(obs), {})

    assert_same_images(request, expected)
    np.testing.assert_array_equal(request["states"][0], expected["states"], strict=True)
    assert transform.action_postprocess(np.full((1, 1, 7), 0.3)).tolist() == [[[0.3] * 7 + [0] * 5]]
    with pytest.raises(InputError, match="vla_eval_robocasa365"):
        transform.action_postprocess(np.zeros((1, 1, 12)))
    with pytest.raises(InputError, match="absolute_action=true"):
        bound(stock_hello("xvla"), Toy, 12).transform(obs)


@pytest.mark.parametrize(("server", "name"), [("groot_365", "vla_eval"), ("cogact", "vla_eval_robocasa365")])
def test_robocasa365_has_the_stock_keys_and_switches(server, name):
    benchmark = stock("benchmarks.robocasa365.benchmark")
    transform = bound(stock_hello(server), Toy, 12, name=name)
    request = transform.transform(observation(KITCHEN_CAMERAS, KITCHEN_SIZES))
    assert (tuple(request["images"]), tuple(request["state"])) == (benchmark.VIDEO_KEYS, benchmark.STATE_KEYS)

    played = benchmark.decode_action({"actions": transform.action_postprocess(np.full((1, 1, 12), 0.4))[0, 0]})
    switched = [key for key, values in played.items() if (values == -1).all()]
    assert switched == ["action.gripper_close", "action.control_mode"]


def test_another_world_gives_its_scene_then_its_wrist_and_its_joints():
    obs = observation(("gripper_camera", "front_camera", "side_camera"), {"joint_pos": 8, "joint_vel": 8})
    request = bound(stock_hello("pi0"), Toy, 8, "7 absolute joint targets").transform(obs)
    assert list(request["images"]) == ["front_camera", "gripper_camera"]
    np.testing.assert_array_equal(request["images"]["front_camera"], obs["images"]["front_camera"]["rgb"])
    np.testing.assert_array_equal(request["states"], obs["agent"]["joint_pos"])

    poses = spec(position="POSITION_DELTA", rotation="ROTATION_QUAT", gripper="GRIPPER_CLOSE_POS")
    with pytest.raises(InputError, match="takes 7 absolute joint targets"):
        bound(hello(actions=poses), Toy, 8, "7 absolute joint targets").transform(obs)


def test_an_environments_own_pixels_are_its_camera_and_the_rest_its_state():
    obs = {"observation": {"pixels": pixels(), "agent_pos": np.array([[1.0, 2.0]]), "phase": np.array([3])}}
    request = bound(hello({"send_state": True}), Toy, 2).transform(obs)
    assert (list(request["images"]), request["state"].tolist()) == (["pixels"], [[1, 2, 3]])
    with pytest.raises(InputError, match="wrist camera"):
        bound(stock_hello("pi0"), Toy, 2).transform(obs)
    with pytest.raises(InputError, match="would get: none"):
        bound(stock_hello("cogact"), Toy, 2).transform({"observation": np.zeros((1, 4))})


@pytest.mark.parametrize(
    ("params", "options", "words"),
    [
        ({"env_seed": 0}, {}, "not applied. The run places each episode's fixtures by the number of its start state"),
        ({"max_steps": 300}, {}, "not applied. The run's trials last at most 220 steps. To follow the server, run"),
        ({"max_steps": 300}, {"episode_length_s": 15}, "agrees with the run"),
        ({"max_steps": 300}, {"episode_length_s": 15.01}, "last at most 301 steps"),
        ({"max_episode_steps": 300}, {}, "as in vla-eval on this benchmark. The run's trials last at most 220 steps"),
        ({"success_mode": "accumulate"}, {}, "agrees with the run"),
        ({"success_mode": "early_stop"}, {"episode_end": "horizon"}, "--episode-end goal"),
        ({"success_mode": ["odd"]}, {}, "No flag follows it"),
        ({"num_steps_wait": 15}, {}, "settle for 10 steps"),
        ({"deterministic_episodes": False}, {}, "deterministic_episodes=false, which is not applied"),
    ],
)
def test_a_parameter_of_the_protocol_is_reported(params, options, words):
    config = RunConfig(**{"episode_length_s": 11} | options)
    declared = Hello(observation_params=params | {"send_state": True})
    (note,) = protocol_notes(declared, config, Libero(config), LiberoAdapter(declared, config, 7))
    assert words in note
