"""What a suite remembers of the other tool's file that it was read from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from casewright.errors import Problem


class Foreign(NamedTuple):
    #: Its name, as `suite import --format` takes it.
    format: str
    #: Each expectation that could not be carried over, with its cases and its position.
    unmapped: Sequence[Problem] = ()
    #: What was assumed or passed over.
    notes: Sequence[Problem] = ()

    @property
    def warnings(self) -> list[str]:
        return [str(problem) for problem in (*self.unmapped, *self.notes)]
