from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from casewright import Case, CasewrightError, Suite, Trace, evaluate
from casewright.checks import CheckRegistry, plan_for


def results(expect, *turns):
    trace = Trace(turns=list(turns))
    case = Case(id="a", input="q", expect=expect)
    return plan_for(Suite(name="s"), case, CheckRegistry()).score(trace)


def result(expect, *turns):
    [only] = results(expect, *turns)
    return only


def called(*calls):
    return {"tool_calls": [{"name": c} if isinstance(c, str) else c for c in calls]}


@pytest.mark.parametrize(
    ("expect", "output", "status"),
    [
        ({"equals": "Yes"}, " Yes\n", "passed"),
        ({"equals": "Yes"}, "yes", "failed"),
        ({"equals": "é"}, "e\u0301", "passed"),
        ({"equals": 1}, 1.0, "passed"),
        ({"equals": 0}, False, "failed"),
        ({"equals": False}, False, "passed"),
        ({"equals": False}, True, "failed"),
        ({"equals": True}, "anything", "failed"),
        ({"equals": None}, "a sentence", "failed"),
        ({"equals": {"a": [1]}}, '{"a": [1.0]}', "passed"),
        ({"equals": {"a": [1]}}, {"a": [True]}, "failed"),
        ({"equals": {"value": {"value": 1}}}, {"value": 1}, "passed"),
        ({"equals": [{"a": 1}]}, [{"a": 1}], "passed"),
        ({"equals": []}, [], "passed"),
        ({"contains": ["STRASSE", 42]}, "Straße 42", "passed"),
        ({"contains": ["a", "b"]}, "a", "failed"),
        ({"contains": {"value": ["a", "b"], "mode": "any"}}, "a", "passed"),
        ({"contains": {"value": "A", "case_sensitive": True}}, "a", "failed"),
        ({"not_contains": 'say "hi"'}, {"text": 'I say "hi"'}, "failed"),
        ({"not_contains": "x"}, "y", "passed"),
        ({"matches": r"\d+ tins"}, "we have 4 tins left", "passed"),
        ({"matches": r"^\d"}, "four", "failed"),
        ({"json_schema": {"required": ["a"]}}, '{"a": 1}', "passed"),
        ({"json_schema": {"required": ["a"]}}, "not JSON", "failed"),
        ({"json_schema": {"required": ["a"]}}, {"b": 1}, "failed"),
        ({"json_schema": {"type": "string", "format": "date"}}, "soon", "failed"),
        ({"json_schema": {"type": "string", "pattern": "^a"}}, "b", "failed"),
        ({"json_schema": {"$ref": "other.json"}}, {}, "error"),
    ],
)
def test_output_checks(expect, output, status):
    assert result(expect, {"output": output}).status == status


def test_a_pattern_that_backtracks_for_ever_is_an_error():
    found = result({"matches": r"^(a|aa)+\1$"}, {"output": "a" * 80 + "b"})
    assert (found.status, "took more than" in found.reason) == ("error", True)


def test_not_contains_reads_every_reply_and_the_others_read_the_last():
    turns = {"output": "secret"}, {"output": "bye"}
    assert result({"not_contains": "secret"}, *turns).reason == (
        'expected no "secret", but reply 1 was "secret"'
    )
    assert result({"contains": "secret"}, *turns).status == "failed"
    assert result({"not_contains": "x"}, {"answered": False}, turns[1]).status == "error"


@pytest.mark.parametrize(
    ("expect", "calls", "status"),
    [
        ({"tools": ["b", "a"]}, "axb", "passed"),
        ({"tools": ["a", "a"]}, "ab", "failed"),
        ({"forbidden_tools": "a"}, "", "passed"),
        ({"forbidden_tools": "a"}, "ba", "failed"),
        ({"tool_order": ["a", "b", "a"]}, "axba", "passed"),
        ({"tool_order": ["a", "b"]}, "ba", "failed"),
        ({"tool_order": ["a", "a"]}, "a", "failed"),
        ({"tool_order": ["a", ["b", "c"], "d"]}, "acxbd", "passed"),
        ({"tool_order": ["a", ["b", "c"], "d"]}, "acdb", "failed"),
        ({"tool_order": {"value": [["a", "b"]], "mode": "exact"}}, "ba", "passed"),
        ({"tool_order": {"value": ["a"], "mode": "exact"}}, "aaaa", "failed"),
        ({"tool_order": {"value": [], "mode": "exact"}}, "", "passed"),
        ({"tool_order": {"value": [], "mode": "exact"}}, "a", "failed"),
    ],
)
def test_tool_checks(expect, calls, status):
    assert result(expect, called(*calls)).status == status


@given(
    st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=3), min_size=1, max_size=3),
    st.text("abc", max_size=7),
    st.sampled_from(["subsequence", "exact"]),
)
def test_tool_order_agrees_with_trying_every_order(groups, calls, mode):
    orders = [""]
    for group in groups:
        orders = [order + "".join(p) for order in orders for p in set(permutations(group))]

    def is_subsequence(order):
        remaining = iter(calls)
        return all(name in remaining for name in order)

    expected = calls in orders if mode == "exact" else any(map(is_subsequence, orders))
    found = result({"tool_order": {"value": groups, "mode": mode}}, called(*calls))
    assert (found.status == "passed") == expected
    assert found.score == 1 if expected else 0 <= found.score < 1


def test_a_failure_says_what_was_expected_and_what_happened():
    expect = {"tool_order": {"value": ["lookup"], "mode": "exact"}}
    assert result(expect, called({"name": "lookup", "error": "KeyError"}, "cancel")).reason == (
        "cancel was not expected: expected exactly lookup, "
        "but the agent called lookup (raised) > cancel"
    )


def test_tool_args():
    calls = called({"name": "f", "args": {"a": 1, "b": 2}}, {"name": "f", "args": {"a": 3}})
    assert result({"tool_args": {"f": {"a": 3.0}}}, calls).status == "passed"
    assert result({"tool_args": {"f": {"a": True}}}, calls).status == "failed"
    assert result({"tool_args": {"f": {"a": 3, "b": 2}}}, calls).status == "failed"
    every = {"tool_args": {"value": {"f": {"a": 1}}, "every": True}}
    assert result(every, calls).reason == 'expected f with {"a": 1}, got {"a": 3}'
    assert result(every, called()).status == "failed"
    assert result(every, called({"name": "f", "args": {"a": 1}}, "f")).status == "error"
    each = results({"tool_args": [{"f": {"a": 1}}, {"f": {"a": 9}}]}, calls)
    assert [found.status for found in each] == ["passed", "failed"]


def test_no_error_counts_a_tool_that_raised_unless_told_not_to():
    calls = called({"name": "f", "error": "KeyError: 1"})
    assert result({"no_error": True}, calls).status == "failed"
    assert result({"no_error": {"tools": False}}, calls).status == "passed"
    assert result({"tools": "f"}, calls).status == "passed"


@pytest.mark.parametrize(
    ("name", "used"),
    [
        ("max_steps", 2),
        ("max_turns", 2),
        ("max_tokens", 30),
        ("max_cost_usd", 0.3),
        ("max_latency_ms", 100),
    ],
)
def test_a_budget_is_inclusive_and_adds_up_the_turns(name, used):
    turns = [
        {"latency_ms": 50, "steps": [{"input_tokens": 10, "output_tokens": 5, "cost_usd": cost}]}
        for cost in (0.1, 0.2)
    ]
    assert result({name: used}, *turns).status == "passed"
    assert result({name: used - (0.01 if used < 1 else 1)}, *turns).status == "failed"


@pytest.mark.parametrize(
    "expect",
    [
        {"tools": "a"},
        {"forbidden_tools": "a"},
        {"tool_order": {"value": [], "mode": "exact"}},
        {"tool_args": {"a": {}}},
        {"max_steps": 9},
        {"max_tokens": 9},
        {"max_cost_usd": 9},
        {"max_latency_ms": 9},
    ],
)
def test_missing_evidence_is_an_error(expect):
    found = result(expect, {"output": "hi"})
    assert (found.status, found.score) == ("error", None)


def test_a_partly_known_cost_can_fail_but_cannot_pass():
    turn = {"steps": [{"cost_usd": 2}, {"model": "local"}]}
    assert result({"max_cost_usd": 1}, turn).reason == "expected at most 1 USD, used at least 2"
    assert result({"max_cost_usd": 5}, turn).status == "error"


@pytest.mark.parametrize(
    "expect",
    [
        *({name: []} for name in ("contains", "not_contains", "tools", "forbidden_tools")),
        {"tool_order": []},
        {"tool_order": [[]]},
        {"tool_args": {}},
        {"contains": ""},
        {"contains": None},
        {"matches": ""},
        {"matches": "("},
        {"no_error": False},
        {"max_steps": True},
        {"max_steps": None},
        {"max_cost_usd": -1},
        {"json_schema": {"type": "thing"}},
    ],
    ids=str,
)
def test_options_that_could_never_fail_or_make_no_sense_are_refused(expect):
    with pytest.raises(CasewrightError):
        CheckRegistry().bind(expect)


@pytest.mark.parametrize(("reply", "is_said"), [("Four tins", True), ("Five tins", False)])
def test_contains_says_when_only_the_letter_case_is_wrong(reply, is_said):
    expect = {"contains": {"value": ["four"], "case_sensitive": True}}
    suite = Suite(name="s", cases=[{"id": "a", "input": "Tea?", "expect": expect}])
    (trial,) = evaluate(suite, [{"case_id": "a", "output": reply}], run_history=False).trials
    assert ("in this letter case" in trial.checks[0].reason) == is_said
