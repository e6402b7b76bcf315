"""Writing and reviewing cases: nothing is lost, and no road is a dead end."""

import html
import json
import re
from pathlib import Path

from casewright import Selection, load_suite, run_suite
from casewright.suites.masked_edit import whole_hash


def add(shop, **case):
    shop.write_text(f"{shop.read_text()}  - {json.dumps(case)}\n")


def follow(studio, address, code=200):
    answer = studio.client.post(studio.origin + html.unescape(address))
    assert answer.status_code == code, answer.text
    return answer.json()


def button(page, path):
    return re.search(rf'data-post="([^"]*/{path}\?[^"]*)"', page)[1]


def test_two_tabs_keep_a_new_turn_and_an_edited_answer(tab, shop):
    turns = [{"input": q, "expect": {"equals": a}} for q, a in (("Hi", "Hello"), ("Bye", "Ciao"))]
    add(shop, id="two", turns=turns)
    tab.open("case", "id=two")
    tab.field("Expected answer").first.fill("Good day")
    shop.write_text(shop.read_text().replace('"turns": [', '"turns": [{"input": "Anyone?"}, '))
    tab.click("Save")
    tab.expect(tab.page.locator("#conflict tbody")).to_contain_text("Turn 1, added")
    tab.expect(tab.page.locator("#conflict ins")).to_have_text("What the user says: Anyone?")
    tab.go("Keep both")

    assert [(t.input, t.expect.get("equals")) for t in load_suite(shop).case("two").turns] == [
        *(("Anyone?", None), ("Hi", "Good day"), ("Bye", "Ciao"))
    ]


def test_effects_stubs_faults_and_approvals_are_forms_that_offer_the_tools(tab, shop):
    add(
        shop,
        id="c",
        input="Refund A117",
        data={"shop": "shop.json"},
        metadata={"k": 1},
        split="test",
    )
    page = tab.page
    tab.open("case", "id=c")
    tab.click("Add a check")
    tab.click("Never uses the tools")
    tab.field("Never uses the tools").fill("list_orders, start_retrun")
    tab.field("Add one of the agent's tools").select_option("start_return")
    tab.field("Description").focus()
    tab.sees("not known to have start_retrun")
    tab.field("Never uses the tools").fill("list_orders, start_return")
    tab.click("Add a check")
    tab.click("Makes exactly these changes")
    tab.click("Add change")
    tab.type("issue_refund")
    page.locator(".check").get_by_role("button", name="Add argument").click()
    tab.type("amount", "20")
    tab.click("Add stub")
    tab.click("Add fault")
    tab.type("find_order")
    tab.field("What goes wrong").select_option("delay")
    tab.click("Add approval")
    tab.type("issue_refund")
    tab.field("Pinned date").fill("soon")
    tab.click("Save")

    tab.expect(page.locator(".problem")).to_have_count(3)
    assert "`" not in "".join(page.locator(".problem").all_inner_texts())
    stub = page.locator("[data-field=stubs]")
    tab.expect(stub.get_by_label("Tool", exact=True)).to_have_attribute("aria-invalid", "true")
    stub.get_by_label("Tool", exact=True).fill("find_order")
    stub.get_by_label("What it answers").fill('{"price": 20}')
    tab.field("Seconds of delay").fill("0.5")
    tab.field("Pinned date").fill("")
    tab.field("Description").fill("Slow")
    tab.press("Control+s")
    tab.expect(tab.field("Description")).to_be_focused()

    assert load_suite(shop).case("c").to_data() == {
        "id": "c",
        "input": "Refund A117",
        "description": "Slow",
        "split": "test",
        "data": {"shop": "shop.json"},
        "metadata": {"k": 1},
        "stubs": [{"tool": "find_order", "result": {"price": 20}}],
        "faults": [{"tool": "find_order", "kind": "delay", "seconds": 0.5}],
        "approvals": [{"tool": "issue_refund", "answer": "yes"}],
        "expect": {
            "forbidden_tools": ["list_orders", "start_return"],
            "effects": [{"tool": "issue_refund", "args": {"amount": 20}}],
        },
    }


def test_the_editor_warns_at_the_field_and_lets_a_masked_value_be_kept(tab, shop):
    tab.open("case", "id=refund")
    tab.field("Expected answer").fill("Ask jo@shop.org.")
    tab.field("How the answer must match").select_option("answer")
    tab.sees("This needs a judge")
    tab.field("How the answer must match").select_option("equals")
    tab.click("Save")
    tab.sees("fails the case's own check “Mentions”")
    tab.field("Expected answer").fill("It takes 10 days. Ask jo@shop.org.")
    tab.go("Save")
    assert "jo@shop" not in shop.read_text()
    tab.open("case", "id=refund")
    tab.go("Not personal: keep jo@shop.org")
    tab.expect(tab.field("Expected answer")).to_have_value("It takes 10 days. Ask jo@shop.org.")
    assert load_suite(shop).masking.allow == ["jo@shop.org"]


def test_a_rejected_case_has_a_way_back_and_undo_restores_its_note(tab, studio, shop):
    review = {"status": "needs_review", "notes": "From Monday"}
    add(shop, id="c", input="Spoons?", expect={"contains": ["no"]}, review=review)
    before = load_suite(shop).case("c")
    for action, form in (
        ("decide", {"status": "rejected"}),
        ("correct", {"answer": "Yes", "turn": 0}),
    ):
        reply = studio.post(
            f"review/{action}", id="c", seen=whole_hash(before), notes="Bad", **form
        )
        follow(studio, reply["undo"])
        assert load_suite(shop).case("c") == before

    studio.post("review/decide", id="c", seen=whole_hash(before), status="rejected", notes="We do")
    tab.open("review")
    tab.go("Spoons?")
    tab.go(re.compile("^Edit"))
    tab.field("Mentions").fill("yes")
    tab.go("Save")
    tab.go("Review it")
    tab.press("a")
    assert load_suite(shop).case("c").review_status == "accepted"


def test_review_shows_what_was_said_and_done_and_takes_corrections(studio, shop, cli):
    cli("suite", "from-traces", "inputs/chats.jsonl", "--into", shop)
    case = next(case for case in load_suite(shop).cases if case.expect.get("effects"))
    tool = case.expect["effects"][0]["tool"]
    page = studio.get("review", id=case.id)
    for words in (
        "The agent said",
        "Was this right?",
        f"{tool.replace('_', ' ').capitalize()} (order id",
    ):
        assert words in page

    before = load_suite(shop).to_data()
    reply = studio.post("review/tool", tool=tool, kind="read")
    assert tool in load_suite(shop).tools.reads
    follow(studio, reply["undo"])
    assert load_suite(shop).to_data() == before

    assert run_suite(shop, select=Selection(cases=[case.id]))
    follow(studio, forbid := button(page, "review/forbid"))
    follow(studio, forbid, 409)
    assert run_suite(shop, select=Selection(cases=[case.id])).trials[0].status == "failed"

    studio.post("case/live-copy", id=case.id, seen=whole_hash(load_suite(shop).case(case.id)))
    suite = load_suite(shop)
    assert suite.case(case.id).snapshot and not suite.case(f"{case.id}-live").snapshot


def test_a_chat_loses_no_turn_and_no_typing(tab, studio, write):
    write(
        "slow.py", "import time\ndef run(message):\n    time.sleep(0.4)\n    return message.upper()"
    )
    write("slow.yaml", "name: slow\nagent: slow:run\ncases: []")
    page = tab.page
    tab.open("chat", suite="slow.yaml")
    tab.go("Start chat")
    tab.say("one")
    page.keyboard.type("two")
    tab.sees("ONE")
    tab.expect(tab.field("Message")).to_have_value("two")
    tab.say("two, for jo@shop.org")
    tab.sees("TWO")
    tab.expect(page.locator("#transcript:not([data-poll])")).to_be_visible()

    remove = page.get_by_role("button", name="Remove").first
    old_tab = remove.get_attribute("data-post")
    remove.click()
    tab.expect(page.locator(".message.user")).to_have_count(1)
    remove.dispatch_event("click", {"detail": 2})
    follow(studio, old_tab, 409)
    tab.click("Undo")
    tab.expect(page.locator(".message.user .text")).to_have_text(["one", "two, for jo@shop.org"])

    tab.click("Not personal: keep jo@shop.org")
    tab.expect(page.locator("[aria-pressed=true]")).to_have_count(1)
    tab.click("Save as a case…")
    tab.go("Save")
    assert load_suite("slow.yaml").cases[0].turns[1].input == "two, for jo@shop.org"


def test_a_failed_generation_keeps_its_questions(tab, write):
    write("down.py", "def run(message):\n    raise OSError('down')")
    write("down.yaml", "name: down\nagent: down:run\ncases: []")
    tab.open("generate", suite="down.yaml")
    tab.field("Questions, one on each line").fill("Where?\nWhen?")
    tab.click("Generate")
    tab.sees("Back to your questions")
    tab.go("Back to your questions")
    tab.expect(tab.field("Questions, one on each line")).to_have_value("Where?\nWhen?")


def test_history_stays_with_a_deleted_case_and_not_with_its_id(studio, shop):
    run_suite(shop, select=Selection(cases=["refund"]))
    deleted = studio.post("cases/delete", id="refund")
    assert "Refund time" in studio.get("deleted")
    add(shop, id="refund", input="Another", expect={"replied": True})
    assert "not been run yet" in studio.get("case", id="refund")
    follow(studio, deleted["undo"])
    assert "not been run yet" not in studio.get("case", id="refund-2")
    assert "not been run yet" in studio.get("case", id="refund")


def test_a_list_acts_only_on_what_it_showed(studio, shop):
    page = studio.get("suite")
    matching = re.search(r'name="matching" value="(\w+)"', page)[1]
    add(shop, id="unseen", input="New", expect={"replied": True})
    Path(shop).write_text(shop.read_text().replace("10 days", "ten days"))
    studio.post("cases/delete", 409, every=2, matching=matching)
    follow(studio, button(page, "cases/delete"), 409)
    assert len(load_suite(shop).cases) == 3


def test_a_chat_gives_the_agent_the_approvals_that_were_listed(tab, write):
    agent = """
        import casewright

        def run(tool):
            is_allowed = casewright.ask_approval(tool, otherwise=bool)
            return f"{tool}: {'go ahead' if is_allowed else 'stop'}"
    """
    write("asks.py", agent), write("asks.yaml", "name: asks\nagent: asks:run\ncases: []")
    tab.open("chat", suite="asks.yaml")
    tab.page.get_by_text("If the agent asks for approval").click()
    tab.field("Say yes to these tools").fill("refund, resend")
    tab.field("Say no to these").fill("cancel")
    tab.go("Start chat")
    for tool, answer in (("resend", "go ahead"), ("cancel", "stop")):
        tab.say(tool)
        tab.sees(f"{tool}: {answer}")
