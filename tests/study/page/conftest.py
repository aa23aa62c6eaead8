"""A real browser, for the tests of the page."""

import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("needs chromium on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a page from a file, and checks afterwards that it neither failed nor loaded more."""
    pages, problems, requests = [], [], []
    path = tmp_path / "page.html"

    def open_page(html, address="", **options):
        page = browser.new_page(offline=True, **{"reduced_motion": "reduce", **options})
        pages.append(page)
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri() + address)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not problems
    assert set(requests) == {path.as_uri()}
