"""What an edit writes, refuses and leaves alone."""

import subprocess
import sys
from pathlib import Path

import pytest

from casewright import Case, CasewrightError, SuiteStore, edit_suite, load_suite, save_suite
from casewright.cases import edits
from casewright.core import Snapshot, SnapshotRef
from casewright.suites.masked_edit import edit_case
from casewright.suites.move_cases import move_cases

SUITE = """\
name: shop  # ours
expect: {no_error: true}
cases:
  # About a.
  - id: a
    input: 'one'  # beside
  # About b.
  - id: b
    input: two
"""
SNAPSHOT = Snapshot(calls=[{"tool": "find", "result": 1}])


@pytest.fixture
def suite(write):
    return write("suite.yaml", SUITE)


def tag(suite):
    return edits.tag_cases(suite, "a", add="x")


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def with_snapshot(suite):
    return edits.add_case(suite, Case(id="s", input="x", snapshot=SnapshotRef.of(SNAPSHOT)))


def test_no_change_leaves_the_file_itself(suite):
    before = suite.stat()
    edit_suite(suite, lambda suite: edits.enable_cases(suite, "a"))
    assert (suite.stat().st_ino, suite.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_a_dry_run_and_a_missing_file_create_nothing(suite):
    before = everything()
    edit = edit_suite(suite, lambda s: with_snapshot(tag(s)), dry_run=True, save="new/copy.yaml")
    assert "+    tags: [x]\n" in edit.diff
    with pytest.raises(CasewrightError, match="no such file"):
        edit_suite("nowhere/suite.yaml", tag)
    assert everything() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: edits.update_case(s, "b", {"expect.contians": "x"}), "'b'.*mean 'contains'"),
        (lambda s: edits.update_case(s, "b", unset="input"), "needs `input` or `turns`"),
        (lambda s: s.replace(cases=[*s.cases, s.cases[0]]), "already used"),
        (lambda s: s.replace(cases=[s.cases[0].replace(tags=[""])]), "must not be empty"),
        (lambda s: s.replace(repetitions=0), "repetitions"),
        (lambda s: s.replace(agent=lambda _: 1), "cannot be named"),
    ],
)
def test_nothing_invalid_is_written(suite, change, message):
    with pytest.raises(CasewrightError, match=message):
        edit_suite(suite, change)
    assert suite.read_text() == SUITE


def test_a_change_made_inside_the_given_suite_is_not_missed(suite):
    edit_suite(suite, lambda suite: suite.cases[0].tags.append("x") or suite)
    assert load_suite(suite).case("a").tags == ["x"]


def test_a_text_editors_save_during_the_edit_wins(suite):
    def change(loaded):
        suite.write_text(SUITE + "# typed\n")
        return tag(loaded)

    with pytest.raises(CasewrightError, match="another program changed"):
        edit_suite(suite, change)
    assert suite.read_text() == SUITE + "# typed\n"


def test_a_case_that_changed_since_it_was_shown_is_not_overwritten(suite):
    shown = load_suite(suite)
    edit_suite(suite, tag)
    edit_case(suite, "b", lambda s: edits.rename_case(s, "b", "B"), seen=shown.case("b"))
    with pytest.raises(CasewrightError, match="since it was shown"):
        edit_case(suite, "a", lambda s: edits.rename_case(s, "a", "A"), seen=shown.case("a"))
    assert [case.title for case in load_suite(suite).cases] == [None, "B"]


@pytest.mark.parametrize("name", ["copy.yaml", "copy.json"])
def test_a_copy_has_the_cases_and_snapshots_and_leaves_the_original(write, name):
    suite = write("a/suite.yaml", "name: s  # ours\ncases: cases.yaml\n")
    write("a/cases.yaml", "# The file.\n\n# About a.\n- id: a\n  input: x  # beside\n")
    edit_suite(suite, with_snapshot)
    before = everything()
    edit = edit_suite(suite, tag, save=f"b/{name}")
    assert before.items() <= everything().items()
    assert load_suite(edit.path) == edit.after
    assert load_suite(edit.path).case("s").snapshot.load() == SNAPSHOT
    if name == "copy.yaml":
        assert all(c in edit.path.read_text() for c in ("ours", "The file", "About a", "beside"))
    for bad, message in (("a/cases.yaml", "holds the cases"), ("x.csv", "cannot be saved")):
        with pytest.raises(CasewrightError, match=message):
            edit_suite(suite, tag, save=bad)


def test_versions_cannot_be_edited_and_an_edited_export_is_a_draft(suite):
    store = SuiteStore("store")
    store.approve(suite, approver="me")
    for source in ("shop@1", "store/shop/1.json"):
        with pytest.raises(CasewrightError, match="approved version cannot change"):
            edit_suite(source, tag)
    for target in ("store/shop/1.json", "store/shop/2.json"):
        with pytest.raises(CasewrightError, match="where a store keeps"):
            edit_suite(suite, tag, save=target)
    assert store.verify().passed

    store.export("shop@1", "export.yaml")
    edit_suite("export.yaml", lambda suite: suite, save="deep/same.json")
    assert load_suite("deep/same.json").approval
    assert load_suite("deep/same.json").folder.resolve() == Path.cwd()
    edit_suite("export.yaml", tag)
    assert (load_suite("export.yaml").approval, load_suite("export.yaml").version) == (None, None)


def run_together(script, arguments):
    head = "import sys\nfrom casewright import *\nfrom casewright.cases.edits import add_case\n"
    running = [subprocess.Popen([sys.executable, "-c", head + script, *a]) for a in arguments]
    assert [process.wait(timeout=300) for process in running] == [0] * len(running)


@pytest.mark.parametrize("shared", [False, True])
def test_four_processes_lose_no_edit(write, shared):
    write("cases.jsonl", "")
    for name in ("0.yaml", "1.yaml"):
        write(name, f"name: s\ncases: {'cases.jsonl' if shared else '[]'}\n")
    script = """for n in range(25):
        edit_suite(sys.argv[1], lambda s: add_case(s, Case(id=f"{sys.argv[2]}-{n}", input="x")))"""
    run_together(script, [(f"{n % 2 * shared}.yaml", str(n)) for n in range(4)])
    assert len(load_suite("0.yaml").cases) == 100


def test_moves_in_opposite_directions_neither_block_nor_lose(write):
    for name in "ab":
        cases = "".join(f"- {{id: {name}{n}, input: x}}\n" for n in range(15))
        write(f"{name}.yaml", f"name: {name}\ncases:\n{cases}")
    script = """from casewright.suites.move_cases import move_cases
for n in range(15): move_cases(f"{sys.argv[1]}.yaml", f"{sys.argv[1]}{n}", f"{sys.argv[2]}.yaml")"""
    run_together(script, ["ab", "ba"])
    assert [case.id for case in load_suite("a.yaml").cases] == [f"b{n}" for n in range(15)]
    assert [case.id for case in load_suite("b.yaml").cases] == [f"a{n}" for n in range(15)]


def test_a_moved_case_keeps_its_comments_checks_and_snapshot(suite, write):
    target = write("far/other.yaml", "name: other\ncases:\n- id: a\n  input: theirs\n")
    edit_suite(suite, with_snapshot)
    old = load_suite(suite)
    move = move_cases(suite, ["a", "s"], target)

    assert move.ids == {"a": "a-2", "s": "s"}
    assert (
        suite.read_text()
        == SUITE[: SUITE.index("  # About a")] + SUITE[SUITE.index("  # About b") :]
    )
    moved = "# About a.\n- id: a-2\n  input: 'one'  # beside\n  expect: {no_error: true}\n"
    assert f"input: theirs\n{moved}" in target.read_text()
    new = load_suite(target)
    assert new.case_hash(new.case("a-2")) == old.case_hash(old.case("a"))
    assert new.case("s").snapshot.load() == SNAPSHOT
    assert len(move.notes) == 2


def test_a_move_says_what_is_different_there(suite):
    other = load_suite(suite).replace(name="o", cases=[], expect={"max_steps": 2}, agent="x:y")
    save_suite(other, "other.json")
    notes = "\n".join(move_cases(suite, "a", "other.json").notes)
    for told in ("too: max_steps", "results: agent", "# About a.", "# beside"):
        assert told in notes


def test_a_move_that_cannot_be_made_changes_neither_file(suite, write):
    write("other.yaml", "name: o\n")
    write("broken.yaml", "name: o\ncasse: []\n")
    before = everything()
    assert "+  - id: a" in move_cases(suite, "a", "other.yaml", dry_run=True).target.diff
    assert everything() == before
    for id, target in (("z", "other.yaml"), ("a", suite), ("a", "no.yaml"), ("a", "broken.yaml")):
        with pytest.raises(CasewrightError):
            move_cases(suite, id, target)
    assert before.items() <= everything().items()
