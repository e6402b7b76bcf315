"""Running the extra trials that settle whether a run is worse than its baseline."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

from casewright.core import Case
from casewright.regression.compare import Baseline
from casewright.regression.pairing import Pairing
from casewright.regression.verdict import sequential_test_for
from casewright.runs.run_log import RunLog

#: A trial to run: its position in the run, its case and its repetition.
ExtraTrial = tuple[int, Case, int]


def settle_baseline(
    baseline: Baseline, cases: Sequence[Case], log: RunLog, play: Callable[[list[ExtraTrial]], None]
) -> None:
    """Run extra trials while there is doubt and budget, and then put the comparison in the log.

    A run that is stopped first gets no comparison, and so stays unfinished.
    """
    report = log.report()
    pairing = Pairing(baseline.report, report)
    sequential = sequential_test_for(pairing, report)
    case_of = {pairing.ran[case.id].record: case for case in cases if case.id in pairing.ran}
    repetitions = Counter[str]()
    for trial in report.trials:
        repetitions[trial.case] = max(repetitions[trial.case], trial.repetition + 1)
    for batch in sequential.extra_batches(log.run.max_extra_trials or 0):
        log.update(extra_rounds=sequential.rounds)
        wanted: list[ExtraTrial] = []
        for position, record in enumerate(batch, max(log.trials) + 1):
            case = case_of[record]
            wanted.append((position, case, repetitions[case.id]))
            repetitions[case.id] += 1
        log.expected = len(log.trials) + len(wanted)
        play(wanted)
        if len(log.trials) < log.expected:
            return
        for position, case, _ in wanted:
            pairing.ran[case.id].add_extra(log.trials[position])
    log.comparison = baseline.comparison(log.report())
