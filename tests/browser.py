"""A real Chromium. A test module takes it with `from browser import browser, page`."""

import shutil

import pytest

PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
# Without these, Chromium calls its makers at every start.
QUIET = ("--disable-background-networking", "--disable-component-update", "--disable-quic")


@pytest.fixture(scope="module")
def browser():
    # For a module, not a session: Playwright's event loop would break others' `asyncio.run`.
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if program is None:
        pytest.skip("needs chromium on the PATH")
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=program, args=["--disable-gpu", *QUIET])
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """A laptop-sized tab. A script error or a breach of the page's policy fails the test."""
    context = browser.new_context(viewport={"width": 1280, "height": 800})
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda m: "Content Security Policy" in m.text and faults.append(m.text))
    yield page
    context.close()
    assert faults == []
