"""How coverage is measured. An audit with no traces needs nothing else of this package."""

from __future__ import annotations

from dataclasses import dataclass

from casewright.errors import CasewrightError


@dataclass(frozen=True)
class CoverageOptions:
    since: str | None = None
    semantic: bool = False
    semantic_model: str | None = None
    similarity: float | None = None
    min_gap: int | None = None
    names: bool = False

    def __post_init__(self) -> None:
        if self.similarity is not None and not 0 < self.similarity <= 1:
            raise CasewrightError("the similarity must be above 0, and at most 1")
        if self.min_gap is not None and self.min_gap < 1:
            raise CasewrightError("a gap needs at least 1 conversation")

    @property
    def model(self) -> str | None:
        from casewright.cases.embeddings import DEFAULT_MODEL

        return self.semantic_model or (DEFAULT_MODEL if self.semantic else None)
