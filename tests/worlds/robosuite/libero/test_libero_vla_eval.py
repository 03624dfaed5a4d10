"""The real LIBERO, played by vla-eval's own server loop. Without a GPU, rendering every step takes minutes."""

import json
import os
import shlex
import subprocess

import numpy as np
import pyarrow.parquet as pq
import pytest
from support import libero_stand_in
from support.commands import hashes, read_json
from support.environments import OSMESA, TESTS, python_of
from support.vla_eval_servers import packages, serving, stand_in

import robotrial

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("libero")]

MOVES = np.random.default_rng(0).uniform(-1, 1, (4, 7))
POSES = [-0.15, 0.05, 1.1, 2.2, 2.2, 0, 0] + 0.05 * MOVES


def succeed(line):
    variables = {"PYTHONPATH": f"{TESTS}{os.pathsep}{packages()}", **OSMESA}
    command = [python_of("libero"), "-m", *shlex.split(line)]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("switch", "actions"), [("quat_no_antipodal", MOVES), ("absolute_action", POSES)], ids=["oft", "xvla"]
)
def test_the_model_gets_what_the_stock_adapter_gives_and_moves_the_arm_alike(switch, actions):
    params = {"send_wrist_image": True, "send_state": True, switch: True}
    model = stand_in(lambda *_: actions, params, chunk_size=len(actions))
    with serving(model) as url:
        succeed(
            f"robotrial run --task libero_spatial --episode-indices 14 --episode-length-s 0.2 --policy {url} "
            "--stepping stock --videos none --save-lerobot --output-dir out"
        )
    np.save("actions.npy", actions.astype(np.float32))
    succeed(f"support.libero_stand_in actions.npy {shlex.quote(json.dumps(params))} stock.npz")
    stock = np.load("stock.npz")

    (start,) = model.payloads("start")
    assert start["task"] == json.loads(str(stock["task"]))
    observations = model.payloads("observation")
    assert len(observations) == len(actions)
    first, *later = observations
    for step, observation in enumerate(later, start=1):
        assert set(observation) == {"images", "task_description", "states", "controller_states"}
        assert observation["task_description"] == stock["task_description"][step]
        for key in ("states", "controller_states"):
            np.testing.assert_allclose(observation[key], stock[key][step], rtol=0, atol=1e-6, strict=True)
        assert list(observation["images"]) == ["agentview", "wrist"]
        for camera, image in observation["images"].items():
            np.testing.assert_array_equal(image, stock[camera][step], strict=True)

    # The stock adapter's first observation is a few milliseconds older.
    for key in ("states", "controller_states"):
        np.testing.assert_allclose(first[key], stock[f"cached_{key}"], rtol=0, atol=2e-4)
    for camera, image in first["images"].items():
        assert np.abs(image.astype(int) - stock[f"cached_{camera}"]).mean() < 0.1

    states = pq.read_table("out/lerobot_dataset/data")["observation.state"].to_pylist()
    np.testing.assert_array_equal(states[-1], stock["last"].astype(np.float32))


@pytest.mark.timeout(3600)
def test_twenty_episodes_end_as_behind_our_own_server():
    episodes = [*range(0, 160, 10), 1, 2, 3, 4]  # The last four are of tasks that the model cannot do.
    run = (
        f"robotrial run --task libero_object --episode-indices {','.join(map(str, episodes))} --episode-length-s 5.5 "
        """--robosuite-args '{"camera_names": ["agentview"]}' --num-workers 2 --videos none"""
    )

    def predict(observation, context):
        return libero_stand_in.predict(observation, context.step)

    model = stand_in(predict, libero_stand_in.PARAMS, chunk_size=libero_stand_in.CHUNK, max_batch_size=4)
    with serving(model) as url:
        succeed(f"{run} --num-envs 2 --policy {url} --output-dir stock")
    with robotrial.PolicyServer(libero_stand_in.OwnPolicy(), port=0) as server:
        succeed(f"{run} --policy {server.url} --output-dir own")

    outcomes = [record["success"] for record in read_json("stock/eval_episodes.json")]
    assert outcomes == [record["success"] for record in read_json("own/eval_episodes.json")]
    assert set(outcomes) == {True, False}
    assert hashes("stock") == hashes("own")
    assert len(set(hashes("stock").values())) == 20
