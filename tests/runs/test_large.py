"""Very large suites and runs are kept packed, and must come out exactly as small ones do."""

import copy
import json
import operator
import pickle
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from casewright import (
    CasewrightError,
    RunStore,
    Selection,
    Suite,
    gate,
    load_report,
    load_suite,
    run_suite,
    save_report,
)
from casewright.core import Trial, packed
from casewright.core.hashing import digest, digest_in_pieces
from casewright.core.numbered import NumberedTrials
from casewright.core.packed import collect_items
from casewright.core.report import Report
from casewright.core.trial import TRIALS
from casewright.errors import Interrupted
from casewright.files import json_lines
from casewright.reports.run_view import first_blocking
from casewright.reports.terminal import run_lines
from casewright.storage import reports


@contextmanager
def everything_is_large():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packed, "PACK_PAST", 2)
        patch.setattr(packed, "_CHUNK_BYTES", 400)
        patch.setattr(packed, "_CHUNKS_KEPT_OPEN", 2)
        patch.setattr(json_lines, "LONG_PAST_BYTES", 0)
        yield


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=5,
)
statuses = st.sampled_from(["passed", "passed", "failed", "error", "skipped"])
QUARANTINE = {"reason": "flaky", "until": "2999-01-01"}
ALLOWANCES = {"c": {"pass_rule": {"passes": 1, "of": 2}}, "d": {"quarantine": QUARANTINE}}
trials = st.builds(
    lambda case, status, **more: Trial(
        case=case,
        case_hash="h",
        status=status,
        checks=[{"name": "equals", "status": status, "score": float(status == "passed")}],
        **ALLOWANCES.get(case, {}),
        **more,
    ),
    st.sampled_from("abcd"),
    statuses,
    output=values | st.sampled_from(["write to ann@example.com", {"extra": 1, "quarantine": 2}]),
    extra=st.sampled_from([False, False, False, True]),
    tags=st.lists(st.sampled_from("xy"), max_size=2),
)


def report_of(own, planned=3):
    run = {"complete": True, "planned": planned}
    return Report(suite={"name": "s", "hash": "h"}, run=run, trials=own)


def all_about(report):
    save_report(report, "saved.json")
    return {
        "data": report.to_data(),
        "dump": report.model_dump(),
        "exit": (report.exit_code, report.complete),
        "gate": [gate(report, **limits).to_data() for limits in ({}, {"max_failed_cases": 1})],
        "terminal": list(run_lines(report)),
        "first": first_blocking(report),
        "cases": {id: report.trials_of(id) for id in report.by_case(extra=True)},
        "saved": Path("saved.json").read_text(encoding="utf-8"),
        "read": load_report("saved.json"),
    }


@settings(max_examples=40)
@given(st.lists(trials, min_size=3, max_size=12))
def test_a_packed_report_says_what_a_plain_one_does(own):
    plain = all_about(report_of(own))
    with everything_is_large():
        large = all_about(report_of(collect_items(own, TRIALS)))
    assert large["read"].trials._is_packed
    assert not plain["read"].trials._is_packed
    assert large == plain


@given(st.lists(st.tuples(st.integers(0, 12), trials), max_size=12))
def test_trials_are_read_by_position_whatever_their_order(arrivals):
    numbered, expected = NumberedTrials(), dict(arrivals)
    with everything_is_large():
        for position, trial in arrivals:
            numbered.put(position, trial)
    assert dict(numbered) == expected
    assert len(numbered) == len(expected)
    assert [n in numbered for n in range(-1, 14)] == [n in expected for n in range(-1, 14)]
    assert numbered.in_order() == [expected[position] for position in sorted(expected)]


@given(
    st.dictionaries(st.text(max_size=6), values), st.lists(values, max_size=3), st.integers(0, 2)
)
def test_a_digest_in_pieces_is_the_same_digest(keys, cases, hundreds):
    cases *= 1 + 100 * hundreds
    whole = digest(keys | {"cases": cases})
    assert digest_in_pieces(keys | {"cases": iter(cases)}) == whole


def write_suite(lines, encoding="utf-8", end="\n", more=""):
    text = "".join((line if isinstance(line, str) else json.dumps(line)) + end for line in lines)
    Path("cases.jsonl").write_bytes(text.encode(encoding, "surrogateescape"))
    head = "name: s\nexpect: {no_error: true}\ncases: cases.jsonl\n"
    Path("suite.yaml").write_text(head + more, encoding="utf-8")


@given(
    st.lists(values, min_size=3, max_size=6),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
)
def test_a_long_file_of_cases_is_the_same_suite(inputs, encoding, end):
    cases = [
        {"id": n, "input": given, "params": {"b": 1, "a": 2}} for n, given in enumerate(inputs)
    ]
    write_suite([json.dumps(case, ensure_ascii=False) for case in cases], encoding, end)
    plain = load_suite("suite.yaml")
    with everything_is_large():
        large = load_suite("suite.yaml")
    assert large.cases._is_packed
    assert large == plain
    assert json.dumps(large.to_data()) == json.dumps(plain.to_data())
    assert large.content_hash() == plain.content_hash()
    assert Suite(name="t", cases=large.cases[1:]).cases == plain.cases[1:]


def result_of(operation, *arguments):
    try:
        result = operation(*arguments)
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        return type(error), str(error)
    return type(result), result


def behaviour_of(items, model, index, part):
    """Check `items` against the list `model`, and return all that a user could observe of it."""
    assert items == model == items != [*model, model[0]]
    assert (len(items), list(items), list(reversed(items))) == (len(model), model, model[::-1])
    assert items[part] == model[part]
    assert type(items[part]) is type(items)
    assert items + model[:1] == model + model[:1]
    assert model[:1] + items == model[:1] + model
    assert items + items == model + model
    assert model[-1] in items
    assert items.index(model[-1]) == model.index(model[-1])
    assert repr(items[:20]) == repr(model[:20])
    assert pickle.loads(pickle.dumps(items)) == copy.deepcopy(items) == model
    if -len(model) <= index < len(model):
        assert items[index] == model[index]
    else:
        assert result_of(operator.getitem, items, index)[0] is IndexError
    refused = [
        result_of(operator.setitem, items, 0, model[-1]),
        result_of(operator.delitem, items, 0),
        result_of(operator.add, items, "text"),
        result_of(hash, items),
        *(result_of(getattr, items, name) for name in ("append", "extend", "pop", "sort")),
    ]
    assert {kind for kind, _ in refused} == {AttributeError, TypeError}
    return type(items), repr(items), refused, result_of(operator.getitem, items, index)


@settings(max_examples=30)
@given(st.lists(trials, min_size=3, max_size=25), st.integers(-30, 30), st.slices(25))
def test_cases_and_trials_behave_alike_at_any_size(own, index, part):
    write_suite([{"id": n, "input": trial.output} for n, trial in enumerate(own)])
    save_report(report_of(own), "saved.json", mask=False)
    suite, report = load_suite("suite.yaml"), load_report("saved.json")
    cases, saved = list(suite.cases), list(report.trials)
    with everything_is_large():
        large_suite, large_report = load_suite("suite.yaml"), load_report("saved.json")
    assert (large_suite.cases._is_packed, large_report.trials._is_packed) == (True, True)
    for other in (large_suite, suite.replace(cases=cases), Suite(name="s", cases=suite.cases)):
        assert behaviour_of(other.cases, cases, index, part) == behaviour_of(
            suite.cases, cases, index, part
        )
    for other in (large_report, report.replace(trials=saved), report_of(saved)):
        assert behaviour_of(other.trials, saved, index, part) == behaviour_of(
            report.trials, saved, index, part
        )
    assert type(Suite(name="s").cases) is type(large_report.planned_trials) is type(suite.cases)


def problems_in(read, *arguments):
    with pytest.raises(CasewrightError) as caught:
        read(*arguments)
    return [str(problem) for problem in caught.value.problems]


@pytest.mark.parametrize(
    "bad",
    [
        ['{"id": "x", "inptu": 1}', "7", '{"id": "y", "input": 1, "expect": {"equal": 1}}'],
        ['{"id": "x", "input": }', '{"id": "y", "id": "z"}'],
        ['{"id": "x", "input": "caf\udce9"}'],
    ],
)
def test_a_long_file_has_its_problems_in_the_same_places(bad):
    write_suite([{"id": "a", "input": 1}, "", *bad], more="repetitions: 0\n")
    plain = problems_in(load_suite, "suite.yaml")
    with everything_is_large():
        assert problems_in(load_suite, "suite.yaml") == plain


def test_reading_stops_when_every_line_is_wrong():
    write_suite([{"id": "a", "input": 1}] * 3000)
    with everything_is_large():
        problems = problems_in(load_suite, "suite.yaml")
    assert problems[0] == "cases.jsonl:2:8: cases[1].id: this id is already used at line 1"
    assert len(problems) == 1001
    assert any("reading stopped here" in problem for problem in problems)


def echo(text):
    return text


CASES = [
    {"id": "plain", "input": "a", "tags": ["x"], "params": {"disabled": True}},
    {"id": "off", "input": "b", "disabled": True},
    {"id": "rejected", "input": "c", "review": {"status": "rejected"}},
    {"id": "rule", "input": "d", "tags": ["x"], "pass_rule": {"passes": 2, "of": 3}},
    {"id": "excused", "input": "e", "expect": {"equals": "f"}, "quarantine": QUARANTINE},
    {"id": "ended", "input": "g", "quarantine": QUARANTINE | {"until": "2001-01-01"}},
    {"id": "wrong", "input": "ann@example.com", "tags": ["x"], "expect": {"equals": "h"}},
]


def gist(report):
    kept = [(t.case, t.case_hash, t.repetition, t.status, t.output) for t in report.trials]
    run = report.run
    return kept, report.suite, run.planned, run.warnings, report.exit_code, report.summary.cases


@pytest.mark.parametrize("select", [Selection(), Selection(tags=["x"])])
def test_a_large_run_is_stored_saved_and_resumed_as_a_small_one_is(select):
    def interrupt(trial, done, planned):
        if done == 4:
            raise KeyboardInterrupt

    write_suite(CASES, more="repetitions: 2\n")
    options = {"agent": echo, "select": select}
    plain = run_suite("suite.yaml", save="plain.json", **options)
    with everything_is_large():
        with pytest.raises(Interrupted):
            run_suite("suite.yaml", save="large.json", progress=interrupt, **options)
        assert not load_report("large.json").complete
        large = run_suite("suite.yaml", save="large.json", resume=True, **options)
        stored, saved = RunStore().report(large.run.id), load_report("large.json")
    assert all(report.trials._is_packed for report in (large, stored, saved))
    assert gist(large) == gist(stored) == gist(plain)
    assert gist(saved) == gist(load_report("plain.json")) != gist(plain)
    assert pickle.loads(pickle.dumps(large)) == large


def test_a_large_run_needs_its_judge_as_a_small_one_does():
    write_suite([*CASES, {"id": "t", "turns": [{"input": 1, "expect": {"assertions": ["Kind"]}}]}])
    with everything_is_large(), pytest.raises(CasewrightError, match=r"needs a judge \(in t\)"):
        run_suite("suite.yaml", agent=echo)


def test_a_session_id_is_never_taken_for_a_card_number(monkeypatch):
    unlucky = bytes.fromhex("340372144584093b6fd4107cacdf5e33")  # About one in 100,000 is.
    monkeypatch.setattr("os.urandom", lambda size: unlucky[:size])
    write_suite(CASES[:1])
    run_suite("suite.yaml", agent=echo, save="report.json")
    assert not load_report("report.json").trials[0].masked


@pytest.fixture
def saved():
    own = [Trial(case=id, case_hash="h", status="passed") for id in "abc"]
    save_report(report_of([*own, own[0].replace(status="failed")], planned=4), "report.json")
    return Path("report.json")


def test_a_long_report_that_was_cut_short_never_opens(saved):
    whole = saved.read_bytes()
    with everything_is_large():
        for end in range(whole.index(b'"trials": [\n'), len(whole) - 1):
            saved.write_bytes(whole[:end])
            assert problems_in(load_report, saved)


def test_a_long_report_opens_however_it_is_laid_out(saved, monkeypatch):
    expected, text = load_report(saved), saved.read_text(encoding="utf-8")
    with everything_is_large():
        for other in (
            json.dumps(json.loads(text), indent=2),
            text.replace(',"status":"failed"', ',\n"status":"failed"'),
            text.replace("\n  ]\n}", "]}"),
            text.replace("\n  ]\n}", '\n  ],\n  "note": 1\n}'),
        ):
            saved.write_text(other, encoding="utf-8")
            assert load_report(saved) == expected
        monkeypatch.setattr(reports, "MAX_REPORT_BYTES", 10)  # Line by line, there is no limit.
        saved.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
        assert load_report(saved) == expected


def test_a_wrong_trial_in_a_long_report_is_found(saved):
    text = saved.read_text(encoding="utf-8").replace('"status":"failed"', '"status":"fine"')
    saved.write_text(text, encoding="utf-8")
    plain = problems_in(load_report, saved)
    with everything_is_large():
        assert problems_in(load_report, saved) == plain


def test_a_copy_with_other_trials_is_counted_afresh(saved):
    report = load_report(saved)
    green = report.replace(trials=[trial.replace(status="passed") for trial in report.trials])
    assert green.exit_code == 0
    assert green.model_copy(update={"trials": report.trials}).exit_code == 1
