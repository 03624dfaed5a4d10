"""Both pages in headless Chromium, from real runs."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect
from support.commands import call, hashes, read_json
from support.datasets import write_dataset
from support.environments import TESTS
from support.toy import SEEKER, TOY

import robotrial
from robotrial.outputs.report import page as pages
from robotrial.outputs.report import starts, trials, write_comparison, write_report
from robotrial.results.causes import failure_cause
from robotrial.workflows.compare import compare

MARKUP = """</script><!--<script>window.ran = 1</script><img src=x onerror="window.ran = 1">&amp; {{ 7 * 7 }} 'é'"""
EPISODES = 20


def toy_run(folder, policy, **options):
    options |= {"num_episodes": EPISODES, "policy_seed": (1, 2), "seed": 5, "episode_length_s": 0.7, "num_workers": 1}
    return robotrial.run(task=TOY, policy=policy, output_dir=folder, **options)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    home = tmp_path_factory.mktemp("report") / "it's $HOME #1 100%"
    home.mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        return toy_run(home / "seeker", SEEKER, videos="all", label="steps=2000")


@pytest.fixture(scope="module")
def blocks(tmp_path_factory):
    home = tmp_path_factory.mktemp("blocks")
    dataset = write_dataset(home / "data #1", episodes=2, length=10, videos=True)
    options = {"episode_length_s": 0.2, "videos": "none", "num_workers": 1}
    return robotrial.run(dataset_path=dataset, policy="zero", output_dir=home / "run", **options)


def edited(run, folder, **changes):
    """A copy of the run in which every record has these values."""
    shutil.copytree(run.folder, folder)
    with closing(sqlite3.connect(folder / "run.sqlite")) as database, database:
        database.execute("UPDATE trials SET record = json_patch(record, ?)", [json.dumps(changes)])
    return folder


def column(page, number):
    return page.locator(f"#rows td:nth-child({number})").all_text_contents()


def play_to_the_end(video):
    return video.evaluate(
        """async video => {
            const paused = new Promise(done => video.addEventListener("pause", done));
            await video.play();
            await paused;
            return [video.played.start(0), video.currentTime, video.videoWidth];
        }"""
    )


def test_every_run_ends_with_a_page_of_its_numbers(run, visit):
    page = visit(run.folder / "report.html")
    low, high = run.success.ci95
    assert 0 < run.success.count < run.success.n
    expect(page.locator("#headline")).to_contain_text(f"{run.success.rate:.1%} success, 95% interval {100 * low:.1f}")
    expect(page.locator("#headline")).to_contain_text(f"{high:.1%}")
    assert page.locator("#funnel td:last-child").all_text_contents() == [str(step.lost) for step in run.funnel]
    expect(page.locator("#protocol")).to_contain_text(run.protocol_sha256)
    assert page.locator("#starts").count() == 0
    causes = Counter(filter(None, map(failure_cause, run.records())))
    assert set(causes) == {"never near", "timed out"}
    for cause, number in causes.items():
        page.locator("#causes").get_by_text(cause).click()
        expect(page.locator("#pager span")).to_contain_text(f" of {number}")
        assert set(column(page, 3)) == {cause}


def test_filters_sorting_and_paging(run, visit):
    page = visit(run.folder / "report.html")
    records = list(run.records())
    page.get_by_role("button", name="Episode").click()
    page.get_by_role("button", name="Next").click()
    assert column(page, 1) == [str(record["episode_index"]) for record in records[::-1][15:30]]
    page.get_by_role("button", name="Time").click()
    assert column(page, 5) == sorted(f"{record['episode_seconds']:.1f} s" for record in records)[:15]
    page.select_option("#outcome", "failure")
    page.select_option("#seed", "2")
    failed = [str(r["episode_index"]) for r in records if not r["success"] and r["policy_seed"] == 2]
    expect(page.locator("#pager span")).to_contain_text(f" of {len(failed)}")
    page.fill("#search", f"THERE {failed[-1]}")
    assert column(page, 1) == failed[-1:]
    expect(page.locator("#detail h3")).to_contain_text(f"Episode {failed[-1]}, seed 2")
    page.fill("#search", "absent")
    expect(page.locator("#pager span")).to_have_text("Nothing matches")


def test_a_trial_s_video_plays_beside_its_goal_progress(run, visit):
    record = next(record for record in run.records() if record["success"])
    page = visit(run.folder / "report.html", f"#trial-{record['episode_index']}-{record['policy_seed']}")
    expect(page.locator("#detail video")).to_have_attribute("src", record["video_path"])
    _, end, width = play_to_the_end(page.locator("#detail video"))
    assert (end, width) == (pytest.approx(record["episode_seconds"], abs=0.15), 32)
    track, held = (page.locator(f"#detail .{kind}").first.bounding_box() for kind in ("track", "held"))
    first = (record["goal_progress"][0]["first_true_step"] - 1) / record["episode_len"]
    assert (held["x"] - track["x"]) / track["width"] == pytest.approx(first, abs=0.01)


def test_the_command_of_a_trial_repeats_its_trajectory(run, visit):
    page = visit(run.folder / "report.html")
    page.fill("#search", "17")
    page.locator("#rows tr").last.click()
    paths = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(TESTS),
    }
    subprocess.run(page.text_content("#rerun"), shell=True, check=True, env=os.environ | paths)
    (again,) = (run.folder.parent / "runs").iterdir()
    assert hashes(again) == {(17, 2): hashes(run.folder)[17, 2]}
    assert hashes(again)[17, 2].startswith(page.text_content("#hash"))


def test_the_expert_s_video_plays_only_its_own_episode(blocks, visit):
    page = visit(blocks.folder / "report.html")
    expect(page.locator("#detail .missing")).to_contain_text(f"robotrial resume {blocks.folder} --videos all")
    for record in blocks.records():
        page.locator("#rows tr").nth(record["episode_index"]).click()
        page.wait_for_function("() => document.querySelector('video').readyState > 1")
        start, end, _ = play_to_the_end(page.locator("#detail video"))
        assert start == pytest.approx(record["expert_video_start_s"], abs=0.05)
        page.wait_for_function(
            "end => document.querySelector('video').currentTime < end", arg=record["expert_video_end_s"]
        )
        assert end > record["expert_video_end_s"] - 0.05
    assert start > 0


def test_the_map_shows_the_table_from_behind_the_robot(blocks, visit, tmp_path, monkeypatch):
    places = [("near_right", 0.4, -0.2, True), ("far_left", 0.6, 0.2, True), ("other", 0.5, 0, False)]
    positions = [dict(zip(("name", "x", "y", "target"), place, strict=True)) for place in places]
    assert visit(blocks.folder / "report.html").locator("#starts a").count() >= 2
    folder = edited(blocks, tmp_path / "run", start_positions=positions)
    page = visit(write_report(folder))
    marks = page.locator("#starts a")
    near = marks.nth(2).bounding_box()
    far = marks.nth(3).bounding_box()
    assert marks.count() == 4
    assert near["x"] - far["x"] == pytest.approx(2 * (near["y"] - far["y"]), abs=2)
    assert near["y"] > far["y"]
    marks.last.click()
    expect(page.locator("#detail h3")).to_have_text("Episode 1, seed 0: never grasped")

    monkeypatch.setattr(starts, "MAX_MARKS", 3)
    monkeypatch.setattr(trials, "MAX_LISTED", 1)
    page = visit(write_report(folder))
    assert page.locator("#starts .cell title").all_text_contents() == ["2 of 2 failed"] * 2
    assert column(page, 1) == ["0"]
    expect(page.locator("#trials")).to_contain_text("1 later trials")


def test_markup_stays_text(run, visit, tmp_path):
    folder = edited(
        run, tmp_path / "run", prompt=MARKUP, groups={MARKUP: MARKUP}, notes=[MARKUP], stages={MARKUP: False}
    )
    page = visit(write_report(folder))
    assert page.text_content("#prompt") == column(page, 6)[0] == MARKUP
    assert MARKUP in page.text_content("#notes")
    assert MARKUP in page.text_content("#funnel")
    assert page.evaluate("[window.ran ?? 0, document.images.length]") == [0, 0]


@given(st.text(alphabet=st.sampled_from('<>/!-script\\"&\u2028\ud800')))
def test_any_text_survives_as_a_script_s_data(text):
    embedded = pages.script_json([text])
    assert "<" not in embedded
    assert json.loads(embedded) == [text]


def test_errors_are_shown_apart(run, visit, tmp_path):
    folder = edited(run, tmp_path / "run", status="error", error=MARKUP)
    shutil.rmtree(folder / "videos")
    with closing(sqlite3.connect(folder / "run.sqlite")) as database, database:
        database.execute("UPDATE trials SET record = json_set(record, '$.success', NULL)")
    page = visit(write_report(folder))
    expect(page.locator("#headline")).to_have_text("No trial was scored")
    expect(page.locator("#notes")).to_contain_text("between 0.0% and 100.0%")
    assert (page.text_content("#detail .missing"), page.locator("#causes").count()) == (MARKUP, 0)


def test_a_video_that_has_moved_is_named(run, visit, tmp_path):
    folder = edited(run, tmp_path / "run")
    shutil.rmtree(folder / "videos")
    expect(visit(folder / "report.html").locator("#detail .missing")).to_contain_text("Cannot play videos/episode_")
    visit.problems[:] = [problem for problem in visit.problems if "ERR_FILE_NOT_FOUND" not in str(problem)]


def test_a_report_that_fails_costs_no_result_and_can_be_written_later(run, tmp_path):
    folder = edited(run, tmp_path / "run")
    for name in ("report.html", "summary.json"):
        (folder / name).unlink()
    (folder / "report.html").mkdir()
    resumed = call("resume run")
    assert (resumed.status, read_json(folder / "summary.json")["n_success"]) == (0, run.success.count)
    assert "report.html is not" in resumed.err
    assert call("report run").status == 2
    (folder / "report.html").rmdir()
    assert call("report run")[:2] == (0, "Report: run/report.html\n")
    assert run.protocol_sha256 in (folder / "report.html").read_text(encoding="utf-8")
    assert "is not a run folder" in call("report absent").err


def test_a_record_that_the_report_cannot_read_costs_no_result(run, tmp_path):
    folder = edited(run, tmp_path / "run", start_positions=["somewhere"])
    resumed = call("resume run")
    assert (resumed.status, "report.html is not" in resumed.err) == (0, True)
    assert read_json(folder / "eval_episodes.json")[-1]["start_positions"] == ["somewhere"]


def test_a_comparison_shows_its_verdict_and_the_flipped_episodes(run, visit, tmp_path):
    still = toy_run(tmp_path / "still", "zero", videos="failures", label="steps=1000")
    comparison = compare([still.folder, run.folder], names=["still", MARKUP])
    page = visit(write_comparison(comparison, "pages/report.html"))
    (pair,) = comparison.pairs
    assert page.text_content("#verdict") == comparison.verdict
    assert page.locator("#warnings li").all_text_contents() == list(comparison.warnings)
    assert page.locator("#rates td:last-child").all_text_contents() == list(
        map(comparison.letters.get, ["still", MARKUP])
    )
    expect(page.locator("#pairs .strong")).to_have_text(f"{100 * pair.success.difference:+.1f}")
    assert page.locator("#stages .chart circle").count() == len(pair.metrics) == 3
    assert page.locator("#curve circle").count() == 2
    expect(page.locator("#tally")).to_contain_text(f"{MARKUP} gained {len(pair.flipped)} and lost 0")
    left, right = page.locator(".flip").first.locator("video").all()
    assert left.get_attribute("src").startswith("../still/videos/")
    assert left.bounding_box()["y"] == right.bounding_box()["y"]
    page.get_by_role("button", name="Play both").first.click()
    page.wait_for_function("() => [...document.querySelectorAll('video')].filter(video => video.ended).length == 2")
    page.select_option("#direction", "lost")
    assert page.locator(".flip").count() == 0
    assert page.evaluate("[window.ran ?? 0, document.images.length]") == [0, 0]
