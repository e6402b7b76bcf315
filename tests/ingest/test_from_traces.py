import pytest
from hypothesis import given
from hypothesis import strategies as st
from ingest.making import trace, turn

from casewright.core.suite import ToolRules
from casewright.errors import CasewrightError
from casewright.ingest.from_traces import cases_from_runs
from casewright.ingest.trace_case import TraceOptions
from casewright.traces.sampling import TraceFilter


def ids(made):
    return [case.id.removeprefix("trace-") for case in made.cases]


def reasons(made):
    return {skip.source_id: skip.reason for skip in made.skipped}


def at(minute, id, *calls, **fields):
    when = f"2025-06-01T09:{minute:02}:00Z"
    return trace(id, *calls, **{"input": id, "session_id": "s", "started_at": when} | fields)


def test_each_skip_has_its_reason():
    runs = [trace("a", "x"), trace("a", "y"), trace("b", "x", error="Boom"), trace("c", turns=[])]
    made = cases_from_runs([*runs, trace("d")])
    assert (ids(made), made.records) == (["a"], 5)
    for id, cause in {"a": "same id", "b": "failed", "c": "no input", "d": "nothing to"}.items():
        assert cause in reasons(made)[id]


def test_a_session_is_one_case_in_time_order():
    late = at(9, "late", "pay", params={"step": 2})
    early = at(0, "early", "find", params={"step": 1}, started_at="2025-06-01T11:00:00+02:00")
    made = cases_from_runs([late, trace("alone", "x"), early])
    assert (ids(made), made.converted) == (["alone", "early+1"], 3)
    case = made.cases[1]
    assert [(each.input, each.params) for each in case.turns] == [
        ("early", {}),
        ("late", {"step": 2}),
    ]
    assert ([call.tool for call in case.snapshot.load().calls], case.now) == (
        ["find", "pay"],
        early.started_at,
    )
    assert ids(cases_from_runs([late, early], TraceOptions(sessions=False))) == ["late", "early"]


def test_a_log_that_repeats_the_conversation_so_far_does_not_repeat_turns():
    first, second = turn("Hi", "a"), turn("More", "b")
    made = cases_from_runs([at(0, "1", turns=[first]), at(1, "2", turns=[first, second])])
    assert made.cases[0].expect["effects"] == [{"tool": name, "args": {}} for name in "ab"]
    asked_twice = cases_from_runs([at(0, "1", turns=[first]), at(1, "2", turns=[first])])
    assert len(asked_twice.cases[0].turns) == 2


def test_a_session_ends_where_a_run_failed():
    session = [at(0, "a", "x"), at(1, "b", error="Boom"), at(2, "c", "y")]
    made = cases_from_runs(session)
    assert ids(made) == ["a"] and "follows a failed run" in reasons(made)["c"]
    [draft] = cases_from_runs(session, TraceOptions(keep_failed=True)).cases
    assert draft.disabled and [each.input for each in draft.turns] == ["a", "b"]


RUNS = [
    at(0, "a", "find", session_id=None, scores={"helpful": 0.9, "user_feedback": 1}),
    at(5, "b", "pay", session_id=None, scores={"helpful": 0.2, "user_feedback": 0}),
    trace("c", "find", "pay", scores={"toxicity": 0}),
]


@pytest.mark.parametrize(
    ("conditions", "chosen"),
    [
        ({"since": "2025-06-01T09:05"}, ["b"]),
        ({"until": "2025-06-01T09:05"}, ["a"]),
        ({"tools": ["pay"]}, ["b", "c"]),
        ({"min_scores": {"helpful": 0.9}}, ["a"]),
        ({"max_scores": {"helpful": 0.5}}, ["b"]),
        ({"feedback": "negative"}, ["b"]),
        ({"feedback": "positive", "tools": "find"}, ["a"]),
    ],
)
def test_selecting(conditions, chosen):
    made = cases_from_runs(RUNS, select=TraceFilter(**conditions))
    assert (ids(made), made.records) == (chosen, 3)


def test_a_session_is_selected_whole():
    made = cases_from_runs([at(0, "a", "find"), at(1, "b", "pay")], select=TraceFilter(tools="pay"))
    assert ids(made) == ["a+1"]


def test_a_case_that_expects_what_a_user_disliked_is_disabled():
    made = cases_from_runs(RUNS)
    [(notice, cases)] = made.notices.items()
    assert "disliked" in notice and cases == ["trace-b"]
    assert [case.id for case in made.cases if case.disabled] == ["trace-b"]


def test_a_name_that_no_trace_has_is_a_slip():
    select = TraceFilter(tools=["find", "pai"], min_scores={"helpfull": 1})
    with pytest.raises(CasewrightError, match=r"(?s)mean 'pay'.*mean 'helpful'.*key 'task'"):
        cases_from_runs(RUNS, TraceOptions(params=["task"]), select)
    with pytest.raises(CasewrightError, match="not a date"):
        TraceFilter(since="yesterday")


def test_a_sample_reaches_rare_paths_and_follows_its_seed():
    runs = [trace(f"r{n}", "common") for n in range(60)] + [trace("x", "rare"), trace("y", "odd")]

    def sample(seed, runs=runs):
        return set(ids(cases_from_runs(runs, TraceOptions(sample=5, seed=seed))))

    assert len(sample(1)) == 5 and sample(1) > {"x", "y"}
    assert sample(1) == sample(1, runs[::-1]) != sample(2)


runs = st.builds(
    lambda id, calls, **fields: trace(id, *calls, **fields),
    st.sampled_from("abcdefgh"),
    st.lists(st.sampled_from("xy"), max_size=2),
    input=st.sampled_from(["Hi", "Hi", None]),
    session_id=st.sampled_from([None, "s", "t"]),
    error=st.sampled_from([None, None, "Boom"]),
)


@given(st.lists(runs, max_size=8), st.booleans(), st.none() | st.integers(1, 3))
def test_every_run_is_accounted_for_once(runs, keep_failed, sample):
    made = cases_from_runs(runs, TraceOptions(keep_failed=keep_failed, sample=sample))
    used = [id for case in made.cases for id in case.metadata.get("run_ids", [case.source.run_id])]
    assert sorted(used + [skip.source_id for skip in made.skipped]) == sorted(r.id for r in runs)
    assert made.converted == len(used)


@pytest.mark.parametrize("kind", ["reads", "writes"])
def test_a_misspelt_tool_gets_a_suggestion(kind):
    runs = [trace("a", "find_order")]
    with pytest.raises(CasewrightError, match=r"no trace has the tool 'find_ordr'.*'find_order'"):
        cases_from_runs(runs, TraceOptions(**{kind: ["find_ordr"]}))
    listed = ToolRules(**{kind: ["refund"]})
    assert cases_from_runs(runs, TraceOptions(**{kind: ["refund"]}, suite_tools=listed)).cases
