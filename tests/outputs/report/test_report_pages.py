"""The page of a run in headless Chromium, from real runs."""

import json
import os
import shlex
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
from support.browser import MARKUP, PHONE, column, has_run_markup, open_id, shown_step, video_times
from support.commands import call, hashes, read_json
from support.datasets import write_dataset
from support.environments import TESTS
from support.report_runs import HZ, edited
from support.toy import SEEKER, TOY

import robotrial
from robotrial.outputs.report import page as pages
from robotrial.outputs.report import starts, trials, write_report
from robotrial.results.causes import failure_cause, outcome_of

pytestmark = pytest.mark.xdist_group("pages")


@pytest.fixture(scope="module")
def blocks(tmp_path_factory):
    home = tmp_path_factory.mktemp("blocks")
    dataset = write_dataset(home / "data #1", episodes=2, length=10, videos=True)
    options = {"episode_length_s": 0.2, "videos": "none", "num_workers": 1}
    return robotrial.run(dataset_path=dataset, policy="zero", output_dir=home / "run", **options)


def id_of(record):
    return f"trial-{record['episode_index']}-{record['policy_seed']}"


def with_starts(run, folder):
    """A copy of the run whose scenes start in four rows of five, with the first nearest to the robot and rightmost."""
    shutil.copytree(run.folder, folder)
    start = """json_array(json_object(
        'name', 'block', 'target', json('true'),
        'x', 0.3 + 0.1 * (json_extract(record, '$.episode_index') / 5),
        'y', -0.2 + 0.1 * (json_extract(record, '$.episode_index') % 5)
    ))"""
    with closing(sqlite3.connect(folder / "run.sqlite")) as database, database:
        database.execute(f"UPDATE trials SET record = json_set(record, '$.start_positions', {start})")
    return folder


def test_the_first_screen_says_how_good_why_it_fails_and_what_to_watch(run, visit):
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
    ((commonest, _),) = causes.most_common(1)
    assert page.inner_text("#detail-heading").endswith(commonest)
    for selector in ("#headline", "#causes", "#detail video"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=1)
    page.set_viewport_size(PHONE)
    for selector in ("#headline", "#causes", "#detail video"):
        expect(page.locator(selector)).to_be_in_viewport()


def test_a_cause_lists_its_trials_whatever_was_filtered_and_its_link_opens_the_same(run, visit):
    page = visit(run.folder / "report.html")
    for cause, number in run.failure_causes.items():
        page.fill("#search", "absent")
        page.get_by_role("link", name=f"Watch: {cause}").click()
        assert page.inner_text("#tally").endswith(f" of {number}")
        assert set(column(page, "outcome")) == {cause}
        assert page.inner_text("#detail-heading").endswith(cause)

    shown = (open_id(page), column(page, "episode"), page.input_value("#outcome"))
    page = visit(run.folder / "report.html", page.evaluate("location.hash"))
    assert (open_id(page), column(page, "episode"), page.input_value("#outcome")) == shown


def test_filters_sorting_and_paging(run, visit):
    page = visit(run.folder / "report.html")
    records = list(run.records())
    page.locator("#heads").get_by_role("button", name="Episode").dblclick()
    page.get_by_role("button", name="Next").press("Enter")
    assert column(page, "episode") == [str(record["episode_index"]) for record in records[::-1][12:24]]
    for _ in range(3):
        page.keyboard.press("Space")
    assert len(column(page, "episode")) == 4
    expect(page.get_by_role("button", name="Next")).to_be_focused()

    page.get_by_role("button", name="Time").click()
    assert column(page, "seconds") == sorted(f"{record['episode_seconds']:.1f} s" for record in records)[:12]
    page.select_option("#outcome", "failure")
    page.select_option("#seed", "2")
    failed = [str(r["episode_index"]) for r in records if not r["success"] and r["policy_seed"] == 2]
    assert page.inner_text("#tally").endswith(f" of {len(failed)}")
    page.fill("#search", f"THERE {failed[-1]}")
    assert column(page, "episode") == failed[-1:]
    assert page.inner_text("#detail-heading").startswith(f"Episode {failed[-1]}, seed 2")


def test_the_timeline_shows_when_the_goal_held_and_a_marker_seeks(run, visit, tmp_path):
    record = next(record for record in run.records() if record["success"])
    page = visit(write_report(edited(run, tmp_path / "run", drop_step=3)), f"#{id_of(record)}")
    expect(page.locator("#detail video")).to_have_attribute("src", record["video_path"])
    assert page.locator(".lane-name").all_inner_texts() == ["x at", "y at"]
    expect(page.locator("#detail .legend")).to_contain_text("part of the goal holds")
    track, held = (page.locator(f".lane-bars .{kind}").first.bounding_box() for kind in ("lane-bar", "held"))
    first = (record["goal_progress"][0]["first_true_step"] - 0.5) / record["episode_len"]
    assert (held["x"] - track["x"]) / track["width"] == pytest.approx(first, abs=0.01)

    page.get_by_role("button", name="drop, 0.30 s").click()
    assert (shown_step(page), video_times(page)) == (3, [pytest.approx(3.5 / HZ)])


def test_the_command_of_a_trial_repeats_its_trajectory(run, visit):
    page = visit(run.folder / "report.html", "#trial-17-2")
    assert open_id(page) == "trial-17-2"  # The list has turned to its page.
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
    assert shlex.split(page.inner_text("#how-to-draw pre")) == ["robotrial", "view", str(blocks.folder)]
    assert not any("(" in name for name in page.locator(".lane-name").all_inner_texts())
    for record in blocks.records():
        page.click(f"[data-id={id_of(record)}]")
        (start,) = video_times(page)
        assert start == pytest.approx(record["expert_video_start_s"], abs=0.03)
        page.click("#play")
        page.wait_for_function("() => document.querySelector('[role=slider]').ariaValueNow > 0")
        expect(page.locator("#play")).to_have_text("Play")
        (end,) = video_times(page)
        assert record["expert_video_end_s"] - 0.05 < end < record["expert_video_end_s"]
    assert start > 0.1
    assert page.locator("#starts .mark").count() >= 2


def test_the_map_has_one_mark_for_each_scene_and_shares_the_selection(run, visit, tmp_path):
    folder = with_starts(run, tmp_path / "run")
    with closing(sqlite3.connect(folder / "run.sqlite")) as database, database:
        database.execute(
            """UPDATE trials SET record = json_set(record, '$.success', json(iif(policy_seed = 1, 'true', 'false')))
            WHERE episode_index = 12"""
        )
    page = visit(write_report(folder))
    outcomes = {index: [] for index in run.header.episode_indices}
    for record in robotrial.load(folder).records():
        outcomes[record["episode_index"]].append(outcome_of(record))

    def mark(index):
        return page.locator(f".mark[data-episode='{index}']")

    near_right, far_left = mark(0).bounding_box(), mark(19).bounding_box()
    assert page.locator(".mark").count() == 20
    assert (near_right["x"] - far_left["x"]) / 0.4 == pytest.approx((near_right["y"] - far_left["y"]) / 0.3, rel=0.02)
    assert near_right["y"] > far_left["y"]
    assert " 0 50.0%, var(--paper)" in mark(12).locator(".pie").get_attribute("style")

    page.select_option("#outcome", "success")
    lost = [index for index, ends in outcomes.items() if "success" not in ends]
    dimmed = page.locator(".mark.dimmed").evaluate_all("marks => marks.map(mark => Number(mark.dataset.episode))")
    assert sorted(dimmed) == lost
    mark(lost[0]).click()
    assert (open_id(page), page.input_value("#outcome")) == (f"trial-{lost[0]}-1", "")
    mark(lost[0]).click()
    assert page.url.endswith(f"#trial-{lost[0]}-2")

    page.focus("#next-page")
    page.keyboard.press("Tab")
    expect(mark(lost[0])).to_be_focused()
    mark(0).focus()
    for key in ("ArrowUp", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    assert open_id(page).startswith("trial-6-")
    expect(mark(6)).to_have_attribute("aria-current", "true")


def test_a_crowded_map_has_cells_that_count_every_trial(run, visit, tmp_path, monkeypatch):
    monkeypatch.setattr(starts, "MAX_MARKS", 3)
    monkeypatch.setattr(trials, "MAX_LISTED", 39)
    page = visit(write_report(with_starts(run, tmp_path / "run")))
    titles = page.locator(".mark.cell").evaluate_all("cells => cells.map(cell => cell.title)")
    assert sum(int(title.removesuffix(" of 2 failed")) for title in titles) == run.success.n - run.success.count
    expect(page.locator("#trials")).to_contain_text("1 later trials")

    page.locator(".mark.cell").nth(7).click()
    assert column(page, "episode") == ["7", "7"]
    assert page.inner_text("#detail-heading").startswith("Episode 7,")


def test_two_runs_differ_in_their_titles_and_agree_on_a_cause_s_look(run, visit, tmp_path):
    both_causes = edited(run, tmp_path / "a/eval")
    one_cause = edited(run, tmp_path / "b/eval", stages={"near": True})
    seen = []
    for folder in (both_causes, one_cause):
        page = visit(write_report(folder))
        symbol = page.locator("#causes .label", has_text="timed out").locator(".symbol")
        look = symbol.evaluate("symbol => [getComputedStyle(symbol).background, getComputedStyle(symbol).clipPath]")
        seen.append((page.title(), page.inner_text("h1"), page.locator("#causes tr").count(), look))
    assert [first == second for first, second in zip(*seen, strict=True)] == [False, False, False, True]


def test_a_thousand_seeds_make_no_thousand_lines(visit):
    options = {"num_episodes": 1, "episode_length_s": 0.1, "num_workers": 1, "videos": "none"}
    result = robotrial.run(task=TOY, policy=SEEKER, policy_seed=tuple(range(1000)), output_dir="out", **options)
    page = visit(result.folder / "report.html")
    assert len(page.inner_text("main").splitlines()) < 200
    page.fill("#seed", "999")
    assert page.inner_text("#detail-heading").startswith("Episode 0, seed 999:")


def test_markup_stays_text(run, visit, tmp_path):
    goal = [{"predicate": MARKUP, "trace": [[1, True]]}]
    texts = {"prompt": MARKUP, "groups": {MARKUP: MARKUP}, "notes": [MARKUP], "goal_progress": goal}
    page = visit(write_report(edited(run, tmp_path / "run", stages={MARKUP: False}, **texts)))
    assert page.text_content("#prompt") == column(page, "prompt")[0] == page.text_content(".lane-name") == MARKUP
    assert MARKUP in page.text_content("#notes")
    assert MARKUP in page.text_content("#funnel")
    assert not has_run_markup(page)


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


def test_one_video_that_has_moved_is_named(run, visit, tmp_path):
    folder = edited(run, tmp_path / "run")
    (folder / "videos/episode_000000_seed_1.mp4").unlink()
    page = visit(folder / "report.html", "#trial-0-1")
    expect(page.locator("#detail .missing")).to_have_text(
        "The video videos/episode_000000_seed_1.mp4 is missing or damaged."
    )
    visit.excuse_failed_requests()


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
