"""What `grounded` keeps from one conversation never changes its verdict on another."""

from casewright.checks.grounding.caching import LONGEST_CACHED, cached_by_text
from casewright.checks.grounding.check import ungrounded
from casewright.core import Call, Trace, TraceTurn


def missing(reply, *results, tool="find"):
    calls = [Call(name=tool, args={}, result=result) for result in results]
    return ungrounded(Trace(turns=[TraceTurn(input="Well?", output=reply, tool_calls=calls)]))


def test_a_result_grounds_only_the_conversations_that_hold_it():
    shared = {"price": 31.7, "day": "2024-05-20"}
    other = {"price": 977.13, "day": "2025-05-20", "order": "B20771"}
    reply = "B20771 is $977.13, on May 20, 2025."
    for _ in range(2):
        assert missing(reply, shared, other) == []
        assert missing(reply, shared) == ["B20771", "$977.13", "May 20, 2025"]


def test_values_that_python_holds_equal_are_read_apart():
    assert missing("It came on June 1.", {"month": 6, "day": 1}) == []
    assert missing("It came on June 1.", {"month": 6, "day": True}) == ["June 1"]


def test_a_text_is_read_once_unless_it_is_long():
    lengths = []
    read = cached_by_text(lambda text: lengths.append(len(text)))
    for text in ("short", "x" * (LONGEST_CACHED + 1)) * 2:
        read(text)
    assert lengths == [5, LONGEST_CACHED + 1, LONGEST_CACHED + 1]
