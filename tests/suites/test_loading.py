import json
import random
from datetime import date
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from casewright import Case, CasewrightError, Suite, check_suite, load_suite, run_suite, save_suite
from casewright.suites.schema import suite_schema

FULL = {
    "name": "support",
    "version": "1.10",
    "description": "Grüße 🙂",
    "agent": "support_agent:run",
    "model": "openai:gpt-4o-mini",
    "repetitions": 3,
    "concurrency": 8,
    "timeout_s": 60,
    "setup": "hooks:before",
    "tools": {"ignore": {"search": ["query"]}},
    "metadata": {"owner": "support"},
    "expect": {"no_error": True, "max_steps": 8},
    "cases": [
        {"id": "nothing", "input": None, "expect": {"equals": False}, "without": ["max_steps"]},
        {
            "id": "everything",
            "title": "no",
            "description": "two\nlines",
            "tags": ["smoke"],
            "domain": "billing",
            "split": "test",
            "disabled": True,
            "params": {"customer_id": "010"},
            "now": "2025-06-01",
            "history": [{"role": "user", "content": "earlier"}],
            "turns": [
                {"input": {"q": [1, 2.5]}, "expect": {"contains": "a"}, "params": {"a": 1}},
                {"input": "again", "new_session": True},
            ],
            "expect": {"tool_order": ["a", ["b", "c"]], "matches": [{"value": "a"}]},
            "snapshot": None,
            "recorded": {"tokens": 5, "latency_ms": 1.5, "cost_usd": 2e-05},
            "allow_pii": True,
            "source": {"kind": "imported", "file": "a.csv", "row": 2},
            "review": {"status": "accepted", "by": "qa", "notes": "fine"},
            "metadata": {"k": {"nested": [None]}},
        },
    ],
}


def problems(path):
    with pytest.raises(CasewrightError) as caught:
        check_suite(path)
    return str(caught.value).splitlines()


@pytest.mark.parametrize("name", ["s.yaml", "s.json"])
def test_a_suite_with_every_field_survives_saving(name):
    save_suite(suite := Suite(**FULL), name)
    assert load_suite(name) == suite
    assert load_suite(name).content_hash() == suite.content_hash()
    assert "Grüße 🙂" in Path(name).read_text(encoding="utf-8")


def test_every_problem_is_reported_at_once_with_its_position(write, cli):
    write(
        "s.yaml",
        """
        name: support
        version: 1.10
        repetitions: 0
        expect: {no_error: true, max_step: 8}
        cases:
          - id: a
            input: hi
            expect: {contains: [], tool_order: {value: [a], mod: exact}}
            without: [no_eror]
          - id: a
            inpt: hi
        """,
    )
    assert cli("check", "s.yaml", code=2).stderr.splitlines() == [
        "s.yaml:2:10: version: expected text, found a number; put it in quotes",
        "s.yaml:3:14: repetitions: must be greater than or equal to 1",
        "s.yaml:4:26: expect.max_step: there is no check 'max_step'; did you mean 'max_steps'?",
        "s.yaml:8:24: cases[0].expect.contains: is empty, so this check could never fail",
        "s.yaml:8:53: cases[0].expect.tool_order.mod: unknown key 'mod'; did you mean 'mode'?",
        "s.yaml:9:15: cases[0].without[0]: the suite has no check 'no_eror' to drop; "
        "did you mean 'no_error'?",
        "s.yaml:10:5: cases[1]: a case needs `input` or `turns`",
        "s.yaml:10:9: cases[1].id: this id is already used at line 6, column 9",
        "s.yaml:11:5: cases[1].inpt: unknown key 'inpt'; did you mean 'input'?",
        "9 problems",
    ]
    found = json.loads(cli("check", "s.yaml", "--json", code=2).stdout)["problems"]
    assert (found[2]["line"], found[2]["path"]) == (4, "expect.max_step")


@pytest.mark.parametrize(
    ("name", "text", "place"),
    [
        ("c.jsonl", '{"id": "a", "input": 1}\n\n{"id": "b", "input": 1, "tag": []}', "3:25"),
        ("c.json", '[{"id": "a", "input": 1},\n\t{"id": "b", "input": 1, "tag": []}]', "2:26"),
        ("c.yaml", "cases:\n- {id: a, input: 1}\n- {id: b, input: 1, tag: []}", "3:21"),
    ],
)
def test_a_problem_in_a_file_of_cases_names_that_file(write, name, text, place):
    write(f"suites/{name}", text)
    write("suites/s.yaml", f"name: s\nexpect: {{no_error: true}}\ncases: {name}")
    assert problems("suites/s.yaml") == [
        f"suites/{name}:{place}: cases[1].tag: unknown key 'tag'; did you mean 'tags'?"
    ]


def test_check_imports_the_users_checks_but_never_the_agent(write, cli):
    write("suites/agent.py", "open('imported', 'w')")
    write(
        "suites/rules.py",
        """
        import casewright
        print("noise")
        @casewright.check
        def short(trace, *, limit: int): ...
        """,
    )
    suite = "name: s\nagent: agent:run\nimports: [rules]\ncases: [{id: a, input: 1, expect: %s}]"
    write("suites/s.yaml", suite % "{short: 5}")
    assert json.loads(cli("check", "suites/s.yaml", "--json").stdout)["valid"]
    assert not Path("imported").exists()
    write("suites/s.yaml", suite % "{short: five}")
    assert "expect.short: expected a whole number" in cli("check", "suites/s.yaml", code=2).stderr


def test_an_import_that_exits_is_a_problem_and_not_a_pass(write):
    write("leaves.py", "import sys; sys.exit(0)")
    write("s.yaml", "name: s\nimports: [leaves]\ncases: [{id: a, input: 1, expect: {theirs: 1}}]")
    [problem] = problems("s.yaml")
    assert problem.startswith("s.yaml:2:11: imports[0]: importing leaves raised SystemExit: 0")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: s\ncases: []", "nothing would be evaluated"),
        ("name: s\ncases: [{id: a, input: {q: 1, expect: {contains: a}}}]", "checks nothing"),
        ("name: s\ncases: [{id: a, input: 1, turns: [{input: 2}]}]", "not both"),
        ("name: s\ncases: missing.jsonl", "s.yaml:2:8: cases: there is no file 'missing.jsonl'"),
        ("name: s\nagent: support.run", "write module:function"),
        ("format: 2\nnew_key: 1", "upgrade casewright"),
        ("name: s\ncases: [{id: a, input: 1, now: tomorrow}]", "must be a date or time"),
        ("name: s\ncases: [{id: a, input: " + "[" * 70 + "]" * 70 + "}]", "more than 64 levels"),
        ("- a", "expected a suite"),
        ("", "found nothing"),
    ],
)
def test_what_could_not_run_is_refused(write, text, message):
    assert message in problems(write("s.yaml", text))[0]


def test_a_missing_file_gets_a_suggestion(write):
    write("support.yaml", "")
    assert problems("suport.yaml") == ["suport.yaml: no such file; did you mean 'support.yaml'?"]


def test_a_suite_built_in_python_is_held_to_the_same_rules():
    with pytest.raises(CasewrightError, match="did you mean 'input'"):
        Suite(name="s", cases=[{"id": "a", "inpt": 1}])
    with pytest.raises(CasewrightError, match="not a JSON value"):
        Case(id="a", input={"when": date(2025, 6, 1)})
    with pytest.raises(CasewrightError, match="did you mean 'equals'"):
        run_suite(Suite(name="s", agent=str, cases=[Case(id="a", input=1, expect={"equal": 1})]))
    with pytest.raises(CasewrightError, match="top level of a module"):
        save_suite(Suite(name="s", agent=lambda text: text), "s.yaml")


def test_the_hash_covers_every_case_and_not_the_layout(write):
    text = (
        "name: s\ncases:\n  - id: a\n    input: |\n      x\n      y\n    expect: {equals: true}\n"
    )
    original = load_suite(write("s.yaml", text)).content_hash()
    Path("s.yaml").write_bytes(
        f"# note\nformat: 1\nconcurrency: 9\n{text}".replace("\n", "\r\n").encode()
    )
    assert load_suite("s.yaml").content_hash() == original
    for other in ("false", "1", '"true"'):
        assert load_suite(write("s.yaml", text.replace("true", other))).content_hash() != original


@given(st.randoms(use_true_random=False))
def test_the_order_of_keys_never_changes_a_hash(order: random.Random):
    def shuffled(value):
        if isinstance(value, dict):
            return {key: shuffled(value[key]) for key in order.sample(list(value), len(value))}
        return [shuffled(item) for item in value] if isinstance(value, list) else value

    assert Suite(**shuffled(FULL)).content_hash() == Suite(**FULL).content_hash()


def test_a_case_hash_follows_what_can_change_the_result():
    suite = Suite(name="s", expect={"max_steps": 8})
    case = Case(id="a", input="q")
    same = [case.replace(id="b", tags=["x"]), Case(id="a", turns=[{"input": "q"}])]
    changes = {"input": "r", "params": {"a": 1}, "now": "2025-06-01", "without": ["max_steps"]}
    assert {suite.case_hash(other) for other in same} == {suite.case_hash(case)}
    for field, value in changes.items():
        assert suite.case_hash(case.replace(**{field: value})) != suite.case_hash(case)


def test_the_schema_accepts_valid_suites_and_flags_mistakes():
    validator = jsonschema.Draft202012Validator(suite_schema())
    validator.check_schema(suite_schema())
    validator.validate(FULL)
    validator.validate({"name": "s", "cases": "cases.jsonl", "agent": {"url": "http://localhost"}})
    for wrong in ({"repetition": 1}, {"expect": {"max_steps": "many"}}, {"cases": [{"ids": 1}]}):
        assert not validator.is_valid({"name": "s", **wrong})


def test_a_fault_inside_one_arm_of_a_union_is_the_only_problem(write):
    suite = write("s.yaml", "name: s\nagent: {url: 'http://localhost', hedaers: {}}\ncases: []\n")
    with pytest.raises(CasewrightError) as raised:
        load_suite(suite)
    assert [problem.path for problem in raised.value.problems] == [("agent", "hedaers")]
