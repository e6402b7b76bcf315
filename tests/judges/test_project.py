"""Project defaults, conversions, masking, and the commands."""

import json

import pytest

from casewright import Case, CasewrightError, Suite, load_suite
from casewright.checks import CheckRegistry
from casewright.ingest.add_cases import Destination, add_cases
from casewright.ingest.convert_files import TraceOptions, suite_from_feedback, suite_from_traces
from casewright.privacy import PIIMasker
from casewright.scaffold.create import create_starter
from casewright.suites.load import check_suite
from casewright.suites.project_settings import starting_settings, with_defaults

PROJECT = """
    defaults:
      judge: openai:gpt-4o
      expect: {dimensions: [clarity], max_steps: 8}
    agents:
      billing:run:
        expect: {dimensions: {accuracy: 5}}
"""
SHARED = {"dimensions": ["clarity"], "max_steps": 8}


def test_a_new_suite_starts_with_its_agents_defaults_and_an_old_one_is_left_alone(write):
    case = Case(id="c", input="a", expect={"contains": "a"})
    add_cases([case], Destination(save="old.yaml"))
    write("casewright.yaml", PROJECT)
    add_cases([case.replace(id="d")], Destination(into="old.yaml"))
    add_cases([case], Destination(save="suites/deep/new.yaml", agent="billing:run"))
    old, new = load_suite("old.yaml"), load_suite("suites/deep/new.yaml")
    assert (old.judge, old.expect) == (None, {})
    assert (new.judge, new.expect) == ("openai:gpt-4o", SHARED | {"dimensions": {"accuracy": 5}})


def test_a_suites_own_settings_win(write):
    write("casewright.yaml", PROJECT)
    suite = with_defaults(Suite(name="s", judge="local", expect={"max_steps": 2}))
    assert (suite.judge, suite.expect) == ("local", SHARED | {"max_steps": 2})


def test_init_picks_the_defaults_up(write):
    write("casewright.yaml", PROJECT)
    create_starter()
    suite = check_suite("suite.yaml")
    assert (suite.judge, suite.expect) == ("openai:gpt-4o", {"no_error": True} | SHARED)


def test_the_search_stays_inside_the_project(write, monkeypatch, project):
    write("casewright.yaml", PROJECT)
    monkeypatch.chdir(write("inner/file", "").parent)
    assert starting_settings(None) == {}
    (project / ".git").mkdir()
    assert starting_settings(None)["expect"] == SHARED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("defaults:\n  expect: {dimensions: [clarty]}", r"yaml:2:\d+: .*did you mean 'clarity'"),
        ("agents:\n  a:b: {judge: gpt-4o}", r"yaml:2:\d+: .*write provider:name"),
        ("default: {}", "did you mean 'defaults'"),
        ("format: 2", "upgrade casewright"),
    ],
)
def test_a_mistake_in_the_project_file_has_its_place(write, project, text, message):
    write("casewright.yaml", text)
    with pytest.raises(CasewrightError, match=message):
        add_cases([Case(id="c", input="a")], Destination(save="new.yaml"))
    assert not (project / "new.yaml").exists()


@pytest.mark.parametrize(("judge", "check"), [("judge: local", "answer"), ("", "equals")])
def test_corrections_and_recorded_replies_are_answers_where_there_is_a_judge(write, judge, check):
    suite = Destination(into=write("s.yaml", f"format: 1\nname: s\n{judge}\ncases: []\n"))
    record = {"rating": "negative", "input": "When?", "output": "Not on Monday"}
    records = [
        record | {"feedback_id": "1", "corrected_output": "Tuesday"},
        record | {"feedback_id": "2", "corrected_output": {"day": 2}},
        record | {"feedback_id": "3", "corrected_output": "Monday"},
    ]
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    suite_from_feedback(write("feedback.json", json.dumps(records)), suite)
    chats = write("chats.jsonl", json.dumps({"messages": chat}))
    suite_from_traces(chats, suite, TraceOptions(include_output=True))
    words, data, doubtful, reply = load_suite("s.yaml").cases
    assert (words.expect, reply.expect[check]) == ({check: "Tuesday"}, "Hello")
    assert data.expect == {"equals": {"value": {"day": 2}}}
    assert ("passes-on-rejected" in doubtful.tags) == bool(judge)


def test_masking_covers_the_judged_checks_and_keeps_them_valid():
    def expect(email):
        return {
            "answer": {"value": [f"Sent to {email}"], "threshold": 0.7},
            "assertions": [f"Never shows {email}"],
            "goal_met": f"Change it to {email}",
            "dimensions": {"address": f"Uses {email}", "name": {"description": "Warm", "min": 3}},
            "max_tokens": {"value": "+20%", "per": "turn"},
        }

    case = Case(id="c", input="a", expect=expect("ana.lima@shop.test"))
    masked, _ = PIIMasker(strategy="redact").mask_case(case)
    assert masked.expect == expect("[EMAIL:18l:344e7]")
    CheckRegistry().bind(masked.expect)


def test_check_refuses_a_goal_that_does_not_exist_and_a_misspelt_provider(write):
    text = "name: s\njudge: opnai:x\ncases:\n- {id: c, input: a, expect: {goal_met: true}}"
    with pytest.raises(CasewrightError, match=r"(?s)did you mean 'openai'.*has no goal"):
        check_suite(write("s.yaml", text))


def test_a_suite_with_no_judge_gets_one_on_the_command_line(cli, write, serve):
    write("agent.py", "def run(text): return 'It was 42 dollars.'")
    write("s.yaml", "name: s\nagent: agent:run\ncases:\n- {id: c, input: a, expect: {answer: $42}}")
    assert "`answer` needs a judge (in c)" in cli("check", "s.yaml").stderr
    assert "--judge" in cli("run", "s.yaml", code=2).stderr
    env = {"OPENAI_BASE_URL": serve({"pass": False, "reason": "Too low."}).openai_url}
    result = cli("run", "s.yaml", "--judge", "openai:gpt-4o-mini", env=env, code=1)
    assert "Too low." in result.stdout
