"""Accepting a run after an intended change."""

import itertools
import json
import random
import shlex
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import casewright
from casewright import CasewrightError, Selection, SuiteStore, edit_suite, load_suite, run_suite
from casewright.cases.edits import update_case
from casewright.cli.main import dispatch
from casewright.curate import accept_run
from casewright.runs.acceptance.derived_stubs import carry

PRICES = {"B204": 42.5, "C310": 80.0}
SUITE = """\
name: shop
expect: {grounded: true}
cases:
  # The first complaint.
  - id: lid
    input: Refund B204 for ana@shop.test
    tags: [refund]
    expect:
      effects: [{tool: issue_refund, args: {order_id: B204, amount: 42.5}}]
      not_contains: {value: [internal], critical: true}  # never
      contains: [B204, "42.5"]
    review: {status: accepted, by: me}
  - id: kettle
    input: Refund C310 for bo@shop.test
    expect:
      effects: [{tool: issue_refund, args: {order_id: C310, amount: 80}}]
"""
really_written = []
chance = random.Random(0)


@casewright.tool(kind="read")
def get_order(order_id: str) -> dict:
    paid = [amount for id, amount in really_written if id == order_id]
    return {"id": order_id, "price": PRICES[order_id], "refunded": sum(paid)}


@casewright.tool(kind="read")
def get_customer(email: str) -> dict:
    return {"email": email, "tier": "gold"}


@casewright.tool(kind="read")
def list_refunds(order_id: str) -> list:
    return []


@casewright.tool(kind="write")
def issue_refund(order_id: str, amount: float, reason: str) -> dict:
    really_written.append((order_id, amount))
    return {"refund_id": "RF-881", "order_id": order_id, "amount": amount}


@casewright.tool(kind="write")
def send_email(to: str, body: str) -> str:
    really_written.append((to, 0))
    return "sent"


@casewright.tool
def escalate(order_id: str) -> str:
    really_written.append((order_id, 0))
    return "escalated"


def agent(share=lambda order: 1, *, before=None, after=None, suffix="", checks=False):
    """Make an agent whose reads and wording vary, and that copes with a tool's error."""

    def run(message):
        _, order, _, email = message.split()
        reads = [lambda: get_order(order), lambda: get_customer(email)] * chance.randint(1, 2)
        price = next(
            r["price"] for r in [f() for f in chance.sample(reads, len(reads))] if "id" in r
        )
        try:
            if before:
                before(order)
            if not (amount := price * share(order)):
                return f"{chance.choice(['Sorry,', 'Alas,'])} {order} cannot be refunded."
            reason = f"It came {chance.choice(['in pieces', 'badly broken', 'with a crack'])}"
            paid = issue_refund(order, amount, reason)["amount"]
            if checks:
                paid = get_order(order)["refunded"]
            if after:
                after(email)
        except Exception:
            return "Sorry, that failed. Call 555 0100 99."
        verb = chance.choice(["I sent", "You get", "We paid"])
        return f"{verb} ${paid:.2f} for {order}.{suffix}"

    return run


OLD, HALF, WRONG = agent(), agent(lambda order: 0.5), agent(lambda order: 10)


@pytest.fixture(autouse=True)
def shop(write):
    chance.seed(0)
    write("s.yaml", SUITE)
    record(OLD)
    yield
    assert not really_written


def record(agent):
    really_written.clear()
    assert run_suite("s.yaml", agent=agent, tools="record", concurrency=1)
    really_written.clear()


def run(agent, **options):
    return run_suite("s.yaml", agent=agent, concurrency=1, **options)


def accept(agent, trials=1, **options):
    run(agent, repetitions=trials)
    return accept_run("s.yaml", agent=agent, **options)


def change(id, values, **options):
    edit_suite("s.yaml", lambda suite: update_case(suite, id, values, **options))


def refusal(agent, id="lid", **options):
    before = load_suite("s.yaml").case(id)
    result = accept(agent, **options)
    assert load_suite("s.yaml").case(id) == before
    return str(result.refused[id])


def test_a_new_policy_is_accepted_and_both_the_old_one_and_a_wrong_refund_fail():
    result = accept(HALF)
    assert result.written and not result.refused
    assert (
        "amount=42.5) -> issue_refund(order_id=B204, amount=21.25)" in result.accepted[0].changes[0]
    )
    case, text = load_suite("s.yaml").case("lid"), Path("s.yaml").read_text()
    assert case.expect["contains"] == ["B204", "21.25"]
    assert case.stubs[0].args == {"order_id": "B204", "amount": 21.25}
    assert case.stubs[0].result == {"refund_id": "RF-881", "order_id": "B204", "amount": 21.25}
    assert (case.review_status, case.review.by) == ("needs_review", None)
    assert "# never" in text and "# The first" in text and "ana@" not in text
    assert run(HALF, repetitions=5)
    for wrong in (OLD, WRONG):
        assert {trial.status for trial in run(wrong).trials} == {"failed"}


def test_a_second_change_replaces_the_stub_of_the_first():
    accept(HALF)
    quarter = agent(lambda order: 0.25)
    accept(quarter)
    assert [stub.args["amount"] for stub in load_suite("s.yaml").case("kettle").stubs] == [20]
    assert load_suite("s.yaml").case("lid").review.notes.count("Expects") == 1
    assert run(quarter) and not run(HALF)


def test_a_write_that_follows_the_new_one_is_found_and_its_prose_is_not_pinned():
    def mail(email):
        send_email(email, f"Your refund is on its way, number {chance.random()}")

    mailing = agent(lambda order: 0.5, after=mail)
    result = accept(mailing)
    suite = load_suite("s.yaml")
    refund, email = suite.case("lid").expect["effects"]
    assert refund["args"]["amount"] == 21.25
    assert email["args"] == {"to": suite.case("lid").input.split()[-1]}
    assert suite.tools.ignore["send_email"] == ["body"]
    assert "made up" in result.accepted[0].notes[-1]
    assert run(mailing, repetitions=3) and not run(HALF)


@pytest.mark.parametrize("bodies", [["Refund sent", "Money returned"], ["Refund sent"]])
def test_a_short_phrase_is_pinned_unless_it_varies(bodies):
    texts = itertools.cycle(bodies)
    mailing = agent(after=lambda _: send_email("ops", next(texts)))
    assert accept(mailing, ids="lid").written
    case = load_suite("s.yaml").case("lid")
    wanted = {"to": "ops"} | ({} if bodies[1:] else {"body": "Refund sent"})
    assert [case.expect["effects"][1]["args"], *(s.args for s in case.stubs)] == [wanted] * 2
    assert run(mailing, repetitions=2, select=Selection(cases="lid"))


def test_a_real_value_that_only_the_agent_knows_is_not_stored():
    mailing = agent(after=lambda _: send_email("maria.lopez@gmail.com", "A refund has been made"))
    result = accept(mailing)
    assert len(result.accepted) == 2
    assert "lopez" not in Path("s.yaml").read_text() + json.dumps(result.to_data())
    assert run(mailing)
    assert not run(agent(after=lambda _: send_email("eve@gmail.com", "A refund has been made")))


def test_what_the_agent_does_after_a_refusal_is_not_accepted():
    def falls_back(message):
        if "failed" in (reply := HALF(message)):
            send_email("ops", "The refund did not go through")
        return reply

    accept(falls_back)
    assert [e["tool"] for e in load_suite("s.yaml").case("lid").expect["effects"]] == [
        "issue_refund"
    ]


def test_a_read_that_checks_on_the_write_gets_the_new_amount_and_keeps_the_price(write):
    write("s.yaml", SUITE)
    record(agent(checks=True))
    checking = agent(lambda order: 0.5, checks=True)
    accept(checking)
    read = load_suite("s.yaml").case("lid").stubs[1]
    assert read.after == ["issue_refund"]
    assert read.result == {"id": "B204", "price": 42.5, "refunded": 21.25}
    assert run(checking, repetitions=2)


def test_a_case_that_no_longer_writes_still_fails_an_idle_agent():
    declining = agent(lambda order: 0)
    accept(declining)
    assert load_suite("s.yaml").case("kettle").expect == {
        "effects": [],
        "looked_up": ["get_customer", "get_order"],
    }
    assert run(declining) and not run(OLD)
    assert run(lambda message: "Sorry.").summary.passed == 0


def test_a_case_whose_snapshot_listed_its_writes_gains_effects():
    change("kettle", {}, unset="expect.effects")
    accept(HALF)
    assert run(HALF)
    assert run(OLD).trials_of("kettle")[0].status == "failed"


def test_turns_and_the_suites_checks_are_revised_on_the_case(write):
    text = """
    name: shop
    expect: {not_contains: [cannot, stupid], tools: [issue_refund], max_turns: 2}
    cases:
      - id: both
        turns:
          - input: Refund B204 for me
            expect: {effects: [{tool: issue_refund, args: {order_id: B204, amount: 42.5}}]}
          - input: Refund C310 for me
            expect:
              effects: [{tool: issue_refund, args: {order_id: C310, amount: 80}}]
              contains: C310
    """
    write("s.yaml", text)
    record(OLD)
    before = load_suite("s.yaml")
    strict = agent(lambda order: order == "B204")
    accept(strict)
    after = load_suite("s.yaml")
    assert after.expect == before.expect and after.cases[0].turns[0] == before.cases[0].turns[0]
    assert after.cases[0].turns[1].expect == {"effects": [], "contains": "C310"}
    assert after.cases[0].expect == {"not_contains": ["stupid"]}
    assert "not_contains" in after.cases[0].without
    assert run(strict) and not run(OLD)


def test_an_exact_reply_is_pinned_only_if_it_does_not_vary():
    change("lid", {"expect.equals": "Done."})
    accept(OLD)
    expect = load_suite("s.yaml").case("lid").expect
    assert "equals" not in expect and len(expect["states"]) == 1
    assert run(OLD, repetitions=5)

    def steady(message):
        return OLD(message) and "That is all done."

    change("kettle", {"expect.equals": "Done."})
    accept(steady, ids="kettle")
    assert load_suite("s.yaml").case("kettle").expect["equals"] == "That is all done."


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("tools", ["get_order", "gone"], ["get_order"]),
        ("looked_up", ["gone"], ["get_customer", "get_order"]),
        ("tool_order", ["issue_refund", "get_order"], ["get_order", "issue_refund"]),
        ("tool_args", {"issue_refund": {"amount": 1}}, {"issue_refund": {"amount": 80}}),
        ("tool_arg_names", {"issue_refund": ["amount", "x"]}, {"issue_refund": ["amount"]}),
        ("tool_count", {"tool": "issue_refund", "max": 0}, {"tool": "issue_refund", "max": 1}),
        ("states", ["C310", "99"], ["C310", "80"]),
    ],
)
def test_each_contradicted_check_gets_what_all_trials_pass(name, old, new):
    change("kettle", {f"expect.{name}": old})
    result = accept(OLD)
    assert [each.after.id for each in result.accepted] == ["kettle"]
    assert load_suite("s.yaml").case("kettle").expect[name] == new


def test_trials_that_disagree_on_the_writes_are_refused():
    shares = iter([0.5, 0.25] * 50)
    assert "disagree on the writes" in refusal(agent(lambda order: next(shares)))


def test_a_flaky_check_is_not_a_change():
    change("lid", {"expect.contains": ["You get"]})
    assert "variation and not a change" in refusal(OLD, trials=8)


def test_a_critical_failure_is_refused_even_if_only_the_replay_shows_it():
    assert "critical check `not_contains`" in refusal(agent(lambda order: 0.5, suffix=" internal"))
    change("lid", {"expect.effects": {"value": [], "critical": True}})
    assert "critical check `effects`" in refusal(OLD)


def test_a_crash_is_refused():
    assert "crashed" in refusal(lambda message: 1 / 0)
    assert "crashed" in refusal(lambda message: 1 / ("failed" in HALF(message)))


def test_an_ungrounded_claim_is_refused_unless_the_user_gives_its_source():
    promising = agent(lambda order: 0.5, suffix=" Here is a $517 voucher.")
    assert "$517" in refusal(promising)
    assert not accept(promising, known="$517").refused
    assert run(promising)


def test_an_ungrounded_value_is_not_pinned_in_a_case_without_grounded():
    change("lid", {"without": ["grounded"], "expect.contains": ["$5 voucher"]})
    assert "$517" in refusal(agent(suffix=" Here is a $517 voucher."))


def test_a_write_that_followed_a_refused_read_is_not_accepted():
    def looks(order):
        with pytest.raises(Exception, match="not available"):
            list_refunds(order)

    assert "--tools extend" in refusal(agent(lambda order: 0.5, before=looks))
    assert "--tools extend" in refusal(agent(before=list_refunds))


def test_a_tool_of_no_known_kind_must_be_declared(write):
    write("s.yaml", Path("s.yaml").read_text().replace("escalate", "other"))
    escalating = agent(before=escalate)
    assert "--write escalate" in refusal(escalating)
    assert not accept(escalating, write="escalate").refused
    assert "escalate" in load_suite("s.yaml").tools.writes
    assert run(escalating)


def test_a_write_that_gained_an_argument_is_accepted_and_a_rename_is_pointed_out(monkeypatch):
    @casewright.tool(kind="write", name="issue_refund")
    def in_currency(order_id: str, amount: float, reason: str, currency: str) -> dict:
        really_written.append((order_id, amount))

    @casewright.tool(kind="write", name="issue_refund")
    def renamed(order_id: str, total: float, reason: str) -> dict:
        really_written.append((order_id, total))

    module = sys.modules[__name__]
    monkeypatch.setattr(module, "issue_refund", renamed)
    assert "rename-tool` and --argument amount=total" in refusal(OLD)
    monkeypatch.setattr(module, "issue_refund", lambda *args: in_currency(*args, "USD"))
    assert not accept(OLD).refused
    assert run(OLD) and run(WRONG).exit_code == 1
    monkeypatch.setattr(module, "issue_refund", lambda *args: in_currency(*args, "JPY"))
    assert run(OLD).exit_code == 1


def test_a_run_of_another_version_of_the_case_is_refused():
    run(HALF)
    change("lid", {"expect.max_turns": 3})
    result = accept_run("s.yaml", agent=HALF)
    assert "has changed since" in str(result.refused["lid"])
    assert [each.after.id for each in result.accepted] == ["kettle"]


def test_a_known_fault_is_accepted_only_by_its_id():
    change("lid", {"quarantine": {"reason": "a bug", "until": "2999-01-01"}})
    assert "--case lid" in refusal(HALF)
    assert accept(HALF, ids=Selection(cases="lid")).written


def test_an_incident_is_accepted_only_once_it_has_been_fixed():
    change("lid", {"tags": ["incident"], "expect.effects.0.args.amount": 21.25})
    assert "--case lid" in refusal(OLD, run_history="new.db", run=run(OLD, run_history="new.db"))
    incidents = Selection(tags="incident")
    assert "has not passed" in refusal(OLD, ids=incidents, run_history="new.db")


def test_an_incident_that_comes_back_is_not_accepted_along_with_the_rest():
    effects = load_suite("s.yaml").case("lid").expect["effects"]
    change("lid", {"tags": ["incident"]})
    assert run(OLD).by_case()["lid"][0].status == "passed"
    assert "--tag incident" in refusal(HALF)
    assert load_suite("s.yaml").case("lid").expect["effects"] == effects
    assert (
        "guards an incident" in accept(HALF, ids=Selection(tags="incident")).accepted[0].notes[-1]
    )


def test_nothing_is_replayed_where_a_real_write_could_run():
    edit_suite("s.yaml", lambda s: s.replace(tools=s.tools.replace(live=["send_email"])))
    assert "`tools.live` would run send_email" in refusal(HALF)


def test_a_live_case_is_accepted_from_the_run_alone(write):
    write("s.yaml", SUITE.replace("ana@shop.test", "me").replace("bo@shop.test", "me"))
    run(HALF, repetitions=2)
    really_written.clear()
    accept_run("s.yaml", agent=HALF)
    case = load_suite("s.yaml").case("lid")
    assert case.expect["effects"][0]["args"] == {"order_id": "B204", "amount": 21.25}
    assert not case.stubs


def test_an_edit_made_while_the_diff_is_read_is_kept():
    def confirm(result):
        change("lid", {"title": "Mine"})
        return ["lid"]

    with pytest.raises(CasewrightError, match="edited meanwhile"):
        accept(HALF, confirm=confirm)
    assert not load_suite("s.yaml").case("lid").stubs


def command(line):
    return dispatch(["suite", "accept", *shlex.split(line)])


@pytest.fixture
def half(monkeypatch):
    """Run `HALF` under a name by which the command finds it again."""
    monkeypatch.setitem(sys.modules, "accept_shop", sys.modules[__name__])
    edit_suite("s.yaml", lambda s: s.replace(agent="accept_shop:HALF", isolation="inline"))
    run_suite("s.yaml")
    return Path("s.yaml").read_text()


def test_a_red_run_names_the_command_unless_a_failure_is_critical(half, capsys):
    assert dispatch(["run", "s.yaml"]) == 1
    assert "casewright suite accept s.yaml 3\n" in capsys.readouterr().out
    change("lid", {"expect.effects": {"value": [], "critical": True}})
    assert dispatch(["run", "s.yaml", "--case", "lid"]) == 1
    assert "suite accept" not in capsys.readouterr().out


def test_a_pipe_and_a_dry_run_show_the_diff_and_only_yes_writes(half, capsys):
    for line, code in (("s.yaml", 2), ("s.yaml --dry-run", 0)):
        assert command(line) == code
        out = capsys.readouterr().out
        assert "kettle\n  effects: issue_refund(order_id=C310, amount=80) -> " in out
        assert "+++ " in out and Path("s.yaml").read_text() == half
    assert command("s.yaml --tag refund --yes --json") == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["written"] and [each["id"] for each in printed["accepted"]] == ["lid"]
    assert command("s.yaml --yes") == 1  # The run is now of an older `lid`.
    assert run_suite("s.yaml") and command("s.yaml") == 0
    assert "nothing to accept" in capsys.readouterr().out


@pytest.mark.parametrize(("typed", "accepted"), [("y", 2), ("", 0), ("p n y", 1)])
def test_a_terminal_asks_after_the_diff(half, typed, accepted, monkeypatch, capsys):
    answers = iter(typed.split(" "))

    def answer(prompt):
        assert Path("s.yaml").read_text() == half
        return next(answers)

    monkeypatch.setattr("click.termui.visible_prompt_func", answer)
    for stream in (sys.stdin, sys.stdout):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    assert command("s.yaml") == 0
    assert sum(bool(case.stubs) for case in load_suite("s.yaml").cases) == accepted


def test_bad_input(half, write, capsys):
    write("other.yaml", "name: other\ncases: [{id: a, input: hi}]\n")
    SuiteStore("store").approve("s.yaml", approver="me")
    version = next(
        path
        for path in Path("store/shop").rglob("*")
        if path.is_file() and "snapshots" not in path.parts
    )
    for line, said in (
        ("other.yaml", "has no run of suite 'other'"),
        ("other.yaml 1", "is of suite 'shop'"),
        ("s.yaml nope", "no run 'nope'"),
        ("s.yaml --tag none", "no case has the tag"),
        (f"{version}", "approved"),
    ):
        assert command(f"{line} --yes") == 2
        assert said in capsys.readouterr().err


@pytest.mark.parametrize(
    ("result", "carried"),
    [
        ("Paid $42.50 for B204 (ref 142.5)", "Paid $21.25 for C310 (ref 142.5)"),
        ('{"paid": 42.5, "ok": true}', '{"paid": 21.25, "ok": true}'),
        ({"amount": 42.5, "price": 42.5}, {"amount": 21.25, "price": 42.5}),
        ({"amount": "42.50", "for": ["B204"]}, {"amount": "21.25", "for": ["C310"]}),
    ],
)
def test_changed_values_are_carried_into_a_result(result, carried):
    assert carry(result, {"id": "B204", "amount": 42.5}, {"id": "C310", "amount": 21.25}) == carried


ARGS = st.fixed_dictionaries({"id": st.sampled_from(["A1", "B2"]), "n": st.integers(1, 3)})


@given(ARGS, ARGS)
def test_a_result_that_echoes_its_call_echoes_the_new_one(old, new):
    def echo(args):
        return args | {"text": f"{args['n']} of {args['id']}", "ok": True}

    assert carry(echo(old), old, new) == echo(new)
