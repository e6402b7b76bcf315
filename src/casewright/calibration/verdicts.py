"""A judge's verdict on each labelled record: asked now, or found in a report or in the record."""

from __future__ import annotations

import glob
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from casewright.calibration.labels import JUDGED_CHECKS
from casewright.cases.normalize import PLACEHOLDER
from casewright.checks import CaseChecks, CheckRegistry
from casewright.checks.context import Context
from casewright.core import Case, CheckResult, Suite, Trial, canonical
from casewright.core.judging import ModelSpec
from casewright.core.labelled import Judged, LabelledRecord, LabelledSet
from casewright.core.report import Report
from casewright.errors import Advice, CasewrightError, Problem, count, some
from casewright.files.documents import read_document
from casewright.formats.reports import is_foreign_report, read_foreign_verdicts
from casewright.judges.judge import ONLY_ANSWERS, Judge, LocalJudge
from casewright.limits import MAX_REPORT_BYTES, MAX_TIMEOUT_S
from casewright.llm import Meter
from casewright.runs.models import Choice
from casewright.scoring.case_scorer import CaseScorer, Evidence
from casewright.scoring.queue import ScoringTask, score_traces
from casewright.storage.find_report import Run, as_report, names_a_file
from casewright.storage.reports import read_long_report, report_in

#: By the record's id. Text says why there is no verdict.
Verdicts = dict[str, Judged | str]

_CONCURRENCY = 8
_WORST_FIRST = ("failed", "error", "passed")
_NOTHING_TO_ASK = "it needs an `output` or `trace`, and a `reference` or `expect`"


def require_judgeable(records: dict[str, LabelledRecord], judge: Choice) -> None:
    """Refuse records that this judge cannot be asked about, before a model is loaded or paid."""
    if not any(record.asked and record.conversation for record in records.values()):
        hint = f"{_NOTHING_TO_ASK}; or take the verdicts from a run, with `calibrate REPORT LABELS`"
        raise CasewrightError("no record can be put to a judge", hint)
    others = {name for record in records.values() for name in record.asked} - {"answer"}
    if others and ModelSpec.of(judge).is_local:
        raise CasewrightError(
            f"{ONLY_ANSWERS}, not `{min(others)}`", Advice("add {}", check="answer")
        )


def from_judge(
    records: dict[str, LabelledRecord],
    judge: Judge,
    meter: Meter,
    progress: Callable[[int, int], None] | None,
) -> Verdicts:
    """Ask the judge about each record. `meter` adds up what that uses."""
    registry, verdicts = CheckRegistry(), Verdicts()
    suite, case = Suite(name="labels"), Case(id="record", input="(from the labels)")

    def keep(id: str, verdict: Judged | str) -> None:
        verdicts[id] = verdict
        if progress:
            progress(len(verdicts), len(records))

    def tasks() -> Iterator[ScoringTask[str]]:
        for id, record in records.items():
            if record.asked and (trace := record.conversation) and trace.turns:
                checks = _checks_for(record, len(trace.turns) - 1, judge, registry)
                yield ScoringTask(id, CaseScorer(suite, case, checks), Evidence(trace))
            else:
                keep(id, _NOTHING_TO_ASK)

    def on_trial(id: str, trial: Trial) -> None:
        if trial.judge_usage:
            meter.add(trial.judge_usage)
        worst = min(trial.checks, key=lambda r: (_WORST_FIRST.index(r.status), r.score or 0))
        keep(id, _verdict(worst))

    score_traces(tasks(), on_trial, 1 if isinstance(judge, LocalJudge) else _CONCURRENCY)
    return {id: verdicts[id] for id in records}


def _checks_for(
    record: LabelledRecord, last_turn: int, judge: Judge, registry: CheckRegistry
) -> CaseChecks:
    """Return the record's check as a run would apply it, so that a run is what is measured."""
    turn = last_turn if record.turn else None
    references = (*([] for _ in range(last_turn)), record.reference)
    checks = [(turn, bound) for bound in registry.bind(record.asked)]
    return CaseChecks(checks, MAX_TIMEOUT_S, Context(judge=judge, references=references))


def _verdict(result: CheckResult) -> Judged | str:
    if result.status not in ("passed", "failed"):
        return result.reason or "the judge gave no verdict"
    return Judged(passed=result.status == "passed", score=result.score, reason=result.reason)


def from_records(records: dict[str, LabelledRecord]) -> tuple[str | None, Verdicts]:
    judges = {record.judged.judge for record in records.values() if record.judged}
    if not judges:
        hint = Advice("name one, as in {}, or give a REPORT before the labels", judge="local")
        raise CasewrightError("there is no judge to measure", hint)
    if len(judges) > 1:
        message = f"the records have verdicts from {len(judges)} judges"
        names = some(sorted(map(str, judges)))
        raise CasewrightError(
            f"{message}: {names}", Advice("put them all to one, with {}", judge=...)
        )
    return judges.pop(), {id: r.judged or "it has no `judged`" for id, r in records.items()}


def from_report(
    records: dict[str, LabelledRecord], source: Run, labels: LabelledSet, check: str | None
) -> tuple[str | None, dict[str, LabelledRecord], Verdicts]:
    """Return the report's judge, the records with what the report adds, and the verdicts."""
    report = _judged_report(source, check)
    by_case = report.by_case()
    problems = _mismatches(report, labels)
    filled, verdicts = {}, Verdicts()
    for id, record in records.items():
        try:
            trial, result = _result_for(record, by_case.get(record.case or id, []), check)
        except CasewrightError as error:
            problems += (p._replace(message=f"{id}: {p.message}") for p in error.problems)
            continue
        trace = trial.trace and trial.trace.replace(turns=trial.trace.turns[: result.turn])
        filled[id] = record.replace(check=result.name, trace=trace or record.conversation)
        verdicts[id] = _verdict(result)
    if problems:
        raise CasewrightError(problems)
    return report.run.judge, filled, verdicts


def _judged_report(source: Run, check: str | None) -> Report:
    if isinstance(source, Report | int) or not names_a_file(source):
        report = as_report(source)
    elif (long := read_long_report(Path(source))) is not None:
        report = long
    elif is_foreign_report((document := read_document(Path(source), MAX_REPORT_BYTES)).data):
        return read_foreign_verdicts(document, check)
    else:
        report = report_in(document)
    # A check of the user's own may be a judge too, if it is asked for by name.
    names = (check,) if check else JUDGED_CHECKS
    trials = [t.replace(checks=[r for r in t.checks if r.name in names]) for t in report.trials]
    return report.replace(trials=[trial for trial in trials if not trial.extra])


def _mismatches(report: Report, labels: LabelledSet) -> list[Problem]:
    if not labels.suite:
        return []
    version = report.suite.version
    if labels.suite != report.suite.name or labels.suite_version not in (None, version):
        wanted = f"{labels.suite} {labels.suite_version or ''}".strip()
        found = f"{report.suite.name} {version or '(with no version)'}"
        raise CasewrightError(f"the labels are for {wanted}, and the report is of {found}")
    labelled = {record.case or id for id, record in labels.by_id().items()}
    lacking = [case for case in report.by_case() if case not in labelled]
    return [Problem(f"these cases have no label: {some(lacking)}")] if lacking else []


def _result_for(
    record: LabelledRecord, trials: list[Trial], check: str | None
) -> tuple[Trial, CheckResult]:
    if not trials:
        raise CasewrightError("the report has no such case")
    found = [
        (trial, result)
        for trial in trials
        for result in trial.checks
        if record.check_name in (None, result.name)
        and record.turn in (None, result.turn)
        and record.part in (None, result.part)
    ]
    if not found:
        wanted = record.check_name or check
        raise CasewrightError(f"the report has no {repr(wanted) if wanted else 'judged'} result")
    if record.conversation:
        found = [pair for pair in found if _is_about(record, *pair)]
        if not found:
            raise CasewrightError("the label is for another answer than the report's", "label that")
        # Repetitions that gave the very same answer are all covered by the label.
        found = [pair for pair in found if pair[0] is found[0][0]]
    if len(found) > 1:
        hint = Advice(
            "choose with {}, or give the record its `turn`, `part` or `output`", check=...
        )
        raise CasewrightError(f"the label fits {count(len(found), 'result')}", hint)
    return found[0]


def _is_about(record: LabelledRecord, trial: Trial, result: CheckResult) -> bool:
    turns = trial.trace.turns[: result.turn] if trial.trace else []
    if not turns or (said := turns[-1].output) == (labelled := record.exchange[1]):
        return True
    if not (record.masked or trial.masked):
        return False
    return _could_be(said, labelled) or _could_be(labelled, said)


def _could_be(masked: Any, other: Any) -> bool:
    """Whether the two agree in all but what the placeholders in `masked` stand for."""
    text, whole = (v if isinstance(v, str) else canonical(v) for v in (masked, other))
    pieces = re.split(f'"?{PLACEHOLDER}"?', text)
    return fnmatchcase(whole, "*".join(map(glob.escape, pieces)))
