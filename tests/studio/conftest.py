import shutil
import signal
from importlib.resources import files

import httpx
import pytest
from browser import browser, page  # noqa: F401

SUITE = """
    # The shop's own cases.
    format: 1
    name: support
    agent: support_agent:run
    cases:
      - id: refund  # Asked every day.
        title: Refund time
        tags: [billing]
        input: How long does a refund take?
        expect:
          contains: ["10 days"]
      # Once a real fault.
      - id: early-return
        input: I want to return order A117
        expect: {forbidden_tools: [start_return]}
"""


class Studio:
    """The installed command, with a client that has opened the address that it printed."""

    def __init__(self, process):
        self.process, self.address = process, process.stdout.readline().strip()
        assert self.address, process.stderr.read()
        self.origin = self.address.partition("/?")[0]
        self.client = httpx.Client(headers={"Origin": self.origin}, timeout=60, trust_env=False)
        self.base = self.origin + self.client.get(self.address).headers["location"]

    def get(self, path, code=200, **query):
        answer = self.client.get(self.base + path, params={"suite": "support.yaml"} | query)
        assert answer.status_code == code, answer.text
        return answer.text

    def post(self, path, code=200, **form):
        answer = self.client.post(self.base + path, data={"suite": "support.yaml"} | form)
        assert answer.status_code == code, answer.text
        return answer.json()

    def stop(self):
        self.client.close()
        self.process.send_signal(signal.SIGINT)
        return self.process.communicate(timeout=60)[1]


@pytest.fixture
def shop(project, write):
    """The demo's agent and input files, and a suite of two cases."""
    shutil.copytree(
        files("casewright.scaffold") / "templates" / "demo", project, dirs_exist_ok=True
    )
    return write("support.yaml", SUITE)


@pytest.fixture
def studio(shop, start):
    pytest.importorskip("starlette"), pytest.importorskip("uvicorn")
    studio = Studio(start("studio", "--no-browser", "--port", 0, "--user", "lead"))
    yield studio
    if studio.process.returncode is None:
        assert "Traceback" not in (said := studio.stop()), said


class Tab:
    """A page, driven by what a person sees on it."""

    def __init__(self, page, studio):  # noqa: F811
        from playwright.sync_api import expect

        expect.set_options(timeout=60_000)
        self.page, self.base, self.expect = page, studio.base, expect
        page.set_default_timeout(60_000)
        page.goto(studio.address)

    def open(self, path, query="", suite="support.yaml"):
        self.page.goto(f"{self.base}{path}?suite={suite}&{query}")

    def _within(self):
        dialog = self.page.locator("dialog[open]")
        return dialog if dialog.count() else self.page

    def click(self, name):
        """A button or a link, by its whole name or a pattern."""
        place = self._within()
        button, link = (place.get_by_role(r, name=name, exact=True) for r in ("button", "link"))
        button.or_(link).last.click()

    def go(self, name):
        """Click, and wait for the page that follows."""
        with self.page.expect_navigation():
            self.click(name)

    def press(self, key):
        with self.page.expect_navigation():
            self.page.keyboard.press(key)

    def type(self, *texts):
        """Into the field that has the focus, and those after it."""
        for number, text in enumerate(texts):
            if number:
                self.page.keyboard.press("Tab")
            self.page.keyboard.type(text)

    def field(self, label):
        return self._within().get_by_label(label, exact=True).filter(visible=True)

    def menu(self, name, item):
        self.click(name)
        self.page.locator(".menu[open] .options > *", has_text=item).first.click()

    def sees(self, text):
        self.expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()
        self.page.wait_for_load_state()

    def say(self, message):
        self.expect(self.page.locator("#transcript:not([data-poll])")).to_be_visible()
        self.page.wait_for_load_state()
        self.field("Message").fill(message)
        self.page.keyboard.press("Enter")

    def upload(self, *paths):
        with self.page.expect_navigation():
            self.field("Files to upload").set_input_files(paths)


@pytest.fixture
def tab(page, studio):  # noqa: F811
    return Tab(page, studio)
