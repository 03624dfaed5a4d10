import io
import json
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.image import imread
from numpy.testing import assert_allclose, assert_array_equal
from support.commands import call
from support.datasets import write_dataset
from support.filmed_toy import FILMED
from support.gr00t_server import Gr00tServer, split_actions
from support.policy_servers import stock_server
from support.toy import SEEKER, TOY

import robotrial
from robotrial.config.common import ControlMode
from robotrial.core.episode import Episode
from robotrial.core.policy import SEED, TRIAL_ID, BasePolicy
from robotrial.core.trial import Job
from robotrial.core.world import Sensors, WorldOptions
from robotrial.outputs.diagnostics.pictures import camera_of, colour_range, pictures_in
from robotrial.outputs.diagnostics.plots import plot_inputs
from robotrial.policies.clients import LocalClient
from robotrial.policies.first_call import FirstCallRecorder
from robotrial.policies.gr00t.client import Gr00tClient
from robotrial.runner.config import RunConfig
from robotrial.worlds.blocks.task import BlocksTask

SMALL = "--num-workers 1 --num-envs 3 --videos none --output-dir out"


def first_batch():
    (index,) = Path("out/first_batch_data").glob("*.json")
    with np.load(index.with_suffix(".npz"), allow_pickle=False) as arrays:
        return json.loads(index.read_bytes())["calls"], dict(arrays)


def tapped(client, observation):
    tap = FirstCallRecorder()
    tap.expect([Job(7, Episode(index=3), 1)])
    with closing(tap.wrap(client)) as wrapped:
        wrapped.infer(observation | {TRIAL_ID: np.int64(7), SEED: np.int64(1)})
        archive, index = tap.take_files(None).values()
    assert tap.take_files(None) == {}
    return json.loads(index)["calls"][0], np.load(io.BytesIO(archive), allow_pickle=False)


@pytest.mark.parametrize("batched", [True, False])
def test_the_files_hold_what_the_server_got_and_gave(batched):
    exchanges = []

    def answer(obs):
        exchanges.append((obs, {"actions": np.stack([obs["offset"] * 5] * 2).astype(np.float32)}))
        return exchanges[-1][1]

    with stock_server(answer) as url:
        options = {"num_workers": 1, "num_envs": 3, "num_episodes": 5, "videos": "none", "output_dir": "out"}
        robotrial.run(task=TOY, policy=url, batched=batched, save_first_batch_data=True, **options)
    calls, arrays = first_batch()
    assert [item["batched"] for item in calls] == ([True] if batched else [False] * 3)
    assert sum(len(item["trials"]) for item in calls) == 3
    for item, exchange in zip(calls, exchanges, strict=False):
        assert [trial["episode_index"] for trial in item["trials"]] == np.ravel(exchange[0]["index"]).tolist()
        for listed, message in zip((item["sent"], item["received"]), exchange, strict=True):
            assert listed.keys() == message.keys()
            for key, entry in listed.items():
                value = np.asarray(message[key])
                assert_array_equal(arrays[entry["array"]], value, strict=True)
                assert (entry["shape"], entry["min"], entry["max"]) == (list(value.shape), value.min(), value.max())
    assert not Path("out/diagnostics").exists()


def test_a_gr00t_exchange_is_kept():
    keys = ["state.base_position"]
    position = np.float32([[1, 2, 3]])
    vectors = np.arange(16 * 12.0).reshape(1, 16, 12)
    with Gr00tServer(lambda obs, seed: split_actions(vectors), keys) as server:
        listed, arrays = tapped(Gr00tClient(server.url), {keys[0]: position})
    assert listed["trials"] == [{"trial_id": 7, "episode_index": 3, "policy_seed": 1}]
    assert_array_equal(arrays["call_0/sent/state.base_position"], position, strict=True)
    for key, chunk in split_actions(vectors).items():
        assert_array_equal(arrays[f"call_0/received/{key}"], chunk[0])


def test_odd_values_and_a_policy_that_writes_into_its_input():
    class Scribbler(BasePolicy):
        def infer(self, obs):
            obs["a"]["b"][:] = 0
            return {"actions": [0.0], "timing": None}

    sent = {"a": {"b": np.array([1, np.nan])}, "a/b": ["é\n"], "ragged": [["x"], ["y", "z"]], "empty": np.zeros(0)}
    listed, arrays = tapped(LocalClient(Scribbler()), sent)
    assert_array_equal(arrays["call_0/sent/a/b"], [1, np.nan])
    assert [listed["sent"]["a/b"][key] for key in ("max", "not_finite")] == [1, 1]
    assert (listed["sent"]["a/b_"]["text"], listed["sent"]["ragged"]) == (["é\n"], {"value": [["x"], ["y", "z"]]})
    assert listed["received"]["timing"] == {"value": None}


def test_a_first_call_that_stops_the_run_is_kept_and_drawn():
    ended = call(f"run --task {TOY} --policy support.toy:WrongShape --num-episodes 1 {SMALL} --save-diagnostic-plots")
    assert (ended.status, first_batch()[0][0]["received"]["actions"]["shape"]) == (2, [2, 1, 5])
    assert [path.name for path in Path("out/diagnostics").iterdir()] == ["episode_000000_seed_0_inputs.png"]


def test_a_plot_that_fails_costs_neither_a_result_nor_the_other_plots():
    write_dataset("data", videos=True)
    ended = call(f"run --task {FILMED} --policy {SEEKER} --num-episodes 2 {SMALL} --save-diagnostic-plots")
    assert (ended.status, "out of ink" in ended.err) == (0, True)
    names = sorted(path.stem.removeprefix("episode_00000") for path in Path("out/diagnostics").iterdir())
    assert names == ["0_seed_0_inputs", "0_seed_0_joints", "1_seed_0_inputs"]


def test_a_built_in_policy_is_sent_nothing():
    ended = call(f"run --task {TOY} --policy zero --num-episodes 1 {SMALL} --save-first-batch-data")
    assert ("nothing is sent" in ended.out, Path("out/first_batch_data").exists()) == (True, False)


@given(st.lists(st.integers(1, 2), max_size=2), st.sampled_from([1, 3]), st.booleans(), st.integers(24, 30))
def test_pictures_are_found_in_any_layout(leading, channels, channels_first, width):
    frames = np.random.default_rng(0).random((*leading, 26, width, channels))
    found = pictures_in(np.moveaxis(frames, -1, -3) if channels_first else frames)
    assert_array_equal(np.ravel(found), frames.ravel())
    assert {picture.shape for picture in found} == {(26, width, 3) if channels == 3 else (26, width)}


def test_numbers_are_no_pictures_and_names_lead_to_cameras():
    assert not any(pictures_in(np.zeros(shape)) for shape in [(), (300,), (16, 19), (1, 64, 7), (1024, 3)])
    assert [len(pictures_in(np.zeros(shape))) for shape in [(32, 32), (32, 32, 4), (6, 32, 32)]] == [1, 2, 2]
    ranges = [colour_range(np.array(values)) for values in ([0.2, np.nan], [-0.5, 1], [3, 200], [-2, 2.5])]
    assert ranges == [(0, 1), (-1, 1), (0, 255), (-2, 2.5)]
    keys = ["observation/wrist_image_left", "exterior_image_1_left", "images/left_camera/rgb"]
    cameras = ["left_camera", "gripper_camera", "front_camera"]
    assert [camera_of(key, cameras) for key in keys] == ["gripper_camera", "front_camera", "left_camera"]


def test_the_figure_shows_the_input_to_the_left_of_the_datasets_frame():
    sent = np.zeros((1, 3, 32, 32), np.float32)
    frame = np.full((36, 64, 3), (0, 255, 0), np.uint8)
    sent[:, 0] = 1
    inputs = {"front_rgb": sent, "task": np.array(r"pay $\oops$"), "heat": np.full((32, 32), np.nan)}
    pixels = imread(io.BytesIO(plot_inputs("A", inputs, {"actions": np.eye(3)}, {"front_camera": frame})))[..., :3]
    red, green = (np.nonzero((pixels == colour).all(axis=-1))[1] for colour in ((1, 0, 0), (0, 1, 0)))
    assert min(len(red), len(green)) > 10_000
    assert red.max() < green.min()


@pytest.mark.parametrize("mode", ControlMode.__args__)
def test_commanded_joints_are_the_controllers_targets_in_every_mode(mode):
    task = BlocksTask(RunConfig(dataset_path=write_dataset("data")))
    slot = np.array([0])
    episode = task.source().load(0)
    world = task.make_world(WorldOptions(1, control_mode=mode))
    world.reset(slot, [episode])
    actions = world.hold(slot) + np.random.default_rng(0).uniform(-1.2, 1.2, (10, len(world.action_space.low)))
    states = [world.record()[0]]
    seen = []
    for action in actions:
        world.step(slot, action[None])
        states.append(world.record()[0])
        seen.append(world.observe(slot, Sensors(cameras=False))["agent"])
    joints = task.joints(episode, np.float32(states), actions, mode)
    assert_allclose(joints.commanded, [agent["joint_targets"][0] for agent in seen], atol=1e-6)
    assert_allclose(joints.reached, [agent["joint_pos"][0] for agent in seen], atol=1e-6)
