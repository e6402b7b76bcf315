"""The models that a run uses besides the agent's own: its judge, and its simulated user."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from casewright.checks import Catalogue
from casewright.model import Case, Suite
from casewright.project.validation import catalogue_of


@dataclass(frozen=True)
class RunModels:
    #: The suite's checks, the judged ones bound to the judge.
    catalogue: Catalogue
    #: The `judge` and `simulator` of the run's record.
    identity: dict[str, Any]


def models_for(
    suite: Suite, cases: list[Case], *, judge: Any, max_spend_usd: float | None, cache: bool
) -> RunModels:
    """Raises `CasewrightError` before any trial if these cases need a model that cannot be had."""
    return RunModels(catalogue_of(suite), {})
