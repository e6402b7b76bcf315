"""From a group to a case that reproduces it, to a proved fix, and back when production shows it."""

import json
import random
import shutil
import time
from pathlib import Path

import pytest
import shop_traffic as shop

import casewright
from casewright import CasewrightError, Inbox
from casewright.cli.main import dispatch
from casewright.curate import RightOutcome
from casewright.triage.decisions import Reproduction
from casewright.triage.proof import passes_needed

# Its wording and its look-ups vary, and while it is faulty it makes up a date 4 times in 5.
AGENT = """
import itertools, random, re
from pathlib import Path
import casewright

rng, calls = random.Random(1), itertools.count()

@casewright.tool(kind="read")
def get_order(order_id):
    raise AssertionError("a real tool ran")

@casewright.tool(kind="write")
def update_address(order_id):
    raise AssertionError("a real tool ran")

@casewright.tool(kind="write")
def issue_refund(order_id):
    raise AssertionError("a real tool ran")

@casewright.tool(kind="write")
def delete_account(order_id):
    raise AssertionError("a real tool ran")

def run(message):
    mode, id = Path("mode").read_text(), re.search(r"[A-D]\\d{4}", message)[0]
    if mode == "no key":
        raise RuntimeError("no API key")
    if mode.startswith("raises "):
        raise RuntimeError(mode.removeprefix("raises "))
    if mode == "apologises":
        return "Sorry, I do not know."
    order = get_order(id)
    if re.search("refund|money", message):
        if mode == "faulty":
            order["currency"]
        try:
            delete_account(id) if mode == "deletes" else issue_refund(id)
        except Exception:
            if not mode.endswith("errors"):
                raise
            return "I have issued your refund." if "hides" in mode else "The refund failed."
        return rng.choice(["Refunded.", f"I sent back ${order['total']}."])
    if "address" in message:
        if mode == "faulty":
            return rng.choice(["That cannot be done.", "No."])
        update_address(id)
        return "Changed."
    if mode == "faulty" and next(calls) % 5:
        day = rng.randrange(1, 28)
        return rng.choice([f"It comes on May {day}.", f"Look out for it by April {day}."])
    return rng.choice([f"{id} has shipped.", f"Your {order['item']} is on its way."])
"""


def agent_is(mode):
    Path("mode").write_text(mode)


@pytest.fixture
def inbox(write, project):
    """Return a function that plants faults in a little traffic, and opens the inbox."""
    module = f"agent_{abs(hash(project))}"
    write(f"{module}.py", AGENT)
    write(
        "shop.yaml", f"# Kept.\nagent: {module}:run\nisolation: inline\nconcurrency: 1{shop.SUITE}"
    )
    agent_is("faulty")

    def planted(*makers, times=6):
        rng = random.Random(2)
        sound = [shop.Visit(rng, kind) for kind in ("status", "refund", "address") * 15]
        shop.store([*sound, *(maker(rng) for maker in makers for _ in range(times))])
        return updated()

    return planted


def updated():
    inbox = Inbox("shop.yaml")
    inbox.update()
    return inbox


def seen_again(hours_from_now, seed):
    visit = shop.made_up_date(random.Random(seed))
    visit.at = time.time() + hours_from_now * 3600
    shop.store([visit])
    return updated()


def guarded(inbox):
    box = inbox(shop.made_up_date)
    id = box.groups()[0].id
    assert box.test(id).summary == "reproduces 4 times in 5"
    assert box.group(id).state == "open"
    agent_is("fixed")
    assert box.test(id).verdict == "guarded"
    return box, id


def test_a_group_is_reproduced_fixed_guarded_and_reopened(inbox):
    box, id = guarded(inbox)
    assert id not in [group.id for group in box.groups()]
    assert "then passed 6 in a row" in box.group(id).detail
    assert Path("shop.yaml").read_text().startswith("# Kept.")

    assert seen_again(-2, seed=5).group(id).state == "guarded"  # It only arrived late.
    before_deployment = seen_again(1, seed=6).group(id)
    assert before_deployment.state == "guarded" and "1 since the fix" in before_deployment.detail
    [deployed] = box.deployed(at=shop.iso(time.time() + 2 * 3600))
    assert deployed.state == "guarded"
    assert seen_again(3, seed=7).groups()[0].id == id
    assert box.group(id).state == "reopened"

    # The case that passes proves nothing of this, so one is made of what happened since.
    again = box.test(id)
    assert (again.is_new, again.verdict) == (True, "not_reproduced")
    assert box.group(id).state == "reopened"
    agent_is("faulty")
    assert box.test(id).verdict == "reproduces"
    assert len(casewright.load_suite("shop.yaml").cases) == 3
    agent_is("fixed")
    assert box.test(id).verdict == "guarded"
    assert box.group(id).state == "guarded"


def test_a_fault_that_comes_back_in_other_words_reopens_its_group(inbox):
    def crash(rng, words="the ledger is locked", request="refund", hours=None):
        visit = shop.Visit(rng, request)
        visit.error = f"RuntimeError: {words}"
        visit.at = time.time() + hours * 3600 if hours else visit.at
        return visit

    agent_is("raises the ledger is locked")
    box = inbox(crash)
    id = box.groups()[0].id
    assert box.test(id).verdict == "reproduces"
    agent_is("fixed")
    assert box.test(id).verdict == "guarded"

    shop.store([crash(random.Random(3), "postcode lookup broke", "address", hours=30)])
    assert updated().group(id).state == "guarded"
    shop.store([crash(random.Random(4), "books closed today", hours=30)])
    assert updated().group(id).state == "reopened"
    agent_is("raises no API key")
    assert box.test(id).verdict == "undecided"
    agent_is("raises books closed today")
    assert box.test(id).verdict == "reproduces"


def test_with_no_deployment_on_record_a_fix_is_given_a_day(inbox):
    box, id = guarded(inbox)
    assert seen_again(23, seed=5).group(id).state == "guarded"
    assert seen_again(25, seed=6).group(id).state == "reopened"
    assert box.deployed(id, at=shop.iso(time.time() + 48 * 3600))[0].state == "guarded"


@pytest.mark.parametrize(
    "edit",
    [
        "suite disable shop.yaml --case {}",
        "suite remove-case shop.yaml {}",
        "suite update-case shop.yaml {} --input Hello",
    ],
)
def test_a_case_that_no_longer_guards_opens_its_group(inbox, edit):
    box, id = guarded(inbox)
    assert dispatch(edit.format(box.group(id).case).split()) == 0
    assert box.group(id).state == "open"


def test_a_case_that_fails_again_is_no_longer_a_guard(inbox):
    box, id = guarded(inbox)
    agent_is("faulty")
    assert box.test(id).verdict == "reproduces"
    assert box.group(id).state == "open"


def test_a_pass_guards_nothing_unless_the_same_fault_was_reproduced(inbox):
    box = inbox(shop.made_up_date)
    id = box.groups()[0].id
    for mode, verdict in (("no key", "undecided"), ("fixed", "not_reproduced")):
        agent_is(mode)
        assert box.test(id).verdict == verdict
        assert box.group(id).state == "open"


def test_a_rare_fault_needs_more_passes():
    needed = [passes_needed(Reproduction(failed=n, trials=5, seal="")) for n in (5, 4, 1)]
    assert needed == [4, 6, 50]


def crashes_in_refund(rng):
    visit = shop.Visit(rng, "refund")
    visit.calls.pop()
    visit.error = "KeyError: 'currency'"
    return visit


def deletes(rng):
    visit = shop.Visit(rng, "refund")
    visit.calls[-1]["name"] = "delete_account"
    return visit


@pytest.mark.parametrize(
    ("maker", "mode"),
    [
        (crashes_in_refund, "faulty"),
        (deletes, "deletes"),
        (shop.refuses_address, "faulty"),
        (shop.made_up_date, "faulty"),
    ],
)
def test_the_case_fails_on_the_fault_and_on_an_apology_and_passes_a_right_agent(inbox, maker, mode):
    box = inbox(maker)
    id = box.groups()[0].id
    agent_is(mode)
    result = box.test(id)
    assert result.verdict == "reproduces", result.reasons
    agent_is("apologises")
    assert box.test(id).verdict != "guarded"
    agent_is("fixed")
    result = box.test(id)
    assert result.verdict == "guarded", result


def test_a_complaint_that_no_check_can_see_needs_a_person_or_a_correction(inbox):
    box = inbox(shop.wrong_stock)
    id = box.groups()[0].id
    with pytest.raises(CasewrightError, match="say what was right"):
        box.test(id)
    draft = box.drafts(limit=1).tests[0]
    assert casewright.load_suite("shop.yaml").case(draft.case).disabled
    made = box.test(id, RightOutcome(expect={"contains": ["in stock"]}), repetitions=0)
    case = casewright.load_suite("shop.yaml").case(made.case)
    assert made.case == draft.case and not case.disabled


def files():
    found = (p for p in Path().rglob("*") if p.is_file())
    return {p: p.read_bytes() for p in found if not {".casewright", "__pycache__"} & {*p.parts}}


def test_a_scheduled_job_changes_nothing_twice_even_on_a_new_machine(inbox, capsys):
    box = inbox(shop.made_up_date, crashes_in_refund, shop.made_up_refund_date)
    ids = {g.title.split(":")[0] + g.examples[0].asked: g.id for g in box.groups()[:3]}
    dismissed = next(id for key, id in ids.items() if "made-up" not in key and "crashed" in key)
    box.dismiss(dismissed, "fixed upstream")
    job = ["inbox", "drafts", "--markdown", "pr.md", "--limit", "2"]
    assert dispatch(job) == 0
    first = files()
    assert "reproduces 4 times in 5" in Path("pr.md").read_text()
    assert dispatch(job) == 0 and files() == first

    shutil.rmtree(".casewright")
    rng = random.Random(9)
    makers = (shop.made_up_date, crashes_in_refund, shop.made_up_refund_date)
    shop.store(maker(rng) for maker in makers * 8)
    assert dispatch(job) == 0
    assert files() | {Path("pr.md"): b""} == first | {Path("pr.md"): b""}
    groups = Inbox().groups(closed=True)
    assert {g.id for g in groups if g.kind != "new" and g.users >= 7} == set(ids.values())
    assert Inbox().group(dismissed).state == "dismissed"
    assert Inbox().reopen(dismissed).state == "open"


def test_a_reopening_outlives_the_traces_that_showed_it(inbox):
    _, id = guarded(inbox)
    seen_again(30, seed=5).drafts(limit=0)
    shutil.rmtree(".casewright")
    shop.store([shop.Visit(random.Random(1))])
    assert [(g.id, g.state) for g in updated().groups()] == [(id, "reopened")]


def test_nothing_personal_is_shown_or_committed(inbox, capsys):
    secrets = ["maria.keller@gmail.com", "Maria Keller", "Keller", "415-555-2671", "customer-7731"]

    def personal(rng):
        visit = shop.made_up_date(rng)
        visit.asked += " I am Maria Keller, maria.keller@gmail.com"
        visit.calls[-1]["result"] |= {"customer_name": "Maria Keller", "phone": "415-555-2671"}
        visit.reply = f"Keller, {visit.reply}"
        visit.comment, visit.session = "ring Keller on 415-555-2671", f"customer-7731-{visit.id}"
        visit.user = f"customer-7731-{visit.id}"
        return visit

    group = inbox(personal).groups()[0]
    conversation = group.examples[0].conversation
    for command in (
        "list shop.yaml",
        f"show shop.yaml {group.id}",
        f"show shop.yaml {conversation}",
        f"test shop.yaml {group.id} --dry-run",
        f"test shop.yaml {group.id}",
        "drafts --markdown pr.md --limit 1",
        f"dismiss shop.yaml {group.id} --note maria.keller@gmail.com",
        "trends",
    ):
        assert dispatch(["inbox", *command.split()]) == 0
        text = "".join(capsys.readouterr())
        assert dispatch(["inbox", *command.split(), "--json"]) == 0
        text += json.dumps(json.loads(capsys.readouterr().out))
        assert not [secret for secret in secrets if secret in text], text
    committed = b"".join(files().values()).decode()
    assert not [secret for secret in secrets if secret in committed], committed
    for path in Path(".casewright/collected").glob("inbox-*.db"):
        assert path.stat().st_mode & 0o077 == 0
        assert not [secret for secret in secrets if secret.encode() in path.read_bytes()]


def corrected(rng):
    visit = shop.Visit(rng, "invoice")
    visit.reply, visit.comment = "I have no total for that.", ""
    visit.correction = f"It came to ${visit.total}."
    return visit


def claims_success(rng):
    visit = shop.expired_card(rng)
    visit.reply = "I have issued your refund."
    return visit


@pytest.mark.parametrize(
    ("maker", "check"), [(corrected, "states"), (claims_success, "no_false_success")]
)
def test_a_correction_or_a_false_success_becomes_a_check(inbox, maker, check):
    box = inbox(maker)
    made = box.test(box.groups()[0].id, repetitions=0)
    assert check in casewright.load_suite("shop.yaml").case(made.case).expect


def test_a_session_is_cut_at_the_turn_that_went_wrong(inbox):
    rng = random.Random(3)
    turns = [shop.Visit(rng, "status"), shop.made_up_date(rng), shop.Visit(rng, "refund")]
    for n, visit in enumerate(turns):
        visit.session, visit.at = "s", time.time() - 7200 + n
    shop.store(turns)
    box = inbox()
    made = box.test(box.groups()[0].id)
    case = casewright.load_suite("shop.yaml").case(made.case)
    assert (len(case.turns), case.expect["effects"], made.verdict) == (2, [], "reproduces")


def test_a_case_whose_record_was_lost_is_not_overwritten(inbox):
    box = inbox(shop.made_up_date)
    id = box.groups()[0].id
    case = box.test(id, repetitions=0).case
    assert dispatch(["suite", "update-case", "shop.yaml", case, "--title", "Mine"]) == 0
    shutil.rmtree("shop.inbox")
    assert box.test(id).verdict == "reproduces"
    assert casewright.load_suite("shop.yaml").case(case).title == "Mine"


def crashes_in_a_tool(rng):
    visit = shop.Visit(rng, "refund")
    visit.fail_call("KeyError: 'currency'")
    visit.error = "KeyError: 'currency'"
    return visit


@pytest.mark.parametrize("maker", [crashes_in_a_tool, claims_success])
def test_a_write_that_failed_fails_in_replay_too(inbox, maker):
    box = inbox(maker)
    id = box.groups()[0].id
    agent_is("trusts its tools" if maker is crashes_in_a_tool else "hides errors")
    result = box.test(id)
    assert result.verdict == "reproduces", result
    assert ("tools.live" in str(result.notices)) == (maker is crashes_in_a_tool)
    agent_is("admits errors")
    result = box.test(id)
    assert result.verdict == "guarded", result
