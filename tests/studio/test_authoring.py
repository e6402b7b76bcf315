"""From an empty suite to a compared run, in a browser."""

import json
import re
from pathlib import Path

from openpyxl import Workbook

from casewright import SuiteStore, load_suite


def test_four_ways_to_a_case_and_then_review_approve_run_and_compare(tab):
    page = tab.page
    tab.click("New suite")
    tab.field("Name").fill("Returns desk")
    tab.go("Create")
    tab.sees("No cases yet")
    path = Path("returns-desk.yaml")

    # Written in the editor.
    tab.go("Write a case")
    tab.field("What the user says").fill("How long does shipping take?")
    tab.click("Add a check")
    tab.click("Mentions")
    tab.field("Mentions").fill("2 to 4")
    tab.go("Save")
    assert load_suite(path).case("how-long-does-shipping-take").expect == {"contains": ["2 to 4"]}

    # Saved from a chat.
    tab.go("Chat")
    tab.go("Start chat")
    tab.say("I need to send something back")
    tab.sees("What is the order number?")
    tab.say("It is order C309")
    tab.sees("start_return")
    tab.click("Save as a case…")
    tab.field("Name of the case").fill("A return in two turns")
    tab.go("Save")
    (chat,) = (c for c in load_suite(path).cases if c.title == "A return in two turns")
    assert chat.turns[1].expect["equals"] == "Your return label is RET-C309."
    assert [call.tool for call in chat.snapshot.load().calls] == ["find_order", "start_return"]

    # Imported from production.
    tab.menu("Add cases", "Upload conversations")
    tab.sees("Choose files")
    tab.upload("inputs/chats.jsonl", "inputs/feedback.json")
    assert page.locator("tbody tr").first.inner_text().count("Negative") == 1
    tab.click(re.compile("^Please list my orders"))
    tab.expect(page.locator("#peek del")).to_contain_text("tea@example.com")
    tab.click("Close")
    page.get_by_label("Choose Please list my orders").check()
    page.get_by_label("Choose Which kettle").check()
    tab.click("Save as cases…")
    tab.go("Mask and save")
    tab.sees("Added 2 cases")
    assert not any("tea@example" in f.read_text() for f in [path, *Path().glob("snapshots/*")])

    # Generated from questions.
    tab.menu("Add cases", "Generate from questions")
    tab.sees("Generate cases from questions")
    tab.field("Questions, one on each line").fill("Where is order B204?\nDo you sell spoons?")
    tab.click("Generate")
    tab.sees("2 cases generated")
    tab.go("Review them")

    # Reviewed by key.
    tab.sees("4 of 5")
    tab.press("k"), tab.press("k"), tab.press("k")
    tab.sees("Recorded in a chat")
    tab.press("a")
    tab.sees("The blue one.")
    page.keyboard.press("c")
    page.keyboard.type("I will pass you to a colleague.")
    tab.press("Control+Enter")
    tab.press("a")
    tab.press("a")
    tab.sees("Do you sell spoons?")
    page.keyboard.press("r")
    page.keyboard.press("Control+Enter")
    tab.sees("Say why")
    page.keyboard.type("We do sell them")
    tab.press("Control+Enter")
    tab.sees("Nothing is waiting for review")
    *_, corrected, traced, generated, rejected = load_suite(path).cases
    assert corrected.expect == {"equals": "I will pass you to a colleague."}
    assert not corrected.disabled
    assert {(c.review.status, c.review.by) for c in (corrected, traced, generated)} == {
        ("accepted", "lead")
    }
    assert (rejected.review.status, rejected.review.notes) == ("rejected", "We do sell them")

    # Approval names the case at fault.
    tab.go("Go to approval")
    tab.click("Approve as lead")
    tab.sees("Approval refused by the review check")
    tab.go("Do you sell spoons?")
    tab.menu("More for Do you sell spoons?", "Delete")
    tab.sees("Deleted 1 case")
    tab.go("Versions")
    tab.field("Notes").fill("The first five")
    tab.go("Approve as lead")
    version = SuiteStore("store").get("Returns-desk@1")
    assert (version.approved_by, version.notes, version.case_count) == ("lead", "The first five", 5)

    # Run, break the agent, run again, and compare.
    tab.menu("More for this suite", "Run with options")
    tab.field("Times to run each case").fill("5")
    tab.click("Run")
    tab.sees("5 cases passed")
    tab.go("Set as baseline")
    agent = Path("support_agent.py")
    agent.write_text(agent.read_text().replace("Your return label is", "Label:"))
    tab.click("Run suite")
    tab.sees("Worse than the baseline")
    tab.go("Compare with baseline")
    tab.sees("The later run is worse")
    tab.expect(page.locator(".sides")).to_contain_text("Label: RET-C309")
    assert Path("returns.log").read_text() == "C309\n", "only the chat used the real tool"

    # The new wording is wanted after all.
    tab.go("A return in two turns")
    tab.expect(page.locator(".sides > div")).to_contain_text(["Your return label is", "Label:"])
    tab.go("Expect this answer from now on")
    assert load_suite(path).case(chat.id).turns[1].expect["equals"] == "Label: RET-C309."
    tab.go("Versions")
    tab.expect(page.locator("ins")).to_have_text("Label: RET-C309.")
    tab.go("Version 1")
    tab.go("A return in two turns")
    tab.sees("Your return label is RET-C309.")
    assert page.locator("main textarea").count() == 0
    tab.go("Runs")
    tab.sees("Pass rate of the last 2 runs")


def test_a_chat_takes_params_and_corrections_into_a_new_suite(tab, write):
    write("bank.py", "def run(message, params):\n    return f'{message} for {params[\"id\"]!r}'")
    write("bank.yaml", "name: bank\nagent: bank:run\ncases: []")
    tab.open("chat", suite="bank.yaml")
    tab.click("Add parameter")
    tab.type("id", "7")
    tab.field("Is a number or JSON").check()
    tab.go("Start chat")
    for message in ("Oops", "Balance"):
        tab.say(message)
        tab.sees(f"{message} for 7")
    tab.page.get_by_role("button", name="Remove").first.click()
    tab.expect(tab.page.locator(".message.user")).to_have_count(1)
    tab.click("Change answer")
    tab.field("What the agent should have said").fill("It is $42.")
    tab.click("Use this answer")
    tab.sees("as you corrected it")
    tab.click("Save as a case…")
    tab.page.locator("[name=into]").select_option("")
    tab.field("Name of the new suite").fill("accounts")
    tab.page.get_by_label("Keep a snapshot").uncheck()
    tab.go("Save")

    suite = load_suite("accounts.yaml")
    (case,) = suite.cases
    assert (suite.agent, case.input, case.params) == ("bank:run", "Balance", {"id": 7})
    assert (case.expect["equals"], case.snapshot) == ("It is $42.", None)


def test_a_spreadsheets_own_columns_are_explained_and_a_choice_outlasts_its_page(tab, write):
    rows = "".join(f"Frage {n};Wort {n};x\n" for n in range(30))
    tab.open("bring")
    tab.upload(write("fragen.csv", f"Kunde sagt;Muss vorkommen;Intern\n{rows}"))
    tab.click("Say what they mean")
    tab.page.get_by_label("“Kunde sagt”").select_option("input")
    tab.page.get_by_label("“Muss vorkommen”").select_option("contains")
    tab.click("Read again")
    tab.sees("Say what this column holds")
    tab.page.get_by_label("“Intern”").select_option("-")
    tab.go("Read again")
    tab.field("Choose Frage 1").check()
    tab.go("Next")
    tab.field("Choose Frage 29").check()
    tab.sees("2 chosen")
    tab.click("Save as cases…")
    tab.go("Mask and save")

    added = load_suite("support.yaml").cases[2:]
    assert [(c.input, c.expect) for c in added] == [
        (f"Frage {n}", {"contains": ["Wort " + str(n)]}) for n in (1, 29)
    ]


def test_a_workbook_with_several_sheets_asks_which(tab):
    book = Workbook()
    for name in ("Old", "New"):
        sheet = book.create_sheet(name)
        sheet.append(["input", "contains"]), sheet.append([f"{name} question", "word"])
    book.save("cases.xlsx")
    tab.open("bring")
    tab.upload("cases.xlsx")
    tab.sees("several sheets")
    tab.click("How to read the files…")
    tab.page.locator("[name='file.1.sheet']").select_option("New")
    tab.go("Read again")
    tab.expect(tab.page.locator("[data-peek]")).to_have_text(["New question"])


def test_feedback_that_joins_a_judged_suite_expects_its_answer_in_any_words(studio, shop):
    shop.write_text(shop.read_text().replace("cases:\n", "judge: local\ncases:\n"))
    body = Path("inputs/feedback.json").read_bytes()
    sent = studio.client.post(f"{studio.base}upload/file?name=f.json", content=body).json()
    upload = sent["go"].partition("upload=")[2]
    studio.post("upload/save", upload=upload, reading=1, number=0, into="support.yaml")

    assert load_suite(shop).cases[-1].expect == {"answer": "I will pass you to a colleague."}


def test_a_conflict_is_shown_side_by_side_in_the_queue(tab, shop):
    twin = {"id": "twin", "input": "How long does a refund take?", "expect": {"contains": "a year"}}
    twin["review"] = {"status": "needs_review"}
    shop.write_text(f"{shop.read_text()}  - {json.dumps(twin)}\n")
    tab.open("review")
    tab.expect(tab.page.locator(".twins article")).to_contain_text(["a year", "10 days"])
    tab.press("a")
    tab.press("u")
    assert load_suite(shop).case("twin").review_status == "needs_review"
    tab.go("Versions")
    tab.go("See them side by side")
    tab.go("Delete How long does a refund take?")
    tab.sees("No duplicates")
