import importlib.util
from collections import Counter
from itertools import combinations, product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from casewright.regression.sequential_test import SequentialTest
from casewright.stats.intervals import clustered_mean, wilson
from casewright.stats.permutation import tail_chances
from casewright.stats.records import UNDECIDED, PairedResults
from casewright.stats.sequential import HORIZON, SEQUENTIAL_LEVEL, NoiseModel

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


def chance_of_failing(boundary, rate):
    """By following every course that the trials of one unchanged case can take."""
    chance, going, trials = 0.0, {0: 1.0}, 0
    while going and trials < 10 * HORIZON:
        trials, before, going = trials + 1, going, Counter()
        for passes, share in before.items():
            going[passes] += share * (1 - rate)
            going[passes + 1] += share * rate
        for passes in list(going):
            to_go = boundary.failures_to_go(passes, trials)
            chance += going[passes] * (to_go == 0)
            if not to_go or boundary.clears(passes, trials):
                del going[passes]
    return chance


@pytest.mark.parametrize("trials", [1, 2, 3, 5])
@pytest.mark.parametrize("cases", [1, 5])
def test_the_sequential_test_raises_few_false_alarms_whatever_the_true_rate(trials, cases):
    for rate in (0.03, 0.11, 0.2, 0.27, 0.5):
        first = stats.binom.pmf(range(trials + 2), trials + 1, rate)
        never, seldom = first[0], first[1 : trials // 2 + 1].sum()
        others = stats.multinomial(cases - 1, [never, seldom, 1 - never - seldom])
        chance = sum(
            (others.pmf([a, b, cases - 1 - a - b]) if cases > 1 else 1)
            * stats.binom.pmf(passes, trials, rate)
            * chance_of_failing(NoiseModel(cases, a, b).boundary((passes, trials), 1), rate)
            for a in range(cases)
            for b in range(cases - a if trials > 1 else 1)
            for passes in range(trials // 2 + 1, trials + 1)
        )
        assert cases * chance <= SEQUENTIAL_LEVEL


@given(
    st.lists(st.tuples(judged, judged), min_size=1, max_size=12),
    st.integers(0, 80),
    st.randoms(use_true_random=False),
)
def test_an_inquiry_ends_within_its_budget_and_never_clears_a_case_that_has_not_passed(
    cases, budget, random
):
    records = [PairedResults(old, new, n) for n, (old, new) in enumerate(cases)]
    inquiry = SequentialTest(records, adaptive=True)
    for batch in inquiry.extra_batches(budget):
        for record in batch:
            record.extra.append(random.choice([False, False, False, True, None, UNDECIDED]))
    assert sum(len(record.extra) for record in records) <= budget
    if any(all(r.old) and True not in r.new + r.extra for r in records):
        assert inquiry.findings().exit_code != 0


@pytest.fixture
def simulation(repository):
    spec = importlib.util.spec_from_file_location("b", repository / "benchmarks/regression.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_the_simulated_builds_meet_their_targets_and_agree_with_real_runs(simulation):
    # The cost of an unchanged build varies most, as a few of them run the whole suite again.
    same = simulation.measure(simulation.MAIN[0], 600, whole_runs=2)
    dead, dropped, fallen = (simulation.measure(cell, 150, 2) for cell in simulation.MAIN[1:])
    assert same["failed"] + same["inconclusive"] <= 0.05 and same["calls"] <= 1.3
    assert dead["named"] >= 0.95 and dead["calls"] <= 1.5
    assert dropped["failed"] >= 0.9 and dropped["calls"] <= 2.5
    assert fallen["failed"] >= 0.55


def test_real_runs_agree_with_the_simulation_on_refused_reads_and_second_checks(simulation):
    cell = simulation.Cell(simulation.typical, "case undecided at 80%", cases=20, refused=0.1)
    assert simulation.measure(cell, 6, whole_runs=6)["inconclusive"] > 0
    cell = simulation.Cell(
        simulation.typical, "dead check in a failing case", 20, second_check=True
    )
    assert simulation.measure(cell, 4, whole_runs=4)["named"] == 1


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
