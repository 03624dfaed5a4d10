"""Verification and `--replay` on what `robotrial generate` writes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.blocks import play, started
from support.commands import call, read_json
from support.datasets import STATE

import robotrial
from robotrial.helpers.video import encode
from robotrial.worlds.blocks.cameras.renderer import Renderer
from robotrial.worlds.blocks.episodes.dataset import DatasetSource
from robotrial.worlds.blocks.recordings.replay import ReplayActor


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    root = tmp_path_factory.mktemp("generated") / "data"
    robotrial.generate(problem="mix", num_episodes=3, num_workers=1, cameras=False, output_dir=root)
    return root


def test_replay_is_exact_with_mixed_sizes_and_lengths(generated):
    source = DatasetSource(generated)
    episodes = [source.load(index) for index in source.indices]
    assert len({episode.edge for episode in episodes}) == len({episode.expert_seconds for episode in episodes}) == 3
    ended = call(f"run --dataset-path {generated} --replay --num-workers 1 --num-envs 2 --videos none --output-dir out")
    assert (ended.status, "0 of 3. Exact: 3" in ended.out) == (0, True)
    summary = read_json("out/summary.json")
    assert (summary["n_success"], set(summary["replay"]["largest"].values())) == (3, {0})
    for record in read_json("out/eval_episodes.json"):
        assert record["episode_len"] == record["replay_num_actions"] == record["replay_num_frames"] - 1
        assert record["replay_num_frames"] == record["expert_episode_length"]
        assert record["replay_first_divergence_step"] is None
    report = read_json("out/scene_verification.json")
    assert (report["num_episodes"], report["episodes"]) == (3, [])


def test_a_gripper_that_never_closes_diverges_when_the_block_is_lifted(generated, edit_column):
    closes = DatasetSource(generated, replay=True).load(0).motion.actions[:, 7].argmin()
    shutil.copytree(generated, "data")
    edit_column("data", "action.gripper_position", lambda cells: np.zeros_like(cells).tolist())
    record = play([DatasetSource(Path("data"), replay=True).load(0)], ReplayActor(), collision="off")[0].record
    assert not record["success"]
    assert closes < record["replay_first_divergence_step"] < closes + 50


@pytest.mark.parametrize(("column", "change"), [("table_height_delta", 0.01), ("cube_scale", -0.005)])
def test_a_wrong_table_or_cube_size_is_caught(generated, edit_column, column, change):
    shutil.copytree(generated, "data")
    edit_column("data", STATE + column, lambda cells: np.add(cells, change).tolist())
    assert robotrial.verify("data")["num_failed_episodes"] == 3


@pytest.mark.parametrize("row", [45, 60, 75])
def test_a_scene_in_the_middle_of_a_demonstration_passes(generated, edit_column, row):
    shutil.copytree(generated, "data")
    edit_column(
        "data", "action.high_level_action", lambda cells: ["push" if i == row else "" for i in range(len(cells))]
    )
    report = robotrial.verify("data", num_episodes=1, init_after_hl_action="push")
    assert (report["sim_context"]["init_frame_index"], report["episodes"]) == (row + 1, [])


@pytest.mark.parametrize(("turn", "status"), [(np.array, 0), (np.fliplr, 1)])
def test_a_mirrored_video_is_caught(generated, turn, status):
    """Only the first frame of one episode is drawn, as a whole video takes a minute on the CPU."""
    shutil.copytree(generated, "data")
    episode = DatasetSource(generated).load(0)
    key = "observation.images.camera:front_camera"
    frame = Renderer((320, 180)).draw([episode], started([episode])[0].record())["front_camera"]["rgb"][0]
    video = Path(f"data/videos/{key}/chunk-000/file-000.mp4")
    video.parent.mkdir(parents=True)
    video.write_bytes(encode([turn(frame).copy()], 25))
    info = read_json("data/meta/info.json")
    (listed,) = Path("data").glob("meta/episodes/*/*.parquet")
    info["features"][key] = {"dtype": "video", "shape": frame.shape}
    Path("data/meta/info.json").write_text(json.dumps(info))
    span = {"chunk_index": 0, "file_index": 0, "from_timestamp": 0, "to_timestamp": 1}
    rows = [row | {f"videos/{key}/{name}": span[name] for name in span} for row in pq.read_table(listed).to_pylist()]
    pq.write_table(pa.Table.from_pylist(rows), listed)
    ended = call("verify --dataset-path data --num-episodes 1")
    assert (ended.status, "front_camera is mirrored" in ended.out, "Warning" in ended.out) == (status, status, False)
