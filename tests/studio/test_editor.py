"""The case editor, in a browser."""

import difflib
import json

from casewright import load_suite

AWKWARD = [
    {
        "input": "Hi",
        "stubs": [
            {"tool": "list_refunds", "args": {"order_id": "B2"}, "result": None},
            {"tool": "list_refunds", "after": ["issue_refund"], "result": []},
            {"tool": "find_order", "result": ""},
            {"tool": "get_policy", "function": "json:dumps"},
        ],
        "faults": [{"tool": "find_order", "kind": "lost_reply", "nth": 2}],
        "approvals": [{"tool": "issue_refund", "answer": "no"}],
    },
    {"input": "\n  padded\r\nline\u2028 ", "expect": {"equals": "\n</textarea> &amp; \n"}},
    {"input": {"order": [1, 2.5, None]}, "expect": {"equals": {"value": False}}},
    {"input": None, "expect": {"no_error": True, "max_steps": 4, "max_cost_usd": 0.5}},
    {"input": "42", "params": {"a.b": "", "n": 1, "s": "1", "": None}, "expect": {"equals": 42}},
    {"input": "x", "tags": ["a, b", "c"], "now": "2025-06-01", "without": ["max_turns"]}
    | {"expect": {"contains": [{"value": "a"}, {"value": ["b\nc"], "case_sensitive": True}]}},
    {"input": "x", "expect": {"tool_order": ["a", ["b", "c"]], "tool_args": {"a": {"id": 1}}}},
    {"input": "x", "expect": {"dimensions": {"tone": {"description": "Warm", "min": 4}}}},
    {"input": "x", "expect": {"answer": ["a", "b"], "json_schema": {"type": "string"}}},
    {"turns": [{"input": "a", "expect": {"answer": "b"}}, {"input": "c", "new_session": True}]}
    | {"history": [{"role": "user", "content": "Hi"}], "expect": {"equals": "d"}},
    {"simulate": {"persona": "p", "goal": "g", "traits": {"a": 1}}, "expect": {"goal_met": True}},
    {
        "input": "x",
        "expect": {"effects": [{"tool": "a", "args": {"n": 1, "s": "1"}}, {"tool": "b"}]},
    }
    | {"stubs": [{"tool": "a", "result": None}, {"tool": "b", "function": "json:dumps"}]}
    | {"faults": [{"tool": "a", "kind": "empty", "result": None, "times": "always"}]}
    | {"approvals": [{"tool": "a", "answer": "no", "resume": True, "resume_with": {"a": 1}}]},
    {"input": "x", "expect": {"effects": [], "looked_up": True, "tools": "a"}, "live": True},
]


def changed_lines(before, after):
    lines = difflib.ndiff(before.splitlines(), after.splitlines())
    return [line for line in lines if line[0] in "+-"]


def test_saving_a_form_that_was_left_alone_changes_nothing(tab, write):
    cases = "".join(f"  - {json.dumps({'id': f'c{n}'} | c)}\n" for n, c in enumerate(AWKWARD))
    path = write("odd.yaml", f"name: odd\njudge: local\nexpect: {{max_turns: 9}}\ncases:\n{cases}")
    before = path.read_text()
    for number in range(len(AWKWARD)):
        tab.open("case", f"id=c{number}", suite="odd.yaml")
        tab.press("Control+s")
        assert changed_lines(before, path.read_text()) == []


def test_an_edit_makes_the_same_diff_as_the_command(tab, shop, cli):
    before = shop.read_text()
    cli("suite", "update-case", shop, "refund", "--input", "When is my refund due?")
    by_command = shop.read_text()
    shop.write_text(before)
    tab.open("case", "id=refund")
    tab.field("What the user says").fill("When is my refund due?")
    tab.go("Save")

    assert shop.read_text() == by_command
    assert len(changed_lines(before, by_command)) == 2


def test_every_part_of_a_case_is_edited_in_a_form(tab, shop):
    shop.write_text(shop.read_text().replace("cases:\n", "judge: local\ncases:\n"))
    page = tab.page
    tab.open("case", "id=refund")
    for number, (question, answer) in enumerate([("Drop me", ""), ("And by card?", "The same.")]):
        tab.click("Add a turn")
        tab.expect(page.locator(".pair")).to_have_count(number + 2)
        page.keyboard.type(question)
        tab.field("Expected answer").last.fill(answer)
    tab.field("Delete this question and its answer").nth(1).click()
    tab.field("Tags").fill("billing, card")
    tab.click("Add parameter")
    tab.type("customer", "c-1")
    tab.click("Add a check")
    tab.click("Quality scores, from 1 to 5")
    tab.click("Add dimension")
    tab.type("tone", "Polite and short", "9")
    tab.field("Pinned date").fill("last week")
    tab.click("Save")

    tab.expect(tab.field("Pinned date")).to_have_attribute("aria-invalid", "true")
    tab.expect(tab.field("At least")).to_have_attribute("aria-invalid", "true")
    tab.field("Pinned date").fill("2025-06-01")
    tab.field("At least").fill("4")
    tab.go("Save")

    case = load_suite(shop).case("refund")
    assert [(turn.input, turn.expect) for turn in case.turns] == [
        ("How long does a refund take?", {}),
        ("And by card?", {"answer": "The same."}),
    ]
    assert (case.tags, case.params) == (["billing", "card"], {"customer": "c-1"})
    assert case.now == "2025-06-01"
    assert case.expect == {
        "contains": ["10 days"],
        "dimensions": {"tone": {"description": "Polite and short", "min": 4}},
    }
    assert "# Asked every day." in shop.read_text()


def test_leaving_with_unsaved_changes_asks_first(tab, shop):
    asked, before = [], shop.read_text()
    tab.page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    tab.open("case", "id=refund")
    tab.go("Runs")
    tab.open("case", "id=refund")
    tab.field("Description").press_sequentially("Mine")
    tab.sees("Unsaved changes")
    tab.menu("More for Refund time", "Disable")
    tab.page.get_by_role("link", name="Runs").click(no_wait_after=True)
    tab.expect(tab.field("Description")).to_have_value("Mine")
    while len(asked) < 2:
        tab.page.wait_for_timeout(50)

    assert asked == ["confirm", "beforeunload"]
    assert shop.read_text() == before


def test_an_edit_made_meanwhile_is_shown_and_never_overwritten(tab, shop, cli):
    tab.open("case", "id=refund")
    tab.field("Name").fill("Mine")
    tab.field("Description").fill("Only mine")
    cli("suite", "update-case", shop, "refund", "--name", "Theirs", "--domain", "money")
    theirs = shop.read_text()
    tab.click("Save")

    tab.sees("You both changed: Name.")
    tab.expect(tab.page.locator("#conflict ins")).to_have_text(["Theirs", "money"])
    tab.expect(tab.field("Name")).to_have_value("Mine")
    assert shop.read_text() == theirs

    # A text editor changes it once more, before the choice is made.
    shop.write_text(theirs.replace("10 days", "ten days"))
    tab.click("Save, with mine where we differ")
    tab.expect(tab.page.locator("#conflict")).to_contain_text("ten days")
    tab.go("Save, with mine where we differ")
    case = load_suite(shop).case("refund")
    assert (case.title, case.description, case.domain) == ("Mine", "Only mine", "money")
    assert case.expect == {"contains": ["ten days"]}


def test_another_tabs_edit_of_another_case_is_kept_and_a_deleted_case_can_be_saved(tab, studio):
    tab.open("case", "id=refund")
    tab.field("Name").fill("Mine")
    studio.post("cases/disable", id="early-return")
    tab.go("Save")
    assert load_suite("support.yaml").case("early-return").disabled

    tab.field("Name").fill("Still mine")
    studio.post("cases/delete", id="refund")
    tab.click("Save")
    tab.sees("deleted or moved while you were editing")
    tab.go("Save it here again")
    assert load_suite("support.yaml").case("refund").title == "Still mine"


def test_a_file_that_breaks_meanwhile_loses_nothing_that_was_typed(tab, shop):
    tab.open("case", "id=refund")
    tab.field("Name").fill("Mine")
    good = shop.read_text()
    shop.write_text(good + "  - [\n")
    tab.click("Save")
    tab.expect(tab.page.locator(".problem").first).to_be_visible()
    shop.write_text(good)
    tab.go("Save")
    assert load_suite(shop).case("refund").title == "Mine"
