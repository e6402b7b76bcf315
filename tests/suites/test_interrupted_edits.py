"""An edit of several files, killed at each step, is whole or absent for the next command."""

import os
import shutil
import sys
from itertools import count
from pathlib import Path

import pytest

from casewright import Case, CasewrightError, RunStore, Suite, load_suite, run_suite, save_suite
from casewright.core import Snapshot
from casewright.storage import rewrites
from casewright.storage.case_results import runs_of_case
from casewright.suites.create import rename_suite
from casewright.suites.mask import mask_file
from casewright.suites.move_cases import move_cases

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

EMAIL = "ana@shop.test"


@pytest.fixture(autouse=True)
def suites(write):
    write("a.yaml", "name: a\ncases:\n  - {id: one, input: hi, expect: {equals: hi}}\n")
    write("far/b.yaml", "name: b\ncases: []\n")
    run_suite("a.yaml", agent=lambda text: text)


@pytest.fixture
def killed(project, monkeypatch):
    """Yields in a fresh copy of the project, once for each step before which `edit` can die."""

    def die_after(steps):
        left = count(steps, -1)

        def watch(event, _):
            if event in ("os.rename", "os.link", "os.remove") and not next(left):
                os._exit(9)

        sys.addaudithook(watch)

    def killed(edit):
        for steps in count():
            monkeypatch.chdir(shutil.copytree(project, f"{project}-{steps}"))
            if not (child := os.fork()):
                try:
                    die_after(steps)
                    edit()
                    os._exit(0)
                finally:
                    os._exit(1)
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            assert code in (0, 9)
            yield
            if code == 0:
                return

    return killed


def ids(path):
    return [case.id for case in load_suite(path).cases]


def move():
    move_cases("a.yaml", "one", "far/b.yaml")


@pytest.mark.parametrize("first", ["a.yaml", "far/b.yaml"])
def test_a_move_and_its_history(killed, first):
    homes = set()
    for _ in killed(move):
        load_suite(first)
        texts = {"a": Path("a.yaml").read_text(), "b": Path("far/b.yaml").read_text()}
        (home,) = [name for name, text in texts.items() if "id: one" in text]
        assert len(runs_of_case(RunStore(), home, "one", 5)) == 1
        homes.add(home)
    assert homes == {"a", "b"}


@pytest.mark.parametrize("edited", ["a.yaml", "far/b.yaml"])
def test_a_change_by_hand_after_the_kill_stays(killed, edited):
    for _ in killed(move):
        Path(edited).write_text(Path(edited).read_text() + "# mine\n")
        if ids("a.yaml"):
            move()
        assert (ids("a.yaml"), ids("far/b.yaml")) == ([], ["one"])
        assert "# mine" in Path(edited).read_text()


def test_a_move_that_fails_halfway_is_undone(monkeypatch):
    write = rewrites.Rewrite.write

    def fail_on_the_source(rewrite):
        if rewrite.path.name == "a.yaml":
            raise CasewrightError("no room")
        write(rewrite)

    monkeypatch.setattr(rewrites.Rewrite, "write", fail_on_the_source)
    with pytest.raises(CasewrightError, match="no room"):
        move()
    assert Path("far/b.yaml").read_text() == "name: b\ncases: []\n"
    assert not [*Path().rglob("*.journal"), *Path().rglob("*.tmp")]


def test_masking_leaves_all_of_the_data_or_none(killed, write):
    snapshot = Snapshot(calls=[{"tool": "find", "result": EMAIL}])
    save_suite(Suite(name="s", cases=[Case(id="a", input=EMAIL, snapshot=snapshot)]), "s.yaml")
    case = load_suite("s.yaml").cases[0]
    write("cases.yaml", f"- {{id: a, input: {EMAIL}, snapshot: '{case.snapshot.hash}'}}")
    write("s.yaml", f"name: s\ndescription: For {EMAIL}\ncases: cases.yaml")
    outcomes = set()
    for _ in killed(lambda: mask_file("s.yaml", salt="key")):
        assert load_suite("s.yaml").cases[0].snapshot.load()
        files = (f for f in Path().rglob("*") if f.is_file() and f.name != "lookalikes.jsonl")
        holding = [file.name for file in files if EMAIL.encode() in file.read_bytes()]
        outcomes.add(sum(not name.endswith(".tmp") for name in holding) or len(holding))
    assert outcomes == {0, 3}


def test_a_renamed_suite_has_its_runs(killed):
    for _ in killed(lambda: rename_suite(Path("a.yaml"), "z")):
        assert len(RunStore().runs(load_suite("a.yaml").name)) == 1
