"""Renaming a tool or an argument through a whole suite."""

import json
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from casewright import Case, CasewrightError, Suite, Verdict, check, load_suite, run_suite
from casewright.checks.registry import built_in_checks
from casewright.cli.main import dispatch
from casewright.core import RecordedCall, Snapshot, SnapshotRef
from casewright.curate import rename_tool

AGENT = """
import random
import casewright

@casewright.tool(kind="read")
def {find}({who}: str) -> dict:
    return {{"order": "B204", "price": 42.5, "email": {who}}}

@casewright.tool(kind="write")
def {refund}(order: str, {amount}: float, {why}: str) -> str:
    return "paid"

def run(message, factor=1):
    for _ in range(random.randint(1, 3)):
        found = {find}(message.split()[-1])
    {refund}(found["order"], found["price"] * factor, f"It broke {{random.random()}} days ago")
    return "Refunded."

def generous(message):
    return run(message, 10)
"""
OLD = {"find": "find", "who": "who", "refund": "refund", "amount": "amount", "why": "why"}
SUITE = """\
name: shop
agent: shop:run
tools:
  ignore: {refund: [why]}  # prose
expect: {only_tools: [find, refund]}
cases:
  - id: lid
    turns:
      - input: Refund the order of ana@shop.test
        expect: {tool_order: [find, refund], tool_arg_names: {refund: [amount]}}
    expect:
      effects: [{tool: refund, args: {order: B204, amount: 42.5}}]  # in full
      tool_count: {tool: refund, max: 1}
      tool_args: {value: {find: {who: ana@shop.test}}, critical: true}
    review: {status: accepted, by: me}
"""


def suite(line):
    return dispatch(["suite", *shlex.split(line)])


def test_a_masked_suite_follows_its_agents_renames_and_still_catches_a_wrong_refund(write, capsys):
    write("shop.py", AGENT.format(**OLD))
    write("s.yaml", SUITE)
    assert run_suite("s.yaml", tools="record")
    before = load_suite("s.yaml").case("lid")
    new = {"find": "lookup", "who": "customer", "refund": "pay", "amount": "total", "why": "note"}
    write("shop.py", AGENT.format(**new))
    assert not run_suite("s.yaml")

    assert suite("rename-tool s.yaml find lookup --argument who=customer") == 0
    assert "in 1 case and 1 snapshot" in capsys.readouterr().out
    line = "rename-tool s.yaml refund pay --argument amount=total --argument why=note --json"
    assert suite(line) == 0
    assert json.loads(capsys.readouterr().out)["changed"] == ["lid"]

    assert run_suite("s.yaml", repetitions=3)
    assert run_suite("s.yaml", agent="shop:generous").exit_code == 1
    after, text = load_suite("s.yaml").case("lid"), Path("s.yaml").read_text()
    assert (after.review, after.lookalikes) == (
        before.review,
        before.lookalikes,
    ) and after.lookalikes
    assert "# prose" in text and "# in full" in text and "ana@" not in text


def test_a_miss_names_the_command_if_the_old_tool_is_gone(write):
    write("shop.py", AGENT.format(**OLD))
    write("s.yaml", SUITE)
    assert run_suite("s.yaml", tools="record")
    write("shop.py", AGENT.format(**OLD | {"find": "lookup"}))
    assert "rename-tool SUITE find lookup" in run_suite("s.yaml").trials[0].reason
    write("shop.py", AGENT.format(**OLD) + AGENT.format(**OLD | {"find": "lookup"}))
    assert "rename-tool" not in run_suite("s.yaml").trials[0].reason


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("refnd pay", "did you mean 'refund'"),
        ("refund find", "already has a tool 'find'"),
        ("refund", "nothing to rename"),
        ("refund refund", "would keep its name"),
        ("refund ''", "cannot be a name"),
        ("refund --argument who=x", "gives refund the argument 'who'"),
        ("refund --argument amount=order", "already has an argument 'order'"),
        ("refund --argument amount=order --merge", "has both 'order'"),
        ("refund --argument amount=a.b", "only the last part"),
        ("refund --argument amount", "OLD=NEW"),
    ],
)
def test_a_name_that_nothing_uses_or_that_clashes_is_refused(line, said, write, capsys):
    write("s.yaml", SUITE)
    assert suite(f"rename-tool s.yaml {line}") == 2
    assert said in capsys.readouterr().err
    assert Path("s.yaml").read_text() == SUITE


def test_a_dry_run_writes_nothing_and_a_judges_statement_is_pointed_out(write, capsys):
    text = write(
        "s.yaml", SUITE.replace("tool_count:", "assertions: [It calls refund]\n      tool_count:")
    ).read_text()
    assert suite("rename-tool s.yaml refund pay --dry-run") == 0
    out, err = capsys.readouterr()
    assert "+      tool_count: {tool: pay, max: 1}" in out
    assert "`assertions` still says 'refund' in lid" in err
    assert Path("s.yaml").read_text() == text


def test_stubs_nested_arguments_and_fingerprints_follow():
    stub = {"tool": "open", "args": {"ticket": {"to": "[EMAIL:13l:9f3a1]"}}, "result": None}
    earlier = {"role": "tool", "tool": "open", "args": {"ticket": 1}, "content": "ok"}
    old = Suite(
        name="s",
        tools={"ignore": {"open": ["ticket.body"]}},
        stubs=[{"tool": "read", "after": ["open"], "result": {"ticket": 1}}],
        cases=[Case(id="a", input="x", stubs=[stub], history=[earlier])],
    )
    new = rename_tool(old, "open", "file", arguments={"ticket": "case", "ticket.to": "ticket.for"})
    assert (new.cases[0].history[0].tool, new.cases[0].history[0].args) == ("file", {"case": 1})
    assert new.tools.ignore == {"file": ["case.body"]}
    assert (new.stubs[0].after, new.stubs[0].result) == (["file"], {"ticket": 1})
    assert new.cases[0].stubs[0].args == {"case": {"for": "[EMAIL:13l:9f3a1]"}}


def test_a_tool_that_was_forbidden_without_its_namespace_stays_forbidden():
    old = Suite(name="s", tools={"writes": ["ops.reset"]}, expect={"forbidden_tools": "reset"})
    new = rename_tool(old, "ops.reset", "ops.wipe")
    assert new.expect == {"forbidden_tools": ["reset", "ops.wipe"]}


def test_a_merge_joins_two_names_but_never_two_kinds():
    old = Suite(name="s", tools={"reads": ["a", "b"], "writes": ["c"]})
    assert rename_tool(old, "a", "b", merge=True).tools.reads == ["b"]
    with pytest.raises(CasewrightError, match="the other a write"):
        rename_tool(old, "c", "b", merge=True)


def test_a_users_check_can_say_where_it_names_tools():
    @check(tool_names={"tool": "tools"})
    def renames_with_the_tool(trace, *, tool: str, label: str = ""):
        return Verdict(True)

    old = Suite(name="s", expect={"renames_with_the_tool": {"tool": "a", "label": "a"}})
    assert rename_tool(old, "a", "b").expect["renames_with_the_tool"] == {"tool": "b", "label": "a"}


def test_every_built_in_check_that_is_about_named_tools_says_where():
    silent = [c.name for c in built_in_checks() if c.kind == "tool" and not c.tool_names]
    assert silent == ["no_repeated_calls"]


NAMES = st.sampled_from("abc")


@given(st.lists(st.tuples(NAMES, st.dictionaries(NAMES, NAMES))))
def test_renaming_there_and_back_restores_the_hash(calls):
    calls = [("a", {"b": "a"}), *calls]
    snapshot = Snapshot(calls=[RecordedCall(tool=t, args=args, result=args) for t, args in calls])
    expect = {
        "effects": [{"tool": tool, "args": args} for tool, args in calls],
        "tool_order": [[tool for tool, _ in calls], "a"],
        "looked_up": "a",
    }
    case = Case(id="x", input="a", expect=expect, snapshot=SnapshotRef.of(snapshot))
    old = Suite(name="s", cases=[case])
    new = rename_tool(old, "a", "z", arguments={"b": "y"})
    assert new.content_hash() != old.content_hash()
    assert rename_tool(new, "z", "a", arguments={"y": "b"}).content_hash() == old.content_hash()
