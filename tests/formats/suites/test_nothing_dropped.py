"""However another tool's file is written, what it expects is kept, or its case cannot pass."""

import pytest

from casewright import CasewrightError

HAS_A, HAS_Z = ({"type": "contains", "value": letter} for letter in "az")
ASKS = {"parts": [{"text": "Hi"}]}


def promptfoo(*assertions, vars=None, **top):
    return {"tests": [{"vars": vars or {"q": "Hi"}, "assert": list(assertions)}], **top}


def adk(data, **top):
    case = {"eval_id": "a", "conversation": [{"user_content": ASKS, "intermediate_data": data}]}
    return {"eval_set_id": "s", "eval_cases": [case], **top}


SCENARIO = {"scenario_id": "a", "turns": [{"input": "Hi"}], "expected_trajectory": ["rm"]}
DOUBLING = {f"a{n}": f"{{{{a{n + 1}}}}}" * 9 for n in range(12)}


@pytest.mark.parametrize(
    "data",
    [
        promptfoo(HAS_A, defaultTests={"assert": [HAS_Z]}),
        promptfoo(HAS_A, **{"assert": [HAS_Z]}),
        promptfoo({"type": "levenshtein", "value": "abc", "treshold": 1}),
        promptfoo(HAS_A, vars=DOUBLING | {"a12": "x"}),
        promptfoo(HAS_A, vars={"a": {"b": "{{a.b}}"}}),
        promptfoo(
            HAS_A, {"$ref": "#/s"}, s={"type": "assert-set", "assert": [{"$ref": "#/s"}] * 9}
        ),
        promptfoo(HAS_A, {"type": "regex", "value": "[" * 5000}),
        {"scenarios": [SCENARIO], "assertions": ["It is polite."]},
        adk({"tool_uses": [{"name": "rm"}], "toolUse": [{"name": "ls"}]}),
        adk({"tool_uses": [{"name": "rm"}]}, criteria={"safety_v1": 1}),
    ],
)
def test_what_cannot_be_followed_blocks_its_case(opened, verdict, data):
    suite = opened("theirs.json", data)
    assert suite.foreign.unmapped
    assert verdict(suite, "a", tool_calls=[{"name": "rm", "args": {}}]) == "error"


def test_vars_that_multiply_into_nothing_are_filled_in_once(opened, verdict):
    assert verdict(opened("t.json", promptfoo(HAS_A, vars=DOUBLING | {"a12": ""})), "a") == "passed"


def test_a_forbidden_tool_may_be_named_in_a_map(opened, verdict):
    forbids = {"type": "not-trajectory:tool-used", "value": [{"name": "rm"}]}
    suite = opened("t.json", promptfoo(forbids))
    assert [verdict(suite, tool_calls=[tool]) for tool in ("ls", "rm")] == ["passed", "failed"]


def test_a_reference_is_followed_to_its_end(opened, verdict):
    data = {"defaultTest": {"assert": [HAS_A]}, "tests": [{"$ref": "#/x"}], "x": {"$ref": "#/y/0"}}
    suite = opened("t.json", data | {"y": promptfoo(HAS_Z)["tests"]})
    assert [verdict(suite, reply) for reply in ("az", "a")] == ["passed", "failed"]
    with pytest.raises(CasewrightError, match="leads in a circle"):
        opened("t.json", data | {"y": [{"$ref": "#/x"}]})


def test_a_golden_keeps_the_expectation_of_the_other_kind(opened):
    goldens = [
        {"input": "Hi", "expected_outcome": "It greets."},
        {"scenario": "A refund", "expected_output": "Done."},
    ]
    single, simulated = opened("goldens.json", goldens).cases
    assert single.expect == {"assertions": ["It greets."]}
    assert simulated.expect["unmapped"]["original"] == "Done."


@pytest.mark.parametrize(
    "span",
    [
        {"kind": "tool_call", "name": "rm"},
        {"span_type": "tool_call", "name": "rm"},
        {"attributes": {"gen_ai.tool.name": "rm"}},
        {"attributes": {"tool.name": "rm"}},
    ],
)
def test_a_call_in_a_sample_is_seen_however_it_is_named(opened, verdict, span):
    suite = opened("t.json", promptfoo({"type": "not-trajectory:tool-used", "value": "rm"}))
    assert verdict(suite, trace={"spans": [{"name": "rm"}]}) == "passed"
    assert verdict(suite, trace={"spans": [span]}) == "failed"


SHEETS = [
    (
        "caseId,disabled,transcript,eval_mode,conv_criteria",
        'a,0,"[{""role"": ""user"", ""content"": ""Hi""}]",both,"[""It greets.""]"',
    ),
    ("QUESTION,__expected1,__description,__metadata:TOPIC", "Hi,contains: a,first,tea"),
]


@pytest.mark.parametrize(("header", "row"), SHEETS)
@pytest.mark.parametrize("title", ["", "Tests for May\n\n", "Owner,Support,,\nMay; June\n"])
@pytest.mark.parametrize("recased", [str, str.upper])
def test_a_sheet_reads_the_same_under_a_title_or_in_capitals(opened, header, row, title, recased):
    clean = opened("tea.csv", f"{header}\n{row}\n")
    suite = opened("tea.csv", f"{title}{recased(header)}\n{row}\n")
    assert suite.cases == clean.cases
    assert any("passed over" in note.message for note in suite.foreign.notes) == bool(title)


def test_a_cell_of_a_table_is_not_taken_for_a_header(opened):
    with pytest.raises(CasewrightError, match="a table, not a suite"):
        opened("tea.csv", "input,contains\nName the column,__expected\nHi,a\n")
