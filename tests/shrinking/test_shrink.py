"""`suite shrink` finds a short case that the wrong agent fails, and a right one passes."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from shrinking.chatty_shop import MESSAGES, PRICES, REAL_CALLS, agent

import casewright
from casewright import CasewrightError, Selection, load_suite, run_suite
from casewright.cli.main import dispatch
from casewright.curate import shrink_case
from casewright.shrinking.search import reductions

SUITE = Path("suite.json")
CHAT = ["Hello", "Nice weather", "When do you close?", "Thanks"]
STUBS = [
    *(
        {"tool": "get_order", "args": {"order_id": id}, "result": {"price": p}}
        for id, p in PRICES.items()
    ),
    {"tool": "issue_refund", "result": "paid"},
]
ASK = "I want my money back"
LONG = [*CHAT[:2], "Where is C310?", "I used a coupon", CHAT[2], "And B204?", *CHAT, ASK, "No, bye"]


def refund(order="B204", amount=42.5):
    return {"tool": "issue_refund", "args": {"order_id": order, "amount": amount}}


def save(turns, effects=None, settings=None, **fields):
    turns = [turn if isinstance(turn, dict) else {"input": turn} for turn in turns]
    expect = {"effects": [refund()] if effects is None else effects}
    case = {"id": "long", "turns": turns, "stubs": STUBS, "expect": expect} | fields
    suite = {"name": "s", "concurrency": 1, "cases": [case]} | (settings or {})
    SUITE.write_text(json.dumps(suite, indent=1))


def shrunk(wrong, **options):
    """Shrink, and require that the saved case tells the wrong agent from a right one."""
    result = shrink_case(SUITE, "long", agent=wrong, **options)
    assert result.agent_calls == len(MESSAGES) <= result.budget
    how = {"select": Selection(cases=["long--shrunk"]), "repetitions": 8, "run_history": False}
    assert {t.status for t in run_suite(SUITE, agent=agent(seed=7), **how).trials} == {"passed"}
    assert "failed" in {t.status for t in run_suite(SUITE, agent=wrong, **how).trials}
    return result, [turn.input for turn in load_suite(SUITE).case("long--shrunk").turns]


@pytest.fixture(autouse=True)
def no_real_call():
    REAL_CALLS.clear()
    MESSAGES.clear()
    yield
    assert not REAL_CALLS


def test_it_keeps_the_trigger_and_the_request_and_drops_the_stubs_of_the_rest():
    save(LONG)
    result, turns = shrunk(agent("coupon"))
    assert turns == ["I used a coupon", "And B204?", ASK]
    assert result.rate == (10, 10) and "47.5" in result.reasons[0]
    # D777's was never used, so a right agent might be the one to need it.
    assert [stub.args.get("order_id") for stub in result.case.stubs] == ["B204", "D777", None]
    assert result.case.lineage == "long" and result.case.review_status == "needs_review"


@pytest.mark.parametrize("seed", range(3))
def test_an_agent_that_fails_seven_times_in_ten(seed):
    save(LONG)
    result, turns = shrunk(agent("coupon", 0.7, seed), budget=2000)
    assert len(turns) <= 4 and "I used a coupon" in turns
    assert 3 <= result.rate.failed <= result.rate.trials == 10


def test_wrong_values_that_never_repeat_are_one_failure():
    save(LONG)
    assert len(shrunk(agent("wild"))[1]) == 3


def test_the_request_for_an_omitted_write_stays():
    save(["And B204?", *CHAT, ASK, *CHAT])
    _, turns = shrunk(agent("tired"))
    assert len(turns) == 4 and turns[-1] == ASK


def test_a_condition_that_the_agent_forgets_stays():
    save(["And B204?", "Make it half", *CHAT, *CHAT, ASK], [refund(amount=21.25)])
    _, turns = shrunk(agent("forgetful"))
    assert len(turns) == 5 and "Make it half" in turns


def test_a_withdrawal_that_the_agent_ignores_stays():
    save(["And B204?", *CHAT, "Oh, never mind", *CHAT, "go ahead"], [])
    assert shrunk(agent("deaf"))[1] == ["And B204?", "Oh, never mind", "go ahead"]


def test_an_agent_that_never_writes_needs_a_right_one_beside_it():
    save(["And B204?", *CHAT, ASK, *CHAT])
    before = SUITE.read_text()
    result = shrink_case(SUITE, "long", agent=agent("lazy"))
    assert not result and "--right-agent" in result.notes[0] and SUITE.read_text() == before
    MESSAGES.clear()
    result, turns = shrunk(agent("lazy"), right_agent=agent())
    assert turns == ["And B204?", ASK] and result.has_passed and len(result.case.stubs) == 2


def test_a_fault_leaves_with_its_turn_or_once_a_right_agent_does_without_it():
    faults = [
        {"tool": "get_order", "kind": "timeout", "args": {"order_id": "C310"}},
        {"tool": "issue_refund", "kind": "delay", "seconds": 0.001},
    ]
    for right, left in ((None, ["delay"]), (agent(), [])):
        MESSAGES.clear()
        save(LONG, faults=faults)
        result, turns = shrunk(agent("coupon"), right_agent=right, budget=2000)
        assert len(turns) == 3 and [fault.kind for fault in result.case.faults] == left


def test_a_case_on_data_runs_its_tools_on_copies():
    @casewright.tool(kind="write", inside=True)
    def add_credit(amount):
        Path(casewright.data("till")).write_text(json.dumps({"credit": amount}))

    def run(message, history):
        if "credit" in message:
            add_credit(9 if "coupon" in str(history) else 5)
        return "Yes."

    Path("till.json").write_text('{"credit": 0}')
    state = {"state": {"query": "credit", "equals": 5}}
    save(
        ["Hi", "A coupon", "Hm", "5 in credit"], stubs=[], data={"till": "till.json"}, expect=state
    )
    result = shrink_case(SUITE, "long", agent=run)
    assert [turn.input for turn in result.case.turns] == ["A coupon", "5 in credit"]
    assert result.case.data and Path("till.json").read_text() == '{"credit": 0}'


def test_a_right_write_leaves_with_its_turn():
    save(["And C310?", ASK, "I used a coupon", "And B204?", ASK], [refund("C310", 9), refund()])
    result, turns = shrunk(agent("coupon"))
    assert len(turns) == 3 and result.case.expect == {"effects": [refund()]}


def test_history_goes_by_whole_exchanges_and_a_new_session_is_kept():
    history = [{"role": "system", "content": "Be kind."}]
    for text in LONG[:-2]:
        history += [{"role": "user", "content": text}, {"role": "assistant", "content": "Yes."}]
    save([ASK], history=history)
    kept = [message.content for message in shrunk(agent("coupon"))[0].case.history]
    assert kept == ["Be kind.", "I used a coupon", "Yes.", "And B204?", "Yes."]
    MESSAGES.clear()
    save(["Hello", {"input": "Hi", "new_session": True}, "coupon for B204", ASK])
    assert shrunk(agent("coupon"))[0].case.turns[0].new_session


def test_a_check_on_a_turn_follows_that_turn():
    checked = {"input": ASK, "expect": {"effects": [refund()]}}
    save([*LONG[:-2], checked, *CHAT], expect={})
    assert shrunk(agent("coupon"))[1] == ["I used a coupon", "And B204?", ASK]


@pytest.mark.parametrize("budget", [154, 200])
def test_the_budget_is_never_passed(budget):
    save(LONG)
    result = shrink_case(SUITE, "long", agent=agent("coupon"), budget=budget)
    assert len(MESSAGES) <= budget and "--budget" in result.notes[0]
    assert not result or result.rate == (10, 10)


def test_a_failure_that_does_not_come_back_is_not_saved():
    save(["coupon for B204", "Hello", ASK])
    wrong, right = agent("coupon"), agent()

    def fading(message, history):
        return (wrong if len(MESSAGES) < 24 else right)(message, history)

    result = shrink_case(SUITE, "long", agent=fading)
    assert not result and "set aside" in result.notes[0] and len(load_suite(SUITE).cases) == 1


@pytest.mark.parametrize("settings", [{}, {"tools": {"mode": "record"}}])
def test_real_tools_run_only_when_asked(settings):
    save(LONG, stubs=[], settings=settings)
    with pytest.raises(CasewrightError, match="live=True"):
        shrink_case(SUITE, "long", agent=agent("coupon"))
    assert not REAL_CALLS
    assert shrink_case(SUITE, "long", agent=agent("coupon"), live=True) and REAL_CALLS
    assert not Path("snapshots").exists()
    REAL_CALLS.clear()


def test_a_stub_that_holds_back_a_live_tool_stays():
    save(LONG, settings={"tools": {"live": ["get_order"]}})
    assert len(shrunk(agent("coupon"), right_agent=agent())[0].case.stubs) == len(STUBS)


@pytest.mark.parametrize(
    ("fields", "options", "message"),
    [
        ({}, {"agent": agent()}, "failed in none of 10"),
        ({}, {"budget": 20}, "budget=154"),
        ({}, {"new_id": "long"}, "already has a case"),
        ({}, {"repetitions": 0}, "1 or more"),
        ({}, {"right_agent": agent("lazy")}, "does not pass long either"),
        ({"simulate": {"persona": "p", "goal": "g", "max_turns": 20}}, {}, "from-run"),
    ],
)
def test_what_cannot_be_shrunk_is_refused(fields, options, message):
    save(LONG, **fields)
    with pytest.raises(CasewrightError, match=message):
        shrink_case(SUITE, "long", **{"agent": agent("coupon")} | options)


def test_the_command(capsys):
    save(LONG, settings={"agent": "shrinking.chatty_shop:coupon", "isolation": "inline"})
    before = SUITE.read_text()
    assert dispatch(["suite", "shrink", "suite.json", "long", "--dry-run", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["case"]["turns"] == 3 and result["diff"] and SUITE.read_text() == before
    assert dispatch(["suite", "shrink", "suite.json", "long", "--new-id", "short"]) == 0
    assert "keeps 3 of 12 turns" in capsys.readouterr().out


@given(st.integers(1, 30), st.sets(st.integers(0, 29)))
def test_the_search_finds_exactly_what_is_needed_and_asks_nothing_twice(size, needed):
    whole, asked = frozenset(range(size)), []

    def holds(kept):
        asked.append(kept)
        return needed & whole <= kept

    assert [whole, *reductions(whole, range(size), holds)][-1] == needed & whole
    assert len(asked) == len(set(asked))
