"""Coverage: what production does that a suite has no case for."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from casewright.core.base import Model

GapKind = Literal["tool", "path", "request"]


class Gap(Model):
    """Traffic of one kind that no case stands for."""

    kind: GapKind
    #: The tool, the path as `a > b`, or the most typical request.
    name: str
    #: How many conversations are in it. One may be in several gaps.
    size: int
    #: What users asked, masked. The most typical comes first.
    examples: list[str] = Field(default_factory=list)
    #: The id of each example's run.
    runs: list[str] = Field(default_factory=list)
    #: The case that `fill_gaps` added for it, or would have in a dry run.
    case: str | None = None
    #: Why `fill_gaps` could add none.
    unfilled: str | None = None


class Reach(Model):
    """How many conversations were measured in one way, and how many of those have a case."""

    conversations: int
    covered: int

    @property
    def share(self) -> float:
        return self.covered / self.conversations if self.conversations else 0.0


class Stale(Model):
    """Something in snapshots that production no longer shows."""

    tool: str
    #: Such as `is never called`, or `no longer gives result.status`.
    change: str
    cases: list[str]


class Coverage(Model):
    #: A session's runs count as one.
    conversations: int
    #: The model that compared requests, or `None` if their words did.
    embedding_model: str | None = None
    #: A path or a kind of request with fewer conversations is not listed, and is not covered.
    min_gap: int = 1
    by_kind: dict[GapKind, Reach] = Field(default_factory=dict)
    #: The kinds that are not in `by_kind`, each with why. They have no gaps, and are not covered.
    not_measured: dict[GapKind, str] = Field(default_factory=dict)
    #: Largest first.
    gaps: list[Gap] = Field(default_factory=list, repr=False)
    #: Those with the most cases first.
    stale: list[Stale] = Field(default_factory=list)
    #: How many snapshots were compared with production.
    snapshots: int = 0

    @property
    def added(self) -> list[str]:
        """The new cases. One may fill several gaps."""
        return list(dict.fromkeys(gap.case for gap in self.gaps if gap.case))
