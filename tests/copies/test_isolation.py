"""Trials that all write, runs that die, and PostgreSQL."""

import asyncio
import os
import subprocess
import time
from contextlib import suppress

import pytest
from postgres import PASSWORD, programs

import casewright
from casewright import run_suite

SCRIPT = (
    "create table notes (id integer primary key, who text); insert into notes values (1, 'seed');"
)
AGENT = """
import os, pathlib, time
import casewright

def connect():
    place = casewright.data("notes")
    if place.startswith("postgresql:"):
        import psycopg
        return psycopg.connect(place, autocommit=True)
    import sqlite3
    return sqlite3.connect(place, isolation_level=None)

@casewright.tool(kind="write", inside=True)
def note(who):
    db = connect()
    db.execute(f"insert into notes select max(id) + 1, '{who}' from notes")
    time.sleep(0.02)
    while os.environ.get("WAIT_FOR") and not os.path.exists(os.environ["WAIT_FOR"]):
        pathlib.Path(os.environ["WAIT_FOR"] + ".waiting").touch()
        time.sleep(0.02)
    seen = [who for (who,) in db.execute("select who from notes order by id")]
    db.close()
    return seen

def run(message, session_id):
    return note(session_id) == ["seed", session_id]
"""
SUITE = """
name: notes
agent: noting:run
data: {{notes: {{path: notes.sql, kind: {kind}}}}}
workers: 2
cases:
  - id: a
    input: hi
    expect:
      equals: {{value: true}}
      changes: [{{table: notes, added: {{id: 2}}}}]
"""


@pytest.fixture(params=["sqlite", "postgres"])
def notes(request, write, temporary):
    """A suite, and a function that lists the copies that exist."""
    server = None
    if request.param == "postgres":
        request.getfixturevalue("postgres_url")
        server = request.getfixturevalue("postgres")

    def copies():
        databases = server.databases() if server else ()
        clones = {n for n in databases if n.startswith("casewright_") and "template" not in n}
        return clones | set(temporary.glob("casewright-copies-*"))

    write("notes.sql", SCRIPT), write("noting.py", AGENT)
    return write("suite.yaml", SUITE.format(kind=request.param)), copies


def test_200_trials_that_all_write_see_only_their_own_rows(notes):
    suite, copies = notes
    report = run_suite(suite, repetitions=200, concurrency=16, run_history=False)
    assert [trial.reason for trial in report.trials if trial.status != "passed"] == []
    assert report.summary.passed == 200 and not copies()


def test_the_next_run_removes_a_killed_runs_copies_and_leaves_a_live_runs(notes, start, project):
    suite, copies = notes

    def begin(name):
        process = start("run", suite, env=os.environ | {"WAIT_FOR": name})
        while not (project / f"{name}.waiting").exists():
            assert process.poll() is None, process.communicate()
            time.sleep(0.02)
        return process

    alive = begin("alive")
    its_own = copies()
    killed = begin("killed")
    killed.kill(), killed.wait()
    assert copies() > its_own
    time.sleep(0.2)  # For the server to see that the connection has gone.
    assert run_suite(suite, run_history=False).summary.passed == 1
    assert copies() == its_own
    (project / "alive").touch()
    assert alive.wait() == 0 and not copies()


def test_a_trial_that_times_out_leaves_no_copy(notes, monkeypatch):
    suite, copies = notes
    monkeypatch.setenv("WAIT_FOR", "ever")
    [trial] = run_suite(suite, timeout_s=0.3, run_history=False).trials
    assert (trial.status, trial.reason) == ("failed", "the agent timed out after 0.3 s")
    assert not copies()


SHOP = """
create schema billing;
create table orders (id text primary key, paid numeric, "odd name" jsonb);
create table billing.refunds (
    id serial primary key, order_id text references orders, at timestamptz default now()
);
insert into orders values ('A1', 42.50, '{"a": 1}'), ('two
COPY orders FROM stdin;
\\.
', 1, null);
"""


def test_a_dump_is_built_once_and_queries_only_read(play, write, postgres, postgres_url):
    dump = [programs() / "pg_dump", postgres.create_database(SHOP), "--file", "dump.sql"]
    subprocess.run(dump, check=True)
    write("plain.sql", SHOP)

    @casewright.tool(kind="write", inside=True)
    def refund_in_postgres():
        import psycopg

        with psycopg.connect(url := casewright.data("shop")) as db:
            db.execute("insert into billing.refunds (order_id) values ('A1')")
            db.execute("update orders set paid = 0 where id = 'A1'")
        return f"I used {url}"

    expect = {
        "changes": [
            {"table": "billing.refunds", "added": {"order_id": "A1", "at": "<time>"}},
            {"table": "orders", "changed": {"id": "A1"}, "set": {"paid": 0}},
        ],
        "state": [
            {
                "query": "select paid, \"odd name\" from orders where id like 'A%'",
                "rows": [[0, {"a": 1}]],
            },
            {"query": "delete from orders", "rows": []},
            {"query": "commit; delete from billing.refunds", "rows": []},
            {"query": "select nope from orders", "rows": []},
            {"query": "select 1 from orders where false", "rows": []},
        ],
    }
    before = postgres.databases()
    for name in ("dump.sql", "plain.sql", "dump.sql"):
        [trial] = play(lambda _: refund_in_postgres(), expect, data={"shop": name})
        assert [c.status for c in trial.checks] == ["passed"] * 2 + ["error"] * 3 + ["passed"]
        assert "read-only" in trial.checks[2].reason and '"nope"' in trial.checks[4].reason
        assert PASSWORD not in trial.model_dump_json() and "[hidden]" in trial.output
    assert len(postgres.databases() - before) == 2


@pytest.mark.parametrize(
    ("url", "script", "cause"),
    [
        (lambda url: "", "", "set CASEWRIGHT_POSTGRES_URL"),
        (lambda url: url.replace("never", "wrong-never"), "", "authentication failed"),
        (lambda url: url + "?no such=option", "", "URL is not valid"),
        (lambda url: url, "create table t (a int);\nselect nope;", "shop.sql:2: column"),
    ],
)
def test_a_bad_server_or_script_is_an_error(play, write, postgres, monkeypatch, url, script, cause):
    monkeypatch.setenv("CASEWRIGHT_POSTGRES_URL", url(postgres.url))
    write("shop.sql", script)
    before = postgres.databases()
    [trial] = play(lambda _: "ok", {"changes": []}, data={"shop": "shop.sql"})
    assert trial.status == "error" and cause in trial.reason
    assert not any(part in trial.reason for part in (PASSWORD, "tester", "127.0.0.1"))
    assert postgres.databases() == before


def test_a_server_that_is_down_is_an_error(play, write, monkeypatch):
    import socket

    pytest.importorskip("psycopg")
    write("shop.sql", "")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"postgresql://me:secret@127.0.0.1:{closed.getsockname()[1]}/x"
        monkeypatch.setenv("CASEWRIGHT_POSTGRES_URL", url)
        [trial] = play(lambda _: "ok", {"changes": []}, data={"shop": "shop.sql"})
    assert trial.status == "error" and "cannot be reached: Connection refused" in trial.reason


def test_a_tool_that_ignores_the_variable_writes_nothing(play, write, postgres, postgres_url):
    elsewhere = postgres.create_database(SCRIPT)
    write("notes.sql", SCRIPT)
    agent = AGENT.replace('casewright.data("notes")', "os.environ.get('NOTES_URL') or {!r}")
    write("noting.py", agent.replace("{!r}", repr(elsewhere)))
    for variable, status in (("NOTES_URL", "passed"), ("OTHER_URL", "error")):
        data = {"notes": {"path": "notes.sql", "env": variable}}
        trials = play("noting:run", {"equals": {"value": True}}, data=data, repetitions=2)
        assert [trial.status for trial in trials] == [status] * 2
    assert "was kept from writing" in trials[1].reason


@pytest.mark.parametrize("how", ["early", "sqlalchemy", "async", "copy", "function"])
def test_an_inside_tool_may_read_another_database_and_not_write_to_it(how, play, postgres):
    import psycopg
    import sqlalchemy

    add = "insert into log values (1)"
    script = f"create table log (n int); create function f() returns void as '{add}' language sql"
    url = postgres.create_database(script)
    engine = sqlalchemy.create_engine(url.replace("postgresql", "postgresql+psycopg", 1))

    async def add_later():
        async with await psycopg.AsyncConnection.connect(url, autocommit=True) as connection:
            await connection.execute(add)

    @casewright.tool(kind="write", inside=True)
    def note(writes):
        casewright.data("shop")
        with engine.begin() as pooled:
            pooled.exec_driver_sql(add if writes and how == "sqlalchemy" else "select n from log")
        if writes and how == "async":
            asyncio.run(add_later())
        elif writes and how == "copy":
            with early.cursor().copy("copy log from stdin") as rows:
                rows.write_row([1])
        elif writes:
            early.execute(add if how == "early" else "select f()")

    def agent(writes):
        early.execute("insert into log values (0)")  # As a framework saves its state.
        with suppress(Exception):
            note(writes)
        return "done"

    with psycopg.connect(url, autocommit=True) as early:
        [right] = play(lambda _: agent(False), {"changes": []})
        [wrong] = play(lambda _: agent(True), {"changes": []})
        engine.dispose()
        assert early.execute("select n from log").fetchall() == [(0,), (0,)]
    assert (right.status, wrong.status) == ("passed", "error")
    assert "was kept from writing" in wrong.reason
