import json

import pytest
from ingest.making import call, trace, turn

from casewright import load_suite
from casewright.core import Message
from casewright.errors import CasewrightError
from casewright.ingest.from_traces import cases_from_runs
from casewright.ingest.trace_case import TraceOptions
from casewright.runtime.intercept.tool_kinds import kind_by_name


@pytest.mark.parametrize(
    "tool",
    [
        "get_refund_policy",
        "listOrders",
        "kb_search",
        "mcp__git__list_tags",
        "order_status",
        "think",
    ],
)
def test_a_name_that_plainly_reads_is_a_read(tool):
    assert kind_by_name(tool) == "read"


@pytest.mark.parametrize(
    "tool",
    [
        "cancel_order",
        "get_or_create_user",
        "check_in",
        "wipe_list",
        "save_search",
        "compute_instances_delete",
        "search_replace",
        "list_add",
        "view_and_sign",
        "frobnicate",
    ],
)
def test_any_other_is_a_write(tool):
    assert kind_by_name(tool) == "write"


def rules_for(tool, name, *values, **fields):
    runs = (trace(f"r{n}", call(tool, args={name: v}), **fields) for n, v in enumerate(values))
    return cases_from_runs(runs).tools


def test_a_query_that_changes_data_is_a_write_and_never_prose():
    rules = rules_for("query_db", "query", "select name from users", "delete from users where id=1")
    assert (rules.writes, rules.ignore) == (["query_db"], {})


@pytest.mark.parametrize(
    ("tool", "name", "values", "is_prose"),
    [
        ("refund", "reason", ["The lid is cracked"], True),
        ("refund", "reason", ["arrived broken", "damaged", "wrong size"], True),
        ("refund", "reason", ["no longer needed", "ordered by mistake"] * 2, False),
        ("refund", "reason", ["NOT_AS_DESCRIBED"], False),
        ("refund", "reason", ["damaged"], False),
        ("escalate", "why", ["The customer wants to talk to a person"], True),
        ("search_help", "query", ["returns"], True),
        ("search_orders", "query", ["B204"], False),
        ("search_rows", "query", ["SELECT name FROM users"], False),
        ("ship", "address", ["the red house at the end of the lane"], False),
        ("book", "date", ["next Monday at noon or later"], False),
        ("pay", "payee", ["Acme Plumbing and Heating Services Ltd"], False),
        ("book", "start", ["next Tuesday at ten in the morning"], False),
        ("run_shell", "input", ["sudo systemctl restart nginx now"], False),
        ("run_job", "text", ["rm -rf build"], False),
    ],
)
def test_prose_is_found_and_exact_values_are_not(tool, name, values, is_prose):
    assert rules_for(tool, name, *values).ignore == ({tool: [name]} if is_prose else {})


def test_an_option_that_the_system_prompt_lists_is_a_choice():
    prompt = Message(role="system", content="The reason is 'no longer needed' or 'a mistake'.")
    assert not rules_for("cancel", "reason", "no longer needed", history=[prompt]).ignore


def test_prose_inside_an_argument_leaves_its_neighbours_exact():
    ticket = {"priority": "high", "body": "The kettle leaks when it is full"}
    made = cases_from_runs([trace("r", call("open_ticket", args={"ticket": ticket}))])
    assert made.tools.ignore == {"open_ticket": ["ticket.body"]}
    assert made.cases[0].expect["effects"][0]["args"] == {"ticket": {"priority": "high"}}


def test_a_case_expects_the_writes_that_went_through_or_else_a_look_at_the_data():
    refused = call("refund", args={"amount": 99}, result="Error: too much")
    paid = trace("paid", "get_order", refused, call("refund", args={"amount": 9}))
    made = cases_from_runs([paid, trace("asked", "get_order", call("think", result=""))])
    assert [case.expect for case in made.cases] == [
        {"effects": [{"tool": "refund", "args": {"amount": 9}}], "grounded": True, "replied": True},
        {"effects": [], "looked_up": ["get_order"], "grounded": True, "replied": True},
    ]


def test_a_trace_that_only_names_its_tools_gives_its_path():
    [case] = cases_from_runs([trace("r", call("a", args=None), call("b", args=None))]).cases
    assert case.expect == {"tools": ["a", "b"], "tool_order": ["a", "b"], "replied": True}


def test_flags_and_marks_come_before_guesses():
    run = trace(
        "r", "hand_over", "get_token", call("ping", kind="read"), call("get_x", kind="write")
    )
    rules = cases_from_runs([run], TraceOptions(reads=["hand_over"], writes=["get_token"])).tools
    assert (rules.reads, rules.writes) == (["hand_over", "ping"], ["get_token", "get_x"])
    with pytest.raises(CasewrightError, match="both a read and a write"):
        TraceOptions(reads=["a"], writes=["a"])


def customer(id, orders):
    return call("get_customer", args={"customer_id": id}, result={"orders": orders})


def order(id, status="paid", owner="C1"):
    return call("get_order", args={"order_id": id}, result={"status": status, "customer_id": owner})


ANA = customer("C1", ["A1", "A2"])


@pytest.mark.parametrize(
    ("lender", "lent"),
    [
        ([ANA, order("A2")], ["A2"]),
        ([order("A2")], []),
        ([customer("C1", ["A2"]), order("A2")], []),
        ([ANA, order("A1", "lost"), order("A2")], []),
        ([ANA, call("cancel", args={"order_id": "A2"}), order("A2", "cancelled")], []),
        ([ANA, order("B1", owner="C2")], []),
        ([ANA, order("A2", owner="C2")], []),
    ],
    ids=["same", "no tie", "contradicts", "differs", "after a write", "unknown id", "not theirs"],
)
def test_a_read_is_lent_only_from_the_same_world_and_customer(lender, lent):
    made = cases_from_runs([trace("own", ANA, order("A1")), trace("other", *lender)])
    calls = made.cases[0].snapshot.load().calls
    assert [each.args["order_id"] for each in calls if each.lent] == lent


def test_a_note_to_itself_is_lent_to_all_without_its_words():
    note = call("think", args={"thought": "Ana wants her money back"}, result="")
    made = cases_from_runs([trace("own", ANA), trace("other", "get_x", note)])
    assert [(c.tool, c.args) for c in made.cases[0].snapshot.load().calls if c.lent] == [
        ("think", {})
    ]


def test_guesses_are_shown_and_written_and_the_suites_word_stands(write, cli):
    def convert(id, *flags):
        note = call("hand_over", args={"summary": "She wants to talk to a person"})
        run = trace(id, turns=[turn("Help", "get_order", note)])
        write(f"{id}.jsonl", json.dumps({"casewright_trace": 1, **run.to_data()}))
        return cli("suite", "from-traces", f"{id}.jsonl", *flags)

    said = convert("a", "--save", "s.yaml", "--read", "hand_over").stderr
    assert "reads: hand_over, get_order" in said and "hand_over(summary)" in said
    assert "reads" not in convert("b", "--into", "s.yaml").stderr
    suite = load_suite("s.yaml")
    assert suite.tools.to_data() == {
        "reads": ["hand_over", "get_order"],
        "ignore": {"hand_over": ["summary"]},
    }
    assert [case.expect["effects"] for case in suite.cases] == [[], []]
