import pytest
from hypothesis import given
from hypothesis import strategies as st

from casewright.calibration.agreement import agreement, best_threshold


def test_figures_that_were_worked_out_by_hand():
    pairs = [(True, True)] * 20 + [(True, False)] * 5 + [(False, True)] * 10 + [(False, False)] * 15
    found = agreement(pairs)
    assert (found.agreement_rate, found.kappa) == (0.7, pytest.approx(0.4))
    assert found.agreement_interval == pytest.approx((0.5625, 0.8090), abs=1e-3)
    assert (found.false_passes, found.false_pass_rate) == (10, 0.4)
    assert (found.false_fails, found.false_fail_rate) == (5, 0.2)


def test_a_judge_that_passes_everything_has_no_kappa_to_show():
    assert agreement([(True, True)] * 9 + [(False, True)]).kappa == 0
    unanimous = agreement([(True, True)] * 9)
    assert (unanimous.kappa, unanimous.false_pass_rate) == (None, None)
    assert agreement([]).agreement_rate is None


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5).map(lambda n: n / 5)), max_size=20))
def test_the_best_threshold_is_the_lowest_of_the_best(scores):
    right, wrong = ([s for passed, s in scores if passed is kind] for kind in (True, False))
    candidates = sorted({score for _, score in scores} - {0})
    if not (right and wrong and candidates):
        assert best_threshold(scores) is None
        return

    def merit(least):
        passes, fails = sum(s >= least for s in right), sum(s < least for s in wrong)
        return round((passes / len(right) + fails / len(wrong)) / 2, 9)

    best = best_threshold(scores)
    assert best.threshold == max(candidates, key=merit)
    assert best.balanced_accuracy == pytest.approx(merit(best.threshold))
