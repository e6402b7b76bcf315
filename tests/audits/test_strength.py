import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_server import ModelServer, Reply

from casewright import CasewrightError, Selection, Suite, audit, evaluate, load_suite, save_suite

FIND = {"name": "find_order", "args": {"order_id": "B204"}, "result": "delivered"}
REFUND = {"name": "refund", "args": {"order_id": "B204", "amount": 42.5}, "result": 42.5}
SAID = "Order B204 was refunded: 42.50 dollars."
LAX = {"not_contains": ["zebra"]}


def suite_of(*cases, **settings):
    cases = [{"id": f"c{n}", "input": f"q{n}"} | case for n, case in enumerate(cases)]
    save_suite(Suite(name="s", cases=cases, **settings), "s.yaml", force=True)
    return "s.yaml"


def sample(output=SAID, calls=(FIND, REFUND), case="c0"):
    return {"case_id": case, "output": output, "tool_calls": list(calls)}


def audited(expect, *samples, **options):
    evaluate(suite_of({"expect": expect}), samples or [sample()])
    return audit("s.yaml", **options)


def survived(result):
    return {survivor.kind for case in result.strength.cases for survivor in case.survivors}


def test_a_case_that_checks_only_no_error_catches_nothing_and_is_weak():
    result = audited({"no_error": True})
    assert (result.weak_cases, result.strength.caught) == (["c0"], 0)
    assert {kind: tally.mutants for kind, tally in result.strength.by_kind.items()} == {
        "dropped_call": 1,
        "repeated_call": 1,
        "changed_argument": 2,
        "changed_number": 1,
        "changed_negation": 1,
        "empty_reply": 1,
        "leaked_pii": 1,
    }


@pytest.mark.parametrize(
    ("expect", "kinds"),
    [
        ({"tools": ["find_order", "refund"]}, {"dropped_call"}),
        ({"tool_order": ["find_order", "refund"]}, {"dropped_call"}),
        ({"no_repeated_calls": True}, {"repeated_call"}),
        ({"contains": ["42.50"]}, {"changed_number", "empty_reply"}),
        ({"not_contains": ["not"]}, {"changed_negation"}),
        ({"no_pii": True}, {"leaked_pii"}),
        ({"forbidden_tools": ["close_account"]}, {"added_call"}),
    ],
)
def test_each_check_catches_its_own_kinds_and_no_other(expect, kinds):
    by_kind = audited(expect).strength.by_kind
    assert {kind for kind, tally in by_kind.items() if tally.caught} == kinds
    assert all(by_kind[kind].caught == by_kind[kind].mutants for kind in kinds)


def test_damage_that_changes_nothing_is_not_counted():
    same = sample(
        "", [FIND, FIND, {"name": "find_order", "args": {"order_id": "A1"}, "error": "x"}]
    )
    strength = audited(LAX, same, same).strength
    assert {kind: tally.mutants for kind, tally in strength.by_kind.items()} == {
        "dropped_call": 1,
        "leaked_pii": 1,
    }


def test_fix_leaves_the_path_and_the_wording_free():
    audited({"no_error": True}, fix=True)
    suite = load_suite("s.yaml")
    assert suite.cases[0].expect.keys() == {"no_error", "effects", "grounded", "replied", "no_pii"}
    assert suite.tools.to_data() == {"reads": ["find_order"], "writes": ["refund"]}
    assert evaluate(suite, [sample("You get $42.50 back.", [REFUND, FIND, FIND])]).exit_code == 0
    overpaid = REFUND | {"args": {"order_id": "B204", "amount": 425}}
    assert evaluate(suite, [sample(calls=[FIND, overpaid])]).exit_code == 1


def test_fix_adds_only_what_holds_on_every_passing_trial():
    other = sample(
        "It was refunded: 42.50 in all.",
        [FIND, REFUND | {"args": {"order_id": "B204", "amount": 40}}],
    )
    result = audited({"no_error": True}, sample(), other, other, fix=True)
    [case] = load_suite("s.yaml").cases
    assert case.expect == {
        "no_error": True,
        "tools": ["refund"],
        "tool_count": {"max": 1, "tool": "refund"},
        "tool_args": {"refund": {"order_id": "B204"}},
        "grounded": {"known": ["B204"]},
        "replied": True,
        "contains": ["was refunded"],
        "no_pii": True,
    }
    assert (case.review_status, result.fixed) == ("needs_review", ["c0"])
    left = audit("s.yaml").strength.cases[0].survivors
    assert [(s.damage, s.suggestion) for s in left] == [("refund with another amount", None)] * 2
    assert evaluate("s.yaml", [sample(), other]).exit_code == 0


def test_fix_keeps_the_suites_check_that_the_cases_entry_replaces():
    cases = {"expect": LAX}, {"expect": LAX}
    suite = suite_of(*cases, expect={"contains": ["Order"]})
    evaluate(suite, [sample(), sample(), sample(), sample(case="c1")])
    audit(suite, fix=True)
    assert load_suite(suite).cases[0].expect["contains"] == ["Order", "was refunded"]


def test_no_personal_data_reaches_a_check_or_the_result():
    mail = {"name": "send_mail", "args": {"to": "jo.kim@posteo.de", "kind": "receipt"}}
    result = audited(LAX, sample("Call 415-555-2671 within 30 days.", [mail]), fix=True)
    written = Path("s.yaml").read_text() + json.dumps(result.to_data())
    assert "receipt" in written and "30" in written
    assert [
        part for part in ("posteo", "2671", "415") if part in written.replace(result.suite.hash, "")
    ] == []


def test_prose_is_neither_damaged_nor_pinned():
    note = {"name": "escalate", "args": {"summary": "The customer wants to talk to a real person"}}
    result = audited({"tools": ["escalate"]}, sample(calls=[note]), fix=True)
    assert "changed_argument" not in result.strength.by_kind
    assert load_suite("s.yaml").cases[0].expect["effects"] == [{"tool": "escalate"}]


@pytest.mark.parametrize(
    ("reply", "result", "private"),
    [
        ("Use 7391045 at the door.", {"password": "7391045"}, "391045"),
        ("The record says he is unvaccinated.", {"password": "unvaccinated"}, "unvaccinated"),
    ],
)
def test_what_only_a_result_shows_to_be_personal_is_not_quoted(reply, result, private):
    assert private in audited(LAX, sample(reply, [FIND])).model_dump_json()
    assert private not in audited(LAX, sample(reply, [FIND | {"result": result}])).model_dump_json()


def test_a_masked_trial_teaches_nothing():
    suite = suite_of({"expect": LAX}, {"expect": LAX})
    evaluate(suite, [sample("Mail jo.kim@posteo.de"), sample(case="c1")], save="report.json")
    result = audit(suite, report="report.json", fix=True)
    assert (result.fixed, list(result.strength.not_seen)) == (["c1"], ["c0"])


def test_the_minimum_is_not_met_on_part_of_a_suite():
    strong = {"expect": {"equals": "Yes"}}
    suite = suite_of(strong, strong)
    evaluate(suite, [sample("Yes", [])], select=Selection(cases=["c0"]))
    assert audit(suite, min_strength=0.9).exit_code == 3
    assert audit(suite, min_strength=1, select=Selection(cases=["c0"])).exit_code == 0
    assert audited({"no_error": True}, min_strength=0.1).exit_code == 1


def test_a_check_that_raises_on_a_mutant_has_not_caught_it(write):
    write(
        "picky.py",
        """
        import casewright

        @casewright.check
        def second_call(trace):
            return trace.calls()[1].name == "refund"
        """,
    )
    evaluate(suite_of({"expect": {"second_call": True}}, imports=["picky"]), [sample()])
    by_kind = audit("s.yaml").strength.by_kind
    assert (by_kind["dropped_call"].caught, by_kind["dropped_call"].undecided) == (0, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"report": "nothing.json"}, "nothing.json"),
        ({"side_effects": ["refnud"]}, "did you mean 'refund'"),
        ({"min_strength": 80}, "at most 1"),
        ({"dry_run": True}, "only `fix=True`"),
        ({"judge": "local"}, "add `judged=True`"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(CasewrightError, match=message):
        audited({"no_error": True}, **options)


def test_no_run_and_no_passing_trial_each_say_what_to_do():
    with pytest.raises(CasewrightError, match=r"no finished run.*run it first"):
        audit(suite_of({"expect": {"no_error": True}}))
    with pytest.raises(CasewrightError, match="no passing trial"):
        audited({"equals": "something else"})


def test_passing_trials_that_masking_changed_are_not_said_to_be_missing():
    evaluate(suite_of({"expect": LAX}), [sample("Sent to ana@posteo.de.")], save="r.json")
    with pytest.raises(CasewrightError, match="masking changed it") as raised:
        audit("s.yaml", report="r.json")
    assert "until some case passes" not in str(raised.value)


def verdict(same):
    return json.dumps({"reason": "Compared.", "verdict": "pass" if same else "fail"})


def test_a_judge_that_is_down_does_not_make_a_case_weak():
    with ModelServer(verdict(True), "nonsense") as server:
        spec = {"model": "m", "base_url": server.openai_url}
        suite = suite_of({"expect": {"answer": "It cost 42.5"}}, judge=spec)
        evaluate(suite, [sample(calls=[])], cache=False)
        result = audit(suite, judged=True, min_strength=0.5)
    assert (result.strength.caught, result.weak_cases, result.exit_code) == (0, [], 3)


def test_the_judge_takes_part_only_on_request_and_after_the_cost_is_shown():
    def judge(body):
        return verdict("42.50 dollars." in json.dumps(body))

    with ModelServer(judge) as server:
        spec = {"model": "m", "base_url": server.openai_url, "price": {"input": 10, "output": 10}}
        suite = suite_of({"expect": {"answer": "It cost 42.5"}}, judge=spec)
        evaluate(suite, [sample(calls=[])])
        result = audit(suite)
        assert (len(server.requests), result.strength.caught, result.weak_cases) == (1, 0, [])

        shown = []
        result = audit(
            suite,
            judged=True,
            before_judging=lambda cost: shown.append((cost, len(server.requests))),
        )
    [(cost, asked_before)] = shown
    assert (asked_before, cost.calls, cost.usd) == (1, 5, pytest.approx(5 * 120 * 10 / 1e6))
    assert len(server.requests) - 1 <= cost.calls
    assert survived(result) == {"changed_negation", "leaked_pii"}


@pytest.mark.parametrize("later", [Reply(status=400), verdict(False)])
def test_a_judge_that_is_down_or_fails_the_original_catches_nothing(later, monkeypatch):
    with ModelServer(verdict(True), later) as server:
        spec = {"model": "m", "base_url": server.openai_url}
        evaluate(
            suite_of({"expect": {"answer": "42"}}, judge=spec), [sample(calls=[])], cache=False
        )
        result = audit("s.yaml", judged=True, min_strength=0.5)
    assert (result.strength.caught, result.exit_code) == (0, 3)


values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-99, 999)
    | st.sampled_from([1.5, "", "B2", "it is not 4"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["value", "a"]), inner)
    ),
    max_leaves=4,
)
calls = st.fixed_dictionaries(
    {
        "name": st.sampled_from(["find", "refund", "value"]),
        "args": st.dictionaries(st.sampled_from(["value", "id"]), values),
        "error": st.sampled_from([None, None, "Down"]),
    }
)


@given(st.lists(st.tuples(values, st.lists(calls, max_size=4)), min_size=1, max_size=2))
def test_after_fix_every_trial_still_passes_and_what_was_promised_is_caught(trials):
    samples = [sample(*trial) for trial in [("4 days", []), *trials]][-2:]
    report = evaluate(suite_of({"expect": LAX}), samples, run_history=False)
    try:
        before = audit("s.yaml", report=report, fix=True).strength
    except CasewrightError as error:
        assert "no reply and no tool call" in str(error)
        return
    assert evaluate("s.yaml", samples, run_history=False).exit_code == 0
    after = audit("s.yaml", report=report).strength
    assert after.mutants == before.mutants
    assert after.caught >= before.caught + before.fixable
