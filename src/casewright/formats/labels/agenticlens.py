"""AgenticLens's labelled data sets and reference labels."""

from __future__ import annotations

from typing import Any

from pydantic import Field

from casewright.core.base import Json, JsonMap, Model, Name, Text
from casewright.core.case import Split
from casewright.core.labelled import LabelledRecord, LabelledSet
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
    """Read a data set or reference labels. Return `None` if `data` is neither."""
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
