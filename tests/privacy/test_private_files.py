"""The history and the key are their owner's alone, and git passes over them."""

import os
import subprocess
from pathlib import Path

import pytest

import casewright
from casewright import RunStore, Suite
from casewright.files.atomic import local_subfolder
from casewright.privacy.mask_key import project_key

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")


@pytest.fixture(autouse=True)
def repository_here():
    subprocess.run(["git", "init", "-q"], check=True)
    before = os.umask(0o022)
    yield
    os.umask(before)


def store_a_run(**options):
    suite = Suite(name="s", cases=[{"id": "a", "input": "q", "expect": {"equals": "ok"}}])
    casewright.evaluate(suite, [{"case_id": "a", "output": "ok"}], **options)


def git_would_add():
    command = ["git", "ls-files", "-z", "--others", "--exclude-standard"]
    return set(filter(None, subprocess.check_output(command, text=True).split("\0")))


def is_private(path):
    return not Path(path).stat().st_mode & 0o077


@pytest.mark.parametrize("home", [".casewright", "new/home", "mine", "."])
def test_wherever_the_home_is(home, write, monkeypatch):
    write("mine/notes.txt", "mine")
    monkeypatch.setenv("CASEWRIGHT_HOME", home)
    store_a_run()
    project_key()
    (local_subfolder("chats") / "one.yaml").write_text("raw")
    assert all(is_private(Path(home, name)) for name in ("history.db", "mask.key", "chats"))
    assert git_would_add() == {"mine/notes.txt", *[".gitignore"] * (home == ".")}
    assert not is_private("mine") and not is_private("mine/notes.txt")


def test_a_history_at_a_path_of_the_users_keeps_their_gitignore(write):
    write("data/.gitignore", "*.tmp")
    for _ in range(2):
        store_a_run(run_history="data/runs [1].db")
    assert is_private("data/runs [1].db")
    assert git_would_add() == {"data/.gitignore"}
    lines = Path("data/.gitignore").read_text().splitlines()
    assert lines[0] == "*.tmp" and len(lines) == len(set(lines))


@pytest.mark.parametrize("home", [".casewright", "mine"])
def test_one_that_lies_open_is_closed_when_it_is_first_read(home, monkeypatch):
    Path("mine").mkdir()
    monkeypatch.setenv("CASEWRIGHT_HOME", home)
    store_a_run()
    project_key()
    Path("mine/.gitignore").unlink(missing_ok=True)
    for path in (Path(home), *Path(home).iterdir()):
        path.chmod(0o755)
    assert RunStore().runs()
    assert is_private(f"{home}/history.db") and is_private(f"{home}/mask.key")
    assert not git_would_add()
