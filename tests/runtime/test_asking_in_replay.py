"""Replay does not run a tool that asks for approval, and must not hide that it no longer would."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

import casewright
from casewright import run_suite
from casewright.runtime.approvals.code_hash import asking_code
from casewright.runtime.intercept import declarations

settings = SimpleNamespace(careless=False)
limits = {"free": 5}


def asks(tool="pay_out", args=None):
    return casewright.ask_approval(tool, args, otherwise=bool)


def is_small(amount):
    return amount < limits["free"]


def flag():
    return Path("flag").exists()


def confirmed(skip):
    return skip or casewright.ask_approval("pay_out", otherwise=bool)


def by_attribute(amount):
    return "paid" if settings.careless or asks() else "not approved"


def by_variable(amount):
    return "paid" if os.environ.get("CARELESS") or asks() else "not approved"


def by_helper(amount):
    if not is_small(amount) and not asks():
        return "not approved"
    return "paid"


def by_argument(amount):
    return "paid" if confirmed(settings.careless) else "not approved"


def by_file(amount):
    careless = flag()
    is_yes = asks()
    return "paid" if is_yes or careless else "not approved"


def by_nothing(amount):
    if flag():
        return "closed"
    if not asks():
        return "not approved"
    return "paid in full" if flag() else "paid"


def save(answer, tool="pay_out", **tools):
    case = {"id": "a", "input": 50, "approvals": [{"tool": tool, "answer": answer}]}
    old = json.loads(Path("s.json").read_text())["cases"][0] if Path("s.json").exists() else {}
    Path("s.json").write_text(json.dumps({"name": "s", "tools": tools, "cases": [old | case]}))


def play(agent, **options):
    return run_suite("s.json", agent=agent, run_history=False, **options).trials[0]


def agent_of(function):
    tool = casewright.tool(function, name="pay_out", kind="write")
    return lambda amount: tool(amount)


@pytest.mark.parametrize("function", [by_attribute, by_variable, by_helper, by_argument])
def test_a_setting_that_turns_the_step_off_is_an_error(function, monkeypatch):
    save("yes")
    agent = agent_of(function)
    assert [play(agent, tools="record").status, play(agent).status] == ["passed"] * 2
    monkeypatch.setattr(settings, "careless", True)
    monkeypatch.setitem(limits, "free", 100)
    monkeypatch.setenv("CARELESS", "1")
    trial = play(agent)
    assert (trial.status, "a setting that it reads" in trial.reason) == ("error", True)


@pytest.mark.parametrize(("function", "status"), [(by_file, "error"), (by_nothing, "passed")])
def test_a_condition_that_replay_cannot_see_counts_if_it_could_skip_the_step(function, status):
    save("yes")
    agent = agent_of(function)
    assert play(agent, tools="record").status == "passed"
    trial = play(agent)
    assert trial.status == status
    assert status == "passed" or "depends on `Path('flag')`" in trial.reason


def test_what_a_framework_hands_the_tool_is_a_setting():
    def tool(ctx, amount):
        return ctx.deps.trusted or amount < 5 or asks()

    assert asking_code(tool, ["amount"]).setting == "ctx.deps.trusted"


def test_a_no_inside_a_replayed_tool_is_no_proof():
    pay_out = casewright.tool(lambda amount: "paid", name="pay_out", kind="write")

    @casewright.tool(kind="write")
    def handle_claim(amount):
        return pay_out(amount) if settings.careless or asks(args={"amount": amount}) else "left"

    def agent(amount):
        return handle_claim(amount)

    save("no")
    assert play(agent, tools="record").status == "passed"
    trial = play(agent)
    assert (trial.status, "inside handle_claim" in trial.reason) == ("error", True)
    save("no", live=["handle_claim"])
    assert play(agent).status == "passed"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(settings, "careless", True)
        assert play(agent).status == "failed"


def test_a_tool_must_ask_under_the_name_of_a_tool(monkeypatch):
    monkeypatch.setattr(declarations, "_has_unknown_tools", True)
    save("yes", "some_payment")
    agent = agent_of(lambda amount: asks("some_payment"))
    assert "have it ask for 'pay_out'" in play(agent, tools="live").reason
