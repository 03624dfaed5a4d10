"""Matching a checkpoint's inputs with a world's features, which needs no lerobot."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotrial import InputError, RunConfig
from robotrial.core.features import Feature
from robotrial.core.prompt_code import encode_prompts
from robotrial.core.world import ActionSpace
from robotrial.policies.lerobot.mapping import Input, match
from robotrial.policies.lerobot.transform import LeRobotTransform
from robotrial.runner.plan import make_plan
from robotrial.worlds.robosuite.task import RobosuiteTask

IMAGES = "observation.images."
STATE = "observation.state"
SCENE = "observation.environment_state"
ARM = ActionSpace(-np.ones(8), np.ones(8), "7 joints and the gripper")


def camera(name, side=8, **further):
    return Input(IMAGES + name, [3, side, side], is_image=True, **further)


def cameras(*names):
    return {IMAGES + name: Feature(np.zeros((1, 8, 8, 3), np.uint8), f"the camera {name}") for name in names}


def matched(inputs, features, *flags):
    sources = match(inputs, features, {}, flags)
    return ["+".join(names).replace(IMAGES, "") for names in sources.values()]


@pytest.mark.parametrize(
    ("wanted", "offered", "expected"),
    [
        (["left", "right"], ["right", "left"], ["left", "right"]),
        (["wrist", "top"], ["front_camera", "gripper_camera"], ["gripper_camera", "front_camera"]),
        (["top"], ["front_camera", "gripper_camera"], ["front_camera"]),
        (["laptop"], ["corner"], ["corner"]),
        (["front_camera"], ["camera:front_camera", "camera:side"], ["camera:front_camera"]),
    ],
)
def test_cameras_are_matched_by_name_or_by_where_they_are(wanted, offered, expected):
    assert matched(list(map(camera, wanted)), cameras(*offered)) == expected


@pytest.mark.parametrize(
    ("wanted", "offered"),
    [(["camera1", "camera2"], ["front", "wrist"]), (["top"], ["front", "side"]), (["wrist"], ["front"])],
)
def test_a_doubt_stops_with_a_flag_that_settles_it(wanted, offered):
    inputs = list(map(camera, wanted))
    with pytest.raises(InputError, match="not clear") as refusal:
        matched(inputs, cameras(*offered))
    flag = re.search(r"--feature-map (\S+)", str(refusal.value))[1]
    assert matched(inputs, cameras(*offered), *flag.split(",")) == offered[: len(wanted)]


@given(st.data())
def test_no_order_of_the_cameras_changes_the_match(data):
    names = st.lists(st.sampled_from(["front", "top", "wrist", "hand", "a", "b"]), min_size=1, max_size=3, unique=True)
    wanted = data.draw(names)
    offered = data.draw(names)

    def outcome(wanted, offered):
        try:
            return dict(zip(wanted, matched(list(map(camera, wanted)), cameras(*offered)), strict=True))
        except InputError:
            return {}

    pairs = outcome(wanted, offered)
    assert pairs == outcome(data.draw(st.permutations(wanted)), data.draw(st.permutations(offered)))
    assert len(set(pairs.values())) == len(pairs)


def test_a_renamed_camera_is_found_by_its_name_in_the_dataset_and_an_empty_one_stays_empty():
    inputs = [camera("camera1", dataset_name=IMAGES + "b"), camera("camera2", is_optional=True)]
    assert matched(inputs, cameras("a", "b")) == ["b", ""]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["top"], "Write INPUT=SOURCE"),
        (["tip=front"], "input of the checkpoint"),
        (["top=frnot"], "feature of the world"),
        (["top=front", "TOP=none"], "twice"),
        (["top=state"], "Name what has its shape"),
    ],
)
def test_a_bad_flag_is_refused(flags, cause):
    features = cameras("front") | {STATE: Feature(np.zeros((1, 2)), "the state")}
    with pytest.raises(InputError, match=cause):
        matched([camera("top")], features, *flags)


def blocks_transform(inputs, action=None, **options):
    config = RunConfig(problem="stack2", policy="zero", num_episodes=1, **options)
    action = action or Input("action", [8])
    metadata = {"lerobot_inputs": [vars(described) for described in inputs], "lerobot_action": vars(action)}
    transform = LeRobotTransform(config, metadata)
    transform.bind_world(make_plan(config).task, ARM)
    return transform


def blocks_observation(num_blocks=2):
    poses = np.full((1, 12, 7), np.nan)
    poses[0, :num_blocks] = 0.5
    return {
        "agent": {"joint_pos": np.arange(8.0)[None], "joint_vel": -np.ones((1, 7))},
        "images": {"front_camera": {"rgb": np.full((1, 16, 24, 3), 200, np.uint8)}},
        "objects": {"pose": poses},
        "prompt": ["Stack red on blue."],
    }


def test_a_request_has_the_shapes_of_training_and_the_run_says_what_it_is_made_of():
    transform = blocks_transform([camera("top"), Input(STATE, [15])], feature_map=["state=joint_pos+joint_vel"])
    request = transform.transform(blocks_observation())

    np.testing.assert_array_equal(request[IMAGES + "top"], np.full((1, 8, 8, 3), 200, np.uint8), strict=True)
    assert request[STATE].tolist() == [[*range(8), *[-1] * 7]]
    assert request["task"] == ["Stack red on blue."]
    assert transform.run_notes == [
        "The checkpoint's inputs: observation.images.top = the camera front_camera, resized from 24x16 to 8x8; "
        "observation.state = agent.joint_pos + agent.joint_vel."
    ]


def test_a_picture_is_not_squashed_for_a_model_that_resizes_it():
    request = blocks_transform([camera("top", takes_any_size=True)]).transform(blocks_observation())
    assert request[IMAGES + "top"].shape == (1, 16, 24, 3)


def test_the_width_of_the_environments_state_tells_poses_from_the_prompts_code():
    observation = blocks_observation()
    poses = blocks_transform([Input(SCENE, [21])]).transform(observation)[SCENE]
    assert poses.tolist() == [[0.5] * 14 + [0] * 7]
    code = blocks_transform([Input(SCENE, [64])]).transform(observation)[SCENE]
    np.testing.assert_array_equal(code, encode_prompts(observation["prompt"]))

    with pytest.raises(InputError, match="not clear"):
        blocks_transform([Input(SCENE, [16])]).transform(observation)
    with pytest.raises(InputError, match="has room for 14 values"):
        blocks_transform([Input(SCENE, [14])]).transform(blocks_observation(num_blocks=3))


def test_a_checkpoint_of_another_robot_is_refused_or_noted():
    with pytest.raises(InputError, match="have 7 values, and this world takes 8"):
        blocks_transform([], Input("action", [7]))

    in_degrees = {"low": [90.0] * 8, "high": [120.0] * 8}
    transform = blocks_transform([Input(STATE, [8], **in_degrees)], Input("action", [8], **in_degrees))
    transform.transform(blocks_observation())
    _, on_actions, on_state = transform.run_notes
    assert "another kind of action" in on_actions
    assert "other units" in on_state


def test_bounds_that_are_made_up_for_the_policy_random_say_nothing_of_a_checkpoint():
    action = Input("action", [8], low=[90.0] * 8, high=[120.0] * 8)
    transform = LeRobotTransform(RunConfig(), {"lerobot_inputs": [], "lerobot_action": vars(action)})
    transform.bind_world(None, ActionSpace(ARM.low, ARM.high, is_bounded=np.zeros(8, dtype=bool)))
    assert transform.run_notes == []


@pytest.mark.parametrize("arguments", ["{}", '{"robots": "PandaOmron"}', '{"robots": ["PandaMobile"]}'])
def test_a_kitchen_action_has_the_base_first_in_lerobot(arguments):
    task = RobosuiteTask(RunConfig(task="OpenDrawer", robosuite_args=arguments))
    base, mode, hand, gripper = [0.1, 0.2, 0.3, 0.4], [0.4], [0.5, 0.6, 0.7, 0.8, 0.9, 1.0], [0.6]
    played = task.from_lerobot_actions(np.array([[base + mode + hand + gripper]]))
    assert played.tolist() == [[[*hand, 1, *base, -1]]]


@pytest.mark.parametrize("arguments", ['{"robots": ["Panda", "Panda"]}', '{"robots": "Baxter"}'])
def test_the_twelve_columns_of_two_arms_are_not_taken_for_a_kitchen_action(arguments):
    task = RobosuiteTask(RunConfig(task="TwoArmPegInHole", robosuite_args=arguments))
    actions = np.linspace(-1, 1, 12).reshape(1, 1, 12)
    np.testing.assert_array_equal(task.from_lerobot_actions(actions), actions)
