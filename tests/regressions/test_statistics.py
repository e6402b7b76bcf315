import importlib.util
from itertools import combinations, product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from casewright.stats.inquiry import MOST_EXTRA_OF_A_CASE, Inquiry, Record
from casewright.stats.intervals import clustered_mean, wilson
from casewright.stats.permutation import tail_chances
from casewright.stats.streaks import STREAK_LEVEL, Background

results = st.lists(st.sampled_from([0, 1, 1, 0.5, 0.25]), min_size=1, max_size=3)
judged = st.lists(st.booleans(), min_size=1, max_size=4)


@given(st.integers(0, 50), st.integers(0, 50))
def test_wilson_agrees_with_scipy(passed, failed):
    trials = passed + failed
    expected = stats.binomtest(passed, trials).proportion_ci(method="wilson") if trials else (0, 1)
    assert wilson(passed, trials) == pytest.approx(tuple(expected))


def test_with_one_value_a_cluster_the_interval_is_students():
    values = [1.0, 4.0, -2.0, 7.5, 3.0]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert clustered_mean([[value] for value in values])[1] == pytest.approx(tuple(expected))
    assert clustered_mean([[value] * 9 for value in values])[1] == pytest.approx(tuple(expected))
    assert clustered_mean([values])[1] is None


def test_a_few_rates_that_agree_do_not_make_a_certainty():
    _, (low, high) = clustered_mean([[0.0]] * 10, bounded=True)
    assert low < -0.2 < 0.2 < high


@given(st.lists(st.tuples(results, results), max_size=3))
def test_the_suite_wide_test_agrees_with_trying_every_shuffle(strata):
    shuffles = product(*(combinations(old + new, len(new)) for old, new in strata))
    totals = [sum(map(sum, shuffle)) for shuffle in shuffles]
    seen = sum(sum(new) for _, new in strata)
    low, high = sum(t <= seen for t in totals), sum(t >= seen for t in totals)
    assert tail_chances(strata) == pytest.approx((low / len(totals), high / len(totals)))


def test_a_long_stratum_is_fishers_test():
    expected = stats.fisher_exact([[880, 120], [900, 100]], "less").pvalue
    old, new = [1] * 900 + [0] * 100, [1] * 880 + [0] * 120
    assert tail_chances([(old, new)])[0] == pytest.approx(expected)


@pytest.mark.parametrize("trials", [10, 20, 21, 200])
def test_more_trials_of_a_family_never_hide_its_drop(trials):
    assert tail_chances([([1.0] * trials, [0.6] * trials)])[0] < 1e-4
    assert min(tail_chances([([1.0, 0.6, 0.8] * trials, [0.8, 1.0, 0.6] * trials)])) > 0.3


@pytest.mark.parametrize("trials", [1, 2, 3, 5])
@pytest.mark.parametrize("cases", [1, 10, 200])
def test_streaks_raise_few_false_alarms_whatever_the_true_rate(trials, cases):
    needed = {
        (passes, weak): Background(10**9, weak).failures_needed((passes, trials), 40)
        for passes in range(trials + 1)
        for weak in range(cases)
    }
    for rate in (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9):
        own = stats.binom.pmf(range(trials + 1), trials, rate)
        others = stats.binom.pmf(range(cases), cases - 1, own[: trials // 2 + 1].sum())
        chance = sum(own[s] * others[w] * (1 - rate) ** n for (s, w), n in needed.items() if n)
        assert cases * chance <= STREAK_LEVEL


@given(
    st.lists(st.tuples(judged, judged), min_size=1, max_size=12),
    st.integers(0, 80),
    st.randoms(use_true_random=False),
)
def test_an_inquiry_ends_within_its_budget_and_never_clears_a_case_that_has_not_passed(
    cases, budget, random
):
    records = [Record(old, new, n) for n, (old, new) in enumerate(cases)]
    inquiry = Inquiry(records, adaptive=True)
    for batch in inquiry.further(budget):
        for record in batch:
            record.extra.append(random.choice([False, False, False, True, None]))
    assert sum(len(record.extra) for record in records) <= budget
    assert all(len(record.extra) <= MOST_EXTRA_OF_A_CASE for record in records)
    if any(all(r.old) and True not in r.new + r.extra for r in records):
        assert inquiry.findings().exit_code != 0


@pytest.fixture
def simulation(repository):
    spec = importlib.util.spec_from_file_location("b", repository / "benchmarks/regression.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_the_simulated_builds_meet_their_targets_and_agree_with_real_runs(simulation):
    same, dead, dropped = (simulation.measure(cell, 150, whole_runs=2) for cell in simulation.MAIN)
    assert same["failed"] + same["inconclusive"] <= 0.05 and same["calls"] <= 1.3
    assert dead["named"] >= 0.95 and dead["calls"] <= 1.5
    assert dropped["failed"] >= 0.9 and dropped["calls"] <= 2.5


def test_real_runs_agree_with_the_simulation_on_variants(simulation):
    cell = simulation.Cell(simulation.typical, "drop 10", cases=40, variants=5)
    assert simulation.measure(cell, 6, whole_runs=6)["calls"] > 1


def test_compare_is_quiet_on_an_unchanged_agent_and_its_interval_holds_the_truth(simulation):
    same, dropped = (
        simulation.measure_compare(simulation.Cell(simulation.typical, change), 30)
        for change in ("none", "drop 10")
    )
    assert same["failed"] <= 0.05 and dropped["failed"] >= 0.9
    assert min(same["covered"], dropped["covered"]) >= 0.9


def test_the_drop_that_a_quiet_build_states_would_be_caught(simulation):
    drop, caught = simulation.stated_drop_is_caught(simulation.typical, 80, seed=0)
    assert 0.05 < drop < 0.1 and caught >= 0.8
