"""One browser for all tests, and for each a fresh profile that must see no script fail."""

import pytest
from playwright.sync_api import sync_playwright

pytest.register_assert_rewrite("console.browsing")

from console.browsing import address, launch  # noqa: E402
from operations.service import Service  # noqa: E402


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("console") / "data") as shared:
        yield shared


@pytest.fixture
def page(browser, service):
    """Addresses are relative to `service`."""
    faults = []
    with browser.new_context(base_url=address(service), ignore_https_errors=True) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        yield page
    assert faults == []
