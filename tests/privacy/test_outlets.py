"""Personal data in the places that lie off the main road."""

import json
from pathlib import Path

import pytest

import casewright
from casewright import CasewrightError, Suite, SuiteStore
from casewright.cli.main import dispatch
from casewright.curate import generate_suites

ADDRESS = "ana.silva@shop.com"
CASES = [{"id": "a", "input": "q", "expect": {"equals": "ok"}}]


def test_the_notes_of_a_version_are_masked_since_it_can_never_change():
    store, notes = SuiteStore("store"), f"Adds the complaint of {ADDRESS}"
    version = store.approve(Suite(name="s", cases=CASES), approver="qa@shop.com", notes=notes)
    assert (version.notes, version.approved_by) == ("Adds the complaint of [EMAIL]", "qa@shop.com")
    assert store.verify()
    kept = store.approve(Suite(name="t", cases=CASES), approver="qa", notes=notes, allow_pii=True)
    assert kept.notes == notes


def test_a_question_that_gives_no_case_is_masked_where_it_is_told_of():
    def agent(input):
        if "bill" in input:
            raise ValueError(f"no account for {ADDRESS}")
        return "Hello."

    failing = f"The bill of {ADDRESS}"
    with pytest.raises(CasewrightError, match=r"no case for 'The bill of \[EMAIL\]'") as raised:
        generate_suites(agent=agent, questions=[failing])
    assert ADDRESS not in str(raised.value)
    told = generate_suites(agent=agent, questions=[failing, "Hi"], ids=[{"email": ADDRESS}])
    assert len(told.skipped) == 1 and ADDRESS not in json.dumps(told.to_data())
    with pytest.raises(CasewrightError, match="needs order") as raised:
        generate_suites(agent=agent, questions=[failing + " for {order}"])
    assert ADDRESS not in str(raised.value)


def test_the_json_of_a_calibration_is_masked_as_its_file_is(write, capsys):
    row = {"output": f"Write to {ADDRESS}", "passed": False, "judged": {"passed": True}}
    command = ["calibrate", str(write("l.jsonl", json.dumps(row))), "--json"]
    assert dispatch([*command, "--save", "out.json"]) == 0
    printed = capsys.readouterr().out
    assert ADDRESS not in printed
    assert json.loads(printed) == json.loads(Path("out.json").read_text())
    assert dispatch([*command, "--no-mask"]) == 0
    assert ADDRESS in capsys.readouterr().out


@pytest.mark.parametrize(
    "command",
    [
        "report 1 --save out.json",
        "compare 1 2 --json",
        "merge 1 --save out.json",
        "merge 1 --json",
    ],
)
def test_masking_a_stored_run_without_its_suites_rules_is_told_of(command, capsys):
    shard = "1/1" if command.startswith("merge") else None
    for _ in range(2):
        suite = Suite(name="s", cases=CASES)
        casewright.evaluate(suite, [{"case_id": "a", "output": "ok"}], shard=shard)
    dispatch(command.split())
    assert "masked by the built-in rules" in capsys.readouterr().err
    dispatch([*command.split(), "--no-mask"])
    assert "masked by" not in capsys.readouterr().err
