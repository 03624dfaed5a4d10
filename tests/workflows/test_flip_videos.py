"""A sweep and a run against a baseline draw both sides of a few flipped episodes."""

import shutil
from contextlib import chdir
from pathlib import Path

import pytest
from support.commands import call, read_json
from support.toy import SEEKER, TOY

import robotrial
from robotrial.results.store import open_store
from robotrial.workflows.flip_videos import FLIPS

FLAGS = f"--task {TOY} --num-episodes 10 --episode-length-s 2 --num-workers 1"
AGAINST_BASE = f"run {FLAGS} --policy zero --baseline base --output-dir out"


@pytest.fixture(scope="module")
def _made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("baseline")
    with chdir(folder):
        assert call(f"run {FLAGS} --policy {SEEKER} --videos none --output-dir base").status == 0
    return folder


@pytest.fixture
def base(_made, tmp_path):
    shutil.copytree(_made, tmp_path, dirs_exist_ok=True)
    return Path("base")


def watchable(pair):
    return [flip.episode_index for flip in pair.flipped if flip.row_a.video_path and flip.row_b.video_path]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "sqlite-" not in path.name}


def test_a_baseline_that_is_in_use_gains_videos_and_nothing_else(base):
    before = contents(base)
    with open_store(base, write=True):
        assert call(AGAINST_BASE).status == 0
    after = contents(base)
    assert {path.parent for path in after.keys() - before.keys()} == {base / "videos"}
    assert all(after[path] == before[path] for path in before)

    (pair,) = robotrial.compare(["base", "out"]).pairs
    assert (len(pair.flipped), len(watchable(pair))) == (10, FLIPS)
    page = Path("out/comparison.html").read_text(encoding="utf-8")
    assert page.count('"isDrawn":true') == 2 * FLIPS
    for path in base.glob("videos/*"):
        assert f"../{path}" in page
        assert path.read_bytes() != Path("out/videos", path.name).read_bytes()
    assert sum(record["video_path"] is not None for record in read_json("out/eval_episodes.json")) == FLIPS


def test_no_videos_are_drawn_unasked(base):
    assert call(f"{AGAINST_BASE} --videos none").status == 0
    assert list(Path().rglob("*.mp4")) == []


def test_a_failure_to_draw_costs_no_comparison(base):
    Path("no_paint").touch()
    ended = call(AGAINST_BASE)
    assert (ended.status, "out of paint" in ended.err) == (0, True)
    assert read_json("out/comparison.json")["pairs"][0]["verdict"] == "a_better"


def test_the_candidates_of_a_sweep_share_the_videos_and_a_repeat_draws_none():
    line = f"sweep {SEEKER} zero support.toy:NotANumber {FLAGS} --output-dir out"
    assert call(line).status == 0
    runs = [Path("out", name) for name in read_json("out/sweep.json")["runs"].values()]
    assert [watchable(pair) for pair in robotrial.compare(runs).baseline_pairs] == [[0, 1], [3]]
    assert read_json(runs[0] / "eval_episodes.json")[3]["video_path"] is not None

    drawn = {path: path.stat().st_mtime_ns for path in Path("out").rglob("*.mp4")}
    assert call(line).status == 0
    assert {path: path.stat().st_mtime_ns for path in Path("out").rglob("*.mp4")} == drawn
