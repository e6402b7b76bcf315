"""Checks, and the scoring of a trace. The registry imports the built-in ones as they are named."""

from casewright.checks.registry import BoundCheck, CheckRegistry, check
from casewright.checks.scoring import CaseChecks, plan_for, status_of

__all__ = ["BoundCheck", "CaseChecks", "CheckRegistry", "check", "plan_for", "status_of"]
