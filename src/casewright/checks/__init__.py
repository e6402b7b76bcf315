"""Checks, and the scoring of a trace. Importing the package registers the built-in ones."""

from importlib import import_module
from pkgutil import walk_packages

from casewright.checks.registry import BoundCheck, CheckRegistry, check
from casewright.checks.scoring import CaseChecks, plan_for, status_of

__all__ = ["BoundCheck", "CaseChecks", "CheckRegistry", "check", "plan_for", "status_of"]

for _module in walk_packages(__path__, f"{__name__}."):
    import_module(_module.name)
