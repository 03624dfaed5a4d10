import shutil
import sqlite3
from contextlib import chdir, closing
from pathlib import Path

import pytest
from support.commands import call, parse_strict
from support.toy import SEEKER, TOY

import robotrial


@pytest.fixture(scope="module")
def _made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    runs = {
        "still": "--policy zero --policy-seed 1,2 --label steps=1.5k --videos none",
        "seeker": f"--policy {SEEKER} --policy-seed 1,2 --label name=trained,steps=30000",
        "other": f"--policy {SEEKER} --episode-indices 4-15 --episode-length-s 3 --videos none",
    }
    with chdir(folder):
        for name, options in runs.items():
            episodes = "" if name == "other" else "--num-episodes 12 --episode-length-s 2"
            assert call(f"run --task {TOY} --num-workers 1 {episodes} {options} --output-dir {name}").status == 0
    return folder


@pytest.fixture(autouse=True)
def _runs(_made, tmp_path):
    shutil.copytree(_made, tmp_path, dirs_exist_ok=True)


def test_json_keeps_to_the_contract():
    ended = call("compare still seeker --json --fail-on-regression")
    document = parse_strict(ended.out)
    assert ended.status == 0
    runs = [(run["name"], run["n_episodes"], run["success_rate"], run["steps"]) for run in document["runs"]]
    assert runs == [("still", 24, 0, 1500), ("trained", 24, 1, 30000)]
    assert tuple(document["runs"][1]["ci95"]) == robotrial.load("seeker").success.ci95
    (pair,) = document["pairs"]
    assert (pair["a"], pair["b"], pair["difference"], pair["verdict"]) == ("still", "trained", 1, "b_better")
    assert pair["p_value"] == pytest.approx(2**-11)
    assert 0.5 < pair["ci95"][0] < pair["ci95"][1] == 1
    assert list(pair["metrics"]) == ["partial_progress", "moved", "near"]
    steps, seeds = document["warnings"]
    assert "training steps differ (still 1,500, trained 30,000)" in steps
    assert "In still, seeds 1 and 2 gave identical trajectories" in seeds


@pytest.mark.parametrize("output", ["", "--markdown"])
def test_a_regression_fails_only_if_asked(output):
    assert call(f"compare seeker still {output}").status == 0
    ended = call(f"compare seeker still {output} --fail-on-regression")
    assert ended.status == 3
    assert "trained is better than still: 100.0% against 0.0% on 12 scenes (p < 0.001)." in ended.out
    assert "Success against training step" in ended.out


def test_labels_after_the_fact():
    ended = call("compare still seeker --names x,y --label x:steps=30k --label seeker:data=vace --json")
    document = parse_strict(ended.out)
    assert document["runs"][1]["labels"] == {"name": "y", "steps": "30000", "data": "vace"}
    assert not any("training steps" in warning for warning in document["warnings"])


def test_unlike_protocols_are_refused_unless_forced():
    ended = call("compare still other")
    assert ended.status == 2
    assert "(12 and 12 episodes, 8 shared); scoring.episode_length_s was 2.0 and is now 3.0" in ended.err
    comparison = robotrial.compare(["still", "other"], force=True)
    assert comparison.pairs[0].success.n_scenes == 8
    for words in ("The protocols differ", "only one seed for other", "numbers of seeds differ"):
        assert any(words in warning for warning in comparison.warnings)


def test_an_unfinished_run_is_compared_on_what_it_has():
    with closing(sqlite3.connect("seeker/run.sqlite")) as database, database:
        database.execute("DELETE FROM trials WHERE episode_index >= 9")
    comparison = robotrial.compare(["still", "seeker"])
    assert (comparison.pairs[0].success.n_scenes, comparison.pairs[0].bounds) == (9, (0.75, 1))
    assert any("trained is unfinished: 18 of 24" in warning for warning in comparison.warnings)


@pytest.mark.parametrize("name", ["", "eval_episodes.json", "episodes.jsonl", "simulation_results.csv"])
def test_exported_files_say_what_the_store_says(name):
    shutil.copytree("seeker", "copy", ignore=shutil.ignore_patterns("run.sqlite*"))
    comparison = robotrial.compare(["seeker", Path("copy", name)], names=["trained", "copy"])
    assert comparison.runs[0].means() == comparison.runs[1].means()
    assert comparison.runs[1].steps == 30000
    assert comparison.warnings == (
        "trained and copy have identical trajectories. Check that they ran different checkpoints.",
    )


def test_flips_carry_their_videos_to_the_page():
    flip = robotrial.compare(["still", "seeker"]).pairs[0].flipped[0]
    assert flip.row_b.video_path == Path("seeker/videos/episode_000000_seed_1.mp4").absolute()
    assert "Cannot write ." in call("compare still seeker --html .").err
    assert call("compare still seeker --html pages/both.html").status == 0
    assert "trained is better than still" in Path("pages/both.html").read_text(encoding="utf-8")
