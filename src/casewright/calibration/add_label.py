"""Keeping a person's opinion of a judge's verdict, as a record of a labelled set."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from casewright.calibration.labels import JUDGED_CHECKS, edit_labels
from casewright.checks import CheckRegistry
from casewright.core import Case, CheckResult, Suite, Trial, digest
from casewright.core.labelled import Judged, LabelledRecord, LabelledSet
from casewright.core.report import Report
from casewright.errors import CasewrightError
from casewright.files.text import PathLike
from casewright.suites.masking_policy import policy_for


def can_label(trial: Trial, result: CheckResult) -> bool:
    return bool(
        trial.trace and result.name in JUDGED_CHECKS and result.status in ("passed", "failed")
    )


def label_id(report: Report, trial: Trial, index: int) -> str:
    """Return the id of the record for `trial.checks[index]`."""
    place = [report.run.id, report.run.started_at, trial.repetition, trial.extra, index]
    return f"{trial.case[:400]}-{digest(place)[:8]}"


def add_label(
    path: PathLike,
    report: Report,
    trial: Trial,
    index: int,
    *,
    agrees: bool,
    suite: Suite | None = None,
    reviewer: str | None = None,
    notes: str | None = None,
) -> LabelledRecord:
    """Record whether a person agrees with the judge on `trial.checks[index]`, masked.

    It replaces an earlier label on that result, and makes the file if there is none. If `suite`
    still has the case as it ran, the record also says what was asked, so any judge can be tried.
    """
    if not (0 <= index < len(trial.checks) and can_label(trial, result := trial.checks[index])):
        raise CasewrightError("only a judge's pass or fail can be labelled")
    assert trial.trace
    case = next((c for c in suite.cases if c.id == trial.case), None) if suite else None
    unchanged = suite and case and suite.case_hash(case) == trial.case_hash
    verdict = result.status == "passed"
    record = LabelledRecord(
        id=label_id(report, trial, index),
        trace=trial.trace.replace(turns=trial.trace.turns[: result.turn]),
        passed=verdict == agrees,
        case=trial.case,
        check=result.name,
        turn=result.turn,
        part=result.part,
        judged=Judged(
            judge=report.run.judge, passed=verdict, score=result.score, reason=result.reason
        ),
        by=reviewer or None,
        notes=notes or None,
        masked=trial.masked,
    )
    if suite and case and unchanged:
        record = record.replace(**_asked(suite, case, trial, index))
    # Hashes, so that a wrong address and the right one stay different.
    masker = policy_for(suite=suite).masker("hash")
    record = masker.mask_trial(record, keep=case.lookalikes if case else ())

    def change(labels: LabelledSet) -> list[LabelledRecord]:
        if all(old.id != record.id for old in labels.records):
            return [*labels.records, record]
        return [
            record.replace(split=old.split, tags=old.tags) if old.id == record.id else old
            for old in labels.records
        ]

    new = LabelledSet(name=report.suite.name, version="1", records=[])
    edit_labels(Path(path), change, new=new)
    return record


def _asked(suite: Suite, case: Case, trial: Trial, index: int) -> dict[str, Any]:
    """Return the `expect` that gives this one result, and any `reference` that the judge saw."""
    result = trial.checks[index]
    expect = case.turns[result.turn - 1].expect if result.turn else suite.expectations(case)
    each = [
        options
        for bound in CheckRegistry().bind({result.name: expect[result.name]})
        for options in _one_at_a_time(result.name, bound.options, case)
    ]
    place = sum((r.name, r.turn) == (result.name, result.turn) for r in trial.checks[:index])
    asked: dict[str, Any] = {"expect": {result.name: each[place]}}
    last = case.turns[(result.turn or 0) - 1].expect if case.turns else {}
    wanted = last.get("answer") or (None if result.turn else expect.get("answer"))
    if result.name == "dimensions" and wanted and not case.simulate:
        answers = CheckRegistry().bind({"answer": wanted})
        asked["reference"] = [text for bound in answers for text in bound.options["value"]]
    return asked


def _one_at_a_time(name: str, options: dict[str, Any], case: Case) -> list[dict[str, Any]]:
    value = options.get("value", True)
    values: list[Any] = [value]
    if name == "assertions":
        values = value
    elif name == "dimensions":
        values = [{key: dimension.to_data()} for key, dimension in value.items()]
    elif value is True and case.simulate:
        values = [case.simulate.goal]
    others = {key: given for key, given in options.items() if given and key != "value"}
    return [{"value": one} | others for one in values]
