"""Measuring a judge against people's labels."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from casewright.calibration import verdicts as label_verdicts
from casewright.calibration.agreement import agreement, best_threshold
from casewright.calibration.labels import load_labels
from casewright.calibration.result import Agreement, Calibration, FlaggedRecord, LabelsInfo
from casewright.core import Suite
from casewright.core.labelled import Judged, LabelledRecord, LabelledSet
from casewright.errors import Advice, CasewrightError, count, some, suggest_or_list
from casewright.files import json_text
from casewright.files.atomic import write_text
from casewright.files.text import PathLike
from casewright.formats.kinds import OutputKind
from casewright.llm import Budget, Meter
from casewright.privacy.policy import MaskingPolicy
from casewright.runs.models import Choice, open_judge
from casewright.storage.destinations import require_replaceable
from casewright.storage.drafts import is_same_file
from casewright.storage.find_report import Run, as_report
from casewright.suites.load import as_suite
from casewright.suites.masking_policy import policy_for

_ENOUGH = 30


def calibrate(
    labels: LabelledSet | PathLike,
    *,
    judge: Choice | None = None,
    report: Run | None = None,
    check: str | None = None,
    split: str | None = None,
    threshold: float | None = None,
    min_agreement: float | None = None,
    max_false_pass_rate: float | None = None,
    max_spend_usd: float | None = None,
    cache: bool = True,
    save: PathLike | None = None,
    save_threshold: PathLike | None = None,
    mask: bool = True,
    suite: Suite | PathLike | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Calibration:
    """Compare a judge's verdicts with those of a labelled set.

    The verdicts come from `judge`, which is asked now; or from `report`, a file or a run in the
    history; or else from the records' own `judged`. With `threshold`, scores decide instead.
    What the judge is sent and what is saved also follow the masking rules of `suite`.
    """
    _require_compatible(judge, report, threshold, min_agreement, max_false_pass_rate)
    _require_destinations([save, save_threshold], [labels, report])
    labels = labels if isinstance(labels, LabelledSet) else load_labels(labels)
    records, warnings = _select_records(labels, split, check)
    meter, identity, policy = Meter(), None, calibration_policy(report, suite, mask)
    if judge is not None:
        label_verdicts.require_judgeable(records, judge)
        opened = open_judge(judge, policy.rules, Budget(max_spend_usd), cache)
        verdicts = label_verdicts.from_judge(records, opened, meter, progress)
        identity = opened.identity
    elif report is not None:
        identity, records, verdicts = label_verdicts.from_report(records, report, labels, check)
    else:
        identity, verdicts = label_verdicts.from_records(records)
    if threshold is not None:
        verdicts = {id: _by_score(verdict, threshold) for id, verdict in verdicts.items()}

    judged = [(records[id], v) for id, v in verdicts.items() if isinstance(v, Judged)]
    overall = agreement((bool(record.passed), v.passed) for record, v in judged)
    by_check = {
        name: agreement((bool(r.passed), v.passed) for r, v in judged if r.check_name == name)
        for name in sorted({record.check_name for record, _ in judged if record.check_name})
    }
    scores = [(bool(record.passed), v.score) for record, v in judged if v.score is not None]
    flagged = [found for id, v in verdicts.items() if (found := _flag(id, records[id], v))]
    result = Calibration(
        **vars(overall),
        judge=identity,
        labels=LabelsInfo(
            name=labels.name, version=labels.version, hash=labels.content_hash(), split=split
        ),
        threshold=threshold,
        by_check=by_check,
        # Two checks' scores are not on one scale.
        best_threshold=best_threshold(scores) if len(by_check) < 2 else None,
        disagreements=[
            f for kind in ("false_pass", "false_fail") for f in flagged if f.kind == kind
        ],
        unjudged=[found for found in flagged if found.kind == "unjudged"],
        judge_usage=meter.usage,
        broken_limits=_broken_limits(overall, min_agreement, max_false_pass_rate),
        warnings=warnings + _warnings_about(overall, len(by_check)),
    )
    _save(mask_calibration(result, policy) if save else result, save, save_threshold)
    return result


def calibration_policy(
    report: Run | None, suite: Suite | PathLike | None, mask: bool
) -> MaskingPolicy:
    """Return the masking policy for calibrating this report's verdicts, or this suite's judge."""
    runs = []
    if report is not None:
        with suppress(CasewrightError):  # It may be another tool's report, which has no rules.
            runs.append(as_report(report))
    return policy_for(*runs, suite=None if suite is None else as_suite(suite), mask=mask)


def _require_compatible(judge: object, report: object, *rates: float | None) -> None:
    if judge is not None and report is not None:
        raise CasewrightError(
            "a report already has its judge's verdicts", Advice("leave out {}", judge=...)
        )
    for flag, rate in zip(
        ("threshold", "min-agreement", "max-false-pass-rate"), rates, strict=True
    ):
        if rate is not None and not 0 <= rate <= 1:
            raise CasewrightError(f"--{flag} must be from 0 to 1")


def _require_destinations(outputs: list[PathLike | None], inputs: list[object]) -> None:
    taken = [Path(source) for source in inputs if isinstance(source, str | Path)]
    kinds: tuple[OutputKind, OutputKind] = "calibration", "threshold"
    for output, kind in zip(outputs, kinds, strict=True):
        if output is None:
            continue
        path = Path(output)
        if any(path == other or is_same_file(path, other) for other in taken):
            raise CasewrightError(f"{path} is already in use here", "save the result elsewhere")
        require_replaceable(path, kind)
        taken.append(path)


def _select_records(
    labels: LabelledSet, split: str | None, check: str | None
) -> tuple[dict[str, LabelledRecord], list[str]]:
    records = labels.in_split(split)
    if check is not None:
        names = {record.check_name for record in records.values() if record.check_name}
        records = {id: r for id, r in records.items() if r.check_name in (None, check)}
        if not records:
            raise CasewrightError(f"no record is for {check!r}", suggest_or_list(check, names))
    unlabelled = [id for id, record in records.items() if record.passed is None]
    if len(unlabelled) == len(records):
        raise CasewrightError(
            "no record has a label", "give each `passed: true` or `passed: false`"
        )
    warnings = [f"left out, as they have no label: {some(unlabelled)}"] if unlabelled else []
    return {id: record for id, record in records.items() if record.passed is not None}, warnings


def _by_score(verdict: Judged | str, threshold: float) -> Judged | str:
    if isinstance(verdict, str):
        return verdict
    if verdict.score is None:
        return "there is no score to hold to the threshold"
    return verdict.replace(passed=verdict.score >= threshold)


def _flag(id: str, record: LabelledRecord, verdict: Judged | str) -> FlaggedRecord | None:
    if isinstance(verdict, str):
        details: dict[str, Any] = {"kind": "unjudged", "score": None, "reason": verdict}
    elif verdict.passed != record.passed:
        kind = "false_pass" if verdict.passed else "false_fail"
        details = {"kind": kind, "score": verdict.score, "reason": verdict.reason}
    else:
        return None
    asked, said = record.exchange
    shown = {"input": asked, "output": said, "expect": record.asked, "notes": record.notes}
    return FlaggedRecord(id=id, check=record.check_name, **shown, **details)


def _broken_limits(found: Agreement, least: float | None, most: float | None) -> list[str]:
    broken = []
    if least is not None and (rate := found.agreement_rate) is not None and rate < least:
        broken.append(f"the agreement is {rate:.1%}, and must be at least {least:.1%}")
    if most is not None and found.sample_count:
        if (rate := found.false_pass_rate) is None:
            broken.append("no record is labelled wrong, so false passes cannot be measured")
        elif rate > most:
            broken.append(f"{rate:.1%} of wrong answers pass, and at most {most:.1%} may")
    return broken


def _warnings_about(found: Agreement, checks: int) -> list[str]:
    warnings = []
    if 0 < found.sample_count < _ENOUGH:
        warnings.append(
            f"{count(found.sample_count, 'record')} cannot show much; label {_ENOUGH} or more"
        )
    if found.sample_count and None in (found.false_pass_rate, found.false_fail_rate):
        warnings.append(
            "every label is the same, so a judge that never varies would agree with all"
        )
    if checks > 1:
        warnings.append("a best threshold is for one check; choose it with --check")
    return warnings


def _save(result: Calibration, save: PathLike | None, save_threshold: PathLike | None) -> None:
    data = result.to_data()
    if save is not None:
        write_text(Path(save), json_text.dump(data))
    if save_threshold is not None:
        if not (best := data["best_threshold"]):
            hint = "it takes one check's scores, for records labelled right and wrong"
            raise CasewrightError("there is no best threshold to save", hint)
        heading = {key: data[key] for key in ("format", "judge", "labels")}
        write_text(Path(save_threshold), json_text.dump(heading | best))


def mask_calibration(result: Calibration, policy: MaskingPolicy) -> Calibration:
    """Mask the records that a calibration quotes."""

    def mask(found: FlaggedRecord) -> FlaggedRecord:
        quoted = ("input", "output", "expect", "reason", "notes")
        return found.replace(**policy.mask_value({key: getattr(found, key) for key in quoted}))

    return result.replace(
        disagreements=list(map(mask, result.disagreements)),
        unjudged=list(map(mask, result.unjudged)),
    )
