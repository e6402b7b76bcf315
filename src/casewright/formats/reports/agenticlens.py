"""Reports that agentic-evals or AgenticLens wrote, as ours. They hold no tool calls."""

from __future__ import annotations

from typing import Any

from pydantic import ConfigDict, Field

from casewright.core import CheckResult, Model, Obstacle, Step, Trace, TraceTurn, Trial
from casewright.core.base import Json, Name
from casewright.core.report import Report, RunInfo, SuiteInfo
from casewright.core.trial import Status
from casewright.errors import Advice, Problem
from casewright.files.documents import Document

#: Such a report does not say what its cases were, so only another of its kind can match them.
_NO_HASH = "unknown"


class _Loose(Model):
    model_config = ConfigDict(extra="ignore")


class _Score(_Loose):
    name: str
    value: float = Field(ge=0, le=1)
    passed: bool = Field(strict=True)
    explanation: str = ""
    metric: str | None = None
    required: bool = True
    skipped: bool = False
    evaluator_type: str = "deterministic"
    evaluator_version: str | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)

    @property
    def status(self) -> Status:
        if self.metadata.get("judge_status") == "unavailable" or self.name == "sample_available":
            return "error"
        if self.skipped:
            return "skipped"
        return "passed" if self.passed else "failed"


class _Case(_Loose):
    case_id: str
    passed: bool = Field(strict=True)
    scores: list[_Score]
    output: str = ""
    trace_id: str = ""
    latency_ms: float = Field(0, ge=0)
    cost_usd: float | None = Field(None, ge=0)
    sample_available: bool = True
    target_error: str | None = None
    tags: list[str] = Field(default_factory=list)


class _Summary(_Loose):
    total_cases: int = Field(ge=0)


class _Report(_Loose):
    schema_version: str = Field("1.0", pattern=r"^1\.")
    suite_name: str
    suite_version: str
    created_at: str | None = None
    summary: _Summary
    cases: list[_Case]


class _JudgedCase(_Loose):
    case_id: Name
    output: Json
    scores: list[_Score]


class _JudgedReport(_Loose):
    suite_name: Name
    suite_version: Name
    cases: list[_JudgedCase]


def is_report(data: Any) -> bool:
    return isinstance(data, dict) and {"suite_name", "summary", "cases"} <= data.keys()


def report_in(document: Document) -> Report:
    theirs = document.parse_as(_Report)
    if len({case.case_id for case in theirs.cases}) < len(theirs.cases):
        raise document.error([Problem("two cases have the same `case_id`", path=("cases",))])
    planned = max(theirs.summary.total_cases, len(theirs.cases))
    return Report(
        suite=SuiteInfo(name=theirs.suite_name, version=theirs.suite_version, hash=_NO_HASH),
        run=RunInfo(
            kind="evaluate",
            complete=len(theirs.cases) == planned,
            planned=planned,
            started_at=theirs.created_at,
        ),
        trials=[_trial(case) for case in theirs.cases],
    )


def _trial(case: _Case) -> Trial:
    status, reason = _verdict(case)
    answered = case.sample_available and all(s.name != "sample_available" for s in case.scores)
    turn = TraceTurn(
        output=case.output if answered else None,
        answered=answered,
        steps=None if case.cost_usd is None else [Step(cost_usd=case.cost_usd, total=True)],
        # That format writes 0 for a latency that nobody measured.
        latency_ms=case.latency_ms or None,
    )
    return Trial(
        case=case.case_id,
        case_hash=_NO_HASH,
        status=status,
        output=turn.output,
        reason=reason,
        obstacle=Obstacle(reason=reason) if reason and status == "error" else None,
        checks=[_check(score) for score in case.scores],
        trace=Trace(
            id=case.trace_id or None, turns=[turn], error=case.target_error, summarised=True
        ),
        tags=case.tags,
    )


def _verdict(case: _Case) -> tuple[Status, str | None]:
    """Return a case's status and its reason. It passes only if its scores agree."""
    binding = {score.status for score in case.scores if score.required}
    if "failed" in binding:
        return "failed", case.target_error
    if not case.sample_available or any(score.status == "error" for score in case.scores):
        return "error", None
    if case.target_error or not case.passed:
        return "failed", case.target_error or "the report says that it failed"
    return ("passed", None) if "passed" in binding else ("error", "no required score checked it")


def _check(score: _Score) -> CheckResult:
    name, _, part = score.name.partition(":")
    return CheckResult(
        name=score.metric or name,
        part=part or None,
        status=score.status,
        score=score.value if score.status in ("passed", "failed") else None,
        reason=score.explanation + ("" if score.required else " (not required)"),
    )


def judged_report(document: Document, evaluator: str | None) -> Report:
    """Read a report with nothing but the answers and one evaluator's scores."""
    given = document.parse_as(_JudgedReport)

    def scores(case: _JudgedCase) -> list[_Score]:
        judged = (score for score in case.scores if score.evaluator_type == "llm_judge")
        return [score for score in judged if evaluator in (None, score.name)]

    judges = sorted({(s.name, s.evaluator_version or "") for c in given.cases for s in scores(c)})
    names = [f"{name} {version}".strip() for name, version in judges]
    if len(judges) > 1:
        hint = Advice("choose one with {}, and score every case with one version of it", check=...)
        raise document.error([Problem(f"the report has several judges: {', '.join(names)}", hint)])
    trials = [
        Trial(
            case=case.case_id,
            case_hash="",
            status="skipped",
            checks=[_judgement(score) for score in scores(case)],
            trace=Trace(turns=[TraceTurn(output=case.output)]),
        )
        for case in given.cases
    ]
    return Report(
        suite=SuiteInfo(name=given.suite_name, version=given.suite_version, hash=""),
        run=RunInfo(complete=True, judge=next(iter(names), None)),
        trials=trials,
    )


def _judgement(score: _Score) -> CheckResult:
    if score.skipped or score.metadata.get("judge_status", "ok") != "ok":
        return CheckResult(name=score.name, status="error", reason=score.explanation)
    status: Status = "passed" if score.passed else "failed"
    return CheckResult(name=score.name, status=status, score=score.value, reason=score.explanation)
