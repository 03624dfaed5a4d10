"""The plots of the state, the depth and the commands' staleness, with faults of a known size."""

import json
import re
from pathlib import Path

import av
import numpy as np
import pytest
from support.blocks import started
from support.commands import call, read_json
from support.datasets import HOME, STATE, write_dataset

from robotrial import BasePolicy, Command, HighLevel, InputError
from robotrial.core.world import Sensors
from robotrial.datasets.depth import DepthVideos
from robotrial.outputs.diagnostics.staleness import Staleness
from robotrial.outputs.diagnostics.state import state_values
from robotrial.worlds.blocks.episodes.dataset import DatasetSource

DEPTH = "observation.depth.camera:front_camera"
GRAY = {"shape": [90, 160, 1], "info": {"video.depth_encoding": "gray12le_mm", "video.depth_scale": 1000}}
PACKED = {"shape": [90, 160, 3], "info": {"video.depth_encoding": "rg8_mm"}}


def add_depth(root, millimetres, feature):
    """Give episode 0 of a v2.1 dataset a lossless depth video of these frames."""
    info = read_json(root / "meta/info.json")
    info["features"][DEPTH] = {"dtype": "video", **feature}
    (root / "meta/info.json").write_text(json.dumps(info))

    path = root / f"videos/chunk-000/{DEPTH}/episode_000000.mp4"
    path.parent.mkdir(parents=True)
    is_gray = feature["shape"][-1] == 1
    with av.open(path, "w", format="nut") as container:
        stream = container.add_stream("ffv1", rate=25)
        stream.height, stream.width = millimetres[0].shape
        stream.pix_fmt = "gray12le" if is_gray else "bgr0"
        for depth in millimetres:
            if is_gray:
                frame = av.VideoFrame.from_ndarray(depth.astype(np.uint16), format="gray12le")
            else:
                packed = np.dstack([depth % 256, depth // 256, 0 * depth]).astype(np.uint8)
                frame = av.VideoFrame.from_ndarray(packed, format="rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


@pytest.mark.parametrize("feature", [GRAY, PACKED])
def test_both_of_toyblocks_encodings_give_metres(feature):
    root = write_dataset("data", 1, "v2.1")
    millimetres = np.random.default_rng(0).integers(0, 4096, (3, 90, 160))
    add_depth(root, millimetres, feature)
    videos = DepthVideos.of(root)
    depth = videos.depth("front_camera", videos.clips(0)["front_camera"], row=2)
    np.testing.assert_allclose(depth, millimetres[2] / 1000, atol=1e-6)


def test_a_picture_of_the_depth_is_never_taken_for_metres():
    root = write_dataset("data", 1, "v2.1")
    add_depth(root, np.ones((1, 90, 160), dtype=int), {"shape": [90, 160, 3]})
    videos = DepthVideos.of(root)
    with pytest.raises(InputError, match="no distances"):
        videos.depth("front_camera", videos.clips(0)["front_camera"], row=0)


def band(low, high, size):
    return {"q01": [low] * size, "q99": [high] * size}


def test_each_part_of_a_state_is_held_against_its_own_band():
    statistics = {STATE + "joint_position": band(-1, 1, 7), STATE + "joint_velocity": band(-0.1, 0.1, 7)}
    statistics |= {STATE + "ee_position": band(0, 0.5, 6), STATE + "gripper_position": band(0, 0.1, 1)}
    state = np.array([[0, 2, 0, 0, 0, 0, 1, 0.5, 0, 0, 0, 0, 0, 0.1, 0.2, np.nan, 0.5, 0.7, 1]], dtype=np.float32)
    values = state_values({"agent_pos": state, "task_name": np.array("pick")}, statistics)
    assert [value.label for value in values if value.is_outside] == ["arm[1]", "arm velocity[0]", "hand[1]"]
    assert [value.label for value in values if value.band is None] == ["gripper", "mode"]

    assert state_values({"agent_pos": state}, {}) == []
    (_, second) = state_values({"observation.state": np.array([0, 3])}, {"observation.state": band(0, 1, 2)})
    assert (second.label, second.is_outside) == ("observation.state[1]", True)


def test_the_picture_is_held_against_the_one_that_the_command_was_given_from():
    record = {"hl_arrivals": [[0, 0], [2, 4]], "step_dt_s": 0.04, "chunk_lengths": [[2, 3]]}
    record |= {"sim_env_idx": 0, "episode_index": 0, "policy_seed": 0}
    pictures = [np.full((2, 2, 3), 200 - 10 * step, dtype=np.uint8) for step in range(6)]
    staleness = Staleness.of(record, {"hl_update_interval_ms": 80, "estimated_hl_inference_time_ms": 50}, pictures)
    assert staleness.mean_abs_diff == [0, 10, 20, 30, 20, 30]
    assert staleness.selected_age_ms == [0, 40, 80, 120, 80, 120]


class Pointing(HighLevel):
    def command(self, world, turn):
        return [Command("pick", (300, 200))] * len(turn.slots)


class Turning(BasePolicy):
    """A ManiFlow checkpoint that reads depth, and whose training data never had joint 4 as bent as it is at home."""

    @property
    def metadata(self):
        bands = {"q01": np.subtract(HOME, [1, 1, 1, -0.1, 1, 1, 1]).tolist(), "q99": np.add(HOME, 1).tolist()}
        keys = ["agent_pos", "front_rgb", "front_depth"]
        return {"obs_keys": keys, "state_dim": 8, "state_norm": {STATE + "joint_position": bands}}

    def infer(self, obs):
        return {"actions": np.tile([1, *HOME[1:], 1], (2, len(obs["agent_pos"]), 1))}


def test_a_run_finds_a_state_out_of_range_a_depth_that_is_off_and_the_commands_age():
    root = write_dataset("data", 1, "v2.1")
    world, slots = started([DatasetSource(root).load(0)])
    seen = world.observe(slots, Sensors(depth=True, image_size=(160, 90)))["images"]["front_camera"]["depth"]
    add_depth(root, np.rint(1000 * np.nan_to_num(seen[..., 0], posinf=0).clip(max=4) + 20), GRAY)

    levels = f"--policy {__name__}:Turning --high-level {__name__}:Pointing"
    inputs = "--obs-transform maniflow --image-size 160x90"
    timing = "--episode-length-s 0.4 --hl-update-interval-ms 160 --estimated-hl-inference-time-ms 50"
    files = "--num-workers 1 --videos none --no-save-lerobot --save-diagnostic-plots --output-dir out"
    ended = call(f"run --dataset-path data {levels} {inputs} {timing} {files}")
    assert ended.status == 0, ended.err

    assert "training data in: arm[3]." in ended.err
    difference_mm = re.search(r"front_depth differs from the dataset's by ([\d.]+) mm", ended.err)[1]
    assert float(difference_mm) == pytest.approx(20, abs=0.5)

    staleness = read_json("out/hl_conditioning_staleness.json")
    assert staleness["hl_commit_sim_time_ms"] == [0, 160]
    assert staleness["inference_age_ms"] == [0, 80, 160, 80, 160]
    assert 0 == staleness["mean_abs_diff"][0] < staleness["mean_abs_diff"][2] < staleness["mean_abs_diff"][5]

    (record,) = read_json("out/eval_episodes.json")
    assert (record["hl_calls"], record["hl_queries"]) == (1, 3)
    for name in (record["policy_input_state"], record["policy_input_front"], "hl_conditioning_staleness.png"):
        assert Path("out", name).read_bytes().startswith(b"\x89PNG")
