import io
import json
import os
import struct
from pathlib import Path

import av
import pytest
from numpy.testing import assert_allclose
from support.commands import call
from support.datasets import plain_frame, write_dataset
from support.toy import BAD, SEEKER, TOY
from wandb.proto.wandb_internal_pb2 import Record

import robotrial
from robotrial.helpers import extras
from robotrial.outputs.wandb.log import log_run
from robotrial.outputs.wandb.upload import AGGREGATES, EPISODES, RUN_STATS

BLOCK = 32768


@pytest.fixture(autouse=True)
def _offline(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for kind in ("CACHE", "CONFIG", "DATA", "ARTIFACT"):
        monkeypatch.setenv(f"WANDB_{kind}_DIR", str(tmp_path / kind))


def read_log(path):
    """W&B's transaction log has LevelDB's framing, after a header of 7 bytes."""
    data = path.read_bytes()
    at = 7
    pending = b""
    while at + 7 <= len(data):
        left = BLOCK - at % BLOCK
        if left < 7:
            at += left
            continue
        _, length, kind = struct.unpack_from("<IHB", data, at)
        pending = pending + data[at + 7 : at + 7 + length]
        at = at + 7 + length
        if kind in (1, 4):
            yield Record.FromString(pending)
            pending = b""


class Logged:
    def __init__(self, path):
        records = list(read_log(path))
        self.run = next(record.run for record in records if record.HasField("run"))
        self.config, self.summary = (
            {item.key: json.loads(item.value_json) for record in records for item in getattr(record, kind).update}
            for kind in ("config", "summary")
        )
        entries = [entry for record in records for entry in record.artifact.manifest.contents]
        self.files = {entry.path: Path(entry.local_path) for entry in entries}

    def table(self, name):
        table = json.loads(self.files[f"{name}.table.json"].read_bytes())
        return [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]

    def frames(self, cell):
        with av.open(io.BytesIO(self.files[cell["path"]].read_bytes())) as video:
            return [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]


def logs(folder):
    return [Logged(path) for path in sorted(Path(folder).glob("wandb/offline-run-*/*.wandb"))]


def test_all_workers_make_one_run_which_a_later_log_updates(monkeypatch):
    monkeypatch.setenv("WANDB_RUN_ID", "training")
    write_dataset("data", 6, videos=True)
    result = robotrial.run(
        task="support.filmed_toy:FilmedUnstable",
        policy=SEEKER,
        num_episodes=6,
        num_workers=2,
        num_envs=1,
        output_dir="out",
        metric=("support.toy:height", "support.toy:several"),
        wandb=True,
        wandb_project="lab",
    )
    (logged,) = logs("out")
    records = list(result.records())
    assert (logged.run.project, logged.config["num_episodes"]) == ("lab", 6)
    assert logged.config["protocol_sha256"] == result.protocol_sha256
    assert [logged.summary[key] for key in ("success_rate", "n_episodes", "n_errors")] == [1, 5, 1]
    assert [logged.summary[key] for key in ("worst_case", "best_case", "n_restarted")] == [5 / 6, 1, 0]
    assert logged.summary["metrics/stats/=index/final"] == pytest.approx(12 / 5)

    (stats,) = logged.table(RUN_STATS)
    assert [stats[key] for key in ("episodes_completed", "success_once_rate", "timeout_rate")] == [5, 1, 0]
    assert stats["mean_episode_len"] == result.steps / 5

    aggregates = {row["metric"]: row for row in logged.table(AGGREGATES)}
    assert aggregates["mean_partial_progress"]["mean"] == result.mean_partial_progress
    assert aggregates["success_rate"]["ci95_low"] == result.success.ci95[0]
    assert aggregates["stats/odd_only/max"]["count"] == 2

    rows = {row["episode_index"]: row for row in logged.table(EPISODES)}
    assert (rows[BAD]["success"], rows[BAD]["goal_progress"], rows[BAD]["error"]) == (None, None, records[BAD]["error"])
    for record in records:
        row = rows[record["episode_index"]]
        assert (row["prompt"], row["stats/height/final"]) == (record["prompt"], record.get("stats/height/final"))
        assert (row["video"] is None) == (record["video_path"] is None)
    assert len(logged.frames(rows[1]["video"])) == records[1]["episode_len"] + 1
    expert = [plain_frame("front_camera", 1, frame).astype(int) for frame in range(5)]
    assert_allclose(logged.frames(rows[1]["expert_video"]), expert, atol=10)
    assert logged.files[rows[5]["goal_progress"]["path"]].read_bytes().startswith(b"\x89PNG")

    Path("out").rename("moved")
    for video in Path("data").rglob("*.mp4"):
        video.unlink()
    assert log_run("moved") is None
    first, second = logs("moved")
    assert (second.run.run_id, second.run.project) == (first.run.run_id, "lab")
    assert first.run.run_id != "training"
    assert [row["expert_video"] for row in second.table(EPISODES)] == [None] * 6


def test_a_failure_or_a_hang_costs_no_result():
    ended = call(
        f"run --task {TOY} --policy zero --num-episodes 2 --videos none --output-dir out --wandb --wandb-project a/b"
    )
    assert (ended.status, json.loads(Path("out/summary.json").read_bytes())["n_episodes"]) == (0, 2)
    assert "Logging to W&B failed" in ended.err
    assert "a/b" in ended.err
    assert "did not end within 0.01 s" in log_run("out", "lab", timeout_s=0.01)
    assert "not a run folder" in log_run("elsewhere")


@pytest.mark.parametrize(("flag", "extra"), [("--wandb", "wandb"), ("--save-diagnostic-plots", "plots")])
def test_a_missing_extra_is_refused_before_the_run(monkeypatch, flag, extra):
    monkeypatch.setitem(extras.MODULES, extra, ("not_installed",))
    ended = call(f"run --task {TOY} --policy zero --output-dir out {flag}")
    assert (ended.status, f"'{extra}' extra" in ended.err, Path("out").exists()) == (2, True, False)
