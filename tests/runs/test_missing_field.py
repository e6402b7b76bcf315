"""An agent that needs a field which its recordings predate is told how to refresh them."""

import re
import shlex

import pytest

import casewright
from casewright.cli.main import dispatch

AGENT = """
import casewright

ROW = {{"id": "P-101", "{field}": "Z-7"}}

@casewright.tool
def find_patient(name: str) -> dict:
    return dict(ROW)

@casewright.tool
def book_slot(ward: str) -> dict:
    return dict(booked=True)

def run(message):
    book_slot(find_patient("x")["{field}"])
    return "Booked."

def buggy(message):
    find_patient("x")
    return {{}}["id"]
"""


@pytest.fixture(autouse=True)
def clinic(project, write):
    agent = {}
    exec(AGENT.format(field="ward"), agent)
    with casewright.trace("clinic", input="Book", to="traces") as request:
        request.output = agent["run"]("Book")
    write("clinic.py", AGENT.format(field="unit"))


def test_the_warning_gives_the_command_that_mends_the_case():
    assert (
        dispatch(["suite", "from-traces", "traces", "--save", "s.yaml", "--agent=clinic:run"]) == 0
    )
    assert not casewright.run_suite("s.yaml", agent="clinic:buggy").run.warnings
    report = casewright.run_suite("s.yaml")
    (warning,) = report.run.warnings
    assert report.exit_code == 1 and "'unit'" in warning and "book_slot" not in warning
    assert dispatch(shlex.split(re.search("`casewright (.*)`", warning)[1])) == 0
    assert casewright.run_suite("s.yaml").exit_code == 0


def test_an_incident_from_an_old_trace_says_why_it_may_be_red(capsys):
    command = "suite from-traces traces --save s.yaml --agent clinic:run --no-effects"
    assert dispatch([*command.split(), "--repetitions", "1"]) == 0
    assert "--refresh find_patient" in capsys.readouterr().err
