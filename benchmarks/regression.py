"""How often the baseline gate fails a build, and how many agent calls it makes.

    python benchmarks/regression.py [--builds 1000] [--only TEXT] [--whole-runs 50]

Agents are simulated: each case passes with a chance of its own, drawn afresh for every build, as
is the baseline. `SequentialTest`, which `run --baseline` uses, chooses every further trial
and decides. `--whole-runs` also puts the first builds of each main cell, and a tenth as many of
every other, through `run_suite`, with the same results for the same trials, and requires the same
verdict, cases and number of calls. The `compare` rows call `compare` for every build.

With no change, an inconclusive build counts as stopped. With a change it does not.
An agent may have several checks, and may make reads that replay refuses. Such a trial is undecided.
It exits 1 if a target is missed.
"""

import argparse
import csv
import random
import sys
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from casewright import Suite, compare, evaluate, run_suite, tool
from casewright.core.environment.snapshot import Snapshot, SnapshotRef
from casewright.regression.sequential_test import SequentialTest, default_budget
from casewright.runtime.intercept.replay import SnapshotMiss
from casewright.stats.records import UNDECIDED, PairedResults

REWARDS = Path(__file__).resolve().parents[2] / "shared/data/tau/airline_rewards.csv"
STEADY = 0.99


def typical(rng, cases):
    flaky = round(cases * 0.15)
    return [STEADY] * (cases - flaky) + [rng.uniform(0.5, 0.95) for _ in range(flaky)]


def deterministic(rng, cases):
    return [1.0] + [float(rng.random() < 0.9) for _ in range(cases - 1)]


def coin_tosses(rng, cases):
    return [0.5] * cases


def mostly_failing(rng, cases):
    return [0.2] * cases


def few_weak(rng, cases):
    """The hardest for the test of one case: a lucky weak case has few others to give it away."""
    return [STEADY] * (cases - 6) + [0.25] * 6


@cache
def airline_rates():
    rewards = defaultdict(list)
    with REWARDS.open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            rewards[row["task_id"]].append(float(row["reward"]))
    return [sum(own) / len(own) for own in rewards.values()]


def airline(rng, cases):
    return rng.choices(airline_rates(), k=cases)


@cache
def airline_beta():
    """By moments, less the sampling noise of four trials a task."""
    rates = airline_rates()
    mean = sum(rates) / len(rates)
    variance = sum((rate - mean) ** 2 for rate in rates) / (len(rates) - 1)
    weight = 3 / (4 * variance / (mean * (1 - mean)) - 1) - 1
    return mean * weight, (1 - mean) * weight


def airline_fitted(rng, cases):
    return [rng.betavariate(*airline_beta()) for _ in range(cases)]


def noisy(rng, cases):
    """One steady case among those fitted to the airline's."""
    return [STEADY, *airline_fitted(rng, cases - 1)]


CHANGES = {
    "none": lambda rates: rates,
    "dead case": lambda rates: [0.0, *rates[1:]],
    "drop 10": lambda rates: [max(0.0, rate - 0.1) for rate in rates],
    "case at 20%": lambda rates: [0.2, *rates[1:]],
    # These two are made in `agents`.
    "dead check in a failing case": lambda rates: rates,
    "case undecided at 80%": lambda rates: rates,
}


@dataclass(frozen=True)
class Cell:
    suite: Callable
    change: str = "none"
    cases: int = 100
    baseline: int = 3
    #: Variants share a pass rate, and four times in five the luck of their nth trial too.
    variants: int = 1
    #: The share of trials that a refused read leaves undecided, in the baseline too.
    refused: float = 0.0
    #: Each case also has a check that passes 99% of the time, whatever the first one does.
    second_check: bool = False

    def __str__(self):
        variants = f" in families of {self.variants}" * (self.variants > 1)
        suite = self.suite.__name__.replace("_", " ")
        name = f"{self.change}: {suite}, {self.cases} cases{variants}, baseline {self.baseline}"
        if self.refused:
            name += f", {self.refused:.0%} refused"
        return f"{name}, two checks" if self.second_check else name

    @property
    def seed(self):
        return zlib.crc32(str(self).encode())

    @property
    def needs_data(self):
        return self.suite in (airline, airline_fitted, noisy)

    def misses_target(self, shares):
        if self.change == "none":
            stopped = shares["failed"] + shares["inconclusive"]
            return stopped > 0.05 or (self in MAIN and (stopped > 0.02 or shares["calls"] > 1.3))
        if self.change == "case at 20%":
            return self in MAIN and shares["failed"] < 0.55
        if self.suite is deterministic:
            return shares["named"] < 1
        if self.change == "dead case":
            return self in MAIN and (shares["named"] < 0.95 or shares["calls"] > 1.5)
        return self in MAIN and (shares["failed"] < 0.9 or shares["calls"] > 2.5)


MAIN = [Cell(typical, change) for change in ("none", "dead case", "drop 10", "case at 20%")]
CELLS = [
    *MAIN,
    *(Cell(typical, cases=cases) for cases in (10, 20, 1000)),
    Cell(typical, variants=5),
    Cell(airline, variants=5),
    *(Cell(suite) for suite in (airline, airline_fitted, coin_tosses, mostly_failing, few_weak)),
    Cell(airline, cases=10),
    Cell(airline_fitted, cases=1000),
    Cell(typical, baseline=10),
    Cell(typical, baseline=1),
    Cell(airline_fitted, baseline=1),
    *(Cell(typical, "dead case", cases) for cases in (10, 1000)),
    *(Cell(typical, "dead case", baseline=baseline) for baseline in (1, 10)),
    *(Cell(deterministic, "dead case", baseline=baseline) for baseline in (1, 3)),
    Cell(typical, "drop 10", 20),
    Cell(airline_fitted, "drop 10"),
    *(Cell(noisy, "dead case", baseline=baseline) for baseline in (3, 10)),
    *(Cell(typical, change, refused=0.1) for change in ("none", "dead case", "case at 20%")),
    Cell(typical, "drop 10", refused=0.1),
    Cell(typical, "case undecided at 80%", refused=0.1),
    Cell(typical, refused=0.25),
    Cell(typical, baseline=1, refused=0.1),
    Cell(airline_fitted, refused=0.1),
    *(Cell(suite, second_check=True) for suite in (typical, airline_fitted)),
    Cell(typical, "dead check in a failing case", second_check=True),
]
#: For `compare`, where both runs have `baseline` repetitions.
COMPARED = [*MAIN[:3], Cell(airline_fitted), Cell(typical, variants=5), Cell(typical, baseline=1)]


class Agent:
    """A case's nth trial has one result, whenever it is asked for."""

    def __init__(self, rng, rates, variants):
        self.rng, self.rates, self.variants = rng, rates, variants
        self.results, self.luck = [[] for _ in rates], defaultdict(rng.random)

    def passes(self, case, nth):
        results = self.results[case]
        while len(results) <= nth:
            shared = self.variants > 1 and self.rng.random() < 0.8
            luck = self.luck[case // self.variants, len(results)] if shared else self.rng.random()
            results.append(luck < self.rates[case])
        return results[nth]


class CheckedAgent:
    """Each of its checks is an `Agent`, and so is whether a trial makes a refused read."""

    def __init__(self, checks, refuses=None):
        self.checks, self.refuses, self.rates = checks, refuses, checks[0].rates

    def passes(self, case, nth):
        return all(check.passes(case, nth) for check in self.checks)

    def is_refused(self, case, nth):
        return self.refuses is not None and self.refuses.passes(case, nth)


def agents(cell, rng):
    """The baseline's agent, and the build's."""
    rates = cell.suite(rng, cell.cases // cell.variants)
    rates = [rate for rate in rates for _ in range(cell.variants)]
    old, new = [rates], [CHANGES[cell.change](rates)]
    if cell.second_check:
        old.append([STEADY] * cell.cases)
        new.append([STEADY] * cell.cases)
    if cell.change == "dead check in a failing case":
        old[0][0] = new[0][0] = new[1][0] = 0.0
    refused_before, refused_now = [cell.refused] * cell.cases, [cell.refused] * cell.cases
    if cell.change == "case undecided at 80%":
        refused_now[0] = 0.8
    return tuple(
        CheckedAgent(
            [Agent(rng, own, cell.variants) for own in checks],
            Agent(rng, refused, 1) if cell.refused else None,
        )
        for checks, refused in ((old, refused_before), (new, refused_now))
    )


def record_of(cell, case, old):
    """A case's baseline, as `run --baseline` reads it from a report."""
    judged = [nth for nth in range(cell.baseline) if not old.is_refused(case, nth)]
    results = [old.passes(case, nth) for nth in judged]
    record = PairedResults(
        results, [], case // cell.variants, old_undecided=cell.baseline - len(judged)
    )
    if cell.second_check:
        checks = [[check.passes(case, nth) for nth in judged] for check in old.checks]
        if any(sum(own) > sum(results) for own in checks):
            record.checks = {
                n: PairedResults(own, [], record.cluster) for n, own in enumerate(checks)
            }
    return record


def play(record, case, new):
    """Add one trial to a record."""
    nth = len(record.new) + len(record.extra)
    is_refused = new.is_refused(case, nth)
    for own, agent in [(record, new), *((own, new.checks[n]) for n, own in record.checks.items())]:
        (own.extra if nth else own.new).append(UNDECIDED if is_refused else agent.passes(case, nth))


def inquire(cell, old, new):
    """The exit code, the cases named, the calls made, and the inquiry."""
    cases = {record_of(cell, case, old): case for case in range(cell.cases)}
    for record, case in cases.items():
        play(record, case, new)
    inquiry = SequentialTest(list(cases), adaptive=True)
    for batch in inquiry.extra_batches(default_budget(cell.cases)):
        for record in batch:
            play(record, cases[record], new)
    found = inquiry.findings()
    # A case that the baseline never decided is judged by itself.
    fails_alone = any(
        record.was_never_decided and record.mostly_fails and not record.kept_failing_undecided
        for record in cases
    )
    calls = sum(1 + len(record.extra) for record in cases)
    named = sorted(cases[record] for record in found.regressed)
    return 1 if fails_alone else found.exit_code, named, calls, inquiry


def suite_for(cell):
    cases = [{"id": str(case), "input": case} for case in range(cell.cases)]
    for case in cases:
        if nth := case["input"] % cell.variants:
            case["source"] = {"kind": "synthetic", "parent_case_id": str(case["input"] - nth)}
    if cell.refused:
        call = {"tool": "look_up", "args": {"key": "recorded"}, "result": "found"}
        snapshot = SnapshotRef.of(Snapshot(calls=[call]))
        cases = [case | {"snapshot": snapshot} for case in cases]
    expect = {"contains": ["first"], "not_contains": ["second"]}
    if not cell.second_check:
        del expect["not_contains"]
    return Suite(name="simulated", expect=expect, cases=cases, concurrency=1)


@tool(kind="read")
def look_up(key: str) -> str:
    return "found"


def whole_run(cell, old, new):
    """The first three of those, from real runs."""

    def callable_for(agent):
        calls = Counter()

        def answer(case):
            nth, calls[case] = calls[case], calls[case] + 1
            if agent.is_refused(case, nth):
                with suppress(SnapshotMiss):
                    look_up("not recorded")
                return "I could not find it."
            first, *second = (check.passes(case, nth) for check in agent.checks)
            return f"{'first' if first else 'no'}, {'yes' if all(second) else 'second'}"

        return answer

    suite = suite_for(cell)
    baseline = run_suite(
        suite, agent=callable_for(old), repetitions=cell.baseline, run_history=False
    )
    report = run_suite(suite, agent=callable_for(new), baseline=baseline, run_history=False)
    named = sorted(map(int, report.comparison.regressed_cases))
    return report.exit_code, named, len(report.trials)


def measure(cell, builds, whole_runs=0):
    rng, totals = random.Random(cell.seed), Counter()
    for build in range(builds):
        old, new = agents(cell, rng)
        code, named, calls, inquiry = inquire(cell, old, new)
        if build < whole_runs:
            assert whole_run(cell, old, new) == (code, named, calls)
        records = inquiry.records
        gap = sum(sum(r.old) / len(r.old) - (r.new[0] is True) for r in records) / cell.cases
        totals.update(
            failed=code == 1,
            inconclusive=code == 3,
            named=0 in named,
            calls=calls / cell.cases,
            any_flip=any(all(record.old) and record.new[0] is not True for record in records),
            average=gap > 0.05 + 1e-9,
        )
    return {name: total / builds for name, total in totals.items()}


def measure_compare(cell, builds):
    """Each report is put together from real trials that passed and failed."""
    ids, repetitions = range(cell.cases), range(cell.baseline)
    real = {
        passes: evaluate(
            suite_for(cell),
            [
                {"case_id": str(case), "output": "first" if passes else "no"}
                for case in ids
                for _ in repetitions
            ],
            run_history=False,
        )
        for passes in (False, True)
    }

    def report(agent):
        trials = [
            real[agent.passes(case, nth)].trials[case * cell.baseline + nth]
            for case in ids
            for nth in repetitions
        ]
        return real[True].replace(trials=trials)

    rng, totals = random.Random(cell.seed), Counter()
    for _ in range(builds):
        old, new = agents(cell, rng)
        found = compare(report(old), report(new))
        truth = (sum(new.rates) - sum(old.rates)) / cell.cases
        totals.update(
            failed=found.exit_code == 1,
            inconclusive=found.exit_code == 3,
            improved=found.verdict == "improved",
            covered=found.interval[0] <= truth <= found.interval[1],
        )
    return {name: total / builds for name, total in totals.items()}


def stated_drop_is_caught(suite, builds, seed):
    """After a quiet build, drop every case by what that build said that it could have seen."""
    rng, cell, drops, caught = random.Random(seed), Cell(suite), 0.0, 0
    for _ in range(builds):
        old, new = agents(cell, rng)
        drop = inquire(cell, old, new)[3].detectable_drop(default_budget(cell.cases))
        kept = max(0, 1 - drop * cell.cases / sum(old.rates))
        worse = CheckedAgent([Agent(rng, [rate * kept for rate in old.rates], 1)])
        drops, caught = drops + drop, caught + (inquire(cell, old, worse)[0] == 1)
    return drops / builds, caught / builds


def chosen(cells, only, prefix=""):
    for cell in cells:
        if only in f"{prefix}{cell}":
            if cell.needs_data and not REWARDS.exists():
                print(f"| {cell} | needs shared/data/tau |")
            else:
                yield cell


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--builds", type=int, default=1000)
    parser.add_argument("--only", default="", help="Only the cells whose name holds this text.")
    parser.add_argument("--whole-runs", type=int, default=50)
    options = parser.parse_args()
    print("| Cell | Builds | Seed | Exit 1 | Exit 3 | Named | Calls a case | Any flip | Average |")
    print("|---" * 9 + "|")
    missed = []
    for cell in chosen(CELLS, options.only):
        shares = measure(cell, options.builds, options.whole_runs // (1 if cell in MAIN else 10))
        missed += [str(cell)] * cell.misses_target(shares)
        named = f"{shares['named']:.1%}" if "case" in cell.change else ""
        print(
            f"| {cell} | {options.builds} | {cell.seed} | {shares['failed']:.1%} "
            f"| {shares['inconclusive']:.1%} | {named} | {shares['calls']:.2f} "
            f"| {shares['any_flip']:.1%} | {shares['average']:.1%} |",
            flush=True,
        )
    for cell in chosen(COMPARED, options.only, "compare, "):
        shares = measure_compare(cell, options.builds)
        print(f"compare, {cell}:", ", ".join(f"{name} {n:.1%}" for name, n in shares.items()))
    for seed, suite in enumerate([typical, deterministic, airline_fitted][: 2 + REWARDS.exists()]):
        if options.only in f"stated drop: {suite.__name__}":
            drop, caught = stated_drop_is_caught(suite, options.builds, seed)
            print(
                f"stated drop: {suite.__name__}, {options.builds} builds, seed {seed}: "
                f"{100 * drop:.1f} points on average, caught in {caught:.1%}"
            )
    print(f"{time.process_time():.0f} s of CPU")
    sys.exit(f"missed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
