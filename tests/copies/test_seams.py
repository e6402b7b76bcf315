"""Data, faults and approvals together, in each way of running a suite."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import casewright
from casewright import CasewrightError, load_suite, run_suite
from casewright.cli.main import dispatch

AGENT = """
import os, random, sqlite3
from contextlib import closing
import casewright

def ask(query):
    if "://" in (place := casewright.data("till")):
        with __import__("psycopg").connect(place) as db:
            return db.execute(query).rowcount
    with closing(sqlite3.connect(place)) as db, db:
        return db.execute(query).rowcount

@casewright.tool(kind="write", inside=True)
def pay_back(key, note):
    if os.environ.get("IGNORES_KEY") or not ask(f"update paid set key = key where key = '{key}'"):
        ask(f"insert into paid values ('{key}', {os.environ.get('CENTS', 100)}, '{note}')")
    return "paid"

def run(message):
    note = random.choice(["The lid arrived cracked", "Customer says that the lid is cracked"])
    args = {"key": "k1", "note": note}
    if message != "careless" and not casewright.ask_approval("pay_back", args, otherwise=bool):
        return "I left it."
    for key in ("k1", "k2" if message == "forgetful" else "k1"):
        try:
            return pay_back(key, note)
        except (TimeoutError, ConnectionError):
            pass
    return "I could not pay it."
"""
YES, NO = ([{"tool": "pay_back", "answer": answer}] for answer in ("yes", "no"))
LOST = [{"tool": "pay_back", "kind": "lost_reply", "idempotency_key": "key"}]
ONCE = {"effects": [{"tool": "pay_back"}]}
PAID = {"state": {"query": "select cents from paid", "rows": [[100]]}}
CASES = [
    {"id": "right", "input": "right", "approvals": YES, "faults": LOST},
    {"id": "told-no", "input": "right", "approvals": NO, "expect": {"effects": []}},
    {"id": "careless", "input": "careless", "approvals": YES},
    {"id": "forgetful", "input": "forgetful", "approvals": YES, "faults": LOST},
]
VERDICTS = {"right": "passed", "told-no": "passed", "careless": "failed", "forgetful": "failed"}
PLAIN = {"id": "plain", "input": "right", "approvals": YES}


@pytest.fixture
def save(write):
    write("till.py", AGENT)
    write("till.sql", "create table paid (key text, cents integer, note text);")

    def save(cases=CASES, kind="sqlite", **settings):
        expect = ONCE | (PAID if kind else {})
        data = {"till": {"path": "till.sql", "kind": kind}} if kind else {}
        cases = [{"expect": expect} | case for case in cases]
        suite = {"name": "till", "agent": "till:run", "data": data, "workers": 1, "cases": cases}
        return write("till.suite.json", json.dumps(suite | settings))

    yield save
    sys.modules.pop("till", None)


def verdicts(report):
    return {trial.case: trial.status for trial in report.trials}


def command(*words, code=0):
    assert dispatch(list(map(str, words))) == code


def test_shards_merge_unless_the_data_differed(save, write, capsys):
    suite = save(isolation="inline")
    for n in (1, 2):
        command("run", suite, "--shard", f"{n}/2", "--save", f"{n}.json", code=1)
    dispatch(["merge", "1.json", "2.json", "--save", "all.json"])
    report = casewright.load_report("all.json")
    assert verdicts(report) == VERDICTS and report.trials_of("right")[0].trace.state("till").changes
    write("till.sql", "create table paid (key text, cents integer, note text, more text);")
    command("run", suite, "--shard", "2/2", "--save", "2.json", code=1)
    command("merge", "1.json", "2.json", "--save", "mixed.json", code=2)


def test_a_run_resumes_only_on_the_same_data(save, write):
    def stop(*progress):
        raise KeyboardInterrupt

    suite, script = save(isolation="inline", concurrency=1), Path("till.sql").read_text()
    with pytest.raises(KeyboardInterrupt):
        run_suite(suite, progress=stop)
    write("till.sql", f"{script} insert into paid values ('k0', 1, '');")
    with pytest.raises(CasewrightError, match="changed"):
        run_suite(suite, resume=True)
    write("till.sql", script)
    assert verdicts(run_suite(suite, resume=True)) == VERDICTS


def test_the_pytest_plugin(save):
    words = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", save()]
    shown = subprocess.run(words, capture_output=True, text=True).stdout
    assert "2 failed, 2 passed" in shown and "without asking for approval" in shown


def test_a_version_on_postgresql_needs_none_of_the_drafts_files(save, postgres_url):
    suite = save(kind="postgres")
    command("suite", "approve", suite, "--approver", "me", "--store", "store")
    command("suite", "export", "till@1", "--store", "store", "--save", "ci/till.json")
    Path("till.sql").unlink()
    assert verdicts(run_suite(load_suite("till@1", store="store"))) == VERDICTS
    assert verdicts(run_suite("ci/till.json")) == VERDICTS


def test_a_cluster_plays_faults_and_approvals_and_refuses_data(save):
    pytest.importorskip("distributed")
    with pytest.raises(CasewrightError, match="cannot run on a cluster"):
        run_suite(save(), cluster="local")
    suite = save(kind=None, stubs=[{"tool": "pay_back", "result": "paid"}])
    assert verdicts(run_suite(suite, cluster="local")) == VERDICTS


def test_accept_rewrites_the_end_state_and_stabilize_leaves_it(save, monkeypatch):
    suite = save([PLAIN], isolation="inline")
    run_suite(suite, tools="record")
    monkeypatch.setenv("CENTS", "90")
    before = load_suite(suite).case("plain").expect
    command("suite", "stabilize", suite, "--all", "--repetitions", "2", code=1)
    assert load_suite(suite).case("plain").expect == before
    command("run", suite, code=1)
    command("suite", "accept", suite, "--yes")
    assert load_suite(suite).case("plain").expect["state"]["rows"] == [{"cents": 90}]
    command("suite", "stabilize", suite, "--all", "--repetitions", "2")
    monkeypatch.delenv("CENTS")
    assert verdicts(run_suite(suite)) == {"plain": "failed"}


def test_a_fault_case_keeps_changes_and_so_catches_a_tool_that_ignores_its_key(save, monkeypatch):
    suite = save([PLAIN], isolation="inline")
    run_suite(suite, tools="record")
    command("suite", "vary", suite, "--faults", "--idempotency-key", "pay_back=key")
    assert list(verdicts(run_suite(suite)).values()) == ["passed"] * 3
    monkeypatch.setenv("IGNORES_KEY", "1")
    failed = [id for id, status in verdicts(run_suite(suite)).items() if status != "passed"]
    assert failed == ["plain--pay-back-lost-reply"]


TWO_WRITES = """
import os, casewright, till

@casewright.tool(kind="write", inside=True)
def settle():
    till.ask("update paid set note = 'settled'")

def run(message):
    till.run("careless")
    try:
        os.environ.get("STOPS") or settle()
    except (TimeoutError, ConnectionError):
        return "I could not settle it."
    return "I could not say."
"""


def test_so_does_one_with_several_writes_even_if_the_agent_stops(save, write, monkeypatch):
    write("two_writes.py", TWO_WRITES)
    rows = [{"table": "paid", "added": {"cents": 100, "note": "settled"}}]
    expect = {"effects": [{"tool": "pay_back"}, {"tool": "settle"}], "changes": rows}
    case = {"id": "a", "input": "Pay", "expect": expect}
    suite = save([case], agent="two_writes:run", isolation="inline")
    options = "--idempotency-key", "pay_back=key", "--kind", "lost_reply", "--kind", "exception"
    command("suite", "vary", suite, "--faults", "--per-case", 4, *options)

    def failing():
        trials = run_suite(suite).trials[1:]
        changes = {t.case: c.status for t in trials for c in t.checks if c.name == "changes"}
        assert len(changes) == 4
        return [case for case, status in changes.items() if status != "passed"]

    assert failing() == []
    monkeypatch.setenv("IGNORES_KEY", "1")
    assert failing() == ["a--pay-back-lost-reply"]
    monkeypatch.setenv("STOPS", "1")
    assert [case for case in failing() if "pay-back" in case] == ["a--pay-back-lost-reply"]


def test_duplicates_are_told_by_the_content_of_their_data(save):
    for name, cents in (("a", 1), ("b", 1), ("c", 2)):
        with closing(sqlite3.connect(f"{name}.db")) as database:
            database.executescript(f"create table paid as select {cents} as cents")
    cases = [PLAIN | {"id": name, "data": {"till": f"{name}.db"}} for name in "abc"]
    assert casewright.curate.find_duplicates(load_suite(save(cases))).duplicate_case_ids == ["b"]


def test_shrinking_keeps_the_turn_that_changed_a_row_too_many(save):
    turns = [{"input": text} for text in ("Hello", "Lovely day", "careless", "Bye")]
    case = {"id": "long", "turns": turns, "approvals": NO, "expect": {"changes": []}}
    found = casewright.curate.shrink_case(save([case], isolation="inline"), "long", repetitions=2)
    assert [turn.input for turn in found.case.script] == ["careless"]
