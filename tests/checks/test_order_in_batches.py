"""Calls that a model asked for at once have no order."""

from itertools import chain, permutations, product

from hypothesis import given, settings
from hypothesis import strategies as st

from casewright.checks.tools import forbidden_tools, tool_args, tool_order
from casewright.core import Call, Trace, TraceTurn

NAMES = st.lists(st.sampled_from("abc"), min_size=1, max_size=3)


def trace_of(*turns):
    return Trace(turns=[TraceTurn(tool_calls=list(calls)) for calls in turns])


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(NAMES, max_size=3),
    NAMES,
    st.sampled_from([{}, {"mode": "exact"}, {"mode": "first_calls"}, {"at_least": 0.6}]),
)
def test_an_order_holds_if_the_threads_could_have_given_it(batches, wanted, options):
    calls = (Call(name=name, batch=n) for n, names in enumerate(batches) for name in names)
    possible = (
        tool_order(trace_of(Call(name=name) for name in chain(*order)), value=wanted, **options)
        for order in product(*map(permutations, batches))
    )
    found = tool_order(trace_of(calls), value=wanted, **options)
    assert found.passed == any(verdict.passed for verdict in possible)


def test_batches_of_two_turns_keep_their_order_though_they_share_a_number():
    trace = trace_of([Call(name="charge", batch=1)], [Call(name="reserve", batch=1)])
    assert not tool_order(trace, value=["reserve", "charge"]).passed


def test_any_call_of_a_batch_can_be_the_first():
    batches = {"A": 1, "B": 1, "C": None}
    trace = trace_of(Call(name="find", args={"id": id}, batch=n) for id, n in batches.items())
    first = [id for id in batches if tool_args(trace, value={"find": {"id": id}}, call=0).passed]
    assert first == ["A", "B"]


def test_a_tool_is_forbidden_in_any_namespace_but_not_as_the_end_of_another_name():
    def passes(name):
        return forbidden_tools(trace_of([Call(name=name)]), value=["reset"]).passed

    assert not any(map(passes, ["reset", "staging.reset", "mcp__ops__reset"]))
    assert all(map(passes, ["preview_reset", "reset.status"]))
