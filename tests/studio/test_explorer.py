"""Suites and cases, from their lists."""

import re
from pathlib import Path

import pytest

from casewright import RunStore, load_suite
from casewright.suites.masked_edit import whole_hash

OTHER = """
    name: other
    agent: support_agent:run
    cases:
      - {id: refund, input: Is there a warranty, expect: {contains: warranty}}
"""


def test_search_filters_choosing_and_undo(tab, shop, cli):
    cli("run", shop)
    before, rows = shop.read_text(), tab.page.locator("tbody tr")
    tab.open("suite")
    tab.page.keyboard.press("/")
    tab.page.keyboard.type("RETURN a117")
    tab.expect(rows).to_have_text([re.compile("order A117.*Passed", re.S)])
    tab.field("Any tag").select_option("billing")
    tab.go("Clear the search and filters")

    tab.field("Choose all on this page").check()
    tab.sees("2 chosen")
    tab.go("Disable")
    assert all(case.disabled for case in load_suite(shop).cases)
    tab.menu("More for this suite", "Enable all cases")
    tab.sees("Enabled 2 cases")

    tab.menu("More for Refund time", "Delete")
    tab.sees("Deleted 1 case")
    assert "refund" not in shop.read_text()
    tab.go("Undo")
    assert shop.read_text() == before

    tab.menu("More for Refund time", "Rename")
    tab.field("Name").fill("Money back")
    tab.go("Rename")
    tab.page.keyboard.press("j")
    tab.press("Enter")
    tab.expect(tab.page.locator(".history")).to_contain_text("Passed")
    tab.menu("More for Money back", "Duplicate")
    tab.sees("This is the copy")
    assert len(load_suite(shop).cases) == 3


def test_history_follows_a_move_with_a_clash_and_a_rename(tab, studio, shop, write, cli):
    other = write("other.yaml", OTHER)
    cli("run", shop, "--name", "before-the-move")
    before = shop.read_text(), other.read_text()
    tab.open("suite")
    for is_undone in (True, False):
        tab.field("Choose Refund time").check()
        tab.click("Move…")
        tab.go("Move")
        if is_undone:
            tab.go("Undo")
            assert (shop.read_text(), other.read_text()) == before
            assert "before-the-move" in studio.get("case", id="refund")
    _, moved = load_suite(other).cases
    assert (moved.id, moved.title) == ("refund-2", "Refund time")

    studio.post("suite/rename", seen="support", name="shop")
    studio.post("suite/rename", suite="other.yaml", seen="other", name="more")
    assert [stored.run.name for stored in RunStore().runs("shop")] == ["before-the-move"]
    assert "before-the-move" in studio.get("case", suite="other.yaml", id="refund-2")
    assert "before-the-move" not in studio.get("case", suite="other.yaml", id="refund")
    assert "id=refund-2" in studio.get("result", run=1, id="refund")
    assert "1 passed" in studio.get("suite", suite="other.yaml")


def test_a_result_is_not_green_for_a_case_that_was_edited_or_disabled_since(studio, shop, cli):
    cli("run", shop)
    assert "2 passed" in studio.get("suite")
    shop.write_text(shop.read_text().replace("10 days", "3 days"))
    assert "1 passed" in studio.get("suite")
    assert "Refund time" in studio.get("suite", result="changed")
    assert "has been edited since" in studio.get("result", run=1, id="refund")
    studio.post("cases/disable", id="early-return")
    assert " passed<" not in studio.get("suite")


def test_a_deleted_suite_comes_back_byte_for_byte(studio, shop, cli):
    cli("run", shop)
    before = shop.read_bytes()
    undo = studio.origin + studio.post("suite/delete")["undo"]
    assert not shop.exists()
    assert "2 cases passed" in studio.get("run", run=1)
    assert "10 days" in studio.get("result", run=1, id="refund")
    assert "A whole suite" in studio.get("deleted")
    assert studio.client.post(undo).status_code == 200
    assert shop.read_bytes() == before
    assert studio.client.post(undo).status_code == 422


def test_a_broken_suite_shows_its_errors_and_the_rest_works(studio, write):
    write("bad.yaml", "name: bad\ncases:\n  - id: a\n    input: x\n    expect: {contians: y}")
    write("torn.yaml", "name: torn\ncases: [\n")
    assert studio.get("").count("Its file has 1 problem") == 2
    page = studio.get("suite", suite="bad.yaml")
    assert "bad.yaml, line 5" in page
    assert "did you mean" in page
    assert "Refund time" in studio.get("search", q="refund")
    studio.post("cases/disable", id="refund")
    studio.post("cases/disable", 422, suite="bad.yaml", id="a")


def test_an_export_can_be_read_and_not_edited(studio, shop, cli):
    cli("suite", "approve", shop, "--store", "store", "--approver", "lead")
    cli("suite", "export", "support@1", "--store", "store", "--save", "frozen.yaml")
    assert "Read-only" in studio.get("case", suite="frozen.yaml", id="refund")
    studio.post("cases/delete", 422, suite="frozen.yaml", id="refund")


def test_personal_data_stops_approval_until_it_is_masked(tab, shop):
    shop.write_text(shop.read_text().replace("take?", "take? I am ana@shop.test"))
    tab.open("versions")
    tab.sees("Personal data was found")
    before = shop.read_text()
    tab.go("Mask it")
    tab.sees("No personal data was found")
    assert "ana@" not in shop.read_text()
    tab.go("Undo")
    assert shop.read_text() == before


def test_a_reviewers_note_is_masked(studio, shop):
    seen, notes = whole_hash(load_suite(shop).case("refund")), "As bo@mail.org told us"
    studio.post("review/decide", id="refund", status="rejected", notes=notes, seen=seen)
    assert load_suite(shop).case("refund").review.notes == "As [EMAIL] told us"


def test_stale_pages_change_nothing(studio, shop):
    before = shop.read_text()
    studio.post("review/decide", 409, id="refund", status="rejected", notes="No", seen="old")
    studio.post("review/correct", 409, id="refund", turn=0, answer="No", seen="old")
    studio.post("cases/rename", 409, id="refund", title="No", seen="old")
    studio.post("suite/rename", 409, name="no", seen="old")
    studio.post("versions/approve", 409, seen="old")
    assert shop.read_text() == before
    assert not Path("store").exists()


@pytest.mark.parametrize("arguments", [["nowhere"], ["--agent", "no colon"]])
def test_a_bad_command_line_is_explained(cli, arguments):
    assert cli("studio", "--no-browser", *arguments, code=2).stderr.count("\n") == 1


def test_a_missing_extra_is_named(cli, write):
    write("shadow/uvicorn.py", "raise ModuleNotFoundError(name='uvicorn')")
    said = cli("studio", code=2, env={"PYTHONPATH": "shadow"}).stderr
    assert "pip install '.[studio]'" in said
