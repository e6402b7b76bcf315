import json

import pytest

from casewright.checks import CheckRegistry
from casewright.core import Case, Trace
from casewright.errors import CasewrightError
from casewright.ingest.import_file import import_cases


@pytest.fixture
def read(write):
    return lambda *records, **options: import_cases(write("c.json", json.dumps(records)), **options)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.json", '[{"id": "a", "input": "[1]", "expected_output": "007"}]'),
        ("c.json", '\ufeff{"cases": [{"id": "a", "input": "[1]", "equals": "007"}]}'),
        ("c.jsonl", '\n{"id": "a", "input": "[1]", "expect": {"equals": "007"}}\n'),
        ("c.yaml", "- {id: a, input: '[1]', expected_output: 007, required_tools: []}"),
    ],
)
def test_each_format(write, name, text):
    (case,) = import_cases(write(name, text))
    assert (case.id, case.input, case.expect) == ("a", "[1]", {"equals": "007"})


def test_our_own_shape_is_unchanged(read):
    record = {
        "id": "a",
        "turns": [{"input": None, "expect": {"equals": False}}],
        "expect": {"tool_order": {"value": [], "mode": "exact"}},
        "review": {"status": "rejected"},
        "source": {"kind": "trace", "trace_id": "t"},
        "metadata": {"split": "mine"},
    }
    assert read(record) == [Case.from_data(record)]


def test_an_agenticlens_case(read):
    (case,) = read(
        {
            "id": "a",
            "name": "First",
            "input": "Hi",
            "expected_output": None,
            "expected_tool_arguments": {"find": {"id": 7}},
            "required_tool_arguments": {"find": ["id"]},
            "evaluators": [
                {"name": "regex_match", "config": {"pattern": "a|b", "full_match": True}},
                {"name": "regex_match", "config": {"pattern": "c", "case_insensitive": True}},
            ],
            "metadata": {
                "split": "test",
                "review_status": "needs_review",
                "source": {"kind": "feedback", "feedback_id": "f"},
                "owner": "me",
            },
        }
    )
    assert case.expect == {
        "tool_args": {"find": {"id": 7}},
        "matches": [{"value": r"\A(?:a|b)\Z"}, {"value": "(?i)c"}],
    }
    assert (case.split, case.review_status, case.source.kind) == (
        "test",
        "needs_review",
        "feedback",
    )
    assert case.metadata == {"owner": "me"}


@pytest.mark.parametrize(
    ("output", "passes"),
    [
        ({"ok": 1, "items": [0, {"id": None}]}, True),
        ({"items": [0, {"id": None}]}, False),
        ({"ok": 1, "items": [{"id": 1}]}, False),
        ({"ok": 1, "items": "ab"}, False),
    ],
)
def test_required_output_fields_join_the_schema(read, output, passes):
    schema = {"required": ["ok"]}
    (case,) = read(
        {"input": "a", "output_json_schema": schema, "required_output_fields": ["items.1.id"]}
    )
    trace = Trace.from_data({"turns": [{"input": "a", "output": output}]})
    verdicts = [b.check.function(trace, **b.options) for b in CheckRegistry().bind(case.expect)]
    assert all(verdict.passed for verdict in verdicts) == passes


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"expected_contians": ["x"]}, "did you mean 'expected_contains'"),
        ({"expect": {"contians": ["x"]}}, "did you mean 'contains'"),
        ({"expect": ["x"]}, "expected a map"),
        ({"snapshot": "ab" * 32}, "a snapshot cannot be imported"),
    ],
)
def test_no_expectation_is_dropped(read, extra, message):
    with pytest.raises(CasewrightError, match=message):
        read({"input": "a"} | extra)


def test_an_evaluator_with_no_equivalent_stays_in_its_case(read):
    with pytest.warns(UserWarning, match=r"c.json:1:\d+: .*groundedness was not carried over"):
        (case,) = read({"input": "a", "evaluators": [{"name": "groundedness"}]})
    assert case.expect["unmapped"]["original"] == {"name": "groundedness"}


def test_the_checks_of_a_whole_suite_go_with_its_cases(write):
    path = write(
        "c.yaml",
        """
        name: other
        expect: {max_steps: 3, no_error: true}
        cases:
          - {id: a, input: a, without: [no_error]}
          - {id: b, input: b, expect: {max_steps: 1}}
        """,
    )
    with pytest.warns(UserWarning, match="not the file's name"):
        first, second = import_cases(path)
    assert (first.expect, first.without) == ({"max_steps": 3}, [])
    assert second.expect == {"max_steps": 1, "no_error": True}


def test_problems_have_their_line(write):
    path = write("c.jsonl", '{"input": "a"}\n\n{"input": "b", "max_turns": -1}\n7\n')
    with pytest.raises(CasewrightError) as caught:
        import_cases(path)
    assert [(p.line, p.path) for p in caught.value.problems] == [(3, (1, "max_turns")), (4, (2,))]


def test_keys_can_be_mapped_and_ignored(read):
    mapping = {"q": "input", "a": "equals"}
    (case,) = read({"q": "Hi", "a": {"value": 1}, "n": 1}, map=mapping, ignore=["n"])
    assert (case.input, case.expect) == ("Hi", {"equals": {"value": {"value": 1}}})
