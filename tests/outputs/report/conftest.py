import shutil

import pytest
from playwright.sync_api import sync_playwright
from support.environments import python_of


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop in this thread, so it must end before other tests begin."""
    python_of("browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a file. Whatever the test then does, the page must log no error and request only files.

    Give `wait_for_function` a function. It polls a bare expression with `eval`, which the pages forbid.
    """
    page = browser.new_page(offline=True)
    problems = []
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))

    def visit(path, anchor=""):
        page.goto(path.absolute().as_uri() + anchor)
        return page

    visit.problems = problems
    yield visit
    page.close()
    assert problems == []
