"""The whole path in Chromium, through videos that play while they are drawn."""

from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.browser import shown_step, video_times
from support.planted_moments import WALKER
from support.viewing import FRAMES_BEFORE_THE_PAUSE, SLOW_ICE

import robotrial

pytestmark = pytest.mark.xdist_group("pages")

HZ = 10


def test_a_video_plays_before_it_is_drawn_to_its_end_and_leads_to_its_branch(visit):
    options = {"num_episodes": 3, "num_workers": 1, "videos": "none", "save_lerobot": False}
    robotrial.run(task=SLOW_ICE, policy=WALKER, policy_args={"chunk": 4}, output_dir="a", **options)
    case = next(case for case in robotrial.diagnose("a").trials if case.lost_between)
    other_index = (case.episode_index + 1) % 3
    anchor = f"#trial-{case.episode_index}-0"

    with robotrial.view("a", port=0) as viewer:
        Path("pause").touch()
        page = visit(viewer.url, anchor)
        video_times(page)
        page.click("#play")
        page.wait_for_function("() => document.querySelector('video').currentTime > 0.3")
        expect(page.locator(".drawing")).to_be_visible()
        assert not Path("a/videos").exists()

        Path("pause").unlink()
        expect(page.locator(".drawing")).to_be_hidden()
        page.wait_for_function(f"() => document.querySelector('video').currentTime > {FRAMES_BEFORE_THE_PAUSE / HZ}")
        page.get_by_role("button", name="One step on").click()
        step = shown_step(page)
        expect(page.locator("#inputs [role=status]")).to_contain_text(f"Step {step}. ")
        expect(page.locator("#inputs .facts")).to_contain_text(f"observation{step - step % 4}, ")

        page = visit(f"{viewer.url}diagnosis/report.html", anchor)
        assert video_times(page) == pytest.approx([(case.lost_between[0] + 0.5) / HZ] * 2)
        expect(page.locator(".drawing:visible")).to_have_count(0)
        assert len(list(Path("a/diagnosis/videos").glob("branch_*.mp4"))) == 1

        Path("pause").touch()
        page = visit(viewer.url, f"#trial-{other_index}-0")
        video_times(page)
        Path("pause").rename("spill")
        expect(page.locator("#detail .missing")).to_contain_text("the paint is spilt")
        page.goto("about:blank")
        visit.excuse_failed_requests()
