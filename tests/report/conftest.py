import pytest
from playwright.sync_api import expect

from tests.report.chromium import LAPTOP, chromium

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def visit(browser):
    """Opens a review folder's report. Any script error, or request for anything else, fails the test."""
    context = browser.new_context(viewport=LAPTOP, offline=True)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.endswith("/report.html") or faults.append(request.url))

    def go(folder):
        page.goto((folder / "report.html").as_uri())
        return page

    yield go
    context.close()
    assert not faults
