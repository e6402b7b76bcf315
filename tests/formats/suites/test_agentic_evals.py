"""Our reading of agentic-evals files, held against the real packages."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from casewright import CasewrightError, SuiteStore, compare, evaluate, gate, load_suite
from casewright.storage.find_report import load_report

real = pytest.importorskip("agenticlens.evaluation")


def suite_of(**expectations):
    case = {"id": "a", "name": "A", "input": "q", **expectations}
    return {"name": "s", "version": "1", "cases": [case]}


def their_report(suite, samples):
    return real.evaluate_suite(
        real.load_suite(Path(suite)),
        real.load_samples(Path(samples)),
        registry=real.default_registry(),
    )


def saved(name, data):
    Path(name).write_text(json.dumps(data))
    return name


def named(name, thresholds=(1.0,), **config):
    evaluator = st.fixed_dictionaries(
        {
            "name": st.just(name),
            "threshold": st.sampled_from(thresholds),
            "config": st.fixed_dictionaries(config),
        }
    )
    return st.fixed_dictionaries({"evaluators": evaluator.map(lambda one: [one])})


def field(name, values):
    return st.fixed_dictionaries({name: values})


def both(one, other):
    return st.builds(dict.__or__, one, other)


SHARES = (1.0, 0.75, 0.5, 0.3)
one_of = st.sampled_from
texts = one_of(["Tea", " tea\n", "green tea", "Team", "4", "4.1", "9", '{"a": [1]}', '{"b": null}'])
tools = one_of("abc")
tool_sets = st.lists(tools, min_size=1, max_size=3, unique=True)
arguments = st.dictionaries(one_of("xy"), one_of([2, "2"]), max_size=2)
words = st.lists(one_of(["TEA", "green", "4"]), min_size=1, max_size=2)
EXPECTATIONS = {
    "expected_output": field("expected_output", texts),
    "expected_contains": field("expected_contains", words),
    "output_json_schema": field(
        "output_json_schema", one_of([{"type": "number"}, {"required": ["a"]}])
    ),
    "required_output_fields": field("required_output_fields", one_of([["a.0"], ["b"], ["a.1"]])),
    "required_tools": field("required_tools", st.lists(tools, min_size=1, max_size=3)),
    "forbidden_tools": field("forbidden_tools", tool_sets),
    "required_tool_arguments": field("required_tool_arguments", one_of([{"a": ["x"]}, {"b": []}])),
    "expected_tool_arguments": field("expected_tool_arguments", field("a", arguments)),
    "required_tool_order": field("required_tool_order", tool_sets),
    "max_latency_ms": field("max_latency_ms", one_of([99, 100])),
    "max_cost_usd": field("max_cost_usd", one_of([0, 0.5])),
    "max_turns": field("max_turns", one_of([1, 2])),
    "exact_match": both(named("exact_match"), field("expected_output", texts)),
    "contains_all": both(named("contains_all", SHARES), field("expected_contains", words)),
    "contains_any": both(named("contains_any"), field("expected_contains", words)),
    "valid_json": named("valid_json"),
    "regex_match": named(
        "regex_match",
        pattern=one_of(["tea|4", "^t", r"\d$"]),
        case_insensitive=st.booleans(),
        full_match=st.booleans(),
    ),
    "starts_with": both(named("starts_with"), field("expected_output", texts)),
    "ends_with": named("ends_with", reference=texts),
    "json_diff": named("json_diff", reference=one_of(["4.0", '{"a":[1]}'])),
    "levenshtein_similarity": named("levenshtein_similarity", SHARES, reference=texts),
    "numeric_diff": named(
        "numeric_diff", (1.0, 0.9, 0.3), reference=one_of(["4", "8"]), rel_tol=one_of([0, 0.05])
    ),
    "numeric_range": named("numeric_range", min=one_of([4, 5]), max=one_of([5, 9])),
    "tool_call_precision": named("tool_call_precision", SHARES, allowed_tools=tool_sets),
    "tool_call_recall": both(named("tool_call_recall", SHARES), field("required_tools", tool_sets)),
    "no_redundant_tool_calls": named("no_redundant_tool_calls", SHARES),
    "trajectory_efficiency": named(
        "trajectory_efficiency",
        SHARES,
        baseline_latency_ms=one_of([50, 100]),
        baseline_cost_usd=one_of([0.25, 1]),
    ),
    "tool_trajectory": named(
        "tool_trajectory",
        SHARES,
        expected=st.lists(tools, min_size=1, max_size=3),
        mode=one_of(["exact", "in_order", "any_order"]),
    ),
}
spans = st.fixed_dictionaries({"tool_name": tools, "attributes": field("tool_args", arguments)})
traces = st.fixed_dictionaries(
    {
        "spans": st.lists(spans, max_size=4),
        "total_latency_ms": one_of([50, 100, 400]),
        "estimated_cost_usd": one_of([0.25, 0.5, 2]),
        "metadata": field("turn_count", one_of([1, 2, 3])),
    }
)


@pytest.mark.parametrize("name", EXPECTATIONS)
@settings(max_examples=6, phases=[Phase.generate])
@given(data=st.data())
def test_each_expectation_gives_the_real_verdict(name, data):
    drawn = data.draw(
        st.lists(st.tuples(EXPECTATIONS[name], texts, traces), min_size=12, max_size=12)
    )
    cases = [{"id": f"c{n}", "name": "C", **each[0]} for n, each in enumerate(drawn)]
    samples = [{"case_id": f"c{n}", "output": o, "trace": t} for n, (_, o, t) in enumerate(drawn)]
    files = saved("s.json", suite_of() | {"cases": cases}), saved("samples.json", samples)
    for theirs, ours, each in zip(
        their_report(*files).cases, evaluate(*files, run_history=False).trials, drawn, strict=True
    ):
        assert ours.status == ("passed" if theirs.passed else "failed"), each


@pytest.mark.parametrize(
    ("suite", "samples"),
    [
        ("agenticlens/suites/artifacts/regression-suite.json", "samples.json"),
        ("agenticlens/suites/artifacts/draft-suite.yaml", "samples.json"),
        ("agenticlens/pitch_demo/support-suite.yaml", "artifacts/samples.json"),
        ("agentic-evals/ci/suite.yaml", "samples.jsonl"),
        ("agentic-evals/ci/suite.yaml", "failing-samples.jsonl"),
    ],
)
def test_published_samples_get_the_real_verdicts(data, suite, samples):
    files = data / suite, (data / suite).parent / samples
    theirs = ["passed" if case.passed else "failed" for case in their_report(*files).cases]
    assert [trial.status for trial in evaluate(*files, run_history=False).trials] == theirs


@pytest.mark.parametrize("name", ["baseline", "reranked-retrieval", "small-model", "terse-prompt"])
def test_a_recorded_experiment_gets_the_real_verdicts(data, name):
    suite = data / "agenticlens/experiments/support-suite.yaml"
    recorded = suite.parent / f"recorded/{name}.json"
    theirs = {
        (case.case_id, number): "passed" if case.passed else "failed"
        for number, trial in enumerate(json.loads(recorded.read_text())["trials"])
        for case in their_report(suite, saved("one.json", trial)).cases
    }
    ours = evaluate(suite, recorded, run_history=False).trials
    assert {(trial.case, trial.repetition): trial.status for trial in ours} == theirs


def test_unmapped_evaluators_block_their_cases_and_the_rest_agree(data, cli):
    folder = data / "agenticlens/advanced_evaluation"
    files = folder / "suite.yaml", folder / "samples.json"
    result = cli("evaluate", *files, "--json", code=3)
    assert "suite.yaml:15:9: cases[0].evaluators[1]: groundedness was not" in result.stderr
    trials = json.loads(result.stdout)["trials"]
    for theirs, ours in zip(their_report(*files).cases, trials, strict=True):
        (mapped,) = (check for check in ours["checks"] if check["name"] != "unmapped")
        assert (mapped["status"] == "passed") == theirs.scores[0].passed
        assert ours["status"] == "error"


@pytest.mark.parametrize(
    ("expectations", "trace", "passes_there", "here"),
    [
        ({"max_latency_ms": 5}, {}, True, "error"),
        ({"forbidden_tools": ["a"]}, {}, True, "error"),
        ({"max_cost_usd": 5}, {}, False, "error"),
        ({"max_turns": 5}, {}, False, "error"),
        ({"evaluators": [{"name": "valid_json", "required": False}]}, {}, True, "error"),
        (
            {"required_tool_order": ["a", "b", "a"]},
            {"spans": [{"tool_name": name} for name in "aba"]},
            False,
            "passed",
        ),
        (
            {"expected_tool_arguments": {"a": {"x": 1}}},
            {"spans": [{"tool_name": "a", "attributes": {"tool_args": {"x": True}}}]},
            True,
            "failed",
        ),
        ({"expected_contains": ["x"], "forbiden_tools": ["a"]}, {}, True, "error"),
    ],
)
def test_the_documented_differences(expectations, trace, passes_there, here):
    samples = [{"case_id": "a", "output": "x", "trace": trace}]
    files = saved("s.json", suite_of(**expectations)), saved("samples.json", samples)
    assert their_report(*files).cases[0].passed == passes_there
    assert evaluate(*files, run_history=False).trials[0].status == here


@pytest.mark.parametrize("limits", [(2000, 0.75), (1999, 0.75), (2000, 0.7)])
def test_a_sample_may_hold_a_whole_run(limits):
    trace = {
        "application_name": "shop",
        "started_at": "2025-01-01T00:00:00Z",
        "completed_at": "2025-01-01T00:00:02Z",
        "spans": [
            {"name": "m", "span_type": "model_call", "estimated_cost_usd": 0.5},
            {"name": "t", "span_type": "tool_call", "tool_name": "a", "estimated_cost_usd": 0.25},
        ],
    }
    suite = suite_of(required_tools=["a"], max_latency_ms=limits[0], max_cost_usd=limits[1])
    files = (
        saved("s.json", suite),
        saved("x.json", [{"case_id": "a", "output": "", "trace": trace}]),
    )
    theirs = "passed" if their_report(*files).cases[0].passed else "failed"
    assert evaluate(*files, run_history=False).trials[0].status == theirs


def test_a_real_report_is_gated_compared_and_scored_again(cli):
    suite = saved("s.json", suite_of(expected_output="yes"))
    for output in ("yes", "no"):
        samples = saved("x.json", [{"case_id": "a", "output": output, "trace": {}}])
        Path(f"{output}.json").write_text(their_report(suite, samples).model_dump_json())
    cli("gate", "yes.json")
    cli("gate", "no.json", code=1)
    cli("report", "no.json", "--html", "page.html", "--junit", "junit.xml")
    assert "<failure" in Path("junit.xml").read_text()
    assert compare("yes.json", "no.json").delta == -1
    scored = [
        evaluate(suite, name, run_history=False).exit_code for name in ("yes.json", "no.json")
    ]
    assert scored == [0, 1]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda report: report["cases"][0]["scores"][0].update(passed=False),
        lambda report: report["cases"][0].update(scores=[]),
        lambda report: report["cases"][0].update(passed=False),
        lambda report: report["summary"].update(total_cases=2),
        lambda report: report.update(cases=[], summary={"total_cases": 0}),
    ],
)
def test_a_report_passes_only_if_its_scores_bear_that_out(spoil):
    samples = saved("x.json", [{"case_id": "a", "output": "y", "trace": {}}])
    report = their_report(saved("s.json", suite_of(expected_output="y")), samples)
    spoil(spoilt := report.model_dump(mode="json"))
    assert not gate(saved("report.json", spoilt))


def test_published_reports(data):
    paths = [
        *data.glob("agentic*/**/evaluation*.json"),
        *data.glob("agentic*/**/*-live-report.json"),
    ]
    reports = [path for path in paths if "schemas" not in path.parts]
    assert len(reports) == 6
    for path in reports:
        theirs, ours = json.loads(path.read_text())["summary"], load_report(path).summary
        unjudged = len((theirs.get("judge") or {}).get("unavailable_cases", ()))
        assert ours.trials == theirs["total_cases"]
        assert ours.passed == theirs["passed_cases"] - unjudged


def test_a_store_that_agenticlens_wrote(data, cli):
    shutil.copytree(data / "agenticlens/suites/store", "store", copy_function=shutil.copyfile)
    path = Path("store/support-regression/1.0.0.json")
    stored = json.loads(path.read_text())
    assert stored["content_sha256"] in cli("suite", "verify", "--store", "store").stdout
    cli("suite", "export", "support-regression@1.0.0", "--store", "store", "--save", "s.json")
    samples = data / "agenticlens/suites/artifacts/samples.json"
    assert evaluate("s.json", samples, run_history=False).suite.hash == stored["content_sha256"]
    stored["suite"]["cases"][-1]["tags"].append("edited")
    saved(path, stored)
    cli("suite", "verify", "--store", "store", code=6)
    for read in (lambda: load_suite(path), SuiteStore("store").versions):
        with pytest.raises(CasewrightError, match="has changed since it was approved"):
            read()
