"""A history that is damaged, and a project that cannot be written."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from casewright import CasewrightError, RunStore
from casewright.cli.main import dispatch
from casewright.storage.case_results import LastResults, runs_of_case

pytestmark = pytest.mark.usefixtures("shop")

HISTORY = Path(".casewright/history.db")
DAMAGE = [
    lambda data: data[:9000],
    lambda data: data[::-1],
    "DROP TABLE trials",
    """UPDATE trials SET trial = '{"case": "secret'""",
    """UPDATE trials SET trial = '{"status": "secret"}'""",
    """UPDATE runs SET run_info = '{"planned": "secret"}'""",
    "UPDATE runs SET suite_info = 'secret' || CAST(x'ff' AS TEXT)",
    "INSERT INTO comparisons VALUES (1, 'secret')",
]
READERS = ["gate one", "compare one one", "report one --junit r.xml", "run s.yaml --baseline one"]

#: Root may write anywhere until it gives up that right.
UNPRIVILEGED = """
    import ctypes, os, sys
    sys.dont_write_bytecode = True
    if os.getuid() == 0:
        header, no_rights = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(header, no_rights) == 0
"""


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_history_is_named_and_never_green(damage, capsys):
    if callable(damage):
        HISTORY.write_bytes(damage(HISTORY.read_bytes()))
    else:
        with closing(sqlite3.connect(HISTORY)) as database:
            database.executescript(damage)
    for command in READERS:
        assert dispatch(command.split()) == 2, command
        said = capsys.readouterr().err
        assert "history.db" in said and "move the file away" in said and "secret" not in said
    for command in ("runs", "flaky"):  # They read only a part of each row.
        assert dispatch([command]) in (0, 2)
    HISTORY.rename("damaged.db")
    assert dispatch(["run", "s.yaml"]) == 0


def test_the_results_of_one_case_are_refused_in_the_same_way():
    with closing(sqlite3.connect(HISTORY)) as database:
        database.executescript("UPDATE runs SET run_info = '[]'; UPDATE trials SET trial = '{}'")
    with pytest.raises(CasewrightError, match="a row is damaged"):
        runs_of_case(RunStore(), "s", "a", 5)
    with pytest.raises(CasewrightError, match="a row is damaged"):
        LastResults(RunStore()).of("s")


def test_a_read_only_project_can_be_read(cli, machine, files, project, tmp_path_factory):
    env, before = machine(UNPRIVILEGED), files()
    for path in (*project.rglob("*"), project):
        path.chmod(0o555)
    try:
        assert "The gate passed" in cli("gate", "one", env=env).stdout
        assert "set CASEWRIGHT_HOME" in cli("run", "s.yaml", env=env, code=2).stderr
        cli("run", "s.yaml", env=env | {"CASEWRIGHT_HOME": str(tmp_path_factory.mktemp("home"))})
        assert "s.yaml: cannot" in cli("suite", "disable", "s.yaml", "a", env=env, code=2).stderr
    finally:
        for path in (project, *project.rglob("*")):
            path.chmod(0o755)
    assert files() == before


def test_a_read_only_file_is_not_replaced(cli, machine):
    Path("s.yaml").chmod(0o444)
    result = cli("suite", "disable", "s.yaml", "a", env=machine(UNPRIVILEGED), code=2)
    assert "it is read-only" in result.stderr
