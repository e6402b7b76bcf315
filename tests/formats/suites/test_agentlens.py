import json

import pytest

from casewright import CasewrightError, Suite, load_suite, run_suite

SUITE = """
    # suites/support.yaml
    name: support-agent
    agent: support_agent:run_agent
    repetitions: 3
    defaults:
      evaluators: [no_error, {max_steps: 8}]
    cases:
      - id: refund-simple
        input: "I want a refund for order 1234"
        expected: {tools: [lookup_order, issue_refund]}
        evaluators:
          - {tool_sequence: {mode: ordered}}
          - {max_steps: 4}
"""
AGENT = """
    import casewright

    def run_agent(question):
        for _ in range(%d):
            casewright.record_usage(input_tokens=1, output_tokens=1)
        casewright.record_call("lookup_order", {}, 1)
        casewright.record_call("issue_refund", {}, 1)
        return "done"
"""


@pytest.mark.parametrize(("steps", "code", "told"), [(4, 0, "3 passed"), (5, 1, "3 failed")])
def test_a_suite_runs_unchanged_and_a_case_overrides_a_default(write, cli, steps, code, told):
    write("suites/support_agent.py", AGENT % steps)
    assert told in cli("run", write("suites/support.yaml", SUITE), code=code).stdout


def test_a_misspelt_evaluator_has_a_position_and_a_suggestion(opened):
    with pytest.raises(CasewrightError) as raised:
        opened("support.yaml", SUITE.replace("{max_steps: 4}", "{max_step: 4}"))
    assert str(raised.value).endswith(
        "support.yaml:13:9: cases[0].evaluators[1]: unknown evaluator 'max_step'; "
        "did you mean 'max_steps'?"
    )


def test_the_same_shape_in_python():
    suite = Suite(
        name="echo",
        agent=lambda question: question,
        defaults={"evaluators": ["no_error", "exact_match"]},
        cases=[{"id": id, "input": "hi", "expected": id} for id in ("hi", "ho")],
    )
    assert [t.status for t in run_suite(suite, run_history=False).trials] == ["passed", "failed"]


def test_cases_in_their_own_file_are_located_there(write, opened):
    suite = "{name: s, agent: 'a:b', defaults: {tags: [t], evaluators: [contains]}, cases: c.jsonl}"
    write("c.jsonl", '{"id": "a", "input": 1, "expected": "x", "tags": ["u", "t"]}\n')
    assert opened("s.yaml", suite).cases[0].tags == ["t", "u"]
    write("c.jsonl", '{"id": "a", "input": 1}\n{"id": "b", "input": 1, "tag": []}\n')
    with pytest.raises(CasewrightError, match=r"c.jsonl:2:\d+: .*did you mean 'tags'"):
        load_suite("s.yaml")


def calls(*names):
    return {"tool_calls": list(names)}


def sequence(**params):
    return {"tool_sequence": {"tools": ["a", "b"], **params}}


@pytest.mark.parametrize(
    ("evaluator", "good", "bad"),
    [
        ({"no_error": None}, {}, {"tool_calls": [{"name": "a", "error": "caught"}]}),
        ({"exact_match": "Yes"}, " Yes ", "yes"),
        ({"exact_match": {"value": "a b", "normalise_whitespace": True}}, "a \n b", "ab"),
        ({"exact_match": {"value": "a", "strip": False, "case_sensitive": False}}, "A", "a "),
        ({"exact_match": {"value": 1, "path": "n.-1"}}, '{"n": [0, 1.0]}', '{"n": [true]}'),
        ({"contains": "Tins"}, "4 Tins", "4 tins"),
        ({"contains": {"text": ["a", "b"], "mode": "any"}}, "b", "c"),
        ({"name": "regex", "params": {"pattern": "a|b", "mode": "fullmatch"}}, "b", "ab"),
        ({"regex": {"pattern": "a.b", "mode": "match", "dotall": True}}, "a\nbc", "ca\nb"),
        ({"json_schema": {"schema": {"required": ["a"]}}}, '```json\n{"a": 1}\n```', "{}"),
        (sequence(), calls("a", "c", "b"), calls("b", "a")),
        (sequence(mode="strict"), calls("a", "b"), calls("a", "b", "b")),
        (sequence(mode="subset", allow_extra=False), calls("b", "a"), calls("a", "b", "c")),
        (sequence(forbidden=["c"]), calls("a", "b"), calls("a", "b", "c")),
        (sequence(tools=[], mode="strict"), calls(), calls("a")),
        ({"max_steps": 1}, {"usage": [{}]}, {"usage": [{}, {}]}),
        ({"cost_budget": 0.5}, {"usage": {"cost_usd": 0.5}}, {"usage": {"cost_usd": 0.6}}),
        ({"latency_budget": 10}, {"latency_ms": 10}, {"latency_ms": 11}),
    ],
)
def test_each_evaluator_keeps_its_meaning(opened, verdict, evaluator, good, bad):
    case = {"id": "a", "input": "q", "evaluators": [evaluator]}
    suite = opened("s.json", {"name": "s", "agent": "a:b", "cases": [case]})
    samples = [each if isinstance(each, dict) else {"output": each} for each in (good, bad)]
    assert [verdict(suite, **sample) for sample in samples] == ["passed", "failed"]


def test_judged_evaluators(opened):
    evaluators = [
        {"llm_rubric": {"criteria": "Kind", "min_score": 3, "include_expected": False}},
        {"llm_pass_fail": {"criteria": "Right", "model": "openai:gpt-4o"}},
    ]
    case = {"id": "a", "input": "q", "expected": "42", "evaluators": evaluators}
    suite = opened("s.json", {"name": "s", "agent": "a:b", "cases": [case]})
    assert suite.judge == "openai:gpt-4o"
    assert suite.cases[0].expect == {
        "dimensions": {"rubric": {"description": "Kind", "min": 3}},
        "assertions": ["Right\n\nA reference answer: 42"],
    }


def test_an_evaluator_from_a_module_that_cannot_be_imported_blocks_its_case(opened, verdict):
    case = {"id": "a", "input": "q", "evaluators": ["no_error", "on_brand"]}
    suite = opened("s.json", {"name": "s", "agent": "a:b", "imports": ["gone"], "cases": [case]})
    assert "on_brand was not carried over" in suite.foreign.unmapped[0].message
    assert verdict(suite) == "error"


def test_a_mixture_with_our_keys_is_refused(opened):
    with pytest.raises(CasewrightError, match="cannot be mixed"):
        opened("s.yaml", SUITE.replace("repetitions: 3", "expect: {no_error: true}"))


def test_an_edit_needs_save_and_an_import_converts(write, cli):
    path = write("s.yaml", SUITE)
    before = path.read_bytes()
    assert "--save" in cli("suite", "tag", "s.yaml", "--add", "x", code=2).stderr
    cli("suite", "tag", "s.yaml", "--add", "x", "--save", "tagged.yaml")
    cli("suite", "import", "s.yaml", "--save", "ours.yaml")
    assert path.read_bytes() == before
    theirs, ours = load_suite("s.yaml"), load_suite("ours.yaml")
    assert (ours.foreign, ours.settings()) == (None, theirs.settings())
    assert ours.case_hash(ours.cases[0]) == theirs.case_hash(theirs.cases[0])
    diff = json.loads(cli("suite", "diff", "s.yaml", "tagged.yaml", "--json").stdout)
    assert [change["fields"] for change in diff["changed"]] == [["tags"]]
