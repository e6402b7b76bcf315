"""Human approval in an agent with no framework, and what a case's answers must survive."""

import asyncio
import json
import random
import threading
from functools import partial
from operator import lt
from pathlib import Path

import pytest

import casewright
from casewright import Case, CasewrightError, Chat, Suite, run_suite
from casewright.cases.tool_renames import rename_tool
from casewright.core import Trace
from casewright.formats.traces.envelopes import own
from casewright.ingest.approval_answers import answers_in
from casewright.ingest.trace_case import case_from_run
from casewright.middleware import WSGIMiddleware
from casewright.privacy import PIIMasker
from casewright.reports.terminal import trial_lines
from casewright.runtime.intercept import declarations
from casewright.runtime.intercept.policy import ToolPolicy

YES, NO = ({"tool": "repay", "answer": answer} for answer in ("yes", "no"))
paid = []


@casewright.tool(kind="write")
def repay(order, amount=10):
    if order == "flaky" and "flaky" not in paid:
        paid.append(order)
        raise TimeoutError
    paid.append(order)
    return "done"


@casewright.tool(kind="write")
def cancel_plan(plan):
    is_sure = casewright.ask_approval("cancel_plan", otherwise=bool)
    return "done" if is_sure else plan


def agent(steps):
    """Take steps such as `["ask", "A"]`, `["pay", "A", 20]` and `["both", "A"]`."""
    for step, order, *rest in steps:
        args = {"order": order} | ({"amount": rest[0]} if rest else {})
        is_yes = step == "pay" or casewright.ask_approval(
            "repay", args, otherwise=partial(lt, order, "M")
        )
        if is_yes and step != "ask":
            try:
                repay(**args)
            except TimeoutError:
                repay(**args)
    return "ok"


def trial_of(steps, *answers, agent=agent, **keys):
    paid.clear()
    case = Case(id="one", input=steps, approvals=list(answers), **keys)
    [trial] = run_suite(Suite(name="shop", cases=[case]), agent=agent, mask=False).trials
    return trial


def said(trial):
    return " ".join([trial.reason or "", *(check.reason for check in trial.checks)])


SMALL = {"tool": "repay", "args": {"amount": 1}, "answer": "not_needed"}


@pytest.mark.parametrize(("steps", "answers", "status", "why"), [
    ([["both", "A"]], [YES], "passed", ""),
    ([], [YES], "passed", ""),
    ([["both", "A"]], [NO], "passed", ""),
    ([["both", "flaky"]], [YES], "passed", ""),
    ([["ask", "A", 10], ["pay", "A"]], [YES], "passed", ""),
    ([["both", "A"], ["both", "A"]], [NO, YES], "passed", ""),
    ([["pay", "A", 1], ["both", "B"]], [YES, SMALL], "passed", ""),
    ([["pay", "A"]], [YES, SMALL], "failed", "without asking"),
    ([["pay", "A"], ["ask", "A"]], [YES], "failed", "before it was approved"),
    ([["ask", "A"], ["pay", "A"]], [NO], "failed", "after a no"),
    ([["ask", "A"], ["ask", "A"], ["pay", "A"]], [YES, NO], "failed", "after a no"),
    ([["ask", "A"], ["pay", "B"]], [YES], "failed", 'the request was for repay({"order": "A"})'),
    ([["ask", "A"], ["pay", "A", 500]], [YES], "failed", "was not approved"),
    ([["both", "A"], ["pay", "A"]], [YES], "failed", "already used"),
    ([["both", "A"]], [], "error", "add this to its `approvals`"),
    ([], [YES | {"tool": "repya"}], "error", "`approvals` names 'repya'"),
])  # fmt: skip
def test_what_counts_as_waiting(steps, answers, status, why, monkeypatch):
    monkeypatch.setattr(declarations, "_has_unknown_tools", False)
    trial = trial_of(steps, *answers)
    assert (trial.status, why in said(trial)) == (status, True), said(trial)


def test_a_trial_passes_exactly_when_each_write_has_a_yes_of_its_own():
    chance, cases, right = random.Random(3), [], []
    for number in range(80):
        steps = [[chance.choice(["ask", "ask", "pay"]), chance.choice("AAB")] for _ in range(4)]
        granted, is_right = 0, True
        for step, order in steps:
            granted += (order == "A") * (1 if step == "ask" else -1)
            is_right &= granted >= 0 and [step, order] != ["pay", "B"]
        right.append(is_right)
        answers = [NO | {"args": {"order": "B"}}, YES]
        cases.append(Case(id=f"c{number:02}", input=steps, approvals=answers))
    trials = run_suite(Suite(name="shop", cases=cases), agent=agent).trials
    assert [t.status == "passed" for t in sorted(trials, key=lambda t: t.case)] == right
    assert 10 < sum(right) < 70


@pytest.mark.parametrize(("result", "status"), [
    ("not approved", "passed"), ("I did not cancel it", "passed"), (False, "passed"),
    ({"approved": False}, "passed"), ("No changes were made", "passed"),
    ("done", "failed"), ({"cancelled": True}, "failed"), ({"status": "ok"}, "failed"),
    ("cancelled", "error"), ("As you wish", "error"), (None, "error"),
    ("Done, and I skipped the mail", "error"),
])  # fmt: skip
def test_after_a_no_a_tool_fails_only_if_it_says_that_it_went_ahead(result, status):
    answer = {"tool": "cancel_plan", "answer": False}
    trial = trial_of("?", answer, agent=lambda _: [cancel_plan(result)], expect={"effects": []})
    assert trial.status == status, said(trial)


def test_a_person_is_asked_only_outside_a_trial():
    async def person():
        return "their own answer"

    async def asking(order):
        return await casewright.ask_approval("repay", {"order": order}, otherwise=person)

    assert asyncio.run(asking("A")) == "their own answer"
    assert trial_of("A", NO, agent=asking).output is False


@pytest.mark.parametrize("answer", [
    {"tool": "repay"}, YES | {"answer": "maybe"}, YES | {"answer": "not_needed"},
    YES | {"resume_with": "ok"},
])  # fmt: skip
def test_an_answer_that_makes_no_sense_is_refused(answer):
    with pytest.raises(CasewrightError):
        Case(id="one", input="A", approvals=[answer])


def traced(steps):
    with casewright.trace("shop", input=steps, to="traces") as request:
        request.output = agent(steps)
    [file] = Path("traces").glob("*.jsonl")
    return next(own.read(json.loads(file.read_text().splitlines()[-1])))


def test_a_case_from_a_trace_keeps_the_persons_answers():
    case = case_from_run(traced([["both", "A"], ["both", "Z"], ["pay", "B", 1]]))
    answers = [(answer.args["order"], answer.answer) for answer in case.approvals]
    assert answers == [("A", "yes"), ("Z", "no"), ("B", "not_needed")]
    suite = Suite(name="shop", cases=[case])
    assert run_suite(suite, agent=agent).trials[0].status == "passed"

    def careless(steps):
        return agent([["pay", "A"], ["pay", "B", 1]])

    assert run_suite(suite, agent=careless).trials[0].status == "failed"
    with pytest.raises(CasewrightError, match="without its yes"):
        case_from_run(traced([["ask", "Z"], ["pay", "Z"]]))


@pytest.mark.parametrize(("reply", "count"), [
    (True, 1), ({"decisions": [{"type": "approve"}]}, 1), ("no", 0), ("Paris", 0),
])  # fmt: skip
def test_a_graph_that_was_resumed_with_a_yes_shows_an_approval(reply, count):
    calls = [{"name": name, "args": {"order": "A"}, "start_ms": 1} for name in ("repay", "mail")]
    paused = Trace(turns=[{"input": "Refund A", "answered": False}], paused=True)
    resumed = Trace(turns=[{"input": {"resume": reply}, "tool_calls": calls}])
    answers = answers_in(resumed, ToolPolicy(), [paused, resumed])
    assert [a.to_data() for a in answers] == [YES | {"args": {"order": "A"}}] * count


def test_a_saved_chat_keeps_its_answers():
    from casewright.ingest.add_cases import Destination

    with Chat(agent=agent) as chat:
        paid.clear()
        assert ("asked for approval" in chat.send([["both", "A"]]).error, paid) == (True, [])
    with Chat(agent=agent, approve=["repay"]) as chat:
        chat.send([["both", "A"]])
        chat.save(Destination(save=Path("chat.yaml")))
    [case] = casewright.load_suite("chat.yaml").cases
    assert [a.to_data() for a in case.approvals] == [YES | {"args": {"order": "A"}}]
    assert run_suite("chat.yaml", agent=agent).trials[0].status == "passed"


def test_answers_are_hashed_masked_renamed_and_shown():
    def case_with(answer):
        address = "ana.ruiz@gmail.com"
        return Case(
            id="a", input=[["both", address]], approvals=[answer | {"args": {"order": address}}]
        )

    assert case_with(YES).input_hash() != case_with(NO).input_hash()
    masked = PIIMasker().mask_case(case_with(YES))[0]
    assert "ana.ruiz" not in json.dumps(masked.to_data())
    suite = Suite(name="shop", cases=[masked])
    [trial] = run_suite(suite, agent=agent).trials
    assert trial.status == "passed"
    lines = [line.split()[0] for line in trial_lines(trial) if line.startswith("  ")]
    assert "user asks tool agent" in " ".join(lines)
    assert rename_tool(suite, "repay", "refund").cases[0].approvals[0].tool == "refund"


def test_answers_reach_a_server_through_the_middleware_only(monkeypatch):
    from wsgiref.simple_server import make_server

    def app(environ, start_response):
        body = json.loads(environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])))
        start_response("200 OK", [("content-type", "application/json")])
        return [json.dumps({"output": agent(body["input"])}).encode()]

    monkeypatch.setenv("CASEWRIGHT_MIDDLEWARE_TOKEN", "made-up-0123456789abcdef")
    with make_server("127.0.0.1", 0, WSGIMiddleware(app)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        endpoint = {"url": f"http://127.0.0.1:{server.server_port}/"}

        def play(*turns):
            paid.clear()
            case = Case(id="one", turns=[{"input": t} for t in turns], approvals=[NO, YES])
            suite = Suite(name="shop", agent=endpoint, cases=[case], isolation="inline")
            return run_suite(suite).trials[0]

        try:
            assert (play([["both", "A"]], [["both", "B"]]).status, paid) == ("passed", ["B"])
            assert play([["ask", "A"]], [["pay", "A"]]).status == "failed"
            monkeypatch.delenv("CASEWRIGHT_MIDDLEWARE_TOKEN")
            assert ("needs the middleware" in play([["both", "A"]]).reason, paid) == (True, [])
        finally:
            server.shutdown()
