"""AgenticLens's labelled data sets and reference labels, and the judge's scores in its reports."""

from __future__ import annotations

from typing import Any

from pydantic import ConfigDict, Field

from casewright.core.base import Json, JsonMap, Model, Name, Text
from casewright.core.case import Split
from casewright.core.labelled import LabelledRecord, LabelledSet
from casewright.core.report import Report, RunInfo, SuiteInfo
from casewright.core.trace import Trace, TraceTurn
from casewright.core.trial import CheckResult, Trial
from casewright.errors import CasewrightError, Problem
from casewright.formats.labels.rows import verdict_in
from casewright.formats.samples import samples_from


class _Label(Model):
    score_name: Name
    expected_value: float | None = Field(None, ge=0, le=1)
    expected_passed: bool | None = Field(None, strict=True)
    expected_verdict: Text | None = None
    threshold: float | None = Field(None, ge=0, le=1)
    notes: Text | None = None
    metadata: JsonMap = Field(default_factory=dict)

    @property
    def passed(self) -> bool | None:
        if self.expected_passed is not None:
            return self.expected_passed
        if self.expected_value is not None:
            return self.expected_value >= (0.5 if self.threshold is None else self.threshold)
        return verdict_in(self.expected_verdict)


class _Record(Model):
    case_id: Name
    output: Json
    trace: JsonMap
    split: Split | None = None
    tags: list[Name] = Field(default_factory=list)
    metadata: JsonMap = Field(default_factory=dict)
    labels: list[_Label] = Field(default_factory=list)


class _Dataset(Model):
    schema_version: Text = "1.0"
    name: Name
    version: Name
    description: Text | None = None
    metadata: JsonMap = Field(default_factory=dict)
    records: list[_Record]


class _Reference(Model):
    case_id: Name
    passed: bool = Field(strict=True)


class _References(Model):
    name: Name
    version: Name
    suite_name: Name
    suite_version: Name
    labels: list[_Reference]


def labelled_set_in(data: dict[str, Any]) -> LabelledSet | None:
    """`None` if `data` is neither of the two files."""
    if "format" in data:
        return None
    if "labels" in data and "records" not in data:
        return _from_references(_References.from_data(data))
    first = next(iter(data["records"]), None) if type(data.get("records")) is list else None
    if "schema_version" in data or (isinstance(first, dict) and "case_id" in first):
        return _from_dataset(_Dataset.from_data(data))
    return None


def _from_references(given: _References) -> LabelledSet:
    _require_unique([label.case_id for label in given.labels], "labels")
    return LabelledSet(
        name=given.name,
        version=given.version,
        suite=given.suite_name,
        suite_version=given.suite_version,
        records=[LabelledRecord(id=label.case_id, passed=label.passed) for label in given.labels],
    )


def _from_dataset(given: _Dataset) -> LabelledSet:
    _require_unique([record.case_id for record in given.records], "records")
    try:
        samples = [r.model_dump(include={"case_id", "output", "trace"}) for r in given.records]
        traces = [sample.as_trace([None]) for _, sample in samples_from(samples)] if samples else []
    except CasewrightError as error:
        raise CasewrightError(problem.under("records") for problem in error.problems) from None
    records = []
    for source, trace in zip(given.records, traces, strict=True):
        kept = {"split": source.split, "tags": source.tags, "metadata": source.metadata}
        record = LabelledRecord(id=source.case_id, case=source.case_id, trace=trace).replace(**kept)
        records += [
            record.replace(
                id=f"{record.id}:{label.score_name}" if len(source.labels) > 1 else record.id,
                check=label.score_name,
                passed=label.passed,
                notes=label.notes,
                metadata=record.metadata | {"label": label.to_data()},
            )
            for label in source.labels
        ] or [record]
    settings = given.model_dump(include={"name", "version", "description", "metadata"})
    return LabelledSet(**settings, records=records)


def _require_unique(ids: list[str], key: str) -> None:
    first = {id: n for n, id in reversed(list(enumerate(ids)))}
    if repeats := [(n, id) for n, id in enumerate(ids) if first[id] != n]:
        raise CasewrightError(
            Problem(f"the case {id!r} is here twice", path=(key, n)) for n, id in repeats
        )


class _LabelledScore(Model):
    model_config = ConfigDict(extra="ignore")

    name: Name
    value: float = Field(ge=0, le=1)
    passed: bool
    explanation: str = ""
    skipped: bool = False
    evaluator_type: str = "deterministic"
    evaluator_version: Text | None = None
    metadata: JsonMap = Field(default_factory=dict)

    def as_result(self) -> CheckResult:
        if self.skipped or self.metadata.get("judge_status", "ok") != "ok":
            return CheckResult(name=self.name, status="error", reason=self.explanation)
        result = CheckResult(name=self.name, status="failed", score=self.value)
        return result.replace(status="passed" if self.passed else "failed", reason=self.explanation)


class _LabelledCase(Model):
    model_config = ConfigDict(extra="ignore")

    case_id: Name
    output: Json
    scores: list[_LabelledScore]


class _LabelledReport(Model):
    model_config = ConfigDict(extra="ignore")

    suite_name: Name
    suite_version: Name
    cases: list[_LabelledCase]


def is_report(data: Any) -> bool:
    return isinstance(data, dict) and {"suite_name", "summary", "cases"} <= data.keys()


def judged_report(data: Any, evaluator: str | None) -> Report:
    """An agentic-evals report with nothing but one evaluator's scores, and the answers."""
    given = _LabelledReport.from_data(data)

    def scores(case: _LabelledCase) -> list[_LabelledScore]:
        judged = (score for score in case.scores if score.evaluator_type == "llm_judge")
        return [score for score in judged if evaluator in (None, score.name)]

    judges = sorted({(s.name, s.evaluator_version or "") for c in given.cases for s in scores(c)})
    names = [f"{name} {version}".strip() for name, version in judges]
    if len(judges) > 1:
        hint = "choose one with --check, and score every case with one version of it"
        raise CasewrightError(f"the report has several judges: {', '.join(names)}", hint)
    trials = [
        Trial(
            case=case.case_id,
            case_hash="",
            status="skipped",
            checks=[score.as_result() for score in scores(case)],
            trace=Trace(turns=[TraceTurn(output=case.output)]),
        )
        for case in given.cases
    ]
    return Report(
        suite=SuiteInfo(name=given.suite_name, version=given.suite_version, hash=""),
        run=RunInfo(complete=True, judge=next(iter(names), None)),
        trials=trials,
    )
