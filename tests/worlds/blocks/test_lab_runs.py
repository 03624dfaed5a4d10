"""`--scene-preset lab` from a run to its dataset and its captured states, and back."""

import numpy as np
from support.blocks import started
from support.commands import call, read_json

import robotrial
from robotrial.core.policy import SEED
from robotrial.core.world import Sensors
from robotrial.runner.config import RunConfig
from robotrial.worlds.blocks.demo import DemoPolicy
from robotrial.worlds.blocks.task import BlocksTask

QUICK = "--policy zero --obs-mode state --episode-length-s 0.2 --num-workers 1 --videos none"


def run(folder, flags):
    ended = call(f"run {flags} {QUICK} --output-dir {folder}")
    assert ended.status == 0, ended
    (record,) = read_json(f"{folder}/eval_episodes.json")
    return read_json(f"{folder}/summary.json")["protocol"]["world"].get("scene_preset"), record


def first_episode(**options):
    return BlocksTask(RunConfig(**options)).source().load(0)


def test_the_protocol_names_the_preset_and_an_episode_set_keeps_it():
    plain_preset, plain = run("plain", "--problem stack2 --num-episodes 1")
    lab_preset, lab = run("lab", "--problem stack2 --num-episodes 1 --scene-preset Lab")
    assert (plain_preset, lab_preset) == (None, "lab")
    assert plain["episode_sha256"] == lab["episode_sha256"]

    refused = call("compare plain lab")
    assert refused.status != 0
    assert "scene_preset" in refused.err

    assert call("capture lab --output-dir set").status == 0
    assert first_episode(episode_set="set").preset == "lab"
    assert first_episode(episode_set="set", scene_preset="sim2real").preset == "sim2real"


def test_a_dataset_keeps_its_look_and_is_verified_in_its_own_preset():
    vary = "light=1,texture=1"
    robotrial.generate(
        problem="stack2", num_episodes=1, num_workers=1, scene_preset="lab", vary=vary, cameras=False, output_dir="data"
    )
    episode = first_episode(dataset_path="data")
    assert (episode.preset, len(episode.look.textures)) == ("lab", 1)
    assert run("from_data", "--dataset-path data")[0] == "lab"

    overridden = first_episode(dataset_path="data", scene_preset="sim2real")
    assert (overridden.preset, overridden.recorded.preset, overridden.look) == ("sim2real", "lab", episode.look)


def test_the_demos_policy_finds_the_same_cubes_in_the_lab():
    chunks = []
    for preset in ("sim2real", "lab"):
        world, slots = started([first_episode(problem="stack2", scene_preset=preset)])
        observation = world.observe(slots, Sensors(depth=True))
        view = {kind: images[0] for kind, images in observation["images"]["front_camera"].items()}
        agent = {"joint_pos": observation["agent"]["joint_pos"][0]}
        request = {"agent": agent, "images": {"front_camera": view}, "prompt": observation["prompt"][0], SEED: 0}
        chunks.append(DemoPolicy().infer(request)["actions"])
    assert (chunks[0][:, -1] < 0).any()
    np.testing.assert_allclose(*chunks, atol=0.01)


def test_an_unknown_preset_is_refused_with_the_choices():
    ended = call(f"run --problem stack2 --scene-preset labs {QUICK}")
    assert ended.status == 2
    assert "'labs'" in ended.err
    assert "sim2real" in ended.err
