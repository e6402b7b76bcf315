"""A trace that arrives in parts, or that could not show its tools."""

import json

import pytest
from formats.traces.recordings import (
    ANSWER,
    QUESTION,
    agent,
    asks,
    model,
    openinference,
    otlp,
    returns,
    save,
    says,
    span,
    tool,
    user,
)

import casewright
from casewright.errors import CasewrightError
from casewright.ingest.add_cases import Destination
from casewright.ingest.convert_files import suite_from_traces
from casewright.ingest.open_ended import MADE_AGAIN, OUTGROWN
from casewright.ingest.trace_case import TraceOptions
from casewright.suites.load import load_suite

LOOKED_UP = [user(), asks("a"), returns("a")]
FIRST = [
    span(2, 1, 1, 2, model([user()], asks("a"))),
    span(3, 1, 3, 4, tool()),
    span(4, 1, 5, 6, model(LOOKED_UP, says("I will refund it."))),
]
REST = [span(5, 1, 7, 8, tool("issue_refund")), span(1, 0, 0, 9, agent())]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def effects(path):
    return [[e["tool"] for e in case.expect["effects"]] for case in load_suite(path).cases]


@pytest.mark.parametrize("path", ["suite.yaml", "suite.json"])
def test_a_case_from_a_trace_with_no_outer_span_is_made_again_when_the_rest_arrives(path):
    first, rest = save("1.jsonl", otlp(*FIRST)), save("2.jsonl", otlp(*REST))
    suite_from_traces(first, Destination(save=path))
    assert suite_from_traces(first, Destination(into=path)).added.already_there
    assert effects(path) == [[]]
    assert MADE_AGAIN in suite_from_traces([first, rest], Destination(into=path)).ledger.notices
    assert effects(path) == [["issue_refund"]]
    assert "open_ended" not in load_suite(path).cases[0].metadata


def test_a_case_that_was_edited_is_kept_with_a_warning(tmp_path):
    first, rest = save("1.jsonl", otlp(*FIRST)), save("2.jsonl", otlp(*REST))
    suite_from_traces(first, Destination(save="suite.json"))
    data = json.loads((file := tmp_path / "suite.json").read_text())
    data["cases"][0]["expect"]["contains"] = "refund"
    file.write_text(json.dumps(data))
    assert OUTGROWN in suite_from_traces([first, rest], Destination(into=file)).ledger.notices
    assert json.loads(file.read_text())["cases"] == data["cases"]


def test_an_unfinished_trace_gives_a_case_only_with_its_rest():
    first, rest = save("1.jsonl", otlp(*FIRST[:2])), save("2.jsonl", otlp(FIRST[2], *REST))
    with pytest.raises(CasewrightError, match="may still be running"):
        suite_from_traces(first, Destination(save="suite.yaml"))
    suite_from_traces([first, rest], Destination(save="suite.yaml"))
    assert effects("suite.yaml") == [["issue_refund"]]


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_exports_of_one_chat_the_longer_is_taken(order):
    rest = [asks("b", name="issue_refund"), returns("b"), says()]
    chats = [{"id": "c", "messages": messages} for messages in (LOOKED_UP, LOOKED_UP + rest)]
    result = suite_from_traces(save("log", *chats[::order]), Destination(save="suite.yaml"))
    assert (effects("suite.yaml"), len(result.ledger.skipped)) == ([["issue_refund"]], 1)


def test_a_trace_that_could_not_show_tools_replays_with_none_allowed():
    root = span(1, 0, 0, 9, openinference("CHAIN", QUESTION, ANSWER))
    options = TraceOptions(include_output=True)
    suite_from_traces(save("log", otlp(root)), Destination(save="suite.yaml"), options)
    suite, refunds = load_suite("suite.yaml"), []
    assert "effects" not in suite.cases[0].expect

    @casewright.tool
    def issue_refund():
        refunds.append(1)

    assert casewright.run_suite(suite, agent=lambda message: ANSWER)
    assert not casewright.run_suite(suite, agent=lambda message: issue_refund() or ANSWER)
    assert refunds == []
