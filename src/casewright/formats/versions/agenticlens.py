"""Versions that AgenticLens approved. Its store has the same layout as ours."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import ConfigDict, Field

from casewright.core import Model, digest
from casewright.core.version import ApprovalCheck, Version
from casewright.errors import Problem, VersionError
from casewright.files.documents import Document


class _Approval(Model):
    model_config = ConfigDict(extra="ignore")

    approved_by: str
    approved_at: str
    notes: str = ""
    checks: list[ApprovalCheck] = Field(default_factory=list)


class _VersionRecord(Model):
    model_config = ConfigDict(extra="ignore")

    schema_version: Literal["1.0"] = "1.0"
    status: Literal["approved"] = "approved"
    name: str
    version: str
    content_sha256: str
    record_sha256: str
    case_count: int
    parent_version: str | None = None
    approval: _Approval
    suite: dict[str, Any]


def is_record(data: Any) -> bool:
    return isinstance(data, dict) and "content_sha256" in data and "format" not in data


def version_in(document: Document) -> Version:
    """Read a version and verify its hashes. Its `suite` stays as AgenticLens wrote it."""
    record = document.parse_as(_VersionRecord)
    sealed = {key: value for key, value in document.data.items() if key != "record_sha256"}
    cases = record.suite.get("cases")
    if digest(document.data["suite"]) != record.content_sha256:
        fault = "has changed since it was approved: its cases or settings were edited"
    elif digest(sealed) != record.record_sha256:
        fault = "has changed since it was approved: its record was edited"
    elif (record.suite.get("name"), record.suite.get("version")) != (record.name, record.version):
        fault = "holds a suite of another name or version"
    elif not (isinstance(cases, list) and len(cases) == record.case_count):
        fault = "does not hold as many cases as its record says"
    else:
        return Version(
            **vars(record.approval),
            **record.model_dump(include={"name", "version", "case_count", "parent_version"}),
            hash=record.content_sha256,
            record_hash=record.record_sha256,
            suite=record.suite,
        )
    raise VersionError(Problem(f"{record.name}@{record.version} {fault}", file=str(document.path)))
