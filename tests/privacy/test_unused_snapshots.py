"""`suite mask` and the snapshots that no case names."""

import json
from pathlib import Path

import pytest

from casewright import Case, Suite, SuiteStore, load_suite, save_suite
from casewright.cli.main import dispatch
from casewright.core import Snapshot
from casewright.suites.trash import delete_cases, delete_suite, restore

PLAIN = Case(id="plain", input="Hi", expect={"equals": "ok"})
CALL = {"tool": "find", "args": {}, "result": {"password": "hunter2-Xk9"}}
RAW = Case(id="raw", input="Ho", expect={"equals": "ok"}, snapshot=Snapshot(calls=[CALL]))
FILE = Path("snapshots", f"{RAW.snapshot.hash}.json")


@pytest.fixture(autouse=True)
def suite():
    save_suite(Suite(name="s", cases=[PLAIN, RAW]), "s.yaml")
    return Path("s.yaml")


def mask(*flags):
    return dispatch(["suite", "mask", "s.yaml", *flags])


def test_it_is_found_then_moved_out_and_comes_back_with_its_case(suite, write, capsys):
    deletion = delete_cases(suite, ["raw"])
    mine = write("snapshots/notes.json", "{}")
    assert mask("--check", "--report", "found.json") == 7
    assert "hunter2" not in "".join(capsys.readouterr())
    [found] = json.loads(Path("found.json").read_text())["unused_snapshots"]
    assert FILE.samefile(found)
    assert mask("--dry-run") == mask("--save", "copy.yaml") == 0 and FILE.exists()
    assert mask() == mask("--check") == 0
    assert not FILE.exists() and mine.exists()
    restore(deletion.id)
    assert load_suite(suite).case("raw").snapshot.load().calls


def test_a_deleted_suite_gets_its_snapshots_back(suite):
    deletion = delete_suite(suite.rename("old.yaml"))
    save_suite(Suite(name="s", cases=[PLAIN]), suite)
    assert mask() == 0 and not FILE.exists()
    restore(deletion.id)
    assert FILE.exists()


@pytest.mark.parametrize("user", ["neighbour", "broken", "cases elsewhere", "link"])
def test_one_that_another_suite_needs_stays(suite, write, user):
    text, line = suite.read_text(), json.dumps(RAW.to_data())
    if user == "cases elsewhere":
        write("data/cases.jsonl", line)
        write("other.yaml", "name: o\nagnet: [\ncases: data/cases.jsonl\n")
    elif user == "link":
        write("more/other.yaml", text)
        Path("more/snapshots").symlink_to(Path("snapshots").absolute())
    else:
        write("other.yaml", text + "{{" * (user == "broken"))
    delete_cases(suite, ["raw"])
    assert mask() == 0 and FILE.exists()


def test_a_version_keeps_its_own(suite):
    store = SuiteStore(".")
    store.approve(suite, approver="qa", allow_pii=True)
    delete_cases(suite, ["raw"])
    assert mask() == 0 and not FILE.exists()
    assert store.verify() and store.load_suite("s@1").case("raw").snapshot.load().calls
