import pytest
from hypothesis import given
from hypothesis import strategies as st

from casewright import Case, CasewrightError, Trial
from casewright.core.outcome import binding_trials, describe_allowance, outcome_of
from casewright.core.tolerance import PassRule

STATUSES = {".": "passed", "F": "failed", "E": "error", "s": "skipped"}


def trials(marks, rule=None, **fields):
    rule = rule and PassRule(passes=rule[0], of=rule[1])
    return [
        Trial(case="a", case_hash="h", repetition=n, status=STATUSES[m], pass_rule=rule, **fields)
        for n, m in enumerate(marks)
    ]


@pytest.mark.parametrize(
    ("marks", "rule", "outcome"),
    [
        ("..", None, "passed"),
        (".EF", None, "failed"),
        (".E", None, "error"),
        ("s", (1, 1), "skipped"),
        (".F.", (2, 3), "passed"),
        (".E.", (2, 3), "passed"),
        (".FE", (2, 3), "error"),
        ("F.F", (2, 3), "failed"),
        (".", (2, 3), "error"),
        ("F", (2, 3), "error"),
        ("FF", (2, 3), "failed"),
        ("....FF", (2, 3), "passed"),
        ("....FFF", (2, 3), "failed"),
    ],
)
def test_outcomes(marks, rule, outcome):
    assert outcome_of(trials(marks, rule)) == outcome


rules = st.integers(1, 6).flatmap(lambda of: st.tuples(st.integers(1, of), st.just(of)))


@given(st.text(".FE", min_size=1, max_size=12), st.none() | rules)
def test_binding_trials_counted_plainly_give_the_outcome(marks, rule):
    statuses = {trial.status for trial in binding_trials(trials(marks, rule))}
    worst = next(status for status in ("failed", "error", "passed") if status in statuses)
    assert worst == outcome_of(trials(marks, rule))


@given(st.text(".FE", min_size=1, max_size=12), st.none() | rules)
def test_a_decided_outcome_holds_whatever_the_errors_would_have_been(marks, rule):
    if (outcome := outcome_of(trials(marks, rule))) != "error":
        for mark in ".F":
            assert outcome_of(trials(marks.replace("E", mark), rule)) == outcome


def test_extra_trials_cannot_meet_a_rule():
    assert outcome_of(trials("FF.", (2, 3)) + trials("......", (2, 3), extra=True)) == "failed"


def test_allowances_in_words():
    assert describe_allowance(trials(".F")) == ""
    assert describe_allowance(trials(".F.", (2, 3))) == "2 of 3 passed, and its rule needs 2"
    assert describe_allowance(trials(".", (2, 3))) == "its rule is 2 of 3 trials, and it has only 1"


@pytest.mark.parametrize(
    "fields",
    [
        {"pass_rule": {"passes": 0, "of": 3}},
        {"pass_rule": {"passes": 4, "of": 3}},
        {"pass_rule": {"passes": True, "of": 3}},
        {"quarantine": {"reason": "slow"}},
        {"quarantine": {"reason": " ", "until": "2999-01-01"}},
        {"quarantine": {"reason": "slow", "until": "never"}},
    ],
)
def test_allowances_without_bounds_are_refused(fields):
    with pytest.raises(CasewrightError, match=next(iter(fields))):
        Case(id="a", input="hi", **fields)
