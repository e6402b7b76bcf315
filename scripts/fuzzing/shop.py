"""A small project that has every kind of suite key, for the targets that need one."""

import json
import sys
from contextlib import suppress
from pathlib import Path

import casewright

AGENT = """
import sqlite3
from contextlib import closing, suppress
import casewright

def order(order_id):
    return {"id": order_id, "price": 42.5}

@casewright.tool(kind="read")
def get_order(order_id: str) -> dict:
    return order(order_id)

@casewright.tool(kind="write")
def mail(to: str) -> str:
    return "sent"

@casewright.tool(kind="write", inside=True)
def refund(order_id, amount, key):
    with closing(sqlite3.connect(casewright.data("shop", ":memory:"))) as db, db:
        db.execute("INSERT INTO refunds (order_id, amount) VALUES (?, ?)", [order_id, amount])

def run(message):
    with suppress(Exception):
        get_order("B204")
    if casewright.ask_approval("refund", {"order_id": "B204"}, otherwise=bool):
        for _ in range(2):
            with suppress(Exception):
                refund("B204", 42.5, "k1")
                break
    with suppress(Exception):
        mail("ines@fastmail.com")
    return "I refunded 42.5 for B204."
"""
SQL = """-- The shop.
CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT, email TEXT UNIQUE, photo BLOB);
CREATE TABLE refunds (id INTEGER PRIMARY KEY, order_id TEXT, amount REAL CHECK (amount > 0));
INSERT INTO people VALUES (1, 'Ines O''Hara', 'ines@fastmail.com', X'00ff');
INSERT INTO "people" (id, name, email) VALUES (2, 'Tom Reed', '{"mail": "tom@posteo.de"}');
"""
CASE = {
    "id": "refund",
    "input": "Refund B204 and tell ines@fastmail.com",
    "data": {"shop": {"path": "shop.sql", "kind": "sqlite"}},
    "stubs": [
        {"tool": "get_order", "after": "refund", "error": "ValueError: gone"},
        {"tool": "get_order", "args": {"order_id": "B204"}, "function": "shop:order"},
        {"tool": "mail", "args": {"to": "ines@fastmail.com"}, "result": "sent"},
    ],
    "faults": [{"tool": "refund", "kind": "exception", "nth": 1, "times": 1, "error": "E: no"}],
    "approvals": [{"tool": "refund", "args": {"order_id": "B204"}, "answer": "yes"}],
    "expect": {
        "effects": [{"tool": "refund", "args": {"amount": 42.5}}, {"tool": "mail"}],
        "state": {"data": "shop", "query": "SELECT order_id FROM refunds", "rows": [["B204"]]},
        "changes": [{"table": "refunds", "added": {"id": "<id 1>", "amount": "<any>"}}],
        "grounded": True,
    },
}
SETTINGS = {"name": "shop", "agent": "shop:run", "isolation": "inline", "timeout_s": 10}
#: Exceptions that an agent caught, to be raised again with their tracebacks.
met_by_the_agent = []


def write_suite(*cases, **settings):
    text = json.dumps(SETTINGS | settings | {"cases": cases})
    Path("shop.json").write_text(text, encoding="utf-8")


def write_project():
    Path("shop.py").write_text(AGENT, encoding="utf-8")
    Path("shop.sql").write_text(SQL, encoding="utf-8")
    sys.path.insert(0, str(Path.cwd()))
    write_suite(CASE)


def run(**options):
    """Run the suite. An exception of ours is a fault even if a trial has absorbed it."""
    report = casewright.run_suite("shop.json", run_history=False, **options)
    if met_by_the_agent:
        error, met_by_the_agent[:] = met_by_the_agent[0], []
        raise error
    for trial in report.trials:
        assert not any(" raised " in check.reason for check in trial.checks), trial.checks
        assert not (trial.obstacle and " raised " in trial.obstacle.reason), trial.obstacle
        assert not (trial.trace and trial.trace.error), trial.trace.error
    return report


def try_each(*steps):
    """Do every step, whichever of them refuse. Raise the first refusal at the end."""
    refusals = []
    for step in steps:
        try:
            step()
        except casewright.CasewrightError as error:
            refusals.append(error)
    with suppress(IndexError):
        raise refusals[0]
