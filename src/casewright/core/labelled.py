"""A labelled set: answers that a person has called right or wrong, to measure a judge by."""

from __future__ import annotations

from collections import Counter
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from casewright.core.base import Json, JsonMap, Model, Name, Text, as_list
from casewright.core.case import Split
from casewright.core.hashing import digest
from casewright.core.trace import Trace, TraceTurn
from casewright.errors import CasewrightError, Problem, suggest_or_list

LABELS_FORMAT = 1


class Judged(Model):
    """What a judge made of a record."""

    judge: str | None = None
    passed: bool = Field(strict=True)
    score: float | None = Field(None, ge=0, le=1)
    reason: str = ""


class LabelledRecord(Model):
    """One answer or conversation, what was asked of it, and a person's verdict."""

    id: Name | None = None
    input: Json = None
    output: Json = None
    #: A whole conversation, in place of `input` and `output`.
    trace: Trace | None = None
    #: Right answers. With no `expect`, the check is `answer`.
    reference: Annotated[list[Text], BeforeValidator(as_list)] = Field(default_factory=list)
    #: One judged check, written as in a suite.
    expect: JsonMap = Field(default_factory=dict)
    #: The person's verdict. `None` until there is one.
    passed: bool | None = Field(None, strict=True)
    #: These four find the record's result in a report. `case` defaults to `id`.
    case: Name | None = None
    check: Name | None = None
    turn: int | None = Field(None, ge=1, strict=True)
    part: Text | None = None
    #: The verdict that the person agreed or disagreed with.
    judged: Judged | None = None
    split: Split | None = None
    tags: list[Name] = Field(default_factory=list)
    by: Text | None = None
    notes: Text | None = None
    metadata: JsonMap = Field(default_factory=dict)
    masked: bool = False

    @property
    def asked(self) -> dict[str, Any]:
        """The `expect` that a judge is to decide."""
        return self.expect or ({"answer": self.reference} if self.reference else {})

    @property
    def check_name(self) -> str | None:
        return self.check or next(iter(self.asked), None)

    @property
    def conversation(self) -> Trace | None:
        if self.trace or self.output is None:
            return self.trace
        return Trace(turns=[TraceTurn(input=self.input, output=self.output)])

    @property
    def exchange(self) -> tuple[Any, Any]:
        """The last message, and the reply to it."""
        last = self.trace.turns[-1] if self.trace and self.trace.turns else self
        return last.input, last.output


class LabelledSet(Model):
    format: Literal[1] = 1
    name: Name
    version: Name | None = None
    description: Text | None = None
    #: The labels are for every case of this suite, and of no other.
    suite: Name | None = None
    suite_version: Name | None = None
    metadata: JsonMap = Field(default_factory=dict)
    records: list[LabelledRecord] = Field(repr=False)

    def by_id(self) -> dict[str, LabelledRecord]:
        """Return the records by id. One with no id goes by its place, counted from 1."""
        return {record.id or f"#{n}": record for n, record in enumerate(self.records, 1)}

    def content_hash(self) -> str:
        """Hash the records, to tell two sets apart where nobody raised the version."""
        return digest([record.to_data() for record in self.records])

    def to_data(self) -> dict[str, Any]:
        return {"format": self.format} | super().to_data()

    def problems(self) -> list[Problem]:
        """Return what is wrong across fields and records."""
        problems, seen = list[Problem](), set[str]()
        for index, record in enumerate(self.records):
            faults = []
            if (id := record.id or f"#{index + 1}") in seen:
                faults.append(f"another record has the id {id!r}")
            seen.add(id)
            if record.trace and (record.input, record.output) != (None, None):
                faults.append("has both `trace` and `input` or `output`; keep one")
            if len(record.expect) > 1:
                faults.append("`expect` has several checks, and one label; make a record for each")
            if not (record.conversation or record.id or record.case):
                faults.append("needs an `output` or a `trace` to judge, or the `case` of a report")
            if not all(reference.strip() for reference in record.reference):
                faults.append("a `reference` is empty")
            problems += (Problem(fault, path=("records", index)) for fault in faults)
        return problems

    def summary(self) -> dict[str, Any]:
        def counted(names: list[str | None]) -> dict[str, int]:
            return dict(Counter(name or "(none)" for name in names).most_common())

        verdicts = Counter(record.passed for record in self.records)
        return {
            "name": self.name,
            "version": self.version,
            "hash": self.content_hash(),
            "records": len(self.records),
            "passed": verdicts[True],
            "failed": verdicts[False],
            "unlabelled": verdicts[None],
            "checks": counted([record.check_name for record in self.records]),
            "splits": counted([record.split for record in self.records]),
            "tags": counted([tag for record in self.records for tag in record.tags]),
        }

    def in_split(self, split: str | None) -> dict[str, LabelledRecord]:
        """Return the records of a split, or all of them, by id."""
        chosen = {id: r for id, r in self.by_id().items() if split in (None, r.split)}
        if split and not chosen:
            splits = {record.split for record in self.records if record.split}
            hint = suggest_or_list(split, splits) if splits else "run `casewright labels split`"
            raise CasewrightError(f"no record is in the split {split!r}", hint)
        return chosen
