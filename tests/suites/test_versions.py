import json
import shutil
from pathlib import Path

import pytest

from casewright import (
    CasewrightError,
    Selection,
    Suite,
    SuiteStore,
    evaluate,
    load_suite,
    run_suite,
)
from casewright.errors import VersionError

FIRST = Path("store/s/1.json")


def draft(answer="ok", **settings):
    cases = [
        {"id": id, "input": id, "split": split, "expect": {"equals": answer}}
        for id, split in (("a", "train"), ("b", "test"))
    ]
    return Suite(**{"name": "s", "cases": cases} | settings)


@pytest.fixture
def store():
    store = SuiteStore("store")
    store.approve(draft(), approver="qa")
    return store


def test_the_same_content_is_a_no_op_and_other_content_takes_the_next_number(store):
    before = FIRST.read_bytes()
    assert store.approve(draft(), approver="other").approved_by == "qa"
    assert store.approve(draft(version="1"), approver="other").approved_by == "qa"
    with pytest.raises(VersionError, match="already approved, with other content"):
        store.approve(draft("changed", version="1"), approver="qa")
    assert FIRST.read_bytes() == before
    assert store.approve(draft(True), approver="qa").version == "2"
    assert store.approve(draft(1), approver="qa").version == "3"
    store.approve(draft("x", version="10.1.0"), approver="qa")
    assert store.approve(draft("y"), approver="qa").version == "11"
    assert [version.version for version in store.versions()] == ["1", "2", "3", "10.1.0", "11"]


def replace(old, new):
    return lambda: FIRST.write_text(FIRST.read_text().replace(old, new, 1))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (replace('"ok"', '"no"'), "its cases or settings were edited"),
        (replace('"qa"', '"me"'), "its record was edited"),
        (replace('"case_count": 2', '"case_count": 3'), "its record was edited"),
        (lambda: FIRST.write_bytes(FIRST.read_bytes()[:200]), "cannot be read"),
        (lambda: FIRST.write_bytes(b""), "cannot be read"),
        (lambda: shutil.copy("store/s/2.json", FIRST), "it was approved as s@2"),
        (FIRST.unlink, "has no version s@1"),
    ],
)
def test_every_read_notices_damage(store, damage, message):
    store.approve(draft("other"), approver="qa")
    damage()
    for read in (store.load_suite, lambda reference: store.export(reference, "out.json")):
        with pytest.raises(VersionError, match=message):
            read("s@1")
    assert message in str(store.verify("s@1").problems[0])
    assert not Path("out.json").exists()


def test_each_command_exits_6_on_damage(store, cli):
    replace('"ok"', '"no"')()
    for command in ("suite verify", "suite versions", "run s@1", "suite export s@1 --save o.json"):
        cli(*command.split(), "--store", "store", code=6)
    assert "holds no versions" in cli("suite", "verify", "--store", "empty", code=6).stderr


def test_a_checkout_with_crlf_still_verifies(store):
    FIRST.write_bytes(FIRST.read_bytes().replace(b"\n", b"\r\n"))
    assert store.verify()


def test_a_missing_parent_is_noticed(store):
    with pytest.raises(VersionError, match="has no version s@7"):
        store.approve(draft("new"), approver="qa", parent_version="7")
    store.approve(draft("new"), approver="qa", parent_version="1")
    FIRST.unlink()
    assert not store.verify()
    assert "has lost its parent: s@1" in str(store.verify().problems[0])


def test_a_pinned_hash_catches_a_version_that_was_approved_again(store):
    pinned = f"s@1#{store.get('s@1').hash[:12]}"
    assert load_suite(pinned, store=store).name == "s"
    FIRST.unlink()
    store.approve(draft("forged"), approver="qa")
    with pytest.raises(VersionError, match="not the pinned"):
        load_suite(pinned, store=store)


@pytest.mark.parametrize(
    "settings",
    [{"version": "CON"}, {"version": "../x"}, {"version": "1."}, {"name": "a b"}, {"name": "S"}],
    ids=str,
)
def test_a_name_that_would_not_work_everywhere_is_refused(store, settings):
    with pytest.raises(CasewrightError):
        store.approve(draft("new", **settings), approver="qa")
    assert [path for path in Path().rglob("*") if path.is_file()] == [FIRST]


def test_racing_approvals_have_one_winner(start):
    for n in range(4):
        Path(f"{n}.json").write_text(json.dumps(draft(str(n), version="1").to_data()))
    flags = "--store", "store", "--approver", "qa"
    processes = [start("suite", "approve", f"{n}.json", *flags) for n in range(4)]
    assert sorted(process.wait(120) for process in processes) == [0, 6, 6, 6]
    assert SuiteStore("store").verify()


def test_a_version_and_its_export_find_the_agent_and_name_themselves_in_reports(write, cli):
    write("suites/beside.py", "def run(text): return 'ok'")
    write("suites/s.json", json.dumps(draft(agent="beside:run").to_data()))
    flags = "--store", "store", "--json"
    version = json.loads(
        cli("suite", "approve", "suites/s.json", "--approver", "qa", *flags).stdout
    )
    cli("suite", "export", "s@1", "--save", "build/s.yaml", "--split", "test", *flags)
    for source, trials in (("s@1", 2), ("build/s.yaml", 1)):
        report = json.loads(cli("run", source, *flags).stdout)
        assert report["summary"]["passed"] == trials
        named = {"version": "1", "hash": version["hash"], "approved_by": "qa"}
        assert report["suite"].items() >= named.items()


@pytest.mark.parametrize("edit", [("ok", "no"), ('version: "1"', 'version: "2"'), ("qa", "me")])
def test_an_edited_export_is_refused(store, edit):
    store.export("s@1", path := Path("s.yaml"))
    path.write_text(path.read_text().replace(*edit))
    with pytest.raises(VersionError, match="has changed since it was made"):
        load_suite(path)


def test_a_version_changed_in_python_runs_as_a_draft(store):
    suite = store.load_suite("s@1")
    report = run_suite(suite.replace(cases=suite.cases[:1]), agent=lambda text: "ok")
    assert (report.suite.version, report.suite.approved_by) == (None, None)


def test_part_of_a_version_takes_the_samples_of_the_whole(store):
    store.export("s@1", "s.json", select=Selection(splits="test"))
    report = evaluate("s.json", [{"case_id": id, "output": "ok"} for id in "ab"])
    assert (report.summary.passed, report.exit_code) == (1, 0)
