import sys
import threading

import pytest

from casewright import Case, CasewrightError, Suite, Trace, Verdict, check, evaluate, load_suite


@check
def max_refund(trace: Trace, *, limit: float) -> Verdict:
    largest = max((call.args["amount"] for call in trace.calls("refund")), default=0)
    return Verdict(largest <= limit, f"the largest refund was {largest}; the limit is {limit}")


@check
def behaves(trace, *, how: str):
    return BEHAVIOURS[how](trace)


@check
async def is_short(trace):
    return len(trace.output) < 5


BEHAVIOURS = {
    "raises": lambda trace: 1 / 0,
    "exits": lambda trace: sys.exit(0),
    "hangs": lambda trace: threading.Event().wait(30),
    "returns nothing": lambda trace: None,
    "returns text": lambda trace: Verdict("false"),
    "scores 7": lambda trace: Verdict(True, score=7),
    "scores nan": lambda trace: Verdict(True, score=float("nan")),
    "empties the trace": lambda trace: trace.turns.clear(),
}


def scored(expect, **sample):
    suite = Suite(name="s", timeout_s=1, cases=[Case(id="a", input="q", expect=expect)])
    return evaluate(suite, [{"case_id": "a", "output": "ok", **sample}], run_history=False).trials[
        0
    ]


@pytest.mark.parametrize("options", [50, {"limit": 50}, [{"limit": 50}]])
def test_a_check_gets_its_options_in_any_spelling(options):
    trial = scored({"max_refund": options}, tool_calls=[{"name": "refund", "args": {"amount": 80}}])
    assert trial.status == "failed"
    assert trial.checks[0].reason == "the largest refund was 80; the limit is 50.0"


def test_a_check_that_asks_for_unseen_calls_gives_an_error():
    assert scored({"max_refund": 50}).status == "error"


def test_an_async_check_is_awaited():
    assert scored({"is_short": True}).status == "passed"
    assert scored({"is_short": True}, output="too long").status == "failed"


@pytest.mark.parametrize("how", BEHAVIOURS)
def test_a_broken_check_is_an_error_and_harms_no_other(how):
    trial = scored({"behaves": how, "equals": "ok"})
    assert [result.status for result in trial.checks] == ["error", "passed"]
    assert trial.status == "error"


def test_a_failed_check_outranks_one_that_could_not_tell():
    assert scored({"behaves": "raises", "equals": "other"}).status == "failed"


def test_no_value_switches_a_check_off():
    with pytest.raises(CasewrightError, match="takes no value"):
        scored({"is_short": False})


def test_a_built_in_check_cannot_be_replaced():
    def equals(trace):
        return True

    with pytest.raises(CasewrightError, match="built-in"):
        check(equals)


def test_two_suites_each_get_their_own_module_of_one_name(write):
    for folder, verdict in (("one", True), ("two", False)):
        write(
            f"{folder}/own_rules.py",
            f"import casewright\n@casewright.check\ndef mine(t): return {verdict}",
        )
        write(
            f"{folder}/s.yaml",
            "name: s\nimports: [own_rules]\ncases: [{id: a, input: 1, expect: {mine: true}}]",
        )
    suites = [load_suite("one/s.yaml"), load_suite("two/s.yaml")]
    reports = [evaluate(suite, [{"case_id": "a", "output": 1}]) for suite in suites]
    assert [report.trials[0].status for report in reports] == ["passed", "failed"]
