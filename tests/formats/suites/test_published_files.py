"""Every suite that the other tools publish, with how many of its cases cannot pass here."""

import pytest

from casewright import load_suite
from casewright.formats.tables.options import ImportOptions
from casewright.ingest.add_cases import Destination
from casewright.ingest.import_file import import_file
from casewright.suites.load import unmapped_in

FILES = {
    "agentic-evals": {
        "agenticlens/advanced_evaluation/suite.yaml": (3, 3),
        "agenticlens/experiments/support-suite.yaml": (5, 0),
        "agenticlens/modelfit/support-suite.yaml": (10, 0),
        "agenticlens/pitch_demo/support-suite.yaml": (1, 0),
        "agenticlens/suites/artifacts/draft-suite.yaml": (15, 0),
        "agenticlens/suites/artifacts/regression-suite.json": (15, 0),
        "agenticlens/suites/store/support-regression/1.0.0.json": (15, 0),
        "agentic-evals/ci/suite.yaml": (1, 0),
        "agentic-evals/packs/builtin/factual-qa.yaml": (1, 1),
        "agentic-evals/packs/builtin/json-output-contract.yaml": (1, 0),
        "agentic-evals/packs/builtin/tool-use-correctness.yaml": (1, 0),
        "agentic-evals/voice-agent-evals/voice_test_suite.yaml": (18, 5),
    },
    "agentlens": {
        "agentlens/ci_demo/suite.yaml": (12, 0),
        "agentlens/support_agent/cases.yaml": (27, 0),
        "agentlens/support_agent/suite.judges.yaml": (27, 0),
        "agentlens/support_agent/suite.yaml": (27, 0),
    },
    "agentcore": {
        "agentcore/cli-example-id.jsonl": (1, 0),
        "agentcore/cli-predefined-v1.jsonl": (3, 0),
        "agentcore/cli-simulated-v1.jsonl": (3, 0),
        "agentcore/continuous_insights_scenarios.jsonl": (5, 0),
        "agentcore/market-trends-predefined.jsonl": (5, 0),
        "agentcore/market-trends-simulated.jsonl": (3, 0),
    },
    "adk": {
        "peers/adk/legacy_customer_service.test.json": (1, 0),
        "peers/adk/order_query.test.json": (1, 0),
        "peers/adk/user_simulation.evalset.json": (2, 0),
    },
    "deepeval": {
        "peers/deepeval/convo_goldens.csv": (15, 0),
        "peers/deepeval/convo_goldens.json": (15, 0),
        "peers/deepeval/goldens.csv": (15, 0),
        "peers/deepeval/goldens.json": (15, 0),
    },
    "promptfoo": {
        "peers/promptfoo-csv/csv-metadata.csv": (3, 0),
        "peers/promptfoo-csv/self-grading.csv": (10, 0),
        "peers/promptfoo-yaml/getting-started.yaml": (2, 0),
        "peers/promptfoo-yaml/multiple-turn-conversation.yaml": (3, 0),
    },
    "pydantic-evals": {
        "peers/pydantic-evals/time_range_v1.yaml": (10, 10),
        "peers/pydantic-evals/time_range_v2.yaml": (10, 10),
    },
}


@pytest.mark.parametrize(("format", "name"), [(f, n) for f in FILES for n in FILES[f]])
def test_it_loads_and_imports_to_the_same_tests(data, format, name):
    theirs = load_suite(data / name)
    blocked = [case for case in theirs.cases if "unmapped" in theirs.expectations(case)]
    assert theirs.foreign.format == format
    assert (len(theirs.cases), len(blocked)) == FILES[format][name]
    assert all(problem.file and problem.line for problem in unmapped_in(theirs))
    import_file(data / name, Destination(save="ours.yaml", mask=False))
    ours = load_suite("ours.yaml")
    assert list(map(ours.case_hash, ours.cases)) == list(map(theirs.case_hash, theirs.cases))
    assert bool(unmapped_in(ours)) == bool(blocked)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("agenticlens/suites/inputs/support_cases.csv", {}),
        ("peers/inspect/biology_qa.jsonl", {"map": {"question": "input"}}),
        ("peers/inspect/biology_qa.jsonl", {"map": {"question": "input", "answer": "target"}}),
    ],
)
def test_lists_of_cases_import(data, name, options):
    added, _ = import_file(data / name, Destination(save="s.yaml"), ImportOptions(**options))
    assert added.added and not added.unchecked
