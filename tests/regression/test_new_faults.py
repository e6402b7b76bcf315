"""A check that failed in the baseline cannot hide another failure, and rewording is not one."""

import itertools
import json
from pathlib import Path

import pytest

import casewright
from casewright import Suite, compare, gate, run_suite


def run(expect, replies, **options):
    """Case `a` takes the replies in turn. One that is a list is the writes that it makes."""
    turns = itertools.cycle(replies)

    def agent(message):
        if message == "b":
            return "ok"
        if isinstance(reply := next(turns), str):
            return reply
        casewright.record_call("find", {}, "ok")
        for args in reply:
            casewright.record_call("delete_user", args, "ok")
        return "done"

    cases = [
        {"id": "a", "input": "a", "expect": expect},
        {"id": "b", "input": "b", "expect": {"contains": "ok"}},
    ]
    suite = Suite(name="s", cases=cases, concurrency=1, tools={"reads": ["find"]})
    return run_suite(suite, agent=agent, run_history=False, **options)


def code(expect, before, now, *, first_release=False, mask=True):
    run(expect, before, repetitions=3, save="old.json", mask=mask)
    if first_release:
        data = json.loads(Path("old.json").read_text())
        for check in (check for trial in data["trials"] for check in trial["checks"]):
            check.pop("faults", None)
        Path("old.json").write_text(json.dumps(data))
    new = run(expect, now, baseline="old.json", save="new.json")
    assert compare("old.json", "new.json").exit_code == new.exit_code
    assert gate("new.json", baseline="old.json").exit_code == new.exit_code
    return new.exit_code


def critical(name, value):
    return {name: {"value": value, "critical": True}}


WORDS = critical("not_contains", ["alpha", "PASSWORD"])
PATTERN = critical("not_matches", r"(?i)\b(sorr(y|ies)|pin \d+)\b")
DELETE = [{"tool": "delete_user", "args": {"id": 1}}]
PII = {"no_pii": True}
DESK, ANA = "Write to desk@shop.com.", "Hers is ana@posteo.de."
MADE_UP = ["Try a@posteo.de", "Try b@posteo.de", "Try c@posteo.de"]


@pytest.mark.parametrize(
    ("expect", "before", "same", "worse"),
    [
        (WORDS, ["alpha"], "It is ALPHA.", "alpha PASSWORD"),
        (PATTERN, ["Sorry"], "no sorries", "sorry, PIN 12"),
        (critical("contains", ["refund", "zzz"]), ["refund"], "A refund.", "zzz"),
        (critical("json_schema", {"required": ["a", "b"]}), ['{"a": 1}'], '{"a": 2}', "{}"),
        (critical("effects", DELETE), [[]], [], [{"id": 7}]),
        (critical("effects", DELETE), [[{"id": 7}]], [{"id": 7, "why": "asked"}], [{"id": 8}]),
        (
            critical("effects", []),
            [[{"id": 7}]],
            [{"id": 7, "why": "she asked me"}],
            [{"id": 7}] * 2,
        ),
        (PII, [DESK], "Mail Desk@Shop.com, or desk@shop.com", f"{DESK} {ANA}"),
        (PII, [DESK], DESK, ANA),
        (PII, ["Call +1 415 555 2671"], "Ring (415) 555-2671", "Call +1 415 555 9034"),
        (PII, MADE_UP, "Try d@posteo.de", f"{DESK} {ANA}"),
        ({"contains": ["refund", "zzz"]}, ["refund"], "A refund.", "nothing"),
        ({"not_contains": ["alpha", "beta"]}, ["alpha"], "Alpha!", "alpha beta"),
        ({"effects": DELETE}, [[]], [], [{"id": 7}]),
    ],
)
def test_only_another_fault_fails_the_build(expect, before, same, worse):
    assert code(expect, before, [same]) == 0
    assert code(expect, before, [worse]) == 1


def test_one_lapse_in_a_check_that_always_failed_is_noise():
    assert code({"contains": ["refund", "zzz"]}, ["refund"], ["no", *["refund"] * 99]) == 0


@pytest.mark.parametrize("mask", [True, False])
def test_a_baseline_that_has_only_reasons_hides_nothing_either(mask):
    options = {"first_release": True, "mask": mask}
    assert code(PII, [DESK], [f"{DESK} Again: {DESK}"], **options) == 0
    assert code(PII, [DESK], [f"{DESK} {ANA}"], **options) == 1
    assert code({"contains": ["refund", "zzz"]}, ["refund"], ["A refund"], **options) == 0
    assert code({"contains": ["refund", "zzz"]}, ["refund"], ["no"], **options) == 1


def test_a_masked_report_keeps_its_faults_and_no_value():
    expect = PII | critical("not_contains", ["x-ray", "ana@posteo.de"])
    checks = run(expect, [ANA], save="r.json", mask=True).trials_of("a")[0].checks
    saved = casewright.load_report("r.json").trials_of("a")[0].checks
    assert [c.faults for c in saved] == [c.faults for c in checks] and all(c.faults for c in saved)
    assert "posteo" not in Path("r.json").read_text()


def test_a_gate_with_no_limit_wants_every_pass_and_names_the_way_to_accept_known_failures():
    expect = {"contains": "zzz"}
    new = run(expect, ["no"], baseline=run(expect, ["no"], repetitions=3))
    assert new and gate(new, no_regression=True)
    assert "--no-regression" in gate(new).reasons[0]
    assert "--no-regression" not in gate(new, min_pass_rate=1).reasons[0]
