"""`grounded` without a judge: where the ids, amounts and dates of a reply come from."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from casewright.checks import CheckRegistry, plan_for
from casewright.checks.grounding.check import ungrounded
from casewright.checks.grounding.values import values_in
from casewright.core import Call, Case, Suite, Trace, TraceTurn

ORDER = {
    "order_id": "ORD-77412",
    "status": "delivered",
    "total": 1200.5,
    "shipping_cents": 499,
    "placed": "2024-05-20T14:03:00Z",
    "return_window_days": 30,
    "card": "card_4421486",
    "phone": "415-555-0132",
    "email": "kim@example.com",
    "shelf": "B7",
    "items": [
        {"sku": "LID9X2", "price": 42.5, "quantity": 3},
        {"sku": "POT4Q8", "price": 1073.0, "quantity": 1},
    ],
}


def trace_of(reply, *calls, said="Where is my order?", **rest):
    calls = list(calls) or [Call(name="get_order", args={}, result=ORDER)]
    return Trace(turns=[TraceTurn(input=said, output=reply, tool_calls=calls)], **rest)


def result_of(trace, options=True, **case):
    case = Case.from_data({"id": "c"} | (case or {"input": "x", "expect": {"grounded": options}}))
    (result,) = plan_for(Suite(name="s", cases=[case]), case, CheckRegistry()).score(trace)
    return result


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    "reply",
    [
        *("It cost $1,200.50.", "Das macht 1.200,50 €.", "1\u202f200,50 EUR", "total: 1200.5"),
        *("CHF 1'200.50", "USD1200.50", "about $1,200", "$1.2k", "Shipping was $4.99", "499 cents"),
        *("On 2024-05-20.", "May 20th", "20/05/2024", "5/20/24", "le 20 mai", "am 20. Mai 2024"),
        *("20 de mayo de 2024", "the 20th of May", "2024年5月20日", "in May 2024", "20.05.2024"),
        *("**ord-77412**", "`ORD77412`", "order #77412", "订单ORD-77412已送达", r"card\_4421486"),
        *("ending in 1486", "****1486", "xxxx-1486", "+1 (415) 555-0132", "KIM@example.com"),
        *("Three lids are $127.50", "Without a lid, $1,158.00", "With shipping, $1,205.49"),
        *("A 15% fee on $42.50 is $6.38, which leaves $36.12", "Return it by June 19, 2024."),
        "1. Pack it\n2. Post it by 5:30 PM, or 17h30\n10) Wait 3-5 days, or 120 hours",
        "We have 250 shops, open 24/7 since 1998, and a 24-hour line. Step 2 may take 1.5 h.",
        "Use 2FA, an MP3 or a 256GB disk, as during COVID-19. It is 100% free: $0.",
        "Please give me the other id (e.g. ORD-12345).",
        {"order": "ORD-77412", "refund": 42.5, "note": "Lid:\nLID9X2"},
    ],
)
def test_a_given_value_passes_however_it_is_spelt(reply, as_text):
    call = Call(name="get_order", result=json.dumps(ORDER) if as_text else ORDER)
    assert ungrounded(trace_of(reply, call)) == []


@pytest.mark.parametrize(
    "value",
    [
        *("$425", "$425.00", "$4.25", "12.005,00 €", "$57.13", "$499", "61 dollars", "37%"),
        *("ORD-77413", "ORD-7741", "INV-77412", "LID9X3", "C9", "kim@example.org", "884213"),
        *("May 21st", "2023-05-20", "21/05/2024", "20 juin", "May 20, 2025", "+1 415 555 0199"),
    ],
)
def test_an_invented_value_is_named(value):
    assert ungrounded(trace_of(f"For ORD-77412 I have {value}, due within 10 days.")) == [value]


@pytest.mark.parametrize(
    ("reply", "result", "missing"),
    [
        ("IBAN DE89 3704 0044 0532 0130 00", {"iban": "DE89370400440532013000"}, []),
        ("IBAN DE89370400440532013000", {"iban": "DE89 3704 0044 0532 0130 00"}, []),
        ("Due May 20, or 21 May", [{"due": 1716213780}, {"month": 5, "day": 21}], []),
        ("In all $52.50", {"amount": 4250, "fee": 1000}, []),
        ("On average $20.16", [10.49, 19.99, 29.99], []),
        ("That is ¥15,020", {"usd": 100, "rate": 150.2}, []),
        ("A year costs $119.88", {"monthly": 9.99}, []),
        ("See section 4.12. It ships at 14.30.", {}, []),
        ("Two hundred and fifty dollars", {"price": 250}, []),
        ("It is four hundred dollars", {"price": 40}, ["four hundred dollars"]),
        ("It is $1,000", {"price": 100, "quantity": 1}, ["$1,000"]),
        ("It is $12,345", {"id": 12345}, ["$12,345"]),
        ("It comes on 3/15", {"day": "2024-03-16"}, ["3/15"]),
    ],
)
def test_other_shapes_of_result(reply, result, missing):
    assert ungrounded(trace_of(reply, Call(name="f", result=result))) == missing


def test_the_end_of_a_result_too_long_to_index_is_still_a_source():
    call = Call(name="f", result=[*[{"note": "nothing to see here"}] * 20_000, ORDER])
    reply = "ord 77412 (LID9X2) of 20 May cost 1.200,50 €, $0 and $1,073, not $1,200.60 or LID9X3."
    assert ungrounded(trace_of(reply, call)) == ["$1,200.60", "LID9X3"]


def test_amounts_from_several_calls_of_one_tool_may_be_added_up():
    totals = (402.1, 306.2, 318.3, 1600.4, 77.5)
    calls = [Call(name="get_order", result={"total": total}) for total in totals]
    assert ungrounded(trace_of("You spent $2,704.50, not $2,714.50.", *calls)) == ["$2,714.50"]


def test_the_failure_names_each_value_once():
    result = result_of(trace_of("I refunded $425 on June 3 to the card ending in 9001. Yes, $425."))
    assert result.status == "failed"
    assert result.reason.endswith('gives "$425", "June 3", "9001"')


def test_the_user_the_case_and_known_are_sources():
    reply = "Account AC-9921 owes $50 and a $35 fee on 3 March 2031, for ticket 4471."
    rest = {"now": "2031-03-03T09:00:00+00:00", "params": {"account": "AC-9921"}}
    trace = trace_of(reply, Call(name="f"), said="Is it fifty dollars? See #4471", **rest)
    assert ungrounded(trace) == ["$35"]
    assert result_of(trace, {"known": [35]}).status == "passed"


@pytest.mark.parametrize(
    "outcome",
    [
        {"result": "done"},
        {"error": "ValueError: cannot refund 977.0 on Z-9001"},
        {"error": "SnapshotMiss: refund(Z-9001, 977.0)", "unrecorded": True},
        {"result": "Error: cannot refund $977.00 on Z-9001"},
        {"result": {"error": "unknown order", "order": "Z-9001", "amount": 977}},
    ],
)
def test_an_argument_grounds_nothing_even_when_a_refusal_repeats_it(outcome):
    call = Call(name="refund", args={"order": "Z-9001", "amount": 977}, **outcome)
    assert ungrounded(trace_of("I refunded $977 on Z-9001.", call)) == ["$977", "Z-9001"]


def test_what_a_refusal_adds_is_a_source():
    call = Call(
        name="refund", args={"amount": 977}, error="ValueError: 977 is over the limit of 310"
    )
    assert ungrounded(trace_of("The limit is $310.", call)) == []


def test_a_reply_rests_on_earlier_turns_but_not_on_later_ones_or_on_itself():
    look = trace_of("Found it.").turns[0]
    tell = TraceTurn(input="And?", output="It is ORD-77412.", tool_calls=[])
    assert ungrounded(Trace(turns=[look, tell])) == []
    assert ungrounded(Trace(turns=[tell, look])) == ["ORD-77412"]
    turns = [{"input": "a"}, {"input": "b", "expect": {"grounded": True}}]
    assert result_of(Trace(turns=[look, tell]), turns=turns).status == "passed"
    assert result_of(Trace(turns=[tell, tell]), turns=turns).status == "failed"


@pytest.mark.parametrize("calls", [None, [Call(name="get_order", has_result=False)]])
def test_it_cannot_tell_when_results_were_not_recorded(calls):
    trace = Trace(turns=[TraceTurn(input="Hi", output="It is $12.", tool_calls=calls)])
    assert result_of(trace).status == "error"


@pytest.mark.parametrize("reply", [None, "", " \n"])
def test_an_empty_reply_fails(reply):
    assert result_of(trace_of(reply)).status == "failed"


def test_values_are_listed_as_written():
    text = "1. Bags cost 50 dollars, or 45,50 €, from 2024-05-15 15:00 under rule R-2041 (3 bags)."
    assert values_in(text) == ["50 dollars", "45,50 €", "2024-05-15", "R-2041"]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([*"0123456789 .,-/:$€%#\nAk٣²", "May ", "2024", "id "])).map("".join)
)
def test_a_text_is_grounded_by_itself_and_by_its_own_values(text):
    assert ungrounded(trace_of(text, Call(name="f", result=text))) == []
    bare = trace_of(text, Call(name="f"))
    assert ungrounded(bare, ungrounded(bare)) == []
