"""What became of each record of a conversion."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from casewright.core import Case
from casewright.core.suite import ToolRules
from casewright.errors import CasewrightError, Problem, count, some

_MOST_NAMED = 10


class Skipped(NamedTuple):
    #: `None` for a record that could not be read.
    source_id: str | None
    reason: str
    file: str | None = None
    line: int | None = None


@dataclass
class ConversionLog:
    """Which records were converted or skipped. The runs of a session count one by one."""

    converted: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    #: What a reviewer should know, each with the ids of the cases that it is about.
    notices: dict[str, list[str]] = field(default_factory=dict)

    @property
    def records(self) -> int:
        return self.converted + len(self.skipped)

    def notice(self, text: str, case_id: str) -> None:
        self.notices.setdefault(text, []).append(case_id)

    def extend(self, other: ConversionLog) -> None:
        self.converted += other.converted
        self.skipped += (skip._replace(reason=sys.intern(skip.reason)) for skip in other.skipped)
        for text, ids in other.notices.items():
            self.notices.setdefault(text, []).extend(ids)

    def reasons(self) -> list[Problem]:
        """Describe the skips: unreadable records by position, and the others grouped by reason."""
        problems = []
        by_reason: dict[str, list[str]] = {}
        for skip in self.skipped:
            if skip.source_id is None:
                problems.append(Problem(f"skipped: {skip.reason}", file=skip.file, line=skip.line))
            else:
                by_reason.setdefault(skip.reason, []).append(skip.source_id)
        return problems + [
            Problem(f"skipped {len(ids):,}: {reason} ({some(ids, _MOST_NAMED)})")
            for reason, ids in by_reason.items()
        ]

    def require_a_case(self) -> None:
        if not self.converted:
            message = f"no case could be made from {count(self.records, 'record')}"
            raise CasewrightError([*self.reasons(), Problem(message)])

    def to_data(self) -> dict[str, Any]:
        return {
            "records": self.records,
            "converted": self.converted,
            "skipped": [skip._asdict() for skip in self.skipped],
            "notices": [{"notice": text, "cases": ids} for text, ids in self.notices.items()],
        }


@dataclass
class Conversion(ConversionLog):
    """The cases, not yet masked, and what became of each record."""

    cases: list[Case] = field(default_factory=list)
    #: The kinds and prose that the cases rely on: give them to the suite as its `tools`.
    tools: ToolRules = field(default_factory=lambda: ToolRules())
