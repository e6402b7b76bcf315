"""K2view suites and AgentCore scenarios."""

import csv
import io
import json

import pytest

from casewright import CasewrightError, run_suite
from casewright.curate import import_cases

ROW = {
    "id": "r1",
    "sessionid": "s-9",
    "caseId": "Oolong stock",
    "initParams": {"shop": "7", "now": "2025-06-01"},
    "disabled": "0",
    "threshold": [
        {"defaultThreshold": {"MIN": "4.0"}},
        {"Tone": {"MIN": "2"}},
        {"Tone": {"AVERAGE": "3.5"}},
        {"Tokens": {"MAX": "20", "AVERAGE": "10"}},
    ],
    "dimension": {"Accuracy": "Facts agree", "Tone": "Friendly", "Tokens": "Not for a judge"},
    "transcript": [
        {"role": "user", "content": "Any oolong?"},
        {"role": "assistant", "content": "Four tins."},
        {"role": "user", "content": "Thanks"},
    ],
    "eval_mode": "both",
    "conv_criteria": ["States the stock level"],
}


def sheet(separator=",", **changes):
    text, row = io.StringIO(), ROW | changes
    cells = [cell if isinstance(cell, str) else json.dumps(cell) for cell in row.values()]
    csv.writer(text, delimiter=separator).writerows([list(row), cells])
    return text.getvalue()


@pytest.mark.parametrize("text", [sheet(), "\ufeff" + sheet(";")])
def test_a_k2view_row(opened, text):
    suite = opened("tea.csv", text)
    assert (suite.name, suite.foreign.format) == ("tea", "k2view")
    assert suite.cases[0].to_data() == {
        "id": "Oolong stock",
        "params": {"shop": "7"},
        "now": "2025-06-01",
        "turns": [
            {"input": "Any oolong?", "expect": {"answer": "Four tins."}},
            {"input": "Thanks"},
        ],
        "expect": {
            "max_tokens": [{"value": "+20%", "per": "turn"}, {"value": "+10%"}],
            "dimensions": {
                "Accuracy": {"description": "Facts agree", "min": 4},
                "Tone": {"description": "Friendly", "min": 2, "average": 3.5},
            },
            "assertions": ["States the stock level"],
        },
        "metadata": {"k2view": {"id": "r1", "sessionid": "s-9"}},
    }
    assert "Tokens is measured against a session" in suite.foreign.warnings[0]


@pytest.mark.parametrize(
    ("mode", "checks"), [("", {"max_tokens", "dimensions"}), ("conversation", {"assertions"})]
)
def test_eval_mode_chooses_the_levels(opened, mode, checks):
    assert opened("s.csv", sheet(eval_mode=mode)).cases[0].expect.keys() == checks


def test_only_1_disables(opened):
    assert [opened("s.csv", sheet(disabled=d)).cases[0].disabled for d in ("1", "", "0")] == [
        1,
        0,
        0,
    ]


def test_a_run_gets_the_params_and_cannot_pass_without_the_baseline_figures(opened):
    budget = [{"ConversationTime": {"MAX": "15"}}]
    asked = [{"role": "user", "content": "Hi"}]
    suite = opened("s.csv", sheet(threshold=budget, dimension="", transcript=asked, eval_mode=""))
    (trial,) = run_suite(suite, agent=lambda input, params: params, run_history=False).trials
    assert (trial.output, trial.status) == ({"shop": "7"}, "error")


def test_hooks_are_listed_with_their_cell(opened):
    (problem,) = opened("s.csv", sheet(before_hooks=["seed"])).foreign.unmapped
    assert (problem.line, problem.column) == (2, 11)
    assert problem.hint == "so case 'Oolong stock' cannot pass"


@pytest.mark.parametrize("column", ["threshold", "dimension", "eval_mode"])
def test_a_misspelt_column_blocks_its_cases(opened, column):
    (problem,) = opened("s.csv", sheet().replace(column, column[:-1], 1)).foreign.unmapped
    assert f"did you mean {column!r}" in problem.message


def test_every_bad_cell_is_reported(opened):
    with pytest.raises(CasewrightError) as raised:
        opened("s.csv", sheet(initParams="{", threshold=[{"Tone": {"MIN": "high"}}], eval_mode="x"))
    assert [(p.line, p.column) for p in raised.value.problems] == [(2, 4), (2, 6), (2, 9)]


SCENARIO = {
    "scenario_id": "a",
    "turns": [{"input": "Any oolong?", "expected_response": "Four tins."}],
    "expected_trajectory": ["stock", "stock"],
    "assertions": ["Is brief"],
}
VARIANT = {
    "example_id": "a",
    "turns": [{"input": "Any oolong?", "expectedResponse": "Four tins."}],
    "expected_trajectory": {"toolNames": ["stock", "stock"]},
    "assertions": [{"text": "Is brief"}],
}


@pytest.mark.parametrize(
    ("name", "content"), [("s.json", {"scenarios": [SCENARIO]}), ("s.jsonl", VARIANT)]
)
def test_a_predefined_scenario_in_each_spelling(opened, name, content):
    expect = {"answer": "Four tins.", "tool_order": ["stock", "stock"], "assertions": ["Is brief"]}
    case = {"id": "a", "input": "Any oolong?", "expect": expect}
    assert opened(name, content).cases[0].to_data() == case


def test_a_simulated_scenario_that_expects_nothing_checks_its_goal(opened):
    actor = {"context": "New to tea", "goal": "A gift", "traits": {"tone": "shy"}}
    scenario = {"scenario_id": "a", "input": "Hi", "actor_profile": actor, "max_turns": 4}
    assert opened("s.jsonl", scenario).cases[0].to_data() == {
        "id": "a",
        "input": "Hi",
        "simulate": {
            "persona": "New to tea",
            "goal": "A gift",
            "traits": {"tone": "shy"},
            "max_turns": 4,
        },
        "expect": {"goal_met": True},
    }


def test_the_trajectory_mode_can_be_chosen(write):
    (case,) = import_cases(write("s.jsonl", json.dumps(SCENARIO)), trajectory="exact")
    assert case.expect["tool_order"] == {"value": ["stock", "stock"], "mode": "exact"}


def test_a_misspelt_expectation_blocks_its_case(opened, verdict):
    scenario = {"scenario_id": "a", "turns": [{"input": "q"}], "expected_trajectory": ["t"]}
    suite = opened("s.jsonl", scenario | {"asertions": ["Is brief"]})
    assert "did you mean 'assertions'" in suite.foreign.unmapped[0].message
    assert verdict(suite, tool_calls=["t"]) == "error"
