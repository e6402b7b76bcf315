"""Pass rules and quarantines, by which a suite tolerates a flaky case."""

from __future__ import annotations

import math
from datetime import UTC, datetime
from typing import Self

from pydantic import Field, model_validator

from casewright.core.base import IsoTime, Model, Name, parse_time
from casewright.limits import MAX_REPETITIONS


class PassRule(Model):
    """The case passes if `passes` of `of` trials do. With more trials, that share must."""

    passes: int = Field(ge=1, strict=True)
    of: int = Field(ge=1, le=MAX_REPETITIONS, strict=True)

    @model_validator(mode="after")
    def _require_possible(self) -> Self:
        if self.passes > self.of:
            raise ValueError("`passes` cannot be more than `of`")
        return self

    def needed(self, trials: int) -> int:
        return max(self.passes, math.ceil(self.passes * trials / self.of))

    def shortfall(self, trials: int) -> str:
        return f"its rule is {self.passes:,} of {self.of:,} trials, and it has only {trials:,}"


class Quarantine(Model):
    """The case runs and shows, but does not block."""

    reason: Name
    until: IsoTime = Field(description="When it ends. A bare date is the start of that day, UTC.")

    @property
    def in_force(self) -> bool:
        return datetime.now(UTC) < parse_time(self.until)

    def __str__(self) -> str:
        return f"in quarantine until {self.until}: {self.reason}"
