"""Python cannot decode SQLite's own message about a schema with a damaged byte in it."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import casewright
from casewright import Case, CasewrightError, RunStore, Suite
from casewright.trace_store.store import TraceStore
from casewright.triage.state import get_note, open_state

SUITE = Suite(name="s", agent=str, cases=[Case(id="a", input="x", expect={"equals": "x"})])


def history():
    casewright.run_suite(SUITE, run_history=RunStore("it.db"))


def trace_store():
    with TraceStore("store", create=True) as store:
        store.count()


def inbox():
    with open_state(Path("it.db")) as database:
        get_note(database, "cursor")


def data():
    if not Path("it.db").exists():
        with closing(sqlite3.connect("it.db")) as database:
            database.execute("CREATE TABLE people (name TEXT)")
    suite = "{name: s, data: {shop: it.db}, cases: [{id: a, input: x, expect: {equals: x}}]}"
    Path("s.yaml").write_text(suite, encoding="utf-8")
    casewright.check_suite("s.yaml")


@pytest.mark.parametrize("use", [history, trace_store, inbox, data])
def test_it_is_refused_by_name(use):
    use()
    [path] = Path().rglob("*.db")
    path.write_bytes(path.read_bytes().replace(b"CREATE TABLE", b"CREATE \xccABLE"))
    with pytest.raises(CasewrightError, match=path.name):
        use()
