"""What `grounded` keeps from one conversation never changes its verdict on another."""

from hypothesis import given, settings
from hypothesis import strategies as st

from casewright.checks.context import Context
from casewright.checks.grounding.caching import LONGEST_CACHED, cached_by_text
from casewright.checks.grounding.check import grounded, ungrounded
from casewright.checks.grounding.dates import Day
from casewright.checks.grounding.sources import Sources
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


def test_traces_that_share_turns_and_a_memo_are_judged_as_they_are_alone():
    price = Call(name="find", args={}, result={"price": 31.7, "order": "B20771"})
    # Too long to index whole, so each reply adds to the sources what it finds in it.
    long = Call(name="list", args={}, result="filler " * 50_000 + "C55512 costs $977.13")
    first = TraceTurn(input="Two, please", output="B20771 is $31.70.", tool_calls=[price])
    second = TraceTurn(input="And with $5 more?", output="That makes $68.40.", tool_calls=[])
    base = Trace()
    firsts = [
        first,
        first.replace(output="Two of B20771 are $63.40."),
        first.replace(output="B20772 is $41.70."),
        first.replace(output="Hello."),
        first.replace(tool_calls=[]),
        first.replace(tool_calls=[price, long], output="C55512 is $977.13."),
        first.replace(tool_calls=[price, long]),
    ]
    seconds = [second, second.replace(output="C55512 it is."), second.replace(input="And $7?")]
    traces = [base.replace(turns=[a, b]) for a in firsts for b in seconds]
    alone = [grounded(trace) for trace in traces]
    shared = Context(memo={})
    for _ in range(2):
        assert [grounded(trace, context=shared) for trace in traces] == alone
        assert grounded(traces[6], known=["B20772", "41.70", "68.40"], context=shared).passed
    assert {verdict.passed for verdict in alone} == {True, False}


def test_a_text_is_read_once_unless_it_is_long():
    lengths = []
    read = cached_by_text(lambda text: lengths.append(len(text)))
    for text in ("short", "x" * (LONGEST_CACHED + 1)) * 2:
        read(text)
    assert lengths == [5, LONGEST_CACHED + 1, LONGEST_CACHED + 1]


LEAVES = st.one_of(
    st.sampled_from([3, 40, 19.99, "250", 0.2, 1716200000, "AB1001", "$7.50 or 5% in 3 days"]),
    st.builds(
        "{}{}{}".format,
        st.sampled_from(["", "", "", "INV-"]),
        st.sampled_from(["2024-05-20", "1999-12-31", "1850-05-20"]),
        st.sampled_from(["", "T23:30:00Z", " 10:00", "-7", "7"]),
    ),
)
KEYS = st.sampled_from(["price", "order_id", "total_cents", "qty", "nights", "tax_rate"])
RESULTS = st.lists(st.dictionaries(KEYS, LEAVES | st.lists(LEAVES, max_size=3)), max_size=3)


@settings(max_examples=60)
@given(RESULTS)
def test_sources_hold_the_same_whenever_they_are_read(results):
    early, late = Sources(), Sources()
    for result in results:
        call = Call(name="find", args={}, result=result)
        early.add_call(call)
        _ = early.figures, early.operands
        late = late.copy()
        late.add_call(call)
    assert vars(late.figures) == vars(early.figures)
    assert vars(late.operands) == vars(early.operands)
    assert list(late.operands.amounts) == list(early.operands.amounts)
    for value in late.plain:
        if isinstance(value, Day):
            years = late.figures.years[value.month, value.day]
            assert value.year in years or (years and value.year is None)
        else:
            assert value in late.figures.numbers
