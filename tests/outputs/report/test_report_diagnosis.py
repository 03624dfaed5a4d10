"""The page of a diagnosis in headless Chromium, for a flat policy and for one with two levels."""

import shlex
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from support.browser import MARKUP, column, has_run_markup, open_id, shown_step
from support.planted_moments import LEDGE, WALKER
from support.report_runs import edited

import robotrial
from robotrial.comparison.moments.model import HARD_SCENE, LOST, NOT_REPEATED, Moments
from robotrial.outputs.report import diagnosis as diagnosis_module
from robotrial.outputs.report import write_report
from robotrial.outputs.report.diagnosis import write_diagnosis

pytestmark = pytest.mark.xdist_group("pages")


def cases_of(diagnosis, kind):
    return [case for case in diagnosis.trials if case.moment and case.moment.kind == kind]


def steps_under(page, selector):
    """The steps of the timeline at which an element begins and ends."""
    ruler = page.get_by_role("slider")
    track = ruler.bounding_box()
    step_px = track["width"] / int(ruler.get_attribute("aria-valuemax"))
    box = page.locator(selector).evaluate("element => element.getBoundingClientRect().toJSON()")
    return pytest.approx(((box["left"] - track["x"]) / step_px, (box["right"] - track["x"]) / step_px), abs=0.4)


def test_a_failure_opens_at_its_moment_with_the_chance_along_the_timeline(diagnosis, visit):
    page = visit(diagnosis.folder / "report.html")
    assert page.inner_text("h1") == diagnosis.moments.sentence
    expect(page.locator("#detail .chance")).to_be_in_viewport()

    for case in cases_of(diagnosis, LOST):
        page.click(f"[data-id=trial-{case.episode_index}-{case.policy_seed}]")
        first, last = case.lost_between
        before = case.moment.before
        assert page.inner_text("#detail-heading").endswith(f"lost in steps {first}–{last}")  # noqa: RUF001
        assert f"Up to step {first}, {before.count} of {before.n} branches succeed." in page.inner_text("#finding")
        assert shown_step(page) == first
        assert steps_under(page, ".chance .lost") == (first, last)
        assert page.locator(".chance .probe title").all_text_contents() == [
            f"From step {probe.step}, {probe.successes} of {probe.n} succeed" for probe in case.moment.probes
        ]
        assert page.locator("#detail figcaption").last.inner_text() == f"Branch from step {first}: success"
    assert len(cases_of(diagnosis, LOST)) > 1


def test_a_phase_lists_its_failures_and_a_hard_scene_has_no_moment(diagnosis, visit):
    page = visit(diagnosis.folder / "report.html")
    phase = diagnosis.moments.phases[0]
    page.get_by_role("link", name=f"Watch: {phase.name}").click()
    assert column(page, "when") == [phase.name] * phase.share.count
    assert page.input_value("#when") == phase.name

    page.get_by_role("link", name="Watch: from the start").click()
    hard = cases_of(diagnosis, HARD_SCENE)
    assert column(page, "episode") == [str(case.episode_index) for case in hard]
    assert page.inner_text("#detail-heading").endswith("a hard scene")
    assert f"From step 0, 0 of {hard[0].moment.probes[0].n} branches succeed." in page.inner_text("#finding")
    assert page.locator(".chance .lost").count() == 0

    trial_id = open_id(page)
    page.get_by_role("link", name="Open it in its run").click()
    expect(page.locator("#headline")).to_be_visible()
    assert open_id(page) == trial_id


def test_the_oracles_rescue_is_shown_and_so_is_the_way_to_the_videos(visit):
    options = {"num_episodes": 1, "episode_length_s": 13, "num_workers": 1, "videos": "none"}
    robotrial.run(task=LEDGE, policy=WALKER, output_dir="run", **options)
    result = robotrial.diagnose("run")
    (case,) = cases_of(result, LOST)
    page = visit(write_report("run"))
    page.get_by_role("link", name="See this failure in the diagnosis").click()

    rescued_until = case.moment.rescued_until
    expect(page.locator("#finding")).to_contain_text(f"from step {rescued_until}, so the trial was not beyond rescue")
    assert steps_under(page, "#rescue .held") == (0, rescued_until)
    assert page.locator("#detail .missing").all_inner_texts() == ["Not drawn yet"] * 2
    assert shlex.split(page.inner_text("#how-to-draw pre")) == ["robotrial", "view", str(result.folder)]


def test_the_heading_names_the_blame_and_each_arm_can_be_put_beside_the_trial(tmp_path, visit):
    options = {"problem": "stack2", "num_episodes": 2, "episode_length_s": 0.2, "video_height": 18, "num_workers": 1}
    result = robotrial.diagnose(policy="oracle", output_dir=tmp_path / "a #1", videos="failures", budget=0, **options)
    page = visit(result.folder / "report.html")
    assert page.inner_text("#verdict") == "Of 2 failures, 2 fall on the scene, where the full oracle fails too."
    page.get_by_role("link", name="Watch: scene").click()
    assert (page.input_value("#blame"), column(page, "blame")) == ("scene", ["scene"] * 2)
    assert page.inner_text("#detail-heading") == "Episode 0, seed 0: never grasped. Blame: scene"
    assert page.inner_text("#finding") == "The full oracle fails too. Its search has not ended."

    page.get_by_role("button", name="Both replaced").click()
    assert page.locator("figcaption").all_inner_texts() == ["As is: never grasped", "Both replaced: never grasped"]
    expect(page.locator("video")).to_have_count(2)


def test_markup_stays_text_and_a_long_list_keeps_its_failures(diagnosis, visit, tmp_path, monkeypatch):
    run = robotrial.load(edited(diagnosis.runs["as_is"], tmp_path / "run", prompt=MARKUP))
    case = cases_of(diagnosis, LOST)[-1]
    moment = replace(case.moment, kind=NOT_REPEATED, reason=MARKUP, lost_between=None, phase=None, sign=None)
    moment = replace(moment, branch_id=None)
    moments = Moments({(case.episode_index, case.policy_seed): moment})
    monkeypatch.setattr(diagnosis_module, "MAX_CASES", 1)

    page = visit(write_diagnosis(replace(diagnosis, folder=tmp_path, runs={"as_is": run}, moments=moments)))
    assert column(page, "episode") == [str(case.episode_index)]
    expect(page.locator("#cases")).to_contain_text("1 of 6 are listed")
    for selector in ("#prompt", "#finding", "#warnings"):
        assert MARKUP in page.text_content(selector)
    assert not has_run_markup(page)
