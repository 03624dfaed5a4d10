"""The page of a comparison in headless Chromium."""

import shlex

import pytest
from playwright.sync_api import expect
from support.browser import MARKUP, column, has_run_markup, open_id, shown_step, video_times
from support.report_runs import edited

from robotrial.outputs.report import write_comparison
from robotrial.workflows.compare import compare

pytestmark = pytest.mark.xdist_group("pages")


def test_the_page_shows_the_verdict_and_its_figures(comparison, home, visit):
    page = visit(home / "comparison/report.html")
    (pair,) = comparison.pairs
    assert page.text_content("#verdict") == comparison.verdict
    assert page.locator("#warnings li").all_text_contents() == list(comparison.warnings)
    letters = [comparison.letters[name] for name in ("still", "seeker")]
    assert page.locator("#rates td:last-child").all_text_contents() == letters
    expect(page.locator("#pairs .strong")).to_have_text(f"{100 * pair.success.difference:+.1f}")
    assert page.locator("#stages .chart circle").count() == len(pair.metrics) == 3
    assert page.locator("#curve circle").count() == 2


def test_a_flipped_episode_plays_one_seed_of_both_runs_side_by_side(comparison, home, visit):
    page = visit(home / "comparison/report.html")
    (pair,) = comparison.pairs
    page.select_option("#direction", "lost")
    assert page.inner_text("#tally") == "Nothing matches"
    page.get_by_role("link", name=f"Watch the {len(pair.flipped)} gained").click()
    assert column(page, "episode") == [str(flip.episode_index) for flip in pair.flipped]

    flip = pair.flipped[0]
    assert open_id(page) == f"flip-1-{flip.episode_index}"
    video_times(page)
    left, right = page.locator("video").all()
    name = f"videos/episode_{flip.episode_index:06d}_seed_{flip.row_a.policy_seed}.mp4"
    assert [left.get_attribute("src"), right.get_attribute("src")] == [f"../still/{name}", f"../seeker/{name}"]
    assert left.bounding_box()["y"] == pytest.approx(right.bounding_box()["y"], abs=1)

    page.click("#play")
    page.wait_for_function("() => document.querySelector('[role=slider]').ariaValueNow == 7")
    expect(page.locator("#play")).to_have_text("Play")
    assert shown_step(page) == 7

    page.locator("#detail").get_by_role("link", name="seeker").click()
    expect(page.locator("#detail-heading")).to_have_text(
        f"Episode {flip.episode_index}, seed {flip.row_b.policy_seed}: success"
    )


def test_markup_stays_text_and_undrawn_videos_get_their_command(run, still, visit, tmp_path):
    folders = [edited(result, tmp_path / result.folder.name, prompt=MARKUP) for result in (still, run)]
    for video in tmp_path.rglob("*.mp4"):
        video.unlink()
    page = visit(write_comparison(compare(folders, names=["still", MARKUP]), "report.html"))
    assert page.text_content("#prompt") == MARKUP
    assert page.text_content("#detail-heading").endswith(f"gained by {MARKUP}")
    assert not has_run_markup(page)
    assert shlex.split(page.inner_text("#how-to-draw pre")) == ["robotrial", "view", *map(str, folders)]
