from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.report.chromium import LAPTOP, PROGRAM, chromium

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if PROGRAM is None:
        pytest.skip("needs Chromium")
    with chromium() as started:
        yield started


@pytest.fixture
def visit(browser):
    """Opens a server's page in a profile of its own. A script error or a stray request fails the test."""
    faults = []
    with ExitStack() as stack:

        def go(client, **settings):
            home = client.address.partition("?")[0]
            page = stack.enter_context(browser.new_context(**{"viewport": LAPTOP} | settings)).new_page()
            client.profiles.append(page.context)
            stack.callback(client.profiles.remove, page.context)
            page.on("pageerror", lambda error: faults.append(error.message))
            page.on("request", lambda request: request.url.startswith(home) or faults.append(request.url))
            page.goto(client.address)
            return page

        yield go
    assert not faults
