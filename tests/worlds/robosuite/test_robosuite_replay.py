"""Sets that robotrial collects, in the real RoboCasa with placeholder assets."""

import csv
import json

import av
import numpy as np
import pyarrow.parquet as pq
import pytest
from support.commands import hashes, read_json
from support.robocasa_runs import KITCHENS, TASK, python, records, succeed, words

pytestmark = pytest.mark.xdist_group("robosuite")

SHORT = "--policy-seed 12345 --seed-stride 1000 --episode-length-s 9.6 --videos none"
STAGES = ["grasped", "lifted", "in_cab"]


def zeromq():
    return f"--serve '{python()} -m support.robocasa_policy {{port}}' --policy gr00t://127.0.0.1:{{port}}"


@pytest.fixture(scope="module")
def collected(assets, tmp_path_factory):
    """The policy loses its way early in episode 1, and succeeds in episode 40."""
    folder = tmp_path_factory.mktemp("collected")
    objects = "--objects donut/placeholder_0,jar,measuring_cup/placeholder_0 --per-object 20 --episode-indices 1,40"
    options = f"{TASK} {KITCHENS} {objects} {SHORT} {zeromq()} --seed 42 --num-workers 1"
    return folder, succeed(f"robotrial collect {options} --output-dir {folder}", assets)


def test_a_collection_says_where_trials_were_lost(collected):
    folder, ended = collected
    lost, won = records(folder)
    assert (lost["success"], lost["episode_len"], lost["stages"]) == (False, 192, dict.fromkeys(STAGES, False))
    assert (won["success"], won["stages"]) == (True, dict.fromkeys(STAGES, True))
    assert won["episode_len"] < 192
    assert (lost["env_return"], won["env_return"]) == (0, 1)
    for word in [*STAGES, "Lost before", "donut/placeholder_0", "measuring_cup/placeholder_0"]:
        assert word in words(ended)
    assert list(read_json(folder / "summary.json")["breakdown"]) == ["object", "layout", "style"]
    assert "robosuite WARNING" not in words(ended)


def test_a_collection_writes_the_protocols_files(collected):
    folder, _ = collected
    summary = read_json(folder / "summary.json")
    assert (summary["n_episodes"], summary["n_success"], summary["success_rate"]) == (2, 1, 0.5)
    lost, won = csv.DictReader((folder / "simulation_results.csv").read_text().splitlines())
    assert int(lost["policy_steps"]) == 192 / 16
    assert (float(lost["reward"]), float(won["reward"])) == (0, 1)
    assert lost["language"] == "Pick the donut from the counter and place it in the cabinet."
    assert "measuring_cup/placeholder_0" in won["target_mesh_keys"]
    meta = read_json(folder / "rollouts/episode_000040/ep_meta.json")
    assert (int(won["layout_id"]), int(won["style_id"])) == (meta["layout_id"], meta["style_id"])
    rows = map(json.loads, (folder / "episodes.jsonl").read_text().splitlines())
    assert [[row[stage] for stage in STAGES] for row in rows] == [[False] * 3, [True] * 3]
    assert "Episode 40" in (folder / "workers/worker_00_seed_42/worker.log").read_text()


def test_a_collection_is_recorded_as_a_dataset(collected):
    folder, _ = collected
    table = pq.read_table(folder / "lerobot_dataset/data/chunk-000/file-000.parquet")
    lengths = [record["episode_len"] + 1 for record in records(folder)]
    assert np.bincount(table["episode_index"]).tolist() == lengths
    assert np.flatnonzero(table["next.reward"]).tolist() == [sum(lengths) - 2]
    for row in table.take([0, lengths[0]]).to_pylist():
        assert np.isfinite(row["observation.state"]).all()
        assert 0 < row["state_size"] <= len(row["observation.state"])
        assert not any(row["observation.state"][row["state_size"] :])
        assert len(row["action"]) == 12


def test_a_replay_over_the_websocket_equals_the_collection(collected, assets):
    folder, _ = collected
    server = f"--serve '{python()} -m robotrial serve --policy support.robocasa_policy:Noisy --port {{port}}'"
    options = f"--replay-state-root {folder}/episodes {SHORT} {server} --seed 43 --num-workers 2"
    succeed(f"robotrial run {options} --output-dir replay", assets)
    assert hashes("replay") == hashes(folder)
    assert [record["restore"] for record in records("replay")] == ["full", "full"]


@pytest.mark.slow
def test_a_policy_that_reads_the_cameras_is_replayed_exactly_and_filmed(assets, tmp_path):
    """The collection draws its scenes by turns, and the replay one after the other."""
    both = f"{TASK} --policy support.robocasa_policy:Watching --episode-length-s 1.6"
    sampled = f"{KITCHENS} --num-episodes 2 --seed 42 --num-workers 1 --num-envs 2 --videos none"
    succeed(f"robotrial collect {both} {sampled} --output-dir live", assets)
    succeed(
        f"robotrial run {both} --replay-state-root live --seed 42 --num-workers 1 --videos all --output-dir replay",
        assets,
    )
    assert hashes("replay") == hashes("live")
    assert len(set(hashes("live").values())) == 2
    rollout = tmp_path / "replay/rollouts/episode_000001"
    assert records("replay")[1]["prompt"] in (rollout / "info.txt").read_text()
    center, wrist = (frames(rollout / name) for name in ("center.mp4", "wrist.mp4"))
    for video in (center, wrist):
        assert (len(video), video[0].shape) == (33, (256, 256, 3))
        assert video[0].std() > 5
        assert abs(video[-1] - video[0]).mean() > 1
    assert abs(center[0] - wrist[0]).mean() > 5
    recorded = frames(tmp_path / "replay/lerobot_dataset/videos/observation.images.wrist/chunk-000/file-001.mp4")
    assert abs(recorded[-1] - wrist[-1]).mean() < 3


def frames(path):
    with av.open(path) as video:
        return [frame.to_ndarray(format="rgb24").astype(int) for frame in video.decode(video=0)]


def test_the_protocols_budget_is_47_chunks(collected, assets):
    options = f"--replay-state-root {collected[0]} --config robocasa-exact-replay --expected-episodes 2 --policy zero"
    plan = json.loads(succeed(f"robotrial run {options} --dry-run", assets).out)
    assert (plan["config"]["episode_length_s"] * 20, plan["config"]["action_horizon"]) == (752, 16)
