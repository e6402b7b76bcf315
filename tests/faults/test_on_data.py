"""Faults on a private copy of the data, where the tools really run."""

import sqlite3
from contextlib import closing

import casewright

AGENT = """
    import sqlite3
    from contextlib import closing, suppress

    import casewright

    def ask(query):
        with closing(sqlite3.connect(casewright.data("shop"))) as db, db:
            return db.execute(query).fetchall()

    @casewright.tool(kind="read")
    def refunds():
        return ask("select * from refunds")

    @casewright.tool(kind="write")
    def refund():
        ask("insert into refunds values ('B204')")

    def run(message):
        with suppress(TimeoutError):
            return refund()
        if message == "blind" or not refunds():
            refund()
"""


def test_on_data_in_a_worker(write):
    with closing(sqlite3.connect("shop.db")) as db:
        db.execute("create table refunds (id)")
    write("on_data.py", AGENT)
    cases = "".join(
        f"\n        - {{id: {way}-{kind}, input: {way}, faults: [{{tool: refund, kind: {kind}}}]}}"
        for way in ("blind", "careful")
        for kind in ("timeout", "lost_reply")
    )
    suite = f"""
        name: shop
        agent: on_data:run
        concurrency: 1
        data: {{shop: shop.db}}
        tools: {{inside: [refund, refunds]}}
        expect:
          effects: [{{tool: refund}}]
          state: {{data: shop, query: select id from refunds, rows: [[B204]]}}
        cases:{cases}
    """
    trials = casewright.run_suite(write("suite.yaml", suite)).trials
    assert {t.case: [c.status for c in t.checks] for t in trials if t.status != "passed"} == {
        "blind-lost_reply": ["failed", "failed"]
    }
