"""Cases as they were read from a file, before they are validated."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from casewright.errors import Problem


class Draft(NamedTuple):
    #: Counted from 1, without the header and the empty rows.
    row: int
    data: dict[str, Any]
    #: Gives a problem with a path into `data` its place in the file.
    locate: Callable[[Problem], Problem]
    #: False if a value is missing from `data` because it could not be read.
    whole: bool = True


@dataclass
class Reading:
    drafts: list[Draft] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    #: What was assumed or passed over.
    notes: list[str] = field(default_factory=list)
