"""The Production pages: from traces to a test that reproduces a fault, and then guards its fix."""

import html
import json
import random
import re
import time
from pathlib import Path

import httpx
import pytest
import shop_traffic as traffic

from casewright import Inbox, load_suite

# Its wording and its look-ups vary, and until it is fixed it makes up a date 4 times in 5.
AGENT = """
import itertools, random, re
import casewright

calls = itertools.count(1)

@casewright.tool(kind="read")
def get_order(order_id):
    raise AssertionError("a real tool ran")

def run(message):
    if not (id := re.search(r"[A-D]\\d{4}", message)):
        return random.choice(["We are open every day.", "The shop is open all week."])
    for _ in range(random.choice([1, 2])):
        order = get_order(id[0])
    if next(calls) % 5:  # The fault.
        day = random.randrange(1, 28)
        return random.choice([f"It comes on May {day}.", f"Look out for it by April {day}."])
    return random.choice([f"{id[0]} has shipped.", f"Your {order['item']} is on its way."])
"""
SUITE = """
    name: support
    agent: shop_agent:run
    concurrency: 1
    expect: {grounded: true, no_pii: true}
    cases:
      - {id: hours, input: "When is the shop open?", expect: {contains: [open]}}
"""
MARKUP = "<img id=planted src=x>{{7*7}}"
SECRETS = ["maria.keller@gmail.com", "Keller", "415-555-2671"]


@pytest.fixture
def shop(write):
    write("shop_agent.py", AGENT)
    return write("support.yaml", SUITE)


def visits(*makers, times=4):
    rng = random.Random(2)
    sound = [traffic.Visit(rng, kind) for kind in ("status", "refund") * 8]
    return [*sound, *(maker(rng) for maker in makers for _ in range(times))]


def scored(*makers):
    """Store traffic with these faults, and return the inbox and its first group."""
    traffic.store(visits(*makers))
    inbox = Inbox("support.yaml")
    inbox.update()
    return inbox, inbox.groups()[0]


def export(path, made):
    Path(path).write_text("".join(json.dumps(visit.trace()) + "\n" for visit in made))
    return path


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page.partition("<main")[2])).split())


def seen_in(page):
    return re.search(r'seen(?:=|": ")([0-9a-f]{16})', page.partition("</header>\n<")[2])[1]


def follow(studio, address, code=200):
    answer = studio.client.post(studio.origin + address)
    assert answer.status_code == code, answer.text
    return answer.json()


def settled(studio, path, **query):
    """Return a page once no job is going."""
    deadline = time.monotonic() + 120
    while "data-poll" in studio.get("activity"):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return studio.get(path, **query)


def test_from_a_bad_conversation_to_a_guarded_fix(tab):
    tab.open("suite")
    tab.go("Production")
    tab.sees("No conversations from production yet")
    made = visits(traffic.made_up_date)
    tab.upload(export("export.jsonl", made))
    tab.page.get_by_role("link", name="Made-up date").first.click()
    tab.sees("It has no test yet")
    tab.go("See the whole conversation")
    tab.sees("get_order")
    asked = tab.page.locator(".message.user .text").inner_text()
    tab.go("Make this a test")
    tab.sees("Reproduces 4 times in 5")
    assert load_suite("support.yaml").cases[-1].input == asked

    tab.go("Review it")
    tab.press("a")
    tab.go("Versions")
    tab.sees("Before approval")
    tab.go("Approve as lead")
    tab.sees("Approved as version 1")
    tab.click("Run suite")
    tab.expect(tab.page.locator(".verdict .status.failed")).to_be_visible()

    Path("shop_agent.py").write_text(AGENT.replace("next(calls) % 5", "False"))
    tab.click("Run suite")
    tab.sees("2 cases passed")
    tab.go("Production")
    tab.page.get_by_role("link", name="Made-up date").first.click()
    tab.sees("The test reproduces the fault")
    tab.click("Try again")
    tab.sees("The fix is guarded")
    tab.sees("Reproduced 4 times in 5, then passed 6 in a row")
    tab.go("The fix is live now")
    tab.sees("If it happens again")

    late = next(visit for visit in made if visit.asked == asked)
    late.id, late.user, late.at = "f" * 32, "another", time.time()
    tab.go("Production")
    tab.click("Upload traces")
    tab.upload(export("later.jsonl", [late]))
    tab.sees("Happened again")


def test_a_decision_applies_to_what_was_shown_and_can_be_undone(studio):
    inbox, group = scored(traffic.made_up_date)

    def act(action, code=200, seen=None, **form):
        seen = seen or seen_in(studio.get("production/group", group=group.id))
        return studio.post(f"production/{action}", code, group=group.id, seen=seen, **form)

    old_tab = seen_in(studio.get("production/group", group=group.id))
    follow(studio, act("dismiss")["undo"])
    assert inbox.group(group.id).state == "open" and not list(Path().glob("*.inbox/*"))

    dismissed = act("dismiss", note="ask maria.keller@gmail.com")
    assert group.id not in studio.get("production")
    assert "ask [EMAIL]" in studio.get("production", show="closed")
    for action in ("test", "dismiss", "reopen"):
        assert "has changed since" in str(act(action, 409, old_tab))
    act("run", 409)
    reopened = act("reopen")
    follow(studio, dismissed["undo"], 409)
    follow(studio, reopened["undo"])
    assert inbox.group(group.id).detail == "ask [EMAIL]"
    assert len(load_suite("support.yaml").cases) == 1


def test_a_test_is_made_of_the_conversation_shown_and_undone_while_it_runs(studio, shop):
    inbox, group = scored(traffic.made_up_date)
    before = load_suite(shop).content_hash()
    other = next(c for c in inbox.conversations(group.id) if c != group.examples[0].conversation)
    page = studio.get("production/conversation", conversation=other)
    made = studio.post("production/test", group=group.id, conversation=other, seen=seen_in(page))
    assert load_suite(shop).cases[-1].input == inbox.conversation(other).trace.input
    follow(studio, made["undo"])
    assert "It has no test yet" in settled(studio, "production/group", group=group.id)
    assert load_suite(shop).content_hash() == before and not list(Path().glob("*.inbox/*"))


def test_it_asks_what_was_right_where_no_check_can_see_the_fault(studio, shop):
    _, group = scored(traffic.wrong_stock)
    seen = seen_in(studio.get("production/group", group=group.id))
    address = studio.post("production/test", group=group.id, seen=seen)["go"]

    def send(code, **form):
        page = studio.client.get(studio.origin + address).text
        assert "No check can tell" in page
        action = html.unescape(re.search(r'action="([^"]*production/outcome[^"]*)', page)[1])
        answer = studio.client.post(studio.origin + action, data=form)
        assert answer.status_code == code, answer.text
        return answer.json()

    assert "at least one thing" in str(send(422))
    assert send(422, contains="to [EMAIL]")["problems"][0]["field"] == "contains"
    assert send(422, changes="listed")["problems"][0]["field"] == "effects"
    assert "would pass such a test" in str(send(422, not_contains="zebra", changes="recorded"))
    assert len(load_suite(shop).cases) == 1

    send(200, contains="in stock", changes="recorded")
    assert "reproduces the fault" in settled(studio, "production/group", group=group.id)
    first = load_suite(shop).cases[-1]
    assert first.expect["contains"] == ["in stock"]

    assert "This replaces the case" in studio.get("production/outcome", group=group.id)
    effect = {"effects.0.tool": "reserve", "effects.0.args.0.key": "item"}
    replaced = send(200, changes="listed", **effect, **{"effects.0.args.0.value.text": "rug"})
    effects = load_suite(shop).cases[-1].expect["effects"]
    assert effects == [{"tool": "reserve", "args": {"item": "rug"}}]
    follow(studio, replaced["undo"])
    assert load_suite(shop).cases[-1].snapshot.load() == first.snapshot.load()
    assert "reproduces the fault" in settled(studio, "production/group", group=group.id)


def test_a_new_request_that_used_no_tool_is_asked_about_too(studio, shop):
    rng = random.Random(3)
    made = [traffic.Visit(rng, "hours") for _ in range(3)]
    for visit in made:
        visit.asked, visit.calls, visit.reply = "Do you wrap gifts?", [], "No."
    traffic.store(made)
    inbox = Inbox(shop)
    inbox.update()
    about = {"group": inbox.groups()[0].id}
    about["seen"] = seen_in(studio.get("production/group", **about))
    assert "production/outcome" in studio.post("production/test", **about)["go"]
    studio.post("production/outcome", contains="gift wrap", **about)
    assert "It has a test" in settled(studio, "production/group", **about)
    assert load_suite(shop).cases[-1].expect["contains"] == ["gift wrap"]


def test_every_page_is_masked_stays_text_and_names_no_key(studio):
    def personal(maker):
        def make(rng):
            visit = maker(rng)
            visit.asked += f" {MARKUP} I am Maria Keller, maria.keller@gmail.com"
            visit.calls[-1]["result"] |= {"customer_name": "Maria Keller", "phone": SECRETS[2]}
            visit.reply = f"{MARKUP} Keller, {visit.reply}"
            visit.comment = f"{MARKUP} ring Keller on 415-555-2671"
            visit.error = visit.error and f"ValueError: {MARKUP} {SECRETS[0]}"
            return visit

        return make

    makers = traffic.made_up_date, traffic.missing_key, traffic.wrong_stock
    inbox, _ = scored(*map(personal, makers))
    pages = [studio.get("production")]
    for group in [group for group in inbox.groups() if group.kind != "new"][:5]:
        about = {"group": group.id, "conversation": group.examples[0].conversation}
        pages += (studio.get(f"production/{p}", **about) for p in ("group", *about, "outcome"))
    assert all(MARKUP in html.unescape(page) for page in pages)
    for page in (*pages, studio.get("production/trends"), studio.get("production", show="new")):
        assert "<img id=planted" not in page
        assert not [secret for secret in SECRETS if secret in page]
        assert not re.findall(r"`|--[a-z]|no_pii|(?<!not )grounded", text_of(page))


def test_trends_tell_no_data_from_none_and_end_at_an_old_export(studio):
    rng, day = random.Random(1), 86400
    noon = (time.time() // day - 40) * day + day / 2
    made = [traffic.Visit(rng, "hours", at=noon - ago * day) for ago in (2, 2, 0, 0, 0, 0)]
    made[-1].error = "KeyError: 'x'"
    traffic.store(made)
    Inbox("support.yaml").update()
    page = studio.get("production/trends")
    assert "the charts and their alerts end there" in page
    chart = next(card for card in page.split('class="card"')[1:] if "The agent crashed" in card)
    shares = re.findall(r"</th><td>([^<]*)</td>", chart)
    assert shares[:4] == ["25% (1 of 4)", "No data", "0% (0 of 2)", "No data"]
    assert (chart.count("<circle"), chart.count("<rect"), chart.count('"step"')) == (2, 12, 0)


def test_new_traces_and_new_checks_are_noticed_and_a_bad_upload_is_explained(studio, write):
    write("support.yaml", SUITE.replace("    expect: {grounded: true, no_pii: true}\n", ""))

    def upload(content):
        query = {"name": "a.jsonl", "suite": "support.yaml", "then": "production"}
        sent = studio.client.post(f"{studio.base}upload/file", params=query, content=content)
        id = httpx.URL(sent.json()["go"]).params["upload"]
        assert "data-start" in studio.get("production", upload=id)
        studio.post("production/score", upload=id)
        page = settled(studio, "production", upload=id)
        assert "data-start" not in page and "casewright-upload-" not in page
        return text_of(page)

    page = upload('{"a":')
    assert "The files could not be read" in page and "Choose an export" in page
    page = upload(Path(export("a.jsonl", visits(traffic.made_up_date))).read_text() + "{\n")
    assert "Left out a.jsonl" in page and "20 conversations checked" in page
    assert "Only crashes and users' feedback" in page and "not been checked yet" not in page

    studio.post("production/checks")
    assert "data-start" in studio.get("production")
    studio.post("production/score")
    assert "Made-up date" in settled(studio, "production")
    traffic.store([traffic.Visit(random.Random(7))])
    page = studio.get("production")
    assert "not been checked yet" in page and "data-start" not in page


def test_the_undo_of_added_checks_outlasts_the_scoring_and_no_further(tab, shop):
    shop.write_text(shop.read_text().replace("expect: {grounded: true, no_pii: true}", ""))
    traffic.store(visits(traffic.made_up_date))
    Inbox("support.yaml").update()
    tab.open("production")
    tab.click("Add checks…")
    tab.go("Add them")
    tab.sees("Made-up date")
    tab.sees("Added the checks")
    tab.go("Cases")
    assert not tab.page.locator(".toast").count()
