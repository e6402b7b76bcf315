"""`run --tools record` on cases with data: keeping how their trials changed it, as `changes`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from casewright.cases.tool_survey import ToolSurvey
from casewright.checks.data.cells import ANY
from casewright.checks.data.learning import learn_changes
from casewright.core import Case, Suite, Trace, Trial, canonical
from casewright.errors import MissingEvidence, some
from casewright.privacy import PIIMasker
from casewright.runtime.intercept.fingerprints import has_fingerprint
from casewright.suites.masking_policy import policy_for
from casewright.suites.transaction import edit_suite

_MOST_TRIALS = 10
_MOST_ROWS = 200


class ChangeLearner:
    """Learns `changes` for each case that has data and no such check. It never replaces one."""

    def __init__(self, suite: Suite, mask: bool) -> None:
        self._suite, self._mask = suite, mask
        self._survey = ToolSurvey(suite.tools)
        self._traces: dict[str, list[Trace]] = {}
        self._hashes: dict[str, str] = {}
        self._refusals: dict[str, str] = {}

    def add(self, case: Case, trial: Trial) -> None:
        if "changes" in (*self._suite.expectations(case), *case.without) or case.faults:
            return
        trace = trial.trace
        is_unchecked = not (trial.checks or trial.obstacle) and trial.status == "error"
        if not (trace and trace.data and (trial.status == "passed" or is_unchecked)) or any(
            call.unrecorded for call in trace.seen_calls
        ):
            self._refusals[case.id] = "no trial passed"
            return
        self._survey.learn_trace(trace)
        self._hashes[case.id] = trial.input_hash or ""
        if len(traces := self._traces.setdefault(case.id, [])) < _MOST_TRIALS:
            traces.append(trace)

    def save(self, path: Path) -> Iterator[str]:
        """Write the checks into the suite's file, and yield what the user should know."""
        learned: list[str] = []

        def with_changes(suite: Suite) -> Suite:
            masker = policy_for(suite=suite, mask=self._mask).masker()
            cases = list(suite.cases)
            for index, case in enumerate(cases):
                if case.id in self._traces and "changes" not in suite.expectations(case):
                    try:
                        entries = _masked(self._entries(suite, case), case, masker)
                    except MissingEvidence as lack:
                        self._refusals[case.id] = str(lack)
                    else:
                        cases[index] = case.replace(expect=case.expect | {"changes": entries})
                        learned.append(case.id)
            return suite.replace(cases=cases)

        if self._traces:
            edit_suite(path, with_changes, may_weaken=False)
        if learned:
            yield f"`changes` was learned for {some(learned)}; see that it is what should happen"
        by_reason: dict[str, list[str]] = {}
        for id, reason in self._refusals.items():
            if id not in learned:
                by_reason.setdefault(reason, []).append(id)
        for reason, ids in by_reason.items():
            yield f"`changes` was not learned for {some(ids)}: {reason}"

    def _entries(self, suite: Suite, case: Case) -> list[dict[str, Any]]:
        was = self._suite.case(case.id)
        # Recording has just given it a snapshot, and a time.
        if (
            suite.input_hash(case.replace(snapshot=was.snapshot, now=was.now))
            != self._hashes[case.id]
        ):
            raise MissingEvidence("the case was changed during the run; record it again")
        traces = self._traces[case.id]
        if any(len(s.changed_rows()) > _MOST_ROWS for trace in traces for s in trace.states()):
            raise MissingEvidence(f"more than {_MOST_ROWS} rows changed; check them with `state`")
        if (entries := learn_changes(traces, self._survey.rules().policy)) is None:
            raise MissingEvidence("its trials changed the data in different ways")
        return entries


def _masked(entries: list[dict[str, Any]], case: Case, masker: PIIMasker) -> list[dict[str, Any]]:
    """Keep personal values out of the check. No look-alike would fit data that stays as it is."""
    masked = masker.mask_case(case.replace(expect={"changes": entries}))[0].expect["changes"]
    in_case = canonical(case.to_data())

    def safe(real: Any, other: Any) -> Any:
        if real == other or canonical(real).strip('"') in in_case:
            return real
        if isinstance(real, dict) and isinstance(other, dict):
            return {key: safe(real[key], other[key]) for key in real if key in other}
        if isinstance(real, list) and isinstance(other, list) and len(real) == len(other):
            return list(map(safe, real, other))
        return other if has_fingerprint(other) else ANY

    return list(map(safe, entries, masked))
