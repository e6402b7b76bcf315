"""promptfoo, pydantic-evals, Google ADK, DeepEval and Inspect."""

import json
from pathlib import Path

import pytest

from casewright import CasewrightError, load_suite
from casewright.curate import import_cases
from casewright.formats.suites.promptfoo_assertions import assertion_in

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assertion(type, value=None, **more):
    return {"type": type, "value": value, **more}


def calls(*names):
    return {"tool_calls": list(names)}


def statuses(verdict, suite, *samples):
    return [verdict(suite, **(s if isinstance(s, dict) else {"output": s})) for s in samples]


@pytest.mark.parametrize(
    ("given", "good", "bad"),
    [
        (assertion("equals", "{{q}}"), "Hi", "hi"),
        (assertion("not-equals", "a."), "ab", "a."),
        (assertion("contains", "Tea"), "Teas", "teas"),
        (assertion("icontains-any", ["x", "Tea"]), "teas", "no"),
        (assertion("not-contains-all", ["a", "b"]), "a", "b a"),
        (assertion("not-icontains-any", ["a", "b"]), "c", "B"),
        (assertion("starts-with", "a"), "ab", "ba"),
        (assertion("regex", r"\d$"), "a1", "a1\n"),
        (assertion("is-json", {"required": ["a"]}), '{"a": 1}', "{}"),
        (assertion("contains-json"), 'so {"a": 1}.', "none"),
        (assertion("levenshtein", "tea", threshold=1), "sea", "see"),
        (assertion("latency", threshold=5), {"latency_ms": 5}, {"latency_ms": 6}),
        (assertion("trajectory:tool-used", "a"), calls("b", "a"), calls("b")),
        (assertion("not-trajectory:tool-used", "a"), calls("b"), calls("a")),
        (assertion("trajectory:tool-sequence", ["a", "b"]), calls("a", "b"), calls("b", "a")),
        (assertion("assert-set", **{"assert": [assertion("contains", "a")]}), "a", "b"),
    ],
)
def test_promptfoo_assertions(opened, verdict, given, good, bad):
    suite = opened("p.json", {"tests": [{"vars": {"q": "Hi"}, "assert": [given]}]})
    assert statuses(verdict, suite, good, bad) == ["passed", "failed"]


@pytest.mark.parametrize(
    "test",
    [
        {"assert": [assertion("python", "open('ran', 'w')")]},
        {"assert": [assertion("equals", "file://secret.txt")]},
        {"assert": [assertion("equals", "a", transform="output.trim()")]},
        {"assert": [assertion("equals", "{{ q | upper }}")]},
        {"assert": [assertion("not-is-json")]},
        {"asserts": [assertion("equals", "b")]},
        {"vars": {"q": "file://secret.txt"}},
        {"options": {"transform": "file://code.py"}},
    ],
)
def test_promptfoo_code_and_files_are_listed_and_left_alone(write, opened, verdict, test):
    write("secret.txt", "hidden")
    write("code.py", "open('ran', 'w')")
    default = {"assert": [assertion("contains", "a")]}
    suite = opened("p.json", {"defaultTest": default, "tests": [{"vars": {"q": "Hi"}} | test]})
    assert [problem.line for problem in suite.foreign.unmapped] == [1]
    assert verdict(suite, "a") == "error"
    assert "hidden" not in json.dumps(suite.to_data()) and not Path("ran").exists()


def test_promptfoo_lists_expand_and_conversations_join(opened):
    suite = opened(
        "p.yaml",
        """
        defaultTest: {assert: [{type: contains, value: x}]}
        tests:
          - vars: {q: [a, b]}
          - {vars: {q: c}, metadata: {conversationId: chat}}
          - {vars: {q: d}, metadata: {conversationId: chat}}
        """,
    )
    assert [[t.input for t in case.script] for case in suite.cases] == [["a"], ["b"], ["c", "d"]]
    assert all("contains" in turn.expect for turn in suite.cases[2].turns)


def test_promptfoo_csv(write):
    path = write(
        "p.csv",
        """
        question,tier,__expected1,__expected2,__description,__metadata:tags[]
        Where?,gold,Note: closed,"not-contains-any: a,b",late,"x,y"
        """,
    )
    (case,) = import_cases(path, map={"question": "input"})
    assert (case.id, case.input, case.params) == ("late", "Where?", {"tier": "gold"})
    assert case.metadata == {"tags": ["x", "y"]}
    assert case.expect == {
        "equals": {"value": "Note: closed", "trim": False},
        "not_contains": {"value": ["a", "b"], "case_sensitive": True},
    }


@pytest.mark.parametrize(
    ("evaluator", "good", "bad"),
    [
        ("EqualsExpected", "Yes", "Yes "),
        ({"Contains": "Tea"}, "Teas", "teas"),
        ({"Contains": {"value": {"a": 1}}}, {"output": {"a": 1, "b": 2}}, {"output": {"a": 2}}),
        ({"IsInstance": "str"}, "1", {"output": 1}),
        ({"MaxDuration": 1.5}, {"latency_ms": 1500}, {"latency_ms": 1501}),
        ({"MaxToolCalls": 1}, calls("a"), calls("a", "a")),
        ({"ToolCorrectness": ["a", "b"]}, calls("b", "a"), calls("a", "b", "c")),
        (
            {"ArgumentCorrectness": {"tool_name": "a", "expected_arguments": {"x": 1}}},
            calls({"name": "a", "args": {"x": 1, "y": 2}}),
            calls({"name": "a", "args": {"x": 2}}, {"name": "a", "args": {"x": 1}}),
        ),
    ],
)
def test_pydantic_evals_evaluators(opened, verdict, evaluator, good, bad):
    case = {"name": "a", "inputs": "q", "expected_output": "Yes"}
    suite = opened("d.json", {"cases": [case], "evaluators": [evaluator]})
    assert statuses(verdict, suite, good, bad) == ["passed", "failed"]


def test_a_dataset_that_pydantic_evals_wrote():
    evals = pytest.importorskip("pydantic_evals")
    own = (evals.evaluators.Contains("x", case_sensitive=False), evals.evaluators.MaxDuration(2))
    case = evals.Case(name="a", inputs={"q": 1}, evaluators=own)
    shared = [evals.evaluators.LLMJudge("Is kind")]
    evals.Dataset[dict, str, None](name="d", cases=[case], evaluators=shared).to_file("d.yaml")
    suite = load_suite("d.yaml")
    assert suite.expect == {"assertions": ["Is kind"]}
    assert suite.cases[0].expect == {"contains": ["x"], "max_latency_ms": 2000}


def test_adk_tool_responses_replay_as_a_snapshot(write, cli):
    call = {"id": "c1", "name": "find_order"}
    turn = {
        "userContent": {"parts": [{"text": "Where is B204?"}]},
        "intermediateData": {
            "toolUses": [call | {"args": {"orderId": "B204"}}],
            "toolResponses": [call | {"response": {"status": "shipped"}}],
        },
    }
    case = {"evalId": "late", "conversation": [turn]}
    write("a.evalset.json", json.dumps({"eval_set_id": "support", "eval_cases": [case]}))
    write(
        "bot.py",
        """
        import casewright

        @casewright.tool
        def find_order(orderId):
            raise ConnectionError

        def run(question):
            return find_order("B204")["status"]
        """,
    )
    cli("suite", "import", "a.evalset.json", "--save", "ours/s.yaml")
    assert len(list(Path("ours/snapshots").iterdir())) == 1
    for suite in ("ours/s.yaml", "a.evalset.json"):
        report = json.loads(cli("run", suite, "--agent", "bot:run", "--json").stdout)
        assert report["trials"][0]["output"] == "shipped"


def test_adk_criteria_come_from_the_config_beside_it(write, opened):
    trajectory = {"threshold": 1, "match_type": "ANY_ORDER", "ignore_args": True}
    criteria = {"tool_trajectory_avg_score": trajectory, "safety_v1": 0.8}
    write("test_config.json", json.dumps({"criteria": criteria}))
    turn = {"query": "q", "reference": "r", "expected_tool_use": [{"tool_name": "a"}]}
    suite = opened("a.test.json", [turn])
    assert list(suite.cases[0].expect) == ["tools", "unmapped"]
    assert suite.foreign.unmapped[0].file.endswith("test_config.json")


def test_deepeval_goldens_of_both_kinds(opened):
    golden = {"name": "a", "input": "q", "expectedOutput": "r", "expected_tools": [{"name": "t"}]}
    case = opened("g.jsonl", golden | {"context": "x|y", "actual_output": None}).cases[0]
    assert (case.expect, case.metadata) == (
        {"answer": "r", "tools": ["t"]},
        {"context": ["x", "y"]},
    )
    turns = [{"role": "assistant", "content": "Hello"}, {"role": "user", "content": "It is late"}]
    golden = {"scenario": "Late", "expected_outcome": "Told", "user_description": "Curt"}
    case = opened("g.json", [golden | {"turns": json.dumps(turns)}]).cases[0]
    assert (case.input, len(case.history), case.expect) == (
        "It is late",
        1,
        {"assertions": ["Told"]},
    )
    assert (case.simulate.persona, case.simulate.goal) == ("Curt", "Late")


@pytest.mark.parametrize(
    ("reference", "expect"),
    [
        (None, {"answer": ["a", "4"]}),
        ("contains", {"contains": {"value": ["a", "4"], "mode": "any"}}),
        ("equals", {"matches": r"\A(?:\s*(?:a|4)\s*)\Z"}),
    ],
)
def test_inspect_targets_are_alternatives(write, reference, expect):
    messages = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "q"}]
    path = write("s.jsonl", json.dumps({"id": 2, "input": messages, "target": ["a", 4]}))
    (case,) = import_cases(path, reference=reference)
    assert (case.id, case.input, len(case.history), case.expect) == ("2", "q", 1, expect)


def test_an_imported_suite_still_lists_what_was_not_carried_over(write, cli):
    write("s.jsonl", json.dumps({"id": "a", "input": "q", "target": "r", "setup": "touch ran"}))
    told = cli("suite", "import", "s.jsonl", "--save", "s.yaml").stderr
    assert "s.jsonl:1:" in told and "setup was not carried over" in told
    (problem,) = json.loads(cli("check", "s.yaml", "--json").stdout)["unmapped"]
    assert (problem["file"], problem["path"]) == ("s.yaml", "cases[0].expect.unmapped")
    assert not Path("ran").exists()


def test_a_file_of_another_kind_says_what_it_is_for(opened):
    with pytest.raises(CasewrightError, match=r"holds samples.*casewright evaluate"):
        opened("x.jsonl", {"case_id": "a", "output": "b"})


@pytest.mark.parametrize(
    ("cell", "terms"),
    [
        ('"1,500","2,500"', ["1,500", "2,500"]),
        (r'fee, "a \"b\", c" ,5" disk,', ["fee", 'a "b", c', '5" disk']),
    ],
)
def test_quoted_terms_of_a_promptfoo_list_keep_their_commas(cell, terms):
    assert assertion_in(f"not-contains-any: {cell}")["value"] == terms
