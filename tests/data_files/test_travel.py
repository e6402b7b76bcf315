"""Data goes with a version and an export, and is cleared away like a snapshot."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from data_files.crm import ANA, data_path, leaks, make_sqlite, opened, save

from casewright import CasewrightError, SuiteStore, load_suite
from casewright.cli.main import dispatch
from casewright.curate import diff_suites, drop_duplicates, export_suite
from casewright.errors import VersionError
from casewright.suites.trash import delete_cases, restore

CASES = [{"id": "a", "input": "hello", "expect": {"contains": ["B204"]}}]
STOCK = "CREATE TABLE stock (sku text, n integer); INSERT INTO stock VALUES ('kettle', 3);"


def stock(kind):
    """Make data with nothing personal in it, and return its path and a way to change it."""
    if kind == "sqlite":
        return make_sqlite("s.db", STOCK), lambda: make_sqlite("s.db", "DELETE FROM stock")
    file = Path({"json": "s.json", "script": "s.sql", "folder": "s/deep/note.txt"}[kind])
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(STOCK if kind == "script" else '{"kettle": 3}')
    return Path(file.parts[0]), lambda: file.write_text("[]")


@pytest.mark.parametrize("kind", ["sqlite", "json", "script", "folder"])
@pytest.mark.parametrize("is_shared", [True, False])
def test_a_version_keeps_its_data_whatever_happens_to_the_source(kind, is_shared):
    path, change = stock(kind)
    data = {"data": {"crm": str(path)}}
    save(CASES, **data) if is_shared else save([CASES[0] | data])
    draft, store = load_suite("suite.json"), SuiteStore("store")
    hash = draft.case_hash(draft.cases[0])
    first = store.approve("suite.json", approver="qa")
    assert store.approve("suite.json", approver="qa") == first
    diff = diff_suites(store.load_suite("suite@1"), draft)
    assert not diff.changed and [change.field for change in diff.settings] == ["version"]

    change()
    diff = diff_suites(store.load_suite("suite@1"), load_suite("suite.json"))
    assert "data.crm.hash" in [c.field for c in (*diff.settings, *diff.changed.get("a", ()))]
    assert store.approve("suite.json", approver="qa").version == "2"
    version = store.load_suite("suite@1")
    assert version.case_hash(version.cases[0]) == hash and store.verify()

    export_suite("suite@1", "out/suite.yaml", store="store")
    shutil.move("out", "elsewhere/deeper")
    assert load_suite("elsewhere/deeper/suite.yaml").approval.hash == first.hash
    assert data_path("elsewhere/deeper/suite.yaml").is_relative_to(Path("elsewhere").absolute())

    stored = data_path("suite@1", store="store")
    (stored / "more" if stored.is_dir() else stored).write_text("[1]")
    assert "the data 'crm' of suite@1" in str(store.verify().problems[0])
    with pytest.raises(VersionError):
        store.load_suite("suite@1")


def test_a_stored_database_has_the_rows_in_its_log_and_none_that_were_deleted():
    with closing(sqlite3.connect("s.db", isolation_level=None)) as live:
        live.executescript(f"PRAGMA secure_delete = 0; {STOCK} CREATE TABLE gone (x);")
        live.execute("INSERT INTO gone VALUES (?)", [f"{ANA} " * 500])
        live.executescript("DROP TABLE gone; PRAGMA journal_mode = wal; UPDATE stock SET n = 9;")
        assert leaks("s.db")
        save(CASES, data={"crm": "s.db"})
        SuiteStore("store").approve("suite.json", approver="qa")
    assert not leaks("store")
    rows = opened(data_path("suite@1", store="store")).execute("SELECT n FROM stock")
    assert rows.fetchall() == [(9,)]


def test_missing_data_cannot_be_approved():
    save(CASES, data={"crm": "nowhere.db"})
    with pytest.raises(CasewrightError, match="nowhere"):
        SuiteStore("store").approve("suite.json", approver="qa", allow_pii=True)


def test_an_export_takes_the_data_along_and_a_copy_still_finds_it():
    save(CASES, data={"crm": str(stock("sqlite")[0])})
    assert dispatch(["suite", "tag", "suite.json", "--add", "x", "--save", "sub/c.json"]) == 0
    assert data_path("sub/c.json").resolve() == Path("s.db").resolve()
    export_suite("suite.json", "out/suite.yaml")
    Path("s.db").unlink()
    assert opened(data_path("out/suite.yaml")).execute("SELECT n FROM stock").fetchall() == [(3,)]


def test_a_table_or_another_tools_file_never_drops_data_silently():
    save(CASES, data={"crm": str(stock("json")[0])})
    with pytest.raises(CasewrightError, match="cannot hold the `data`"):
        export_suite("suite.json", "cases.csv")
    with pytest.raises(CasewrightError, match="cannot hold `data`"):
        export_suite("suite.json", "p.yaml", format="agentlens")
    assert export_suite("suite.json", "p.yaml", format="agentlens", allow_loss=True).lost
    assert load_suite("p.yaml").cases[0].needs_snapshot


def test_cases_on_other_data_are_no_duplicates():
    files = {"a": "one.json", "b": "one.json", "c": "two.json"}
    for file in files.values():
        Path(file).write_text(f'["{file}"]')
    save([CASES[0] | {"id": id, "data": {"crm": file}} for id, file in files.items()])
    assert [case.id for case in drop_duplicates(load_suite("suite.json")).cases] == ["a", "c"]


def test_our_data_is_cleared_away_once_no_case_names_it_and_comes_back_with_its_case():
    make_sqlite()
    save([*CASES, {"id": "b", "input": "q", "data": {"crm": "crm.db"}}])
    assert dispatch(["suite", "mask", "suite.json"]) == 0
    ours = data_path(case=1)
    for command in (
        "suite duplicate-case suite.json b",
        "layout suite.json folder",
        "suite mask suite.json",
    ):
        assert dispatch(command.split()) == 0
    assert data_path(case=2) == ours
    deletion = delete_cases(Path("suite.json"), ["b", "b-copy"])
    assert dispatch(["suite", "mask", "suite.json", "--check"]) == 7
    assert dispatch(["suite", "mask", "suite.json"]) == 0
    assert not ours.exists() and Path("crm.db").exists()
    restore(deletion.id)
    assert data_path(case=1) == ours
