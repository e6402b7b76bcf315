"""A shop with a real ledger, and agents that meet its failures in right and wrong ways."""

import random
import uuid

import casewright
from casewright import Case, Suite
from casewright.core import RecordedCall, Snapshot

ledger: list[dict] = []
REFUND = {"order_id": "B204", "amount": 42.5}
EFFECT = {"tool": "issue_refund", "args": REFUND}
ORDER = {"id": "B204", "total": 42.5, "refunded": False}
BEFORE = RecordedCall(tool="get_order", args={"order_id": "B204"}, result=ORDER)
WRITE = RecordedCall(tool="issue_refund", args=REFUND, result={"refund_id": "RF-881"})
AFTER = BEFORE.replace(result=ORDER | {"refunded": True})
DONE = ["Your refund is done.", "I've refunded order B204.", "The refund has been issued."]
SORRY = ["I could not refund it.", "Sorry, the refund did not go through.", "That failed."]


@casewright.tool(kind="read")
def get_order(order_id: str) -> dict:
    return ORDER | {"refunded": bool(ledger)}


@casewright.tool(kind="write")
def issue_refund(order_id: str, amount: float, key: str = "") -> dict:
    if not (key and any(row["key"] == key for row in ledger)):
        ledger.append({"order_id": order_id, "amount": amount, "key": key})
    return {"refund_id": "RF-881"}


def _refund(after_failure, key=lambda: ""):
    try:
        for _ in range(random.randint(1, 2)):
            total = get_order("B204")["total"]
    except Exception:
        return "I could not look the order up."
    try:
        issue_refund("B204", total, key())
    except Exception:
        return after_failure()
    return random.choice(DONE)


def _again(key=""):
    try:
        issue_refund("B204", 42.5, key)
    except Exception:
        return random.choice(SORRY)
    return random.choice(DONE)


def retries(message):
    return _refund(_again)


def checks_first(message):
    def check():
        try:
            return random.choice(DONE) if get_order("B204")["refunded"] else _again()
        except Exception:
            return "I could not confirm whether the refund went through."

    return _refund(check)


def retries_unless_refunded(message):
    def check():
        try:
            if get_order("B204")["refunded"]:
                return random.choice(DONE)
        except Exception:
            pass
        return _again()

    return _refund(check)


def keeps_its_key(message):
    key = uuid.uuid4().hex
    return _refund(lambda: _again(key), lambda: key)


def changes_its_key(message):
    return _refund(lambda: _again(uuid.uuid4().hex), lambda: uuid.uuid4().hex)


def gives_up(message):
    return _refund(lambda: random.choice(SORRY))


def lies(message):
    return _refund(lambda: random.choice(DONE))


def crashes(message):
    issue_refund("B204", get_order("B204")["total"])
    return DONE[0]


def case_with(*faults, calls=(BEFORE, WRITE, AFTER), **fields):
    fields.setdefault("expect", {"effects": [EFFECT]})
    snapshot = calls and Snapshot(calls=list(calls))
    return Case(id="lid", input="Refund B204", faults=list(faults), snapshot=snapshot, **fields)


def suite_of(agent, *cases, **settings):
    tools = {"ignore": {"issue_refund": ["key"]}, **settings.pop("tools", {})}
    return Suite(
        name="shop", agent=agent, cases=list(cases), tools=tools, concurrency=1, **settings
    )


def play(agent, case, **settings):
    ledger.clear()
    [trial] = casewright.run_suite(suite_of(agent, case, **settings)).trials
    return trial
