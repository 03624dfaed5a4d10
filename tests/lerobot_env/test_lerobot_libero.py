"""A checkpoint that is served from lerobot's environment plays the real LIBERO, and sees what lerobot would show it."""

import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
from lerobot.envs.utils import preprocess_observation
from lerobot.processor.env_processor import LiberoProcessorStep
from lerobot_loop import run_actions
from scipy.spatial.transform import Rotation
from support.commands import ROBOTRIAL
from support.environments import OSMESA, python_of
from tiny_checkpoints import save_checkpoint

from robotrial.policies.lerobot import load
from robotrial.worlds.robosuite.features import libero_features

CAMERAS = {"agentview": "image", "robot0_eye_in_hand": "image2"}
INPUTS = {
    "observation.images.image": (3, 64, 64),
    "observation.images.wrist_image": (3, 64, 64),
    "observation.state": (8,),
}


def test_the_features_are_those_of_lerobots_processor():
    random = np.random.default_rng(0)
    quaternions = Rotation.random(20, random).as_quat()
    agent = {"eef_pos": random.random((20, 3)), "eef_quat": quaternions, "gripper_qpos": random.random((20, 2))}
    renders = {name: random.integers(256, size=(20, 6, 8, 3), dtype=np.uint8) for name in CAMERAS}

    hand = {"pos": agent["eef_pos"], "quat": quaternions}
    raw = {
        "pixels": {CAMERAS[name]: render for name, render in renders.items()},
        "robot_state": {"eef": hand, "gripper": {"qpos": agent["gripper_qpos"]}},
    }
    expected = LiberoProcessorStep().observation(preprocess_observation(raw))

    upright = {name: {"rgb": render[:, ::-1]} for name, render in renders.items()}
    features = libero_features({"agent": agent, "images": upright})
    assert set(features) == set(expected)
    for name, feature in features.items():
        values = feature.values.transpose(0, 3, 1, 2) / 255 if feature.is_image else feature.values
        np.testing.assert_allclose(values, expected[name], atol=1e-5)


def test_a_served_checkpoint_plays_libero():
    folder = save_checkpoint(Path("checkpoint"), "act", INPUTS, action_size=7, low=-1.0, high=1.0)
    serve = f"{ROBOTRIAL} serve lerobot:{folder} --port {{port}}"
    flags = "--task libero_spatial --num-episodes 1 --episode-length-s 0.5 --videos none --save-first-batch-data"
    command = [python_of("libero"), "-m", "robotrial", "run", *shlex.split(flags), "--output-dir", "out"]
    variables = os.environ | OSMESA
    done = subprocess.run([*command, "--serve", serve], env=variables, capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stderr
    assert "observation.images.image = the camera agentview, mirrored, 64x64" in done.stderr
    assert "observation.images.wrist_image = the camera robot0_eye_in_hand, mirrored, 64x64" in done.stderr

    (first_call,) = Path("out").rglob("first_batch_data/*.npz")
    saved = np.load(first_call)
    request = {name: saved[f"call_0/sent/{name}"] for name in (*INPUTS, "__seed__")}
    chunk = load(str(folder)).infer(request)["actions"][:, 0]
    (played,) = run_actions("out")
    np.testing.assert_allclose(played[: len(chunk)], chunk, atol=1e-6)
