"""Personal data in the places that lie off the main road."""

import json
import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

import casewright
from casewright import CasewrightError, Suite, SuiteStore
from casewright.cli.main import dispatch
from casewright.curate import generate_suites
from casewright.privacy.policy import MaskingPolicy
from casewright.suites.masking_policy import policy_for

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


MEMBER = "M-483920"
RULES = "masking: {patterns: {member: 'M-[0-9]{6}'}}"
RAW = (MEMBER, ADDRESS, "hunter2-Xk9")


@pytest.fixture
def shop(write):
    """A suite with rules of its own, and samples in which its one case leaks and fails."""
    call = {"name": "user", "args": {}, "result": {"password": RAW[2]}}
    sample = {"case_id": "a", "output": " and ".join(RAW), "tool_calls": [call]}
    write("bad.jsonl", json.dumps(sample))
    write("good.jsonl", json.dumps({"case_id": "a", "output": "ok"}))
    return write("s.yaml", f"name: s\n{RULES}\ncases: {json.dumps(CASES)}\n")


def leaked(capsys, *files):
    text = "".join([*capsys.readouterr(), *(Path(file).read_text() for file in files)])
    assert text
    return [value for value in RAW if value in text]


@pytest.mark.parametrize(
    "command",
    [
        "evaluate s.yaml bad.jsonl --baseline 1",
        "report 2 --save out --html out.html --junit out.xml --markdown out.md",
        "report raw.json --html out",
        "merge 3 --markdown out",
        "merge 3 --json",
        "compare 1 2",
        "compare 1 2 --json",
        "wait 2",
        "wait 2 --json",
        "runs 2",
        "runs 2 --json",
        "runs 2 --case a",
        "runs 2 --case a --json",
        "runs --json",
    ],
)
def test_whatever_tells_of_a_stored_run_follows_its_suites_rules(
    shop, command, capsys, monkeypatch
):
    casewright.evaluate(shop, "good.jsonl")
    casewright.evaluate(shop, "bad.jsonl", save="raw.json", mask=False, config={"for": MEMBER})
    casewright.evaluate(shop, "bad.jsonl", shard="1/1")
    if "s.yaml" not in command:
        shop.unlink()
    monkeypatch.setenv("CI", "true")
    assert dispatch(command.split()) != 2
    assert not leaked(capsys, *Path().glob("out*"))
    for file in Path().glob("out*"):
        file.unlink()
    assert dispatch([*command.split(), "--no-mask"]) != 2
    assert MEMBER in leaked(capsys, *Path().glob("out*"))


@pytest.mark.parametrize("is_from_a_release", [False, True])
def test_a_rule_that_the_run_does_not_hold_is_found_in_the_suite(shop, capsys, is_from_a_release):
    text = shop.read_text()
    shop.write_text(text.replace(RULES, ""))
    casewright.evaluate(shop, "bad.jsonl")
    shop.write_text(text)
    if is_from_a_release:
        with closing(sqlite3.connect(".casewright/history.db")) as database, database:
            info = "json_remove(run_info, '$.masking', '$.suite_file')"
            database.execute(f"UPDATE runs SET run_info = {info}")
    casewright.save_report(1, html="out.html")
    assert not leaked(capsys, "out.html")


def test_a_masked_report_does_not_spell_a_value_in_its_rules(shop, capsys):
    shop.write_text(shop.read_text().replace("M-[0-9]{6}", MEMBER))
    casewright.evaluate(shop, "bad.jsonl", save="out.json")
    assert not leaked(capsys, "out.json")
    assert str(shop.parent) not in Path("out.json").read_text()


def test_only_a_persons_terminal_sees_a_run_unmasked(shop, capsys, monkeypatch):
    command = ["evaluate", "s.yaml", "bad.jsonl"]
    assert dispatch(command) == 1 and not leaked(capsys)
    assert dispatch(["runs", "1", "--case", "a"]) == 0 and leaked(capsys)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert dispatch(command) == 1 and leaked(capsys)
    monkeypatch.setenv("TF_BUILD", "True")
    assert dispatch(command) == 1 and not leaked(capsys)


@pytest.mark.parametrize(
    "command",
    [
        "traces t.jsonl",
        "traces t.jsonl --json",
        "calibrate l.jsonl",
        "check t.yaml",
        "check t.yaml --json",
        "suite diff s.yaml u.yaml",
        "suite diff s.yaml u.yaml --json",
    ],
)
def test_a_ci_log_is_masked_whichever_command_writes_it(shop, write, command, capsys, monkeypatch):
    said = [{"role": "user", "content": ADDRESS}, {"role": "assistant", "content": "Hello"}]
    write("t.jsonl", json.dumps({"messages": said}))
    write("l.jsonl", json.dumps({"output": ADDRESS, "passed": False, "judged": {"passed": True}}))
    write("t.yaml", f"name: t\ncases: [{{id: a, input: q, {ADDRESS}: 1}}]")
    write("u.yaml", shop.read_text().replace('"q"', ADDRESS))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    code = dispatch(command.split())
    assert leaked(capsys)
    monkeypatch.setenv("CI", "1")
    assert dispatch(command.split()) == code
    assert not leaked(capsys)


def test_counts_of_findings_are_not_taken_for_personal_data(write, capsys, monkeypatch):
    write("s.yaml", f"name: s\ncases: [{{id: a, input: {ADDRESS}, expect: {{equals: ok}}}}]")
    monkeypatch.setenv("CI", "1")
    dispatch(["suite", "mask", "s.yaml", "--check", "--json"])
    assert json.loads(capsys.readouterr().out)["counts"] == {"email": 1}


@pytest.mark.parametrize("length", range(0, 240, 7))
def test_a_value_that_a_reason_cuts_short_is_masked_too(length):
    reply = f"{'x' * length} card 4242 4242 4242 4242, mail wrzesniak@posteo.de {'y ' * 200}"
    samples = [{"case_id": "a", "output": reply}]
    report = casewright.evaluate(Suite(name="s", cases=CASES), samples, run_history=False)
    [check] = MaskingPolicy().mask_report(report).trials[0].checks
    assert "..." in check.reason and "424" not in check.reason and "wrz" not in check.reason


def test_only_the_policy_builds_maskers():
    source = Path(casewright.__file__).parent
    builders = {
        path.relative_to(source).as_posix()
        for path in source.rglob("*.py")
        if path.parent.name != "privacy"
        and re.search(r"\b(?:PIIMasker|MaskingPolicy)\(", path.read_text(encoding="utf-8"))
    }
    assert builders == {"suites/masking_policy.py"}


def test_a_policy_masks_unless_it_is_turned_off():
    case = casewright.Case(id="ana@example.org", input="I am ana@example.org")
    assert policy_for().mask_text(case.input) == "I am [EMAIL]"
    off = policy_for(mask=False)
    assert off.mask_text(case.input) == case.input
    assert off.masker("hash").mask_case(case) == off.masker().mask_ids(case) == (case, [])
