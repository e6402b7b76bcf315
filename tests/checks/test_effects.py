import pytest
from hypothesis import given
from hypothesis import strategies as st

from casewright import CasewrightError, Suite, load_suite
from casewright.checks import CheckRegistry, plan_for
from casewright.core import Call, Trace, TraceTurn
from casewright.runtime.intercept.refusals import is_refusal

RULES = {"reads": ["get_order"], "writes": ["refund", "mail"], "ignore": {"refund": ["reason"]}}
REFUND = {"tool": "refund", "args": {"order_id": "B204", "amount": 42.5}}
MAIL = {"tool": "mail"}


def refund(result="done", defaults=None, **changes):
    return Call(name="refund", args=REFUND["args"] | changes, result=result, defaults=defaults)


def checked(effects, *calls):
    suite = Suite(
        name="s", tools=RULES, cases=[{"id": "a", "input": 1}], expect={"effects": effects}
    )
    trace = Trace(turns=[TraceTurn(output="ok", tool_calls=list(calls))])
    [result] = plan_for(suite, suite.cases[0], CheckRegistry()).score(trace)
    return result


@pytest.mark.parametrize(
    "calls",
    [
        [Call(name="get_order", args={}), refund(reason="In any words")],
        [refund(amount="42.5")],
        [refund(amount="42.50", note="", defaults={"note": None})],
        [refund("Error: not yet delivered", amount=99), refund()],
        [refund().replace(error="Timeout"), refund()],
        [refund(notify=False, defaults={"notify": False})],
        [Call(name="lookup", kind="read"), refund()],
    ],
)
def test_reads_prose_and_refused_writes_are_free(calls):
    assert checked([REFUND], *calls).status == "passed"


@pytest.mark.parametrize(
    ("calls", "reason"),
    [
        ([refund(amount=425)], "different write: refund has amount 425, not 42.5"),
        ([refund(notify=True, defaults={"notify": False})], "has notify true, not false"),
        ([refund(), refund()], 'extra write: refund({"order_id": "B204"'),
        ([refund(), Call(name="wipe", args={})], "extra write: wipe({}) (if it only reads"),
        ([], 'missing write: refund({"order_id": "B204", "amount": 42.5}); the agent called no'),
        ([refund("Error: too late")], 'refund was refused with "Error: too late"'),
    ],
)
def test_a_failure_names_the_write(calls, reason):
    result = checked([REFUND], *calls)
    assert result.status == "failed" and reason in result.reason


def test_empty_args_still_hold_an_option_to_its_default():
    everything = Call(name="mail", args={"all": True}, defaults={"all": False})
    assert checked([MAIL], everything).status == "passed"
    assert checked([MAIL | {"args": {}}], everything).status == "failed"


def test_an_empty_list_allows_no_write():
    assert [checked([], *calls).status for calls in ([], [refund()])] == ["passed", "failed"]


def test_order_counts_only_on_request_and_never_within_a_batch():
    calls = Call(name="mail", args={}), refund()
    ordered = {"value": [REFUND, MAIL], "in_order": True}
    assert checked([REFUND, MAIL], *calls).status == "passed"
    assert "out of order" in checked(ordered, *calls).reason
    assert checked(ordered, *(call.replace(batch=0) for call in calls)).status == "passed"


@given(st.permutations([{"tool": "refund"}, REFUND, MAIL]), st.permutations(range(3)))
def test_a_loose_effect_never_takes_the_call_that_a_strict_one_needs(effects, order):
    calls = [refund(), refund(amount=1), Call(name="mail", args={})]
    assert checked(effects, *(calls[n] for n in order)).status == "passed"


def test_what_was_not_recorded_cannot_pass():
    assert checked([REFUND], Call(name="refund")).status == "error"


@pytest.mark.parametrize(
    ("tool", "result", "refused"),
    [
        ("pay", "Error: no funds", True),
        ("pay", "ValueError: no funds", True),
        ("pay", "Error executing tool pay", True),
        ("pay", "Cannot pay twice", True),
        ("pay", '{"error": "no funds"}', True),
        ("pay", {"success": False}, True),
        ("refund", {"status": "refused"}, True),
        ("pay", [{"type": "text", "text": "Error: no funds"}], True),
        ("pay", "Transfer failed: no funds", True),
        ("pay", "Insufficient funds", True),
        ("pay", {"status": 403}, True),
        ("pay", {"result": "Error: frozen"}, True),
        ("reject_claim", "Claim C7 rejected.", False),
        ("pay", {"status": "ok", "errors": ["an old warning"]}, False),
        ("open_ticket", {"id": "T1", "error": "disk full"}, False),
        ("pay", "Error report 7 was filed", False),
        ("pay", {"error": None, "id": 7}, False),
        ("pay", {"errors": []}, False),
        ("reject_claim", {"status": "rejected"}, False),
        ("set_state", {"status": "failed"}, False),
    ],
)
def test_a_result_that_says_no_is_a_refusal(tool, result, refused):
    assert is_refusal(tool, {"to": "failed"} if tool == "set_state" else {}, result) is refused


@pytest.mark.parametrize(
    ("tools", "expect", "message"),
    [
        (
            "{reads: [a], writes: [b, a]}",
            "{replied: true}",
            r"s.yaml:2:33: .*both a read and a write",
        ),
        ("{reads: [a]}", "{effects: [{tool: a}]}", r"s.yaml:4:\d+: .*a is a read"),
        ("{reads: [a]}", "{effects: {value: [{tool: a}]}}", r"s.yaml:4:\d+: .*a is a read"),
        ("{deletes: [a]}", "{replied: true}", r"s.yaml:2:9: .*deletes"),
        ("{}", "{forbidden_tools: 'a, b'}", r"s.yaml:4:\d+: .*write a list"),
    ],
)
def test_rules_that_make_no_sense_are_refused_with_their_place(write, tools, expect, message):
    write("s.yaml", f"name: s\ntools: {tools}\ncases:\n  - {{id: a, input: b, expect: {expect}}}\n")
    with pytest.raises(CasewrightError, match=message):
        load_suite("s.yaml")
