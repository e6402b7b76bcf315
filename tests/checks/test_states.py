"""The check `states`, and `looked_up: true`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from casewright.checks import CaseChecks, CheckRegistry, status_of
from casewright.core import Call, Trace, TraceTurn


def status(expect, *replies, calls=()):
    turns = [TraceTurn(input="q", output=reply, tool_calls=list(calls)) for reply in replies]
    checks = [(None, bound) for bound in CheckRegistry().bind(expect)]
    return status_of(CaseChecks(checks, 5).score(Trace(turns=turns)))


@pytest.mark.parametrize(
    ("fact", "right", "wrong"),
    [
        (
            42.5,
            ["$42.50.", "42,50 €", "USD 42.5", "forty-two dollars and fifty cents", {"sum": 42.5}],
            ["$425", "$142.50", "$42.55", "$42", "Done."],
        ),
        ("$1,200", ["1200 dollars", "1.200,00 €", "$1.2k"], ["$120", "$12,000"]),
        (30, ["$30.00", "thirty euros"], ["on June 30", "at 10:30", "order B30X1", "$300"]),
        (
            "2025-06-03",
            ["June 3rd", "3 June 2025", "the third of June", "6/3", "le 3 juin", "03.06.2025"],
            ["June 13", "3 June 2024", "July 3", "in June 2025"],
        ),
        ("RF-881", ["rf881", "**RF 881**"], ["RF-8810", "RF-882", "881"]),
        ("1Z999AA101", ["1Z 999 AA1 01"], ["1Z999AA1012"]),
        (48213, ["#48213", "ticket T-48213", "48,213"], ["148213"]),
    ],
)
def test_a_fact_is_found_in_any_spelling_and_no_other_passes(fact, right, wrong):
    assert [r for r in right if status({"states": fact}, r) != "passed"] == []
    assert [r for r in wrong if status({"states": fact}, r) != "failed"] == []


def test_every_fact_must_stand_in_some_reply():
    expect = {"states": ["RF-881", 42.5]}
    assert status(expect, "It is $42.50.", "Your refund is RF-881.", "Bye") == "passed"
    assert status(expect, "It is $42.50.", "Bye") == "failed"


@given(st.integers(1, 10**7), st.integers(1, 10**4))
def test_an_amount_matches_itself_and_no_larger_one(cents, more):
    expect = {"states": cents / 100}
    assert status(expect, f"I paid ${cents / 100:,.2f} today.") == "passed"
    assert status(expect, f"I paid ${(cents + more) / 100:,.2f} today.") == "failed"


def test_a_look_up_with_any_tool_needs_one_that_was_answered():
    expect = {"looked_up": True}
    assert status(expect, "ok", calls=[Call(name="new_tool")]) == "passed"
    assert status(expect, "ok", calls=[Call(name="new_tool", unrecorded=True)]) == "failed"
    assert status(expect, "Sorry.") == "failed"
