"""The page of a stress test in a real browser, and its table in the terminal."""

import shlex
import shutil
from dataclasses import replace
from io import StringIO
from pathlib import Path

import pytest
from rich.console import Console
from support.browser import column, video_times
from support.commands import call
from support.planted_toy import BRITTLE, STURDY
from support.report_runs import STRESS_OPTIONS

import robotrial
from robotrial.comparison.regions.model import Confirmation, Search
from robotrial.outputs.stress.page import write_page
from robotrial.outputs.stress.terminal import print_stress
from robotrial.results.statistics import Rate

pytestmark = pytest.mark.xdist_group("pages")

HOSTILE = '[red]</script><img src=x onerror="console.error(1)">'


def printed(result):
    text = StringIO()
    print_stress(result, Console(file=text, width=80))
    return text.getvalue()


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2


def test_the_page_ranks_the_axes_and_shows_where_each_breaks(stress, visit):
    page = visit(stress.folder / "report.html")
    assert page.inner_text("#verdict") == stress.verdict
    assert page.locator("#ranking .name").all_inner_texts() == ["wind", "crowd", "calm"]

    wind = page.locator("#axis-1")
    rows = [row.split("\t") for row in wind.locator(".levels tr.divided").all_inner_texts()]
    assert [(row[0], row[2], row[3]) for row in rows] == [
        ("0.01 m/s", "24/30", "+0.0"),
        ("0.03 m/s", "24/30", "+0.0"),
        ("0.05 m/s", "0/30", "-80.0"),
        ("0.1 m/s", "0/30", "-80.0"),
    ]
    assert page.locator("#axis-3 .levels tr.divided").last.inner_text().split("\t")[6] == "15"

    _, _, last_holding, first_broken, _ = map(centre, wind.locator("circle").all())
    band = wind.locator(".band").bounding_box()
    assert (band["x"], band["x"] + band["width"]) == pytest.approx((last_holding, first_broken), abs=1)
    assert last_holding < centre(wind.locator(".breaking")) < first_broken
    assert page.locator("#axis-3 .band, #axis-3 .watch").count() == 0

    page.fill("#search", "wind")
    assert column(page, "axis") == ["wind"]
    page.locator("#ranking").get_by_role("link", name="Watch: crowd").click()
    assert page.inner_text("#detail-heading").startswith("crowd: failure at ")
    assert column(page, "axis") == ["wind", "crowd"]

    wind.get_by_role("link", name="0.05 m/s").click()
    assert "wind" in page.inner_text("h1")


def test_a_moved_folder_gets_its_page_again_with_the_videos(stress, visit):
    shutil.copytree(stress.folder, "moved")
    Path("moved/report.html").unlink()
    assert call("report moved").status == 0
    assert call("report moved --html elsewhere/page.html").status == 0
    assert "Name the folder of one of its levels" in call("report moved --wandb").err

    for path in ("moved/report.html", "elsewhere/page.html"):
        page = visit(Path(path))
        video_times(page)
        plain_s, varied_s = page.locator("video").evaluate_all("videos => videos.map(video => video.duration)")
        assert plain_s < varied_s


def test_two_policies_share_each_chart_and_videos_can_come_later(visit):
    result = robotrial.stress(
        checkpoints=[BRITTLE, STURDY], axes="wind", videos="none", output_dir="out", **STRESS_OPTIONS
    )
    assert not list(Path("out").rglob("*.mp4"))
    page = visit(Path("out/report.html"))
    assert page.inner_text("#comparison .finding") == result.comparison[0].summary
    brittle, sturdy = map(centre, page.locator("#axis-1 svg .breaking").all())
    assert brittle < sturdy
    assert "is more robust: it keeps" in printed(result)

    assert shlex.split(page.inner_text("#how-to-draw pre")) == ["robotrial", "view", str(Path("out").absolute())]
    assert call("resume out --videos sample").status == 0
    assert len(video_times(visit(Path("out/report.html")))) == 2


def test_many_axes_and_a_users_text_fit_a_phone_and_a_terminal(stress, visit):
    (policy,) = stress.policies
    named = replace(policy.axes[0], levels=(replace(policy.axes[0].levels[-1], level=HOSTILE),), breaking_point=None)
    axes = [replace(named, name=HOSTILE, unit=HOSTILE, summary=HOSTILE)]
    axes += [replace(policy.axes[number % 3], name=f"axis_{number}") for number in range(24)]
    tested = Confirmation(HOSTILE, 0.05, Rate(9, 10, 0.9, (0.6, 1)), Rate(1, 10, 0.1, (0, 0.4)), 0.001, 0, True)
    folders = {"inside": "plain", "outside": "plain"}
    search = Search(60, 40, 20, None, (), tested, folders=folders, commands={"run": HOSTILE})
    result = replace(stress, policies=(replace(policy, name=HOSTILE, axes=tuple(axes), search=search),))

    page = visit(write_page(result, "page.html"))
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.locator("section.axis").count() == 25
    assert page.locator("img").count() == 0
    assert page.inner_text(".search h3") == search.sentence
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    lines = printed(result).splitlines()
    ranked = [line.split()[0] for line in lines if line.startswith(" axis_")]
    assert ranked == [axis.name for axis in axes[1:]]
    assert search.sentence in lines
    assert lines[-1] == result.verdict


def test_the_terminal_lists_the_levels_of_a_few_axes(stress):
    rows = [line.split() for line in printed(stress).splitlines()]
    assert ["0.05", "m/s", "0%", "0/30", "-80.0"] in [row[:5] for row in rows]
    assert ["wind", "50%"] in [row[:2] for row in rows]
