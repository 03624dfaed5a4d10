"""What all four pages share, in headless Chromium: links, seeking, the keyboard, the dark theme and a phone's width."""

import shutil
from pathlib import Path
from urllib.parse import quote

import pytest
from playwright.sync_api import expect
from support.browser import MARKUP, PHONE, has_run_markup, open_id, plain_file_server, shown_step, video_times
from support.commands import wait_for
from support.report_runs import HZ

pytestmark = pytest.mark.xdist_group("pages")

FOLDERS = {"run": "seeker", "comparison": "comparison", "diagnosis": "diagnosis", "stress": "stress"}

LAYOUT_FAULTS = """() => {
    const faults = [];
    if (document.documentElement.scrollWidth > innerWidth) faults.push("The page scrolls sideways");
    const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
        const text = walker.currentNode;
        const parent = text.parentElement;
        if (!text.data.trim() || !parent.checkVisibility() || parent.closest("option, title")) continue;
        if (parseFloat(getComputedStyle(parent).fontSize) < 11) faults.push(`Too small: ${text.data}`);

        const mayBeCut = parent.closest("td.prompt");
        for (const word of text.data.matchAll(/[A-Za-z]{2,14}\\b|\\d+\\/\\d+/g)) {
            const range = new Range();
            range.setStart(text, word.index);
            range.setEnd(text, word.index + word[0].length);
            const { left, right } = range.getBoundingClientRect();
            if (!mayBeCut && (left < 0 || right > innerWidth)) faults.push(`Cut: ${word[0]}`);
            const mayBreak = parent.closest("pre, code, dd");
            if (!mayBreak && !mayBeCut && range.getClientRects().length > 1) faults.push(`Broken: ${word[0]}`);
        }
    }
    return faults;
}"""

LOWEST_CONTRAST = """() => {
    const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
    const luminance = (colour) => {
        const [red, green, blue] = channels(colour).map((value) => ((value / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
    };
    const backgroundOf = (element) => {
        const colour = getComputedStyle(element).backgroundColor;
        return channels(colour)[3] === 0 ? backgroundOf(element.parentElement) : colour;
    };
    let lowest = Infinity;
    for (const element of document.querySelectorAll("main *")) {
        const hasText = [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
        if (!hasText || !element.checkVisibility()) continue;
        const style = getComputedStyle(element);
        const ink = luminance(element instanceof SVGElement ? style.fill : style.color) + 0.05;
        const paper = luminance(backgroundOf(element)) + 0.05;
        lowest = Math.min(lowest, Math.max(ink / paper, paper / ink));
    }
    return { lowest, paper: luminance(backgroundOf(document.body)) };
}"""


@pytest.fixture(params=FOLDERS)
def report(request, home):
    request.getfixturevalue(request.param)
    return home / FOLDERS[request.param] / "report.html"


def drag_along_the_timeline(page, start, end):
    """Drag between two shares of its width, and return the trial's last step."""
    ruler = page.get_by_role("slider")
    ruler.scroll_into_view_if_needed()
    box = ruler.bounding_box()
    page.mouse.move(box["x"] + start * box["width"], box["y"] + 5)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], box["y"] + 5)
    page.mouse.up()
    return int(ruler.get_attribute("aria-valuemax"))


def frames_due(page):
    """The time at which each video must stand: in the middle of the shown step's frame, or of its own last one."""
    durations = page.locator("video").evaluate_all("videos => videos.map(video => video.duration)")
    times = [min((shown_step(page) + 0.5) / HZ, duration - 0.5 / HZ) for duration in durations]
    return pytest.approx(times, abs=0.01)


def test_a_link_names_what_is_shown(report, visit):
    page = visit(report)
    first_id = open_id(page)
    page.locator("#rows tr[aria-current=false]").first.click()
    second_id = open_id(page)
    heading = page.inner_text("#detail-heading")
    assert second_id != first_id
    assert page.url.endswith(f"#{second_id}")

    page.get_by_role("button", name="One step on").click()
    step = shown_step(page)
    page.get_by_role("button", name="Copy link").click()
    anchor = f"#{second_id}?step={step}"
    wait_for(lambda: page.evaluate("navigator.clipboard.readText()") == report.as_uri() + anchor, seconds=60)
    page.go_back()
    expect(page.locator("#rows tr[aria-current=true]")).to_have_attribute("data-id", first_id)

    page = visit(report, anchor)
    assert video_times(page) == frames_due(page)
    assert (page.inner_text("#detail-heading"), shown_step(page)) == (heading, step)
    expect(page.locator("#detail-heading")).to_be_in_viewport()

    prefix = first_id.split("-")[0]
    page = visit(report, f"#{prefix}-99-1{quote(MARKUP)}?search={quote(MARKUP)}&constructor=1&step=-5")
    expect(page.locator("#detail-heading")).to_contain_text("No such ")
    expect(page.locator("#detail-body")).to_contain_text(f"The link names {prefix}-99-1")
    assert (page.locator("video").count(), page.input_value("#search"), has_run_markup(page)) == (0, MARKUP, False)


def test_a_search_without_a_match_leaves_nothing_open(report, visit):
    page = visit(report)
    tally = page.inner_text("#tally")
    page.fill("#search", "absent")
    assert page.inner_text("#tally") == "Nothing matches"
    assert page.inner_text("#detail-heading").endswith(" matches")
    assert page.locator("video").count() == 0

    page.get_by_role("button", name="Clear").click()
    assert page.inner_text("#tally") == tally
    assert page.url.endswith(f"#{open_id(page)}")


def test_the_timeline_seeks_from_disk_and_under_a_server_without_ranges(report, home, visit):
    with plain_file_server(home) as url:
        for place in (report, f"{url}{report.relative_to(home)}"):
            page = visit(place)
            video_times(page)
            last_step = drag_along_the_timeline(page, 0.95, 0.3)
            assert shown_step(page) == round(0.3 * last_step) > 0
            assert video_times(page) == frames_due(page)


def test_quick_steps_never_interrupt_a_seek_and_end_on_the_last_one(report, visit):
    page = visit(report)
    video_times(page)
    page.get_by_role("slider").press("Home")
    video_times(page)
    targets = page.evaluate(
        """() => [1, 2, 3].map(() => {
            document.querySelector("[aria-label='One step on']").click();
            return document.querySelector("video").currentTime;
        })"""
    )
    assert len(set(targets)) == 1
    assert shown_step(page) == 3
    assert video_times(page) == frames_due(page)


def test_the_keyboard_reaches_the_list_and_plays_the_videos(report, visit):
    page = visit(report)
    ids = page.locator("#rows tr").evaluate_all("rows => rows.map(row => row.dataset.id)")
    page.locator("#heads button").last.focus()
    page.keyboard.press("Tab")
    for key, place in (("Home", 0), ("ArrowDown", 1), ("ArrowUp", 0)):
        page.keyboard.press(key)
        assert open_id(page) == ids[place]
        expect(page.locator("#rows tr").nth(place)).to_be_focused()

    page.locator("#next-item").press("Enter")
    assert open_id(page) == ids[1]
    expect(page.locator("#next-item")).to_be_focused()

    video_times(page)
    page.get_by_role("slider").press("Home")
    for key in ("ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    assert shown_step(page) == 1
    assert video_times(page) == frames_due(page)

    scrolled = page.evaluate("scrollY")
    page.keyboard.press("Space")
    page.wait_for_function("() => document.querySelector('[role=slider]').ariaValueNow > 2")
    assert page.evaluate("scrollY") == scrolled


def test_all_is_readable_on_a_phone(report, visit):
    page = visit(report)
    page.set_viewport_size(PHONE)
    video_times(page)
    assert page.evaluate(LAYOUT_FAULTS) == []

    page.locator("#rows tr[aria-current=false]").first.click()
    expect(page.locator("#detail-heading")).to_be_in_viewport(ratio=1)
    expect(page.locator("#detail .screen").first).to_be_in_viewport()


def test_text_stands_out_in_the_light_theme_and_in_the_dark_one(report, visit):
    page = visit(report)
    video_times(page)
    light = page.evaluate(LOWEST_CONTRAST)
    page.emulate_media(color_scheme="dark")
    dark = page.evaluate(LOWEST_CONTRAST)
    assert dark["paper"] < 0.02 < 0.9 < light["paper"]
    assert min(light["lowest"], dark["lowest"]) > 4.5  # WCAG's level AA.


def test_a_page_that_was_sent_alone_says_that_the_videos_folder_is_missing(report, visit):
    page = visit(Path(shutil.copy(report, "sent.html")))
    expect(page.locator("#detail .missing").first).to_contain_text("The videos folder is missing")
    expect(page.locator("#rows tr[aria-current=true] [data-key=videos]")).to_have_text("missing")
    visit.excuse_failed_requests()
