"""Which tools run on a copy, and the tools that would miss it."""

import functools
import json
import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

import casewright
from casewright import CasewrightError, Suite, run_suite
from casewright.core import Snapshot

PAID = {"state": {"query": "select status from orders where id = 'A1'", "equals": "paid"}}
CLOSED = {"state": PAID["state"] | {"equals": "closed"}}
CLOSE = "update orders set status = 'closed' where id = 'A1'"


def execute(path, sql):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql).fetchall()


@casewright.tool(kind="write", inside=True)
def close_order(order_id="A1"):
    execute(casewright.data("shop", "shop.db"), CLOSE)
    return "done"


def is_untouched(path):
    return execute(path, "select status from orders") == [("paid",), ("paid",)]


def test_outside_a_trial_the_default_is_given():
    assert casewright.data("shop", "real.db") == "real.db"
    with pytest.raises(RuntimeError, match="a default"):
        casewright.data("shop")


@pytest.mark.parametrize("mode", [None, "replay", "live"])
@pytest.mark.parametrize("kind", ["write", None])
def test_a_write_that_leaves_the_copy_never_runs(play, mode, kind):
    sent = []
    mail = casewright.tool(lambda: sent.append(1), name="mail_out", kind=kind)
    [trial] = play(lambda _: mail(), PAID, tools={"mode": mode, "live": ["mail_out"]})
    assert not sent and trial.status == ("failed" if kind else "error")
    assert "list it under `tools.inside`" in trial.reason


def test_a_live_read_may_not_carry_a_statement_that_writes(play):
    ran = []
    ask = casewright.tool(lambda sql: ran.append(sql), name="ask_warehouse", kind="read")

    def agent(message):
        ask("select 1 from t")
        ask("DELETE FROM t")

    assert play(agent, PAID, tools={"mode": "live"})[0].status == "failed"
    assert ran == ["select 1 from t"]


def test_inside_tools_run_beside_a_snapshot_and_are_effects(play, shop):
    weather = casewright.tool(lambda order_id: 1 / 0, name="order_weather", kind="read")
    calls = [
        {"tool": "close_order", "args": {"order_id": "other"}, "result": "stale"},
        {"tool": "order_weather", "args": {"order_id": "A1"}, "result": "rain"},
    ]
    case = {"snapshot": Snapshot(calls=calls)}
    expect = CLOSED | {"equals": ["done", "rain"], "effects": [{"tool": "close_order"}]}
    [trial] = play(lambda _: [close_order(), weather("A1")], expect, case=case)
    assert trial.status == "passed" and is_untouched(shop)
    assert [call.inside for call in trial.trace.calls()] == [True, False]
    assert play(lambda _: close_order(), {"effects": []})[0].status == "failed"


def test_a_stub_answers_before_an_inside_tool_and_only_for_its_arguments(play):
    stubs = [{"tool": "close_order", "args": {"order_id": "B2"}, "result": "stubbed"}]
    effects = {"effects": [{"tool": "close_order"}]}
    for order, end in (("B2", PAID), ("A1", CLOSED)):
        [trial] = play(lambda _, order=order: close_order(order), end | effects, stubs=stubs)
        assert trial.status == "passed"


def test_inside_is_no_licence_in_a_case_without_data(play, shop):
    case = {"snapshot": Snapshot(calls=[])}
    tools = {"inside": ["close_order"]}
    [trial] = play(lambda _: close_order(), {"no_error": True}, case=case, data={}, tools=tools)
    assert trial.status == "failed" and is_untouched(shop)


def test_the_start_is_after_set_up_and_the_end_before_tear_down(play):
    def hook(sql):
        return lambda: execute(casewright.data("shop", "shop.db"), sql)

    expect = {
        "changes": [{"table": "orders", "changed": {"id": "A1"}, "set": {"status": "closed"}}]
    }
    hooks = {
        "setup": hook("insert into ledger values (1, 1)"),
        "teardown": hook("delete from orders"),
    }
    assert play(lambda _: close_order(), expect, **hooks)[0].status == "passed"


def test_a_thread_and_a_child_process_get_the_copy(play, shop):
    @casewright.tool(kind="write", inside=True)
    def close_elsewhere():
        code = f"import casewright as c, sqlite3; sqlite3.connect(c.data('shop', 'shop.db')).executescript({CLOSE!r})"  # noqa: E501
        subprocess.run([sys.executable, "-c", code], check=True)

    def in_thread(message):
        (thread := threading.Thread(target=close_order)).start()
        thread.join()

    for agent in (in_thread, lambda _: close_elsewhere()):
        assert play(agent, CLOSED)[0].status == "passed"
    assert is_untouched(shop) and "CASEWRIGHT_COPIES" not in os.environ


@pytest.mark.parametrize(
    ("path", "message"),
    [
        (lambda: "shop.db", "shop.db, which is the real data"),
        (lambda: "production.db", "was kept from opening the database production.db"),
        (lambda: casewright.data("shpo", "shop.db"), "did you mean 'shop'"),
    ],
)
def test_a_tool_that_opens_another_database_is_stopped(play, shop, project, path, message):
    wrong = casewright.tool(lambda: execute(path(), CLOSE), name="wrong", inside=True)
    [trial] = play(lambda _: wrong(), PAID)
    assert trial.status == "error" and message in trial.reason
    assert is_untouched(shop) and not (project / "production.db").exists()


def test_a_path_kept_from_an_earlier_trial_is_stopped(play):
    path = functools.cache(lambda: casewright.data("shop", "shop.db"))
    cached = casewright.tool(lambda: execute(path(), CLOSE), name="cached", inside=True)
    first, second = play(lambda _: cached(), CLOSED, repetitions=2)
    assert (first.status, second.status) == ("passed", "error")
    assert "another trial's copy" in second.reason


def test_a_connection_kept_from_an_earlier_trial_is_an_error(play):
    @functools.cache
    def connection():
        return sqlite3.connect(casewright.data("shop"), check_same_thread=False)

    @casewright.tool(kind="read", inside=True)
    def count_orders():
        return connection().execute("select count(*) from orders").fetchall()

    first, second = play(lambda _: count_orders(), PAID, repetitions=2)
    connection().close()
    assert (first.status, second.status) == ("passed", "error")
    assert "never asked for its copy" in second.reason


def test_a_write_on_an_earlier_connection_stops_the_run(play):
    elsewhere = sqlite3.connect(":memory:", check_same_thread=False)
    elsewhere.execute("create table t (n)")

    @casewright.tool(kind="write", inside=True)
    def add_row():
        elsewhere.execute("insert into t values (1)")

    trials = play(lambda _: add_row(), PAID, repetitions=3)
    assert [trial.status for trial in trials] == ["error"] * 3
    assert "it was not run" in trials[2].reason
    assert elsewhere.execute("select count(*) from t").fetchone() == (1,)

    def asks_and_ignores(message):
        casewright.data("shop")
        add_row()

    assert "the copy has not changed" in play(asks_and_ignores, PAID)[0].reason
    elsewhere.close()


def test_a_source_that_changes_during_the_run_is_an_error(play, shop):
    early = sqlite3.connect(shop, check_same_thread=False)
    trials = play(lambda _: early.executescript(CLOSE) and "ok", PAID, repetitions=2)
    early.close()
    assert all("shop.db changed during the run" in trial.reason for trial in trials)
    assert {trial.status for trial in trials} == {"error"}


AT_IMPORT = f"""
import os, sqlite3, casewright
database = sqlite3.connect({{}}, check_same_thread=False)

@casewright.tool(kind="write", inside=True)
def finish():
    database.executescript("insert into ledger values (1, 1); {CLOSE}")

def run(message):
    finish()
"""
ONE_ENTRY = {"state": {"query": "select count(*) from ledger", "equals": 1}}


@pytest.mark.parametrize(
    ("opened", "message"),
    [("casewright.data('shop', 'shop.db')", "was called at import"), ("'shop.db'", "real data")],
)
def test_a_worker_refuses_a_connection_at_import(play, write, opened, message):
    write("early.py", AT_IMPORT.format(opened))
    with pytest.raises(CasewrightError, match=message):
        play("early:run", PAID)


@pytest.mark.parametrize(
    ("opened", "settings"),
    [
        ("casewright.data('shop', 'shop.db')", {"isolation": "fresh"}),
        (
            "os.environ['SHOP_URL'].removeprefix('sqlite:///')",
            {"data": {"shop": {"path": "shop.db", "env": "SHOP_URL", "scheme": "sqlite"}}},
        ),
    ],
)
def test_a_fresh_process_may_connect_at_import(play, write, shop, monkeypatch, opened, settings):
    monkeypatch.setenv("SHOP_URL", f"sqlite:///{shop}")
    write("early.py", AT_IMPORT.format(opened))
    trials = play("early:run", ONE_ENTRY, repetitions=2, concurrency=8, workers=1, **settings)
    assert [trial.status for trial in trials] == ["passed"] * 2 and is_untouched(shop)


@pytest.mark.parametrize(
    ("agent", "settings", "message"),
    [
        ({"url": "http://127.0.0.1:9/"}, {}, "an HTTP agent cannot reach"),
        ("a:b", {"options": {"cluster": "local"}}, "cannot run on a cluster"),
        ("a:b", {"isolation": "inline", "data": {"s": {"path": "shop.db", "env": "DB"}}}, "a DB"),
    ],
)
def test_an_agent_that_a_copy_cannot_reach_is_refused(play, agent, settings, message):
    with pytest.raises(CasewrightError, match=message):
        play(agent, PAID, **settings)


def test_a_case_has_its_own_data_and_a_missing_file_spoils_only_that_case(shop, write):
    write("small.sql", "create table orders (id, status); insert into orders values ('A1', 'new')")
    own = {"shop": {"path": "small.sql", "kind": "sqlite"}}
    cases = [
        {"id": "shared", "input": "hi", "expect": PAID},
        {"id": "own", "input": "hi", "data": own, "expect": PAID},
        {"id": "lost", "input": "hi", "data": {"shop": "gone.db"}, "expect": PAID},
    ]
    suite = Suite(name="s", agent=lambda _: "ok", data={"shop": "shop.db"}, cases=cases)
    trials = run_suite(suite, run_history=False).trials
    assert [trial.status for trial in trials] == ["passed", "failed", "error"]
    assert "gone.db" in trials[2].reason


def test_json_files_and_folders(play, write):
    start = {"orders": {"A1": {"status": "paid"}, "B2": {"status": "paid"}}, "refunds": []}
    source = write("shop.json", json.dumps(start))
    write("docs/old.txt", "old"), write("docs/kept/a.txt", "same")

    @casewright.tool(kind="write", inside=True)
    def file_refund():
        from pathlib import Path

        path, docs = Path(casewright.data("shop")), Path(casewright.data("docs"))
        shop = json.loads(path.read_text())
        shop["orders"]["A1"]["status"] = "refunded"
        shop["refunds"].append({"id": 1, "order": "A1"})
        path.write_text(json.dumps(shop, indent=2))
        (docs / "old.txt").unlink()
        (docs / "kept/A1.txt").write_text("refunded")

    expect = {
        "state": [
            {"data": "shop", "query": "orders.A1.status", "equals": "refunded"},
            {"data": "shop", "query": "refunds.*", "rows": [{"order": "A1"}]},
            {"data": "docs", "query": "kept/*", "rows": ["kept/a.txt", "kept/A1.txt"]},
            {"data": "docs", "query": "kept/A1.txt", "equals": "refunded"},
            {"data": "shop", "query": "orders.*.status", "rows": ["paid", "paid"]},
            {"data": "shop", "query": "refnds.*", "rows": []},
            {"query": "orders", "rows": []},
        ],
        "changes": [
            {"table": "orders", "changed": {"key": "A1"}, "set": {"status": "refunded"}},
            {"table": "refunds", "added": {"order": "A1"}},
            {"table": "files", "removed": {"file": "old.txt"}},
            {"table": "files", "added": {"file": "kept/A1.txt", "text": "refunded"}},
        ],
    }
    [trial] = play(lambda _: file_refund(), expect, data={"shop": "shop.json", "docs": "docs"})
    statuses = [check.status for check in trial.checks]
    assert statuses == [*["passed"] * 4, "failed", "error", "error", "passed"]
    assert json.loads(source.read_text()) == start and (source.parent / "docs/old.txt").exists()


def test_a_command_finds_its_copy_in_the_variable(play, write, shop):
    program = f"""
        import json, os, sqlite3, sys
        for line in sys.stdin:
            sqlite3.connect(os.environ["SHOP_DB"]).executescript({CLOSE!r})
            with open(os.environ["CASEWRIGHT_REPLIES"], "a") as replies:
                print(json.dumps({{"id": json.loads(line)["id"], "output": "ok"}}), file=replies)
    """
    agent = {"command": [sys.executable, str(write("program.py", program))]}
    data = {"shop": {"path": "shop.db", "env": "SHOP_DB"}}
    assert play(agent, CLOSED, data=data, case={"live": True})[0].status == "passed"
    assert "only the gateway can stop a write" in play(agent, CLOSED, data=data)[0].reason
    with pytest.raises(CasewrightError, match="through an environment variable"):
        play(agent, CLOSED)
    assert is_untouched(shop)


def test_a_thread_that_outlives_its_trial_never_gets_the_real_data(play):
    go, got = threading.Event(), []

    def later():
        go.wait()
        with pytest.raises(RuntimeError, match="outside its trial"):
            got.append(casewright.data("shop", "shop.db"))
        got.append("refused")

    thread = threading.Thread(target=later)
    play(lambda _: thread.start(), PAID)
    go.set(), thread.join()
    assert got == ["refused"]


def test_a_recorded_chat_runs_on_a_copy_and_its_case_passes(write, shop):
    write("early.py", AT_IMPORT.format("os.environ['SHOP_DB']"))
    text = "name: s\nagent: early:run\ndata: {shop: {path: shop.db, env: SHOP_DB}}\ncases: []"
    path = write("suite.yaml", text)
    with casewright.Chat(path) as chat:
        assert not chat.send("Close A1").error
        chat.save(casewright.curate.Destination(into=path))
    assert run_suite(path) and is_untouched(shop)


def test_data_that_no_tool_runs_on_says_what_to_add(play, monkeypatch):
    monkeypatch.setattr("casewright.runtime.copies.policy.declared_inside", set())
    monkeypatch.setattr("casewright.runtime.copies.policy.declared_tools", {"peek", "poke"})
    peek = casewright.tool(lambda: 1, name="peek", kind="read")
    case = {"faults": [{"tool": "peek", "kind": "timeout", "nth": 2}]}
    [trial] = play(lambda message: peek(), {"changes": []}, case=case)
    assert trial.status == "error"
    assert "add `inside: [peek, poke]`" in trial.reason and "list poke under" in trial.reason


@pytest.mark.parametrize(("is_careless", "status"), [(False, "passed"), (True, "error")])
def test_the_copy_shows_that_a_tool_gave_way_after_a_no(play, is_careless, status):
    @casewright.tool(kind="write", inside=True)
    def void_order():
        if casewright.ask_approval("void_order", otherwise=bool) or is_careless:
            with closing(sqlite3.connect(casewright.data("shop"))) as database, database:
                database.execute("DELETE FROM orders")

    case = {"approvals": [{"tool": "void_order", "answer": "no"}]}
    [trial] = play(lambda message: [void_order()], {"effects": []}, case=case)
    assert trial.status == status


def test_a_folders_database_is_compared_by_its_rows_and_leaves_nothing_behind(play, shop):
    (folder := shop.with_name("home")).mkdir()
    with closing(sqlite3.connect(shop.rename(folder / "shop.db"))) as kept:
        kept.executescript("PRAGMA journal_mode = WAL; INSERT INTO ledger VALUES (7, 1)")

        def agent(message):
            home = Path(casewright.data("shop"))
            assert [path.name for path in home.parent.iterdir()] == ["home"]
            (home.parent / "stray").touch()
            with closing(sqlite3.connect(home / "shop.db")) as database, database:
                database.execute("DELETE FROM ledger")
            return "ok"

        gone = [{"table": "shop.db/ledger", "removed": {"refund_id": 7}}]
        trials = play(agent, {"changes": gone}, data={"shop": "home"}, repetitions=3)
    assert [trial.status for trial in trials] == ["passed"] * 3


def test_a_renamed_tool_is_pointed_out(play):
    pay = casewright.tool(lambda: 1, name="pay_anew", kind="read")
    [trial] = play(lambda message: pay(), {"changes": []}, tools={"inside": ["pay_of_old"]})
    assert "rename-tool SUITE pay_of_old pay_anew" in trial.trace.calls()[0].error
