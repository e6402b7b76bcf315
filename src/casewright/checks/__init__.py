"""Checks, and the scoring of a trace. Importing the package registers the built-in ones."""

from casewright.checks import (
    budgets,
    closeness,
    economy,
    effects,
    judged,
    output,
    privacy,
    tools,
    unmapped,
)
from casewright.checks.grounding import check as grounding
from casewright.checks.registry import BoundCheck, CheckRegistry, check
from casewright.checks.scoring import CaseChecks, plan_for, status_of

__all__ = [
    "BoundCheck",
    "CaseChecks",
    "CheckRegistry",
    "budgets",
    "check",
    "closeness",
    "economy",
    "effects",
    "grounding",
    "judged",
    "output",
    "plan_for",
    "privacy",
    "status_of",
    "tools",
    "unmapped",
]
