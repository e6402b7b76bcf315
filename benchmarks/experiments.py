"""How often an A/B test calls two arms different, when they are not and when they are.

    python benchmarks/experiments.py [--tests 1000] [--only TEXT] [--whole-runs 3]

Traffic is simulated. Users differ in how often they meet a fault and in how long they wait, so the
turns of a session are correlated. Latency and cost have long tails, and few users give feedback.
The real `assign` places each session, and `runner.experiment`, which `compare` uses, decides.
`--whole-runs` also writes the first tests of each cell as trace files, and requires the same
verdict and intervals from `compare_arms`.

An A/A test is called different if any of its figures is, or if it has any verdict but
`no_regression`. It exits 1 if that happens in more than 5% of a cell's tests.
"""

import argparse
import json
import logging
import math
import random
import sys
import time
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from casewright import Suite, assign, compare_arms
from casewright.online.ab_verdict import FEWEST_SESSIONS, ArmSample, arm_comparison

SUITE = Suite(name="simulated", expect={"not_contains": ["sorry"], "no_error": True})


@dataclass(frozen=True)
class Cell:
    sessions: int
    #: The new arm's weight, of 100.
    weight: int = 50
    #: The share of sessions that fail, in the old arm and the new.
    failing: tuple[float, float] = (0.2, 0.2)
    #: The share of the new arm's sessions whose traces are lost.
    lost: float = 0
    #: How many times the result is looked at while the sessions come in.
    looks: int = 1

    def __str__(self):
        old, new = self.failing
        change = f"A/A, {old:.0%} fail" if old == new else f"{old:.0%} fail, then {new:.0%}"
        text = f"{change}: {self.sessions} sessions, {100 - self.weight}/{self.weight}"
        text += f", {self.lost:.0%} of one arm lost" * bool(self.lost)
        return text + f", {self.looks} looks" * (self.looks > 1)

    @property
    def is_held_to_target(self):
        return self.failing[0] == self.failing[1] and not self.lost and self.looks == 1


CELLS = [
    Cell(60),
    Cell(400),
    Cell(1000),
    Cell(400, failing=(0.5, 0.5)),
    Cell(400, 10),
    Cell(400, 10, (0.02, 0.02)),
    Cell(1000, 3),
    Cell(600, 95, (0.02, 0.02)),
    Cell(400, failing=(0.2, 0.3)),
    Cell(1500, failing=(0.2, 0.3)),
    Cell(1000, lost=0.3),
    Cell(600, looks=10),
]


class Turn(NamedTuple):
    fails: bool
    raises: bool
    latency_ms: float
    steps: int
    cost_usd: float
    scores: dict


def session(rng, failing):
    troubled, slowness = rng.random() < failing, rng.lognormvariate(6, 1)
    rates, turns = rng.random() < 0.3, []
    while not turns or rng.random() < 0.5:
        fails = troubled and (not turns or rng.random() < 0.7)
        scores = {}
        if rates:
            scores["thumbs"] = float(rng.random() < (0.4 if troubled else 0.9))
        if rng.random() < 0.1:
            scores["rating"] = float(rng.choice([1, 2, 3] if troubled else [3, 4, 5, 5, 5]))
        latency, cost = slowness * rng.lognormvariate(0, 0.5), rng.lognormvariate(-6, 1.5)
        raises = fails and rng.random() < 0.1
        turns.append(Turn(fails, raises, latency, 1 + int(rng.expovariate(0.7)), cost, scores))
    return turns


def traffic(cell, rng):
    """Each session's id, arm and turns. The smaller arm has enough to be compared."""
    weights = {"a": 100 - cell.weight, "b": cell.weight}
    while True:
        name, found = f"test-{rng.random()}", []
        for id in range(cell.sessions):
            arm = assign(name, id, weights)
            if arm == "a" or rng.random() >= cell.lost:
                found.append((id, arm, session(rng, cell.failing[arm == "b"])))
        if min(sum(own == arm for _, own, _ in found) for arm in weights) >= FEWEST_SESSIONS:
            return found


def figures(turns):
    """What scoring a session with `SUITE` gives."""
    raised, failed = any(turn.raises for turn in turns), any(turn.fails for turn in turns)
    values = {
        "pass_rate": [not failed],
        "score.no_error": [not raised],
        "score.not_contains": [not failed],
    }
    for name in ("latency_ms", "steps", "cost_usd"):
        values[name] = [sum(getattr(turn, name) for turn in turns)]
    for name in ("thumbs", "rating"):
        values[f"feedback.{name}"] = [turn.scores.get(name) for turn in turns]
    return values


def looks_at(cell, sessions):
    samples = {arm: ArmSample(arm) for arm in "ab"}
    moments = {len(sessions) * (look + 1) // cell.looks for look in range(cell.looks)}
    for number, (_, arm, turns) in enumerate(sessions, 1):
        samples[arm].add(figures(turns))
        if number in moments:
            yield arm_comparison(samples["a"], samples["b"], cell.weight / 100)


def whole_run(cell, sessions):
    weights, lines = {"a": 100 - cell.weight, "b": cell.weight}, []
    for id, arm, turns in sessions:
        stamp = {"arm": arm, "session": str(id), "weights": weights}
        for number, turn in enumerate(turns):
            said = {"input": number, "output": "sorry" if turn.fails else "done"}
            steps = [{"cost_usd": turn.cost_usd}] + [{"cost_usd": 0}] * (turn.steps - 1)
            trace = {
                "casewright_trace": 1,
                "session_id": str(id),
                "turns": [said | {"latency_ms": turn.latency_ms, "steps": steps}],
                "error": "RuntimeError: no" if turn.raises else None,
                "scores": turn.scores,
                "metadata": {"casewright_arms": {"simulated": stamp}},
            }
            lines.append(json.dumps(trace))
    with TemporaryDirectory() as folder:
        Path(folder, "traces.jsonl").write_text("\n".join(lines), encoding="utf-8")
        return compare_arms("a", "b", traces=folder, suite=SUITE)


def require_same(one, other):
    assert one.verdict == other.verdict
    for a, b in zip(one.metrics, other.metrics, strict=True):
        assert (a.metric, a.change) == (b.metric, b.change)
        ends = zip(a.interval or (), b.interval or (), strict=True)
        assert all(math.isclose(*pair, abs_tol=1e-6) for pair in ends)


def measure(cell, tests, whole_runs=0):
    rng, totals = random.Random(zlib.crc32(str(cell).encode())), Counter()
    for test in range(tests):
        sessions = traffic(cell, rng)
        results = list(looks_at(cell, sessions))
        last = results[-1]
        if test < whole_runs:
            require_same(whole_run(cell, sessions), last)
        totals.update(
            different=any(
                result.verdict != "no_regression"
                or any(metric.change != "unclear" for metric in result.metrics)
                for result in results
            ),
            regressed=last.verdict == "regressed",
            misfit=any("do not fit" in warning for warning in last.warnings),
            covered=last.interval[0] <= cell.failing[0] - cell.failing[1] <= last.interval[1],
        )
    return {name: total / tests for name, total in totals.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tests", type=int, default=1000)
    parser.add_argument("--only", default="", help="Only the cells whose name holds this text.")
    parser.add_argument("--whole-runs", type=int, default=3)
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # `assign` is called outside a trace.
    print("| Cell | Called different | Exit 1 | Sizes do not fit | Interval holds the truth |")
    print("|---" * 5 + "|")
    missed = []
    for cell in CELLS:
        if options.only in str(cell):
            shares = measure(cell, options.tests, options.whole_runs)
            missed += [str(cell)] * (cell.is_held_to_target and shares["different"] > 0.05)
            print(f"| {cell} |", *(f"{share:.1%} |" for share in shares.values()), flush=True)
    print(f"{time.process_time():.0f} s of CPU")
    sys.exit(f"missed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
