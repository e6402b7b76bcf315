import json
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from casewright import Case, CasewrightError, Suite, SuiteStore, load_suite, save_suite
from casewright.cli.main import dispatch
from casewright.curate import export_suite, import_cases

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FILES = {
    "agentic-evals": "out.yaml",
    "agentlens": "out.yaml",
    "k2view": "out.csv",
    "agentcore": "out.jsonl",
}
AWKWARD = [*"=+-@'|\",;\n {}é\u2028", "no", "1.10", "{{x}}", "2025-06-01", "null"]
texts = st.lists(st.sampled_from(AWKWARD), min_size=1, max_size=3).map(lambda p: "".join(p) + "x")
words = (texts | st.sampled_from(["no", "007", "1.10", "null"])).map(str.strip)
lists = st.lists(words, min_size=1, max_size=2, unique=True)
names = st.lists(
    st.sampled_from(["no", "007", "1.10", "null"]), min_size=1, max_size=2, unique=True
)
orders = st.lists(words, min_size=2, max_size=3, unique=True)
values = st.none() | st.booleans() | st.integers(-9, 9) | texts
maps = st.dictionaries(words, values, min_size=1, max_size=2)
LABELS = {"title": words.map("T {}".format), "tags": lists, "split": st.just("test")}
LABELS |= {"description": words, "metadata": maps}


def some_of(**optional):
    return st.fixed_dictionaries({}, optional=optional).filter(bool)


def cases_with(required, **optional):
    return st.fixed_dictionaries(
        {"id": words.filter(str.isprintable), **required}, optional=optional
    )


def turns(inputs):
    turn = st.fixed_dictionaries({"input": inputs, "expect": some_of(answer=words)})
    return st.lists(turn, min_size=2, max_size=3)


COMMON = {"equals": words, "contains": lists, "matches": st.just(r"\d+"), "tools": lists}
COMMON |= {"forbidden_tools": names, "tool_order": orders, "max_latency_ms": st.integers(1, 999)}
dimension = st.fixed_dictionaries({"description": words, "min": st.sampled_from([2, 3.5])})
simulate = st.fixed_dictionaries({"persona": words, "goal": words, "traits": maps})
CASES = {
    "agentic-evals": cases_with(
        {
            "input": values | maps,
            "expect": some_of(
                **COMMON,
                tool_args=st.dictionaries(words, maps, min_size=1, max_size=2),
                json_schema=st.just({"required": ["a"]}),
                max_cost_usd=st.sampled_from([0, 2e-05]),
                max_turns=st.just(2),
                no_repeated_calls=st.just(True),
            ),
        },
        **LABELS,
    ),
    "agentlens": cases_with(
        {
            "input": values | maps,
            "expect": some_of(
                **COMMON,
                no_error=st.just(True),
                max_steps=st.integers(0, 9),
                answer=words,
                assertions=lists,
            ),
        },
        tags=lists,
    ),
    "k2view": cases_with(
        {"turns": turns(texts)},
        params=maps,
        now=st.just("2025-06-01T09:30:00Z"),
        disabled=st.booleans(),
        description=words,
        expect=some_of(
            assertions=lists,
            dimensions=st.dictionaries(
                st.sampled_from(["Accuracy", "Tone"]), dimension, min_size=1
            ),
            max_tokens=st.sampled_from(["+20%", {"value": "-2.5%", "per": "turn"}]),
        ),
    ),
    "agentcore": cases_with(
        {"turns": turns(texts | maps)},
        expect=some_of(assertions=lists, tool_order=orders),
        **LABELS,
    )
    | cases_with(
        {
            "input": texts,
            "simulate": simulate,
            "expect": some_of(assertions=lists, goal_met=st.just(True)),
        },
        **LABELS,
    ),
}


def exported(format, cases, name=None, settings=None, **options):
    cases = [Case.from_data(case) for case in cases]
    save_suite(
        Suite(name="s", agent="bot:run", cases=cases, **settings or {}), "s.json", force=True
    )
    return export_suite("s.json", name or FILES[format], format=format, force=True, **options)


def suites(format):
    return st.lists(CASES[format], min_size=1, max_size=3, unique_by=lambda case: case["id"])


@pytest.mark.parametrize("format", FILES)
@settings(max_examples=50, phases=[Phase.generate])
@given(data=st.data())
def test_import_after_export_gives_the_same_cases(format, data):
    sent = exported(format, data.draw(suites(format))).suite.cases
    assert [case.replace(source=None).to_data() for case in import_cases(FILES[format])] == [
        case.to_data() for case in sent
    ]


@pytest.mark.parametrize("name", ["out.yaml", "out.json"])
@settings(max_examples=25, phases=[Phase.generate])
@given(cases=suites("agentic-evals"))
def test_agentic_evals_loads_an_export_and_drops_nothing(name, cases):
    real = pytest.importorskip("agentic_evals")
    sent = exported("agentic-evals", cases, name).suite.cases
    Path("theirs.json").write_text(real.load_suite(Path(name)).model_dump_json(), "utf-8")
    assert load_suite("theirs.json").cases == sent


@pytest.mark.parametrize("name", ["out.json", "out.jsonl"])
@settings(max_examples=25, phases=[Phase.generate])
@given(cases=suites("agentcore"))
def test_agentcore_loads_an_export_and_drops_nothing(name, cases):
    real = pytest.importorskip("bedrock_agentcore.evaluation.runner.dataset_providers")
    sent = exported("agentcore", cases, name).suite.cases
    scenarios = real.FileDatasetProvider(name).get_dataset().scenarios
    theirs = {"scenarios": [scenario.model_dump(mode="json") for scenario in scenarios]}
    Path("theirs.json").write_text(json.dumps(theirs))
    # Its predefined scenarios have no description.
    assert [case.replace(description=None) for case in load_suite("theirs.json").cases] == [
        case.replace(description=None) for case in sent
    ]


ASKED = {"id": "a", "input": "q"}
HELD = {
    "agentic-evals": {"contains": ["x"]},
    "agentlens": {"contains": ["x"]},
    "k2view": {"assertions": ["x"]},
    "agentcore": {"assertions": ["x"]},
}


@pytest.mark.parametrize(
    ("format", "more", "told"),
    [
        ("agentic-evals", {"expect": {"not_contains": ["y"]}}, "check `not_contains`"),
        ("agentic-evals", {"expect": {"equals": {"value": "y", "trim": False}}}, "check `equals`"),
        ("agentic-evals", {"expect": {"equals": [{"value": "y"}, {"value": "z"}]}}, "`equals`"),
        ("agentic-evals", {"expect": {"only_tools": ["t"]}}, "would also check `tool_count`"),
        ("agentic-evals", {"params": {"a": 1}}, "hold `params`"),
        ("agentic-evals", {"disabled": True}, "left out"),
        ("agentlens", {"expect": {"tool_order": [["a", "b"], "c"]}}, "check `tool_order`"),
        ("agentlens", {"expect": {"dimensions": {"clarity": 3.5}}}, "check `dimensions`"),
        ("agentlens", {"review": {"status": "rejected"}}, "left out"),
        ("k2view", {"expect": {"max_tokens": 100}}, "check `max_tokens`"),
        ("k2view", {"expect": {"answer": ["y", "z"]}}, "check `answer`"),
        ("k2view", {"history": [{"role": "user", "content": "Hi"}]}, "hold `history`"),
        ("agentcore", {"expect": {"tools": ["a", "b"]}}, "check `tools`"),
        ("agentcore", {"expect": {"tool_order": {"value": [], "mode": "exact"}}}, "`tool_order`"),
        ("agentcore", {"now": "2025-06-01"}, "hold `now`"),
    ],
)
def test_a_loss_is_refused_unless_it_is_accepted(format, more, told):
    lossy = ASKED | more | {"expect": HELD[format] | more.get("expect", {})}
    cases = [lossy, {"id": "b", "input": "r", "expect": HELD[format]}]
    with pytest.raises(CasewrightError, match=rf"s.json:\d+:\d+: cases\[0\].*{told}.*case 'a'"):
        exported(format, cases)
    assert not Path(FILES[format]).exists()
    export = exported(format, cases, allow_loss=True)
    assert told in str(export.lost[0])
    assert [c.id for c in load_suite(FILES[format]).cases] == [c.id for c in export.suite.cases]


@pytest.mark.parametrize(
    ("format", "expect"),
    [
        ("agentic-evals", {"tool_order": ["a"], "tools": ["a", "a"], "equals": {"n": [1]}}),
        ("agentic-evals", {"number": {"value": 4, "abs_tol": 1, "max": 9}, "contains": "x"}),
        ("agentic-evals", {"tool_args": {"a": {"x": 1}}, "tool_arg_names": {"a": ["x"]}}),
        ("agentic-evals", {"resembles": {"value": "x", "at_least": 0.5}}),
        ("agentlens", {"dimensions": ["clarity", "accuracy"], "json_schema": {"type": "array"}}),
        ("k2view", {"dimensions": {"value": ["clarity"], "average": 3}, "answer": "x"}),
        ("agentcore", {"tools": ["b", "a"], "tool_order": ["a", "b"]}),
    ],
)
def test_another_spelling_is_no_loss(format, expect):
    assert not exported(format, [ASKED | {"expect": expect}]).lost


@pytest.mark.parametrize("format", FILES)
def test_a_suite_with_nothing_to_hold_is_never_written(format):
    case = {"id": "a", "turns": [{"input": 1}, {"input": 2}], "expect": {"no_pii": True}}
    with pytest.raises(CasewrightError, match="can hold no case"):
        exported(format, [case], allow_loss=True)


def test_a_check_of_the_whole_suite_is_told_once():
    cases = [{"id": id, "input": id, "expect": {"contains": ["x"]}} for id in "ab"]
    export = exported(
        "agentic-evals", cases, settings={"expect": {"no_pii": True}}, allow_loss=True
    )
    assert [(p.path, p.hint) for p in export.lost] == [(("expect", "no_pii"), "in cases 'a', 'b'")]


def test_an_evaluator_that_we_lack_goes_back_to_where_it_came_from(opened):
    evaluators = [{"name": "groundedness", "threshold": 0.5}]
    case = ASKED | {"name": "A", "evaluators": evaluators}
    opened("s.json", {"name": "s", "version": "1", "cases": [case]})
    export_suite("s.json", "out.json", format="agentic-evals")
    assert json.loads(Path("out.json").read_text())["cases"] == [case]


def test_the_command_exports_a_version(cli):
    case = Case(**ASKED, title="First", expect={"contains": ["x"], "no_pii": True})
    version = SuiteStore("store").approve(Suite(name="s", cases=[case]), approver="me")
    export = "suite", "export", "s@1", "--store", "store", "--format"
    assert "--allow-loss" in cli(*export, "agentlens", "--save", "o.yaml", code=2).stderr
    told = json.loads(
        cli(*export, "agentlens", "--save", "o.yaml", "--allow-loss", "--json").stdout
    )
    assert "no_pii" in told["lost"][0]
    assert "agentlens has no place for title (1 case)" in told["notes"]
    assert load_suite("o.yaml").metadata["exported_from"]["hash"] == version.hash
    cli(*export, "agentic-evals", "--save", "store/s/1.json", "--allow-loss", code=2)
    assert SuiteStore("store").verify().passed


OUTCOME = {"effects": [{"tool": "refund", "args": {"id": "B2"}}], "grounded": True}


@pytest.mark.parametrize("format", FILES)
def test_outcome_checks_are_lost_aloud_and_leave_no_case_that_cannot_fail(format):
    check = "answer" if format in ("k2view", "agentcore") else "equals"
    cases = [
        Case(id="bare", input="Refund B2", expect=OUTCOME),
        Case(id="more", input="Hi", expect=OUTCOME | {check: {"value": "Hi", "critical": True}}),
    ]
    save_suite(Suite(name="s", cases=cases), "s.yaml")
    with pytest.raises(CasewrightError, match=r"(?s)cannot check `effects`.*`grounded`"):
        export_suite("s.yaml", FILES[format], format=format)
    export = export_suite("s.yaml", FILES[format], format=format, allow_loss=True)
    assert "Refund B2" not in Path(FILES[format]).read_text(encoding="utf-8")
    assert [case.id for case in export.suite.cases] == ["more"]
    assert any("left out" in problem.message for problem in export.lost)
    assert any("`critical`" in note for note in export.notes)


def test_a_table_holds_outcome_checks_and_critical():
    expect = OUTCOME | {"contains": {"value": ["Hi"], "critical": True}}
    cases = [
        Case(id="a", input="Hi", expect=expect),
        Case(id="b", input="Ho", expect={"effects": []}),
    ]
    save_suite(Suite(name="s", cases=cases), "s.yaml")
    export_suite("s.yaml", "out.csv")
    assert dispatch(["suite", "import", "out.csv", "--save", "back.yaml"]) == 0
    assert [case.expect for case in load_suite("back.yaml").cases] == [expect, {"effects": []}]
