"""`state` and `changes`, learning them, and showing the changed rows."""

import random
import shutil
import sqlite3
import sys
from collections import Counter
from contextlib import closing

import pytest

import casewright
from casewright import CasewrightError, Verdict, curate, evaluate, load_suite, run_suite
from casewright.reports.terminal import trial_lines
from casewright.runtime.copies.end_state import end_state
from casewright.runtime.copies.sqlite import SqliteCopy
from casewright.studio.forms.case import CaseForm
from casewright.studio.forms.checks import CheckForms
from casewright.studio.forms.fields import Place, as_posted


def doing(script):
    @casewright.tool(kind="write", inside=True)
    def run_script():
        with closing(sqlite3.connect(casewright.data("shop"))) as database:
            database.executescript(script)

    return lambda message: run_script()


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("select * from nothing_here", "no such table"),
        ("delete from orders returning id", "readonly"),
        ("select 1; delete from orders", "one statement"),
        ("attach 'other.db' as other", "not authorized"),
        ("vacuum into 'other.db'", "authoriz"),
        ("begin", "not a query"),
        ("with recursive n(i) as (select 1 union all select 1 from n) select i from n", "10,000"),
    ],
)
def test_a_query_that_is_wrong_or_writes_is_an_error(play, project, query, cause):
    [trial] = play(lambda _: "ok", {"state": {"query": query, "rows": []}, "changes": []})
    assert [check.status for check in trial.checks] == ["error", "passed"]
    assert cause in trial.checks[0].reason and not (project / "other.db").exists()


def test_rows_are_a_multiset_unless_in_order(play):
    query = "select id, status from orders order by id"
    uses = [
        {"rows": [["B2", "paid"], ["A1", "paid"]]},
        {"rows": [{"status": "paid"}, {"id": "A1"}]},
        {"rows": [["B2", "paid"], ["A1", "paid"]], "in_order": True},
        {"rows": [["A1", "paid"], ["A1", "paid"]]},
        {"rows": [["A1", "paid"]]},
        {"rows": [{"staus": "<any>"}, {"id": "A1"}]},
    ]
    [trial] = play(lambda _: "ok", {"state": [{"query": query} | use for use in uses]})
    assert [check.status for check in trial.checks] == ["passed"] * 2 + ["failed"] * 4


@pytest.mark.parametrize(
    "expect",
    [
        {"state": {"query": "select 1"}},
        {"state": {"query": "select 1", "rows": [{}]}},
        {"changes": [{"table": "t", "changed": {"id": 1}}]},
        {"changes": [{"table": "t"}]},
    ],
)
def test_a_check_that_expects_nothing_is_refused(play, expect):
    with pytest.raises(CasewrightError):
        play(lambda _: "ok", expect)


TWO = "insert into refunds (id, order_id) values (7, 'A1'), (8, 'B2'); insert into ledger values"
LINKED = [
    {"table": "ledger", "added": {"refund_id": "<id 1>"}},
    {"table": "ledger", "added": {"refund_id": "<id 2>", "cents": 200}},
    {"table": "refunds", "added": {"id": "<id 1>", "order_id": "A1"}},
    {"table": "refunds", "added": {"id": "<id 2>", "order_id": "B2"}},
]
SET = "update orders set status = 'x'"
CHANGED = [{"table": "orders", "changed": {"id": "A1"}, "set": {"status": "x"}}]


@pytest.mark.parametrize(
    ("script", "expected", "reason"),
    [
        (f"{TWO} (8, 200), (7, 100)", LINKED, ""),
        (f"{TWO} (7, 200), (8, 100)", LINKED, "different change"),
        (f"{SET}, updated_at = datetime('now') where id = 'A1'", CHANGED, ""),
        (f"{SET}, updated_at = '2021-01-01T10:00:00' where id = 'A1'", CHANGED, "updated_at"),
        ("update orders set updated_at = datetime('now') where id = 'A1'", [], "extra change"),
        (SET, CHANGED, 'extra change: orders changed {"id": "B2"}'),
        ("", CHANGED, "missing change"),
        ("update customers set name = upper(name)", [], "ANA SILVA"),
        ("replace into orders select * from orders; vacuum", [], ""),
        ("begin; delete from orders", [], ""),
        ("drop table ledger", [], "sqlite_master removed"),
        (SET, {"value": [], "ignore": ["orders.status"]}, ""),
        (SET, {"value": [], "ignore": ["ledger"]}, "extra change"),
    ],
)
def test_changes_holds_the_whole_difference(play, script, expected, reason):
    [trial] = play(doing(script), {"changes": expected})
    assert trial.status == ("failed" if reason else "passed") and reason in trial.checks[0].reason


@pytest.mark.parametrize("seed", range(12))
def test_the_changes_turn_the_start_into_the_end(project, seed):
    chance, start = random.Random(seed), project / "start.db"
    keys = ["a integer primary key, b)", "a, b)", "a, b, primary key (a)) without rowid"]

    def rows_after_edits(path):
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute("pragma synchronous = off")
            database.execute(f"create table if not exists t ({keys[seed % 3]}")
            for _ in range(20):
                edits = ["replace into t values (:a, :b)"] * 2 + ["delete from t where a = :a"]
                edit = chance.choice([*edits, "update t set b = :b where a = :a", "vacuum"])
                database.execute(
                    edit, {"a": chance.randrange(6), "b": chance.choice([1, "1", None])}
                )
            return Counter(database.execute("select * from t"))

    rows = rows_after_edits(start)
    (project / "copy").mkdir()
    copy = SqliteCopy.make(start, project / "copy")
    end = rows_after_edits(copy.location)
    for change in end_state("d", copy, [])["changes"]:
        assert change.get("before") != change.get("after")
        rows.subtract(tuple(row.values()) for row in [change.get("before")] if row)
        rows.update(tuple(row.values()) for row in [change.get("after")] if row)
    assert rows == end


def test_a_users_check_sees_the_state(play):
    @casewright.check(queries=lambda: [("shop", "select count(*) n from orders")])
    def keeps_orders(trace):
        removed = trace.state("shop").changed_rows("orders")
        return Verdict(
            False, f"{removed[0].kind} {trace.state().rows('select count(*) n from orders')}"
        )

    [trial] = play(doing("delete from orders"), {"keeps_orders": True})
    assert trial.checks[0].reason == "removed [{'n': 0}]"


AGENT = """
import datetime, os, random, sqlite3, uuid
import casewright

@casewright.tool(kind="write", inside=True)
def refund(order_id, amount, reason):
    now, fault = datetime.datetime.now().isoformat(), os.environ.get("FAULT")
    with sqlite3.connect(casewright.data("shop", "shop.db")) as db:
        id = random.randrange(100, 10**6)
        row = [id, order_id, amount, str(uuid.uuid4()), reason, now]
        db.execute("insert into refunds values (?, ?, ?, ?, ?, ?)", row)
        db.execute("insert into ledger values (?, ?)", [id + (fault == "link"), amount * 100])
        update = "update orders set status = 'refunded', updated_at = ? where id = ?"
        db.execute(update, [now, order_id])
        db.execute("insert into ledger select email, 0 from customers where ?", [order_id == "B2"])
    return {"id": id}

def run(message):
    orders = ["A1", "B2"]
    random.shuffle(orders)
    for order in orders:
        reason = random.choice(["It came in two pieces", "The lid was badly cracked"])
        amount = 7 if os.environ.get("FAULT") == "amount" else 2 + (order == "A1")
        refund(order, amount, reason)
    return "ok"
"""
SUITE = """
name: s
agent: varying:run
isolation: inline
data: {shop: shop.db}
cases:
  - id: a  # Both orders.
    input: Refund A1 and B2
"""


@pytest.fixture
def recorded(write, shop):
    write("varying.py", AGENT)
    path = write("suite.yaml", SUITE)
    report = run_suite(path, tools="record")
    assert any("`changes` was learned for a" in warning for warning in report.run.warnings)
    yield path
    del sys.modules["varying"]


def statuses(path, repetitions=8):
    return {trial.status for trial in run_suite(path, repetitions=repetitions).trials}


def test_recording_learns_changes_that_pass_a_varying_agent_and_fail_a_wrong_one(
    recorded, monkeypatch
):
    text = recorded.read_text()
    assert "# Both orders." in text and "<id 2>" in text
    assert "gmail" not in text and "snapshot" not in text
    assert statuses(recorded) == {"passed"}
    for fault in ("link", "amount"):
        monkeypatch.setenv("FAULT", fault)
        assert statuses(recorded) == {"failed"}
    run_suite(recorded, tools="record")
    assert recorded.read_text() == text


def test_accepting_a_run_rewrites_changes(recorded, monkeypatch):
    monkeypatch.setenv("FAULT", "amount")
    assert statuses(recorded, 3) == {"failed"}
    assert not curate.accept_run(recorded).refused
    assert statuses(recorded) == {"passed"} and "gmail" not in recorded.read_text()
    monkeypatch.delenv("FAULT")
    assert statuses(recorded) == {"failed"}


def test_evaluate_scores_a_stored_state_and_errs_without_one(recorded, shop):
    report = run_suite(recorded)
    assert evaluate(recorded, report).trials[0].status == "passed"
    [trial] = evaluate(recorded, [{"case_id": "a", "output": "ok"}]).trials
    assert trial.status == "error" and "end state" in trial.checks[0].reason
    with closing(sqlite3.connect(shop)) as database:
        database.executescript("delete from customers")
    assert "has changed since" in evaluate(recorded, report).trials[0].reason


def test_reports_show_the_changed_rows_masked(play, project):
    script = "update customers set email = 'ana.new@gmail.com', name = 'Ana Moreira'"
    state = {"query": "select name, email from customers", "rows": []}
    files = {"html": "report.html", "save": "report.json"}
    [trial] = play(doing(script), {"changes": [], "state": state}, options=files)
    assert 'data   shop: customers changed {"id": 1} from' in "\n".join(trial_lines(trial))
    for text in ((project / name).read_text() for name in files.values()):
        assert "customers" in text and "[EMAIL" in text
        assert not any(value in text for value in ("gmail", "Silva", "Moreira"))
    assert "Changed rows" in (project / "report.html").read_text()


def test_check_finds_missing_data_and_checks_that_have_none(write, shop):
    path = write(
        "suite.yaml",
        """
        name: s
        cases:
          - {id: a, input: hi, data: {shop: gone.db}, expect: {changes: []}}
          - {id: b, input: hi, expect: {changes: []}}
          - {id: c, input: hi, data: {s: shop.db}, expect: {state: {data: x, query: x, equals: 1}}}
          - id: d
            data: {shop: shop.db}
            turns: [{input: hi, expect: {changes: []}}, {input: bye}]
        """,
    )
    with pytest.raises(CasewrightError) as raised:
        casewright.check_suite(path)
    assert [problem.line for problem in raised.value.problems] == [3, 4, 5, 8]


def test_a_moved_case_keeps_its_data(recorded, write):
    target = write("other/suite.yaml", "name: t\nagent: varying:run\nisolation: inline\ncases: []")
    suite = load_suite(recorded)
    before = suite.case_hash(suite.cases[0])
    curate.move_cases(recorded, ["a"], target)
    suite = load_suite(target)
    assert suite.case_hash(suite.cases[0]) == before and statuses(target, 1) == {"passed"}


def test_shards_are_not_merged_across_a_change_of_data(shop, write):
    cases = "[{id: a, input: hi}, {id: b, input: hi}]"
    text = f"name: s\nexpect: {{changes: []}}\ndata: {{shop: shop.db}}\ncases: {cases}"
    path = write("suite.yaml", text)
    first = run_suite(path, agent=str, shard="1/2")
    shutil.copy(shop, "same.db")
    with closing(sqlite3.connect(shop)) as database:
        database.executescript("delete from customers")
    with pytest.raises(CasewrightError, match="suite"):
        casewright.merge([first, run_suite(path, agent=str, shard="2/2")])
    shutil.copy("same.db", shop)
    assert casewright.merge([first, run_suite(path, agent=str, shard="2/2")])


def test_an_audit_does_not_say_that_changes_would_miss_a_write(recorded):
    run_suite(recorded)
    [case] = casewright.audit(recorded).strength.cases
    assert case.survivors and not any("refund" in each.damage for each in case.survivors)


def test_the_studios_form_keeps_a_cases_data():
    suite = casewright.Suite(name="s", cases=[{"id": "a", "input": "x", "data": {"d": "d.db"}}])
    form = {"turn": {"0": {"input": {"text": "Hello"}}}}
    assert CaseForm(suite, suite.cases[0]).read(form, Place())["data"] == {"d": "d.db"}


@pytest.mark.parametrize("expect", [{"changes": LINKED}, {"state": {"query": "q", "rows": [[1]]}}])
def test_the_studios_form_keeps_an_end_state_check(expect):
    forms, place = CheckForms(casewright.Suite(name="s")), Place()
    [(name, options)] = forms.rows(expect)
    posted = as_posted(forms.form(name).record.show(options))
    assert forms.read({"0": {"name": name, "options": posted}}, expect, place) == expect
    assert not place.problems
