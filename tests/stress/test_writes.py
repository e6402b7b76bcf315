"""Each kind of write, on a full disk, killed at each step, and among other writers."""

import errno
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

from casewright import RunStore, SuiteStore, check_suite, load_labels, load_report, load_suite
from casewright.cli.main import dispatch
from casewright.files.atomic import local_folder, replacing, write_once
from casewright.privacy.mask_key import project_key

pytestmark = pytest.mark.usefixtures("shop")

WRITES = {
    "edit": "suite add-case s.yaml --id z --input hi --contains hi",
    "move": "suite move-case s.yaml a --to t.yaml",
    "import": "suite import cases.csv --into t.yaml",
    "snapshot and key": "suite from-traces chats.jsonl --save new.yaml",
    "approve": "suite approve s.yaml --store store --approver me --allow-unreviewed --allow-pii",
    "labels": "labels split labels.csv --save labels.json",
    "run": "run s.yaml --save r.json --junit r.xml",
}
each_write = pytest.mark.parametrize("command", WRITES.values(), ids=WRITES)

NO_ROOM = """
    import resource, sys
    sys.dont_write_bytecode = True
    resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16))
"""
KILLED = """
    import os, sys
    sys.dont_write_bytecode = True
    left = int(os.environ["STEPS"])
    def watch(event, arguments):
        global left
        if event in ("os.rename", "os.link") and (left := left - 1) < 0:
            os.kill(os.getpid(), 9)
    sys.addaudithook(watch)
"""


def require_sound():
    suites = [load_suite(path) for path in Path().glob("*.yaml")]
    assert {"a", "b"} <= {case.id for suite in suites for case in suite.cases}
    assert all(case.snapshot.load() for suite in suites for case in suite.cases if case.snapshot)
    assert "# kept" in Path("s.yaml").read_text() + Path("t.yaml").read_text()
    assert RunStore().report("one").complete
    load_report("r.json")
    if Path("store/s/1.json").exists():
        check_suite("s@1", store=SuiteStore("store").path)
    if Path("labels.json").exists():
        assert len(load_labels("labels.json").records) == 2
    if (key := Path(".casewright/mask.key")).exists():
        assert (len(key.read_bytes()), key.stat().st_mode & 0o777) == (65, 0o600)


@each_write
def test_a_full_disk_changes_nothing_and_names_the_file(cli, machine, files, command):
    before = files()
    said = cli(*command.split(), env=machine(NO_ROOM), code=2).stderr
    assert ": cannot write" in said or "check that its disk has room" in said
    assert files() == before
    assert not [*Path().rglob("*.tmp"), *Path().glob(".casewright-*")]
    assert dispatch(command.split()) == 0
    require_sound()


@each_write
def test_a_kill_before_any_step_loses_nothing(start, machine, project, monkeypatch, command):
    env = os.environ | machine(KILLED)
    for steps in count():
        monkeypatch.chdir(shutil.copytree(project, f"{project}-{steps}"))
        code = start(*command.split(), env=env | {"STEPS": str(steps)}).wait(120)
        require_sound()
        if code == 0:
            break
        assert code == -signal.SIGKILL
        if "a" in [case.id for case in load_suite("s.yaml").cases]:  # Else a move was done.
            assert dispatch(command.split()) == 0, "a lock or a leftover is in the way"
    assert steps


def test_twenty_processes_share_a_project(start):
    shutil.rmtree(".casewright")
    commands = [
        *(f"suite add-case t.yaml --id n{n} --input hi --contains hi" for n in range(8)),
        *(f"suite from-traces chats.jsonl --save m{n}.yaml" for n in range(4)),
        *(f"run s.yaml --name r{n} --save r.json" for n in range(8)),
    ]
    for process in [start(*command.split()) for command in commands]:
        said = process.communicate(timeout=280)[1]
        assert process.returncode == 0, said
    assert len(load_suite("t.yaml").cases) == 8
    assert len({load_suite(f"m{n}.yaml").cases[0].input for n in range(4)}) == 1, "one key"
    assert [run.counts for run in RunStore().runs()] == [{"passed": 2}] * 8
    assert load_report("r.json").complete


def test_a_half_made_local_folder_is_still_hidden_from_git(monkeypatch):
    Path(".casewright/.gitignore").unlink()
    project_key()
    assert Path(".casewright/.gitignore").read_text() == "*\n"
    monkeypatch.setenv("CASEWRIGHT_HOME", ".")
    local_folder()
    assert "*" not in Path(".gitignore").read_text().splitlines()


def test_a_private_file_is_private_while_it_is_written():
    Path("s.yaml").chmod(0o600)
    with replacing(Path("s.yaml")) as file:
        assert os.fstat(file.fileno()).st_mode & 0o777 == 0o600


def test_one_writer_wins_where_there_are_no_hard_links(monkeypatch):
    def link(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", link)
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda n: write_once(Path("once"), str(n)), range(8)))
    assert (sum(won), Path("once").read_text()) == (1, str(won.index(True)))
    assert dispatch(WRITES["approve"].split()) == 0
    require_sound()
