"""The HTML report, opened from a file in Chromium."""

import json
from pathlib import Path

import pytest
from browser import browser, page  # noqa: F401

import casewright
from casewright.cli.main import dispatch

# ruff: noqa: F811

MARKUP = '<img src="missing.png" onerror="document.title = 1"></script><b>bold'


@pytest.fixture
def address(project, trials, report_of):
    report = report_of(
        trials("fine", "..", text="Your kettle has shipped", tags=["orders"]),
        trials("broken", "FF", text=MARKUP, tags=["orders", "two words"]),
        trials("unsteady-" + "x" * 200, ".F", text="y" * 3000, domain="billing"),
    )
    casewright.save_report(report, html="report.html")
    return (project / "report.html").as_uri()


def shown(page):
    return [text[:8] for text in page.locator(".case:visible .name b").all_text_contents()]


def test_it_loads_nothing_else_and_shows_markup_as_text(page, address):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    assert page.title() == "shop: 2 of 3 cases failed"
    assert page.locator(".message.agent .text").first.inner_text() == MARKUP
    page.locator(".call summary").first.click()
    assert page.locator(".call pre:visible").last.inner_text() == MARKUP
    assert requests == [address]


def test_filters_combine(page, address):
    page.goto(address)
    assert shown(page) == ["broken", "unsteady", "fine"]
    page.get_by_label("Any result").select_option(label="flaky")
    assert shown(page) == ["unsteady"]
    page.get_by_label("Any result").select_option(index=0)
    page.get_by_label("Any tag").select_option(label="orders")
    assert shown(page) == ["broken", "fine"]
    page.locator("h1").click()
    page.keyboard.type("/KETTLE shipped")
    assert shown(page) == ["fine"]
    assert page.locator("output").inner_text() == "1 of 3 shown"
    page.keyboard.type(" late")
    assert page.get_by_text("No cases to show").is_visible()


def test_it_fits_a_phone_and_works_without_scripts(browser, address):
    with browser.new_context(
        viewport={"width": 360, "height": 700}, java_script_enabled=False
    ) as tab:
        page = tab.new_page()
        page.goto(address)
        page.locator(".case > summary").nth(1).click()
        assert page.locator(".case").nth(1).locator(".message.agent").first.is_visible()
        assert not page.locator("#filters").is_visible()
        boxes = [part.bounding_box() for part in page.locator("main *:visible").all()[::4]]
        assert max(box["x"] + box["width"] for box in boxes if box["height"] > 20) <= 360


def test_an_audit_adds_strength_and_coverage(page, project, write):
    address = "maria.lopez@mailbox.org"
    cases = [{"id": "lax", "input": f"Mail {address}", "expect": {"no_error": True}}]
    write("s.json", json.dumps({"name": "shop", "cases": cases}))
    casewright.run_suite("s.json", agent=lambda text: "It has shipped", isolation="inline")
    call = {"id": "1", "type": "function", "function": {"name": "refund", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": f"Refund my kettle, {address}"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "done"},
        {"role": "assistant", "content": "Refunded"},
    ]
    write("t.jsonl", traffic := json.dumps({"id": "chat", "messages": messages}))
    audit = ["audit", "s.json", "--traces", "t.jsonl", "--min-strength", "0.9", "--html"]
    assert dispatch([*audit, "t.jsonl"]) == dispatch([*audit, "a.html", "--fix", "--dry-run"]) == 2
    assert Path("t.jsonl").read_text("utf-8") == traffic and not Path("a.html").exists()
    assert dispatch([*audit, "a.html"]) == 1
    assert address not in Path("a.html").read_text("utf-8")

    page.goto((project / "a.html").as_uri())
    assert page.locator("h1").inner_text() == "A strength of 0% is below the minimum of 90%"
    page.locator("#strength .case > summary").click()
    assert page.get_by_text("no_pii: true").is_visible()
    page.get_by_role("searchbox").fill("nothing like it")
    assert page.locator("output").inner_text() == "0 of 1 shown"
    # Not `inner_text`, since a row is not laid out until it is scrolled to.
    gap = page.locator("#coverage .case").first
    assert gap.is_visible() and "Refund my kettle, [EMAIL]" in gap.text_content()
