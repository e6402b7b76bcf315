"""Odd names, locales and streams, little memory, and a system that is not POSIX."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

from casewright import RunStore, load_labels, load_report, load_suite
from casewright.cli.main import dispatch
from casewright.formats.tables import workbook

pytestmark = pytest.mark.usefixtures("shop")

NOT_POSIX = """
    import os, signal, socket, sys
    for name in ("fcntl", "resource", "termios", "pwd", "grp"):
        sys.modules[name] = None
    for name in "killpg fork register_at_fork getpgrp setsid getuid set_blocking O_ASYNC".split():
        delattr(os, name)
    del signal.SIGKILL, signal.SIGALRM, signal.SIGHUP, signal.setitimer, socket.AF_UNIX
"""
IMPORT_ALL = """
import importlib, pathlib, casewright
root = pathlib.Path(casewright.__file__).parent
for path in root.rglob("*.py"):
    parts = path.relative_to(root).with_suffix("").parts
    with_mcp = "listings", "mcp_client", "mcp_door", "stdio_bridge"  # It asks `sys.platform`.
    if not {"adapters", "cluster", "templates", "__main__", "__init__", *with_mcp} & set(parts):
        importlib.import_module(".".join(("casewright", *parts)))
"""


@pytest.mark.parametrize(
    "name",
    [os.fsdecode(b"caf\xe9"), "語" * 82, "a\nb *[1] $(x) %20?#\x1b[31m"],
    ids=["latin-1", "246 bytes", "signs"],
)
def test_any_name_serves_for_a_file_or_a_folder(name, project, monkeypatch):
    monkeypatch.chdir(shutil.copytree(project, project.parent / name))
    for source in ("s.yaml", "cases.csv", "chats.jsonl"):
        shutil.copy(source, name + Path(source).suffix)
    shutil.copy("labels.csv", f"{name}.txt.csv")
    for command in [
        "suite disable @.yaml b",
        "run @.yaml --save @.json --html @.html",
        "suite import @.csv --save @.yml",
        "suite from-traces @.jsonl --into @.yml",
    ]:
        assert dispatch([word.replace("@", name) for word in command.split()]) == 0, command
    assert len(load_suite(f"{name}.yml").cases) == 3
    assert load_report(f"{name}.json").trials[0].status == "passed"
    assert len(load_labels(f"{name}.txt.csv").records) == len(RunStore().runs()) == 2


def test_an_ascii_locale_keeps_names_and_text(cli, write):
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    write("é語.csv", "id,input,expected_contains\né,語,語\n")
    cli("suite", "import", "é語.csv", "--into", "t.yaml", env=env)
    cli("run", "t.yaml", "--junit", "é.xml", "--save", "é.json", env=env)
    assert load_suite("t.yaml").case("é").source.file == "é語.csv"
    assert load_report("é.json").trials[0].output == "語"


@pytest.mark.parametrize(
    "command, message",
    [
        ("runs caf\udce9", "not UTF-8"),
        ("suite rename-case s.yaml a caf\udce9", "UTF-8"),
        ("suite import cases.csv --save loop.yaml", "symbolic links"),
        ("run s.yaml --save loop.yaml", "symbolic links"),
        ("suite import cases.csv --save /", "it is a folder"),
    ],
)
def test_a_name_that_cannot_work_is_refused(cli, files, command, message):
    before = files()
    Path("loop.yaml").symlink_to("loop.yaml")
    assert message in cli(*command.split(), code=2).stderr
    assert files() == before


def test_a_closed_or_full_stream_does_not_turn_into_a_failed_case(start, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    assert start("run", "s.yaml", preexec_fn=lambda: os.closerange(0, 3)).wait(120) == 0
    with Path("/dev/full").open("w") as full:
        assert start("check", "missing.yaml", stderr=full).wait(120) == 2
        assert start("runs", stdout=full, stderr=full).wait(120) == 2


def test_running_out_of_memory_is_said_plainly(cli, machine):
    Path("big.json").write_text('{"name": "big", "metadata": {"a": [' + "[]," * 8_000_000 + "1]}}")
    cap = machine("import resource; resource.setrlimit(resource.RLIMIT_AS, (300 << 20,) * 2)")
    cap |= {"CASEWRIGHT_MEMORY_GB": "8"}
    assert "not enough memory" in cli("check", "big.json", env=cap, code=2).stderr


@pytest.mark.parametrize("isolation", ["inline", "worker"])
def test_running_out_of_threads_stops_the_run(cli, machine, write, isolation):
    write("slow.py", "import time\ndef run(text):\n    time.sleep(2)\n")
    settings = f"name: s\nagent: slow:run\nisolation: {isolation}\nworkers: 1\nconcurrency: 50"
    write("s.yaml", settings + "\nrepetitions: 50\ncases: [{id: a, input: a, expect: {equals: a}}]")
    room_for_a_few = """
        import resource, threading
        threading.stack_size(1 << 30)
        resource.setrlimit(resource.RLIMIT_AS, (9 << 29,) * 2)
    """
    assert "lower `concurrency`" in cli("run", "s.yaml", env=machine(room_for_a_few), code=2).stderr
    assert not RunStore().report("s-2").complete


def test_a_workbook_at_the_limit_is_read(monkeypatch):
    book = openpyxl.Workbook()
    for row in (["input", "expected_contains"], ["one", "one"]):
        book.active.append(row)
    book.save("cases.xlsx")
    for limit, code in ((3, 2), (4, 0)):
        monkeypatch.setattr(workbook, "MAX_CELLS", limit)
        assert dispatch(["suite", "import", "cases.xlsx", "--into", "t.yaml"]) == code


def test_a_bug_has_its_own_exit_code_and_quotes_no_data(monkeypatch, capsys):
    monkeypatch.setattr(RunStore, "runs", lambda *_, **__: {}["secret"])
    with pytest.raises(KeyError):
        dispatch(["runs"])
    monkeypatch.delenv("CASEWRIGHT_DEBUG")
    assert dispatch(["runs"]) == 70
    said = capsys.readouterr().err
    assert "KeyError at test_surroundings.py" in said and "secret" not in said


def test_all_but_workers_does_without_posix(cli, machine):
    env = machine(NOT_POSIX)
    subprocess.run([sys.executable, "-c", IMPORT_ALL], env=os.environ | env, check=True)
    cli("suite", "import", "cases.csv", "--into", "t.yaml", env=env)
    cli("suite", "add-case", "t.yaml", "--id=r", "--input=ab", "--set=expect.matches=a.", env=env)
    assert "3 passed" in cli("run", "t.yaml", "--html", "r.html", env=env).stdout
    for options in (["--isolation", "worker"], ["--background"]):
        assert "needs Linux or macOS" in cli("run", "t.yaml", *options, env=env, code=2).stderr
