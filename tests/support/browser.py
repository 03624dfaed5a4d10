"""Headless Chromium for the tests of the pages. A conftest.py imports the fixtures `browser` and `visit`."""

import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from support.environments import python_of

MARKUP = """</script><!--<script>window.ran = 1</script><img src=x onerror="window.ran = 1">&amp; {{ 7 * 7 }} 'é'"""
PHONE = {"width": 390, "height": 844}
LAPTOP = {"width": 1280, "height": 800}
_PATIENCE_MS = 60_000
_OWN_ADDRESSES = ("file:", "data:", "blob:", "http://127.0.0.1:")


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop in this thread, so it must end before other tests begin."""
    python_of("browser")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Loads a file, without a network, or a URL on loopback. The page must log no error and ask no other host.

    Give `wait_for_function` a function. It polls a bare expression with `eval`, which the pages forbid.
    """
    page = browser.new_page(viewport=LAPTOP, permissions=["clipboard-read", "clipboard-write"])
    page.set_default_timeout(_PATIENCE_MS)
    problems = []
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.url.startswith(_OWN_ADDRESSES) or problems.append(request.url))

    def visit(place, anchor=""):
        is_file = isinstance(place, Path)
        if page.url != "about:blank":
            page.goto("about:blank")  # Or a new anchor alone would not load the page again.
        page.context.set_offline(is_file)
        page.goto((place.absolute().as_uri() if is_file else place) + anchor)
        return page

    def excuse_failed_requests():
        problems[:] = [problem for problem in problems if "Failed to load resource" not in str(problem)]

    visit.excuse_failed_requests = excuse_failed_requests
    yield visit
    page.close()
    assert problems == []


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextmanager
def plain_file_server(folder):
    """Serve a folder as `python -m http.server` does, which is without range requests. Yields the URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def column(page, key):
    """The texts of a column of the list, on its present page."""
    return page.locator(f"#rows td[data-key={key}]").all_text_contents()


def open_id(page):
    """The id of the row that is marked as open."""
    return page.locator("#rows tr[aria-current=true]").get_attribute("data-id")


def shown_step(page):
    """The step at which the timeline's playhead stands."""
    return int(page.get_by_role("slider").get_attribute("aria-valuenow"))


def video_times(page):
    """The second that each video shows, once all have loaded and none is seeking."""
    page.wait_for_function(
        """() => {
            const videos = [...document.querySelectorAll("video")];
            const isSettled = (video) => video.readyState > 1 && !video.seeking;
            return videos.length && !document.querySelector(".waiting") && videos.every(isSettled);
        }"""
    )
    return page.locator("video").evaluate_all("videos => videos.map(video => video.currentTime)")


def has_run_markup(page):
    """Whether `MARKUP` has become an element or a script."""
    return page.evaluate("Boolean(window.ran || document.querySelector('img[src=x]'))")
