"""The pages under `robotrial view`, in headless Chromium."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.browser import open_id, shown_step, video_times
from support.commands import started
from support.report_runs import HZ
from support.toy import SEEKER, TOY

import robotrial
from robotrial.outputs.report.diagnosis import write_diagnosis
from robotrial.workflows.diagnose.loading import load_diagnosis

pytestmark = pytest.mark.xdist_group("pages")


def test_a_failure_and_its_branch_are_drawn_on_demand_and_play_in_step(diagnosis, visit):
    folder = Path(shutil.copytree(diagnosis.folder, "copy", ignore=shutil.ignore_patterns("videos")))
    case = next(case for case in diagnosis.trials if case.lost_between)
    anchor = f"#trial-{case.episode_index}-{case.policy_seed}"
    first, last = case.lost_between

    with robotrial.view(folder, port=0) as viewer:
        page = visit(viewer.url, anchor)
        assert video_times(page) == pytest.approx([(first + 0.5) / HZ] * 2)
        page.click("#play")
        page.wait_for_function("last => document.querySelector('[role=slider]').ariaValueNow > last", arg=last)
        page.get_by_role("button", name="One step on").click()
        assert video_times(page)[1] == pytest.approx((shown_step(page) + 0.5) / HZ)

        # The ice's observation begins with the step. After the moment, the branch has sent other actions.
        page.get_by_role("slider").press("Home")
        for _ in range(last):
            page.keyboard.press("ArrowRight")
        sent = []
        for name in ("The trial", f"Branch from step {first}"):
            page.get_by_label("Whose inputs").select_option(label=name)
            expect(page.locator("#inputs [role=status]")).to_have_text(f"Step {last}. The policy was asked here.")
            expect(page.locator("#inputs .facts")).to_contain_text(f"observation{last}, ")
            sent.append(page.inner_text("#inputs tr[aria-current=true]"))
        assert sent[0] != sent[1]
        page.goto("about:blank")

    page = visit(write_diagnosis(load_diagnosis(folder)), anchor)
    assert video_times(page) == pytest.approx([(first + 0.5) / HZ] * 2)
    assert page.locator("#how-to-draw").is_hidden()


def test_the_page_follows_a_run_and_keeps_what_is_open(visit):
    Path("hold").touch()
    flags = "--num-episodes 8 --num-workers 1 --num-envs 1 --episode-length-s 3 --videos none --output-dir out"
    with started(f"run --task {TOY} --policy {SEEKER} {flags}") as command:
        command.wait_for(lambda: list(Path().glob("held_*")))
        with robotrial.view("out", port=0) as viewer:
            page = visit(viewer.url)
            expect(page.locator("#live-status")).to_have_text("Running. This page follows it.")
            page.locator("#rows tr").nth(1).click()
            trial_id = open_id(page)
            page.select_option("#outcome", "success")
            video_times(page)
            page.get_by_role("button", name="One step on").click()
            assert page.locator("#rows tr").count() < 8

            Path("hold").unlink()
            assert command.end().status == 0
            expect(page.locator("#live-status")).to_be_hidden()
            expect(page.locator(".figures")).to_contain_text("8/8")
            assert page.locator("#rows tr").count() == 8
            assert (open_id(page), page.input_value("#outcome"), shown_step(page)) == (trial_id, "success", 1)

        page.click("#next-item")
        expect(page.locator("#detail .missing")).to_contain_text("The server does not answer")
        page.goto("about:blank")
        visit.excuse_failed_requests()
