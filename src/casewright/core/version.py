"""A version: an approved suite, as the store keeps it."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field

from casewright.core.base import Model


class ApprovalCheck(Model):
    name: str
    passed: bool
    detail: str = ""
    #: It did not pass, and the approver went ahead.
    overridden: bool = False
    #: The cases at fault.
    cases: list[str] = Field(default_factory=list)


class Version(Model):
    format: Literal[1] = 1
    name: str
    version: str
    #: The suite's content hash, which reports quote and CI can pin.
    hash: str
    #: Covers all of this record but itself.
    record_hash: str = ""
    case_count: int
    parent_version: str | None = None
    approved_by: str
    approved_at: str
    notes: str = ""
    checks: list[ApprovalCheck] = Field(default_factory=list)
    #: Where the draft was, relative to the store, so that an agent beside it is still found.
    folder: str | None = None
    #: Exactly as approved.
    suite: dict[str, Any] = Field(repr=False)

    @property
    def reference(self) -> str:
        return f"{self.name}@{self.version}"

    def describe(self) -> dict[str, Any]:
        """Return the record without the suite."""
        return self.model_dump(mode="json", exclude={"suite"})
