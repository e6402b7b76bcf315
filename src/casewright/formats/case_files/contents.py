"""What was read from a file of cases."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from casewright.errors import Problem
from casewright.formats.tables.drafts import RowDraft

if TYPE_CHECKING:
    from casewright.formats.suites.translation import Translation


@dataclass
class TableContents:
    drafts: list[RowDraft] = field(default_factory=list)
    #: Those with the code `unmapped` or `note` do not stop an import.
    problems: list[Problem] = field(default_factory=list)
    #: What was assumed or passed over.
    notes: list[str] = field(default_factory=list)
    #: In a table, a problem on any other line concerns only that row.
    header_line: int | None = None
    #: Set if the file is another tool's.
    foreign: Translation | None = None
    #: If the file is a suite of ours, its settings that decide what the cases catch.
    rules: dict[str, Any] = field(default_factory=dict)
