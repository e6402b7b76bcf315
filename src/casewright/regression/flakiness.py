"""Each case's outcomes over the history, and whether they differ by chance."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from casewright.core import Case, Suite
from casewright.core.case_history import VERDICTS, CaseHistory, RunOutcomes
from casewright.errors import CasewrightError, suggest_or_list
from casewright.files.text import PathLike
from casewright.stats.flakiness import verdict_of
from casewright.stats.intervals import wilson
from casewright.storage.find_report import HistoryLike, as_history
from casewright.storage.history import RunStore
from casewright.storage.outcomes import outcomes_in, real_runs, suite_names
from casewright.suites.load import load_suite


def case_histories(
    suite: Suite | PathLike | None = None,
    *,
    case: str | None = None,
    runs: int = 50,
    run_history: HistoryLike = None,
) -> list[CaseHistory]:
    """Return how each case fared in its suite's last `runs` runs, the flaky ones first.

    Only trials of a case as it is now count. Where `suite` is only a name in the history, or is
    `None` for all of them, that means as it last ran.
    """
    if runs < 1:
        raise CasewrightError("`runs` must be at least 1")
    history = as_history(run_history)
    found = [
        one for each in _suites(suite, history) for one in _histories(each, case, runs, history)
    ]
    if case is not None and not found:
        known = (one.case for one in case_histories(suite, runs=runs, run_history=history))
        raise CasewrightError(f"there is no case {case!r}", suggest_or_list(case, known))
    return sorted(found, key=lambda one: (VERDICTS.index(one.verdict), one.pass_rate or 0))


def _suites(given: Suite | PathLike | None, history: RunStore) -> list[Suite | str]:
    if isinstance(given, Suite):
        return [given]
    names = suite_names(history)
    if given is None:
        return [*names]
    if isinstance(given, str) and not Path(given).is_file():
        if given in names:
            return [given]
        if not (Path(given).suffix or "@" in given):
            message = f"{given!r} is neither a suite file nor a suite in the history"
            raise CasewrightError(message, suggest_or_list(given, names))
    return [load_suite(given)]


def _histories(
    suite: Suite | str, only: str | None, runs: int, history: RunStore
) -> list[CaseHistory]:
    name = suite if isinstance(suite, str) else suite.name
    seen: dict[tuple[str, str], list[RunOutcomes]] = defaultdict(list)
    current: dict[str, tuple[str, Case | None]] = {}
    for run, id, case_hash, status in outcomes_in(history, real_runs(history, name, runs), only):
        own = seen[id, case_hash]
        if not own or own[-1].run is not run:
            own.append(RunOutcomes(run, []))
        own[-1].statuses.append(status)
        current[id] = case_hash, None
    if isinstance(suite, Suite):
        current = {c.id: (suite.case_hash(c), c) for c in suite.cases if only in (None, c.id)}
    return [_history(name, id, *now, seen[id, now[0]]) for id, now in current.items()]


def _history(
    suite: str, id: str, case_hash: str, case: Case | None, runs: list[RunOutcomes]
) -> CaseHistory:
    statuses = [status for run in runs for status in run.statuses]
    passed, failed = statuses.count("passed"), statuses.count("failed")
    return CaseHistory(
        suite=suite,
        case=id,
        case_hash=case_hash,
        verdict=verdict_of(runs),
        passed=passed,
        failed=failed,
        errors=statuses.count("error"),
        interval=wilson(passed, passed + failed) if passed + failed else None,
        runs=runs,
        pass_rule=case.pass_rule if case else None,
        quarantine=case.quarantine if case else None,
    )
