"""Choosing the cases that went wrong in a suite's last run."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection
from typing import Literal

from casewright.core import Selection, Suite
from casewright.core.outcome import binding_trials, outcome_of
from casewright.errors import CasewrightError
from casewright.scoring.case_scorer import is_runnable
from casewright.storage.history import RunStore
from casewright.storage.outcomes import real_runs

Rerun = Literal["failed", "error"]

_WORDS = {"failed": "failed", "error": "went unjudged"}


def rerun_selection(
    suite: Suite, history: RunStore | None, outcomes: Collection[str], select: Selection
) -> tuple[Selection, str | None]:
    """Narrow `select` to the cases that had one of `outcomes` in the last run, and name that run.

    A case that met its pass rule, or was in quarantine, stopped nothing and is left out. Having
    nothing to repeat is an error, because an empty run proves nothing.
    """
    outcomes = [outcomes] if isinstance(outcomes, str) else outcomes
    if not set(outcomes) <= _WORDS.keys():
        raise CasewrightError("the outcomes to repeat are 'failed', 'error' or both")
    latest = real_runs(history, suite.name, 1) if history else []
    if not (history and latest):
        message = f"the history has no run of suite {suite.name!r} to repeat"
        raise CasewrightError(message, "run the whole suite first")
    (last,) = latest
    trials = history.report(str(last.id)).by_case()
    wrong = {id for id, own in trials.items() if outcome_of(binding_trials(own)) in outcomes}
    what = " or ".join(text for outcome, text in _WORDS.items() if outcome in outcomes)
    if not wrong:
        hint = "" if last.complete else "it is unfinished, and `run --resume` goes on with it"
        raise CasewrightError(f"nothing to repeat: no case {what} in run {last.name!r}", hint)
    ids = [case.id for case in select.apply(suite.cases) if case.id in wrong and is_runnable(case)]
    if not ids:
        message = f"nothing to repeat: each case that {what} in run {last.name!r}"
        raise CasewrightError(f"{message} is now removed, disabled or filtered out")
    return dataclasses.replace(select, cases=ids), last.name
