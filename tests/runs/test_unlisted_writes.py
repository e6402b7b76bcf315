"""No message leads a user to run a new or renamed write for real, and `--read` refuses to."""

import re
import shlex
from pathlib import Path

import pytest

from casewright import Case, Suite, run_suite, save_suite
from casewright.cli.main import dispatch
from casewright.core import Snapshot
from casewright.errors import CasewrightError
from casewright.runtime.intercept.tool_kinds import is_named_as_write

AGENT = """
from pathlib import Path
import casewright

@casewright.tool
def {write}({slot}: str, fee: float):
    Path("written").touch()

@casewright.tool
def {other}(patient: str):
    Path("ran").touch()
    return "fine"

def run(message):
    if {calls_other}:
        {other}("P-101")
    {write}("S-11", {fee})
    return "Booked."
"""
BOOKING = {"tool": "book_slot", "args": {"slot_id": "S-11", "fee": 80}}


@pytest.fixture
def clinic(project, write):
    def make(stubs=(), **changes):
        names = {"write": "book_slot", "slot": "slot_id", "other": "get_notes", "fee": 80}
        write("clinic.py", AGENT.format(calls_other="other" in changes, **names | changes))
        snapshot = Snapshot(calls=[BOOKING | {"result": "A-501"}])
        expect = {"effects": [BOOKING]}
        case = Case(id="a", input="Book", snapshot=snapshot, stubs=list(stubs), expect=expect)
        tools = {"writes": ["book_slot"]}
        save_suite(Suite(name="s", agent="clinic:run", tools=tools, cases=[case]), "s.yaml")

    yield make
    assert not Path("written").exists()


@pytest.mark.parametrize("slot", ["slot_id", "slot"])
def test_a_renamed_write_names_the_rename_and_never_runs(clinic, slot):
    clinic(write="appointment", slot=slot)
    reason = run_suite("s.yaml").trials[0].reason
    assert "--read" not in reason
    report = run_suite("s.yaml", tools="extend", reads=["appointment"])
    assert "seems to be the write book_slot" in "".join(report.run.warnings)
    command = re.search(r"`casewright (suite rename-tool .*?)`", reason)[1]
    assert dispatch(shlex.split(command.replace("SUITE", "s.yaml"))) == 0
    assert run_suite("s.yaml").exit_code == 0


def test_a_rename_is_found_from_a_stub_but_not_from_other_values(clinic):
    stub = {"tool": "book_slot", "args": {"slot_id": "S-11", "fee": 40}, "result": "A-501"}
    clinic([stub], write="appointment", slot="slot", fee=40)
    assert "appointment --argument slot_id=slot`" in run_suite("s.yaml").trials[0].reason
    Path("s.yaml").write_text(Path("s.yaml").read_text().replace("fee: 40", "fee: 41"))
    assert "rename-tool" not in run_suite("s.yaml").trials[0].reason


def test_a_new_tool_that_is_named_like_a_write_is_not_offered_as_a_read(clinic, capsys):
    clinic(other="send_reminder")
    reason = run_suite("s.yaml").trials[0].reason
    assert "--read" not in reason and "suite accept SUITE --write send_reminder" in reason
    dispatch(["suite", "stabilize", "s.yaml", "--all", "--repetitions", "2"])
    assert "--read" not in "".join(capsys.readouterr())
    with pytest.raises(CasewrightError, match="named like a write"):
        run_suite("s.yaml", tools="extend", reads=["send_reminder"])
    assert not Path("ran").exists()


def test_a_name_that_leaves_a_doubt_runs_on_the_users_word(clinic):
    clinic(other="refund_status")
    assert "--read refund_status` if it only reads" in run_suite("s.yaml").trials[0].reason
    assert run_suite("s.yaml", tools="extend", reads=["refund_status"]).exit_code == 0


def test_which_names_say_write():
    writes = ["reserve", "holdSlot", "update_status", "crm.contact_delete", "find_and_cancel"]
    others = ["get_refund", "insurance_status", "refund_lookup", "frobnicate", "_"]
    assert [name for name in writes + others if is_named_as_write(name)] == writes
