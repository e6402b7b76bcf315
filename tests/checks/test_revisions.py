"""What takes the place of a check that an intended change contradicts."""

import pytest

from casewright import Case, CasewrightError, Suite
from casewright.checks import CheckRegistry
from casewright.core import Call, Step, Trace, TraceTurn
from casewright.runs.acceptance.revise import CaseReviser


def trace(output, scale):
    steps = [Step(input_tokens=40, output_tokens=0, cost_usd=0.01)] * scale
    calls = [Call(name="find", args={}, result="dispatched", kind="read")] * scale
    turn = TraceTurn(input="Hi", output=output, steps=steps, tool_calls=calls, latency_ms=scale * 8)
    return Trace(turns=[turn])


def revised(expect, *outputs):
    case = Case(id="a", input="Hi", expect=expect)
    traces = [trace(output, scale) for scale, output in enumerate(outputs, 2)]
    return CaseReviser(Suite(name="s"), case, traces, CheckRegistry()).revised(False).expect


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"max_steps": 1}, {"max_steps": 3}),
        ({"max_tokens": 50}, {"max_tokens": 150}),
        ({"max_latency_ms": 1}, {"max_latency_ms": 30}),
        ({"max_cost_usd": 0.01}, {"max_cost_usd": 0.0375}),
        ({"tool_count": 1}, {"tool_count": {"min": 2, "max": 3}}),
        ({"only_tools": ["get"]}, {"only_tools": ["get", "find"]}),
        ({"contains": ["shipped"]}, {"contains": ["dispatched"]}),
        # Only one of the trials breaks it.
        ({"max_steps": 2}, {"max_steps": 2}),
    ],
)
def test_a_check_gets_what_every_trial_passes(old, new):
    assert revised(old, "It was dispatched.", "Good news: dispatched!") == new


def test_a_number_keeps_its_tolerance():
    old = {"number": {"value": 3, "abs_tol": 1}}
    assert revised(old, "7", "7.5") == {"number": {"value": 7, "abs_tol": 1}}


@pytest.mark.parametrize("expect", [{"matches": "shipped"}, {"equals": "Shipped."}])
def test_wording_that_one_trial_cannot_confirm_is_not_pinned(expect):
    with pytest.raises(CasewrightError, match="nothing to expect"):
        revised(expect, "It is on the way to you.")
