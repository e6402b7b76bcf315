"""Regression tests for AI agents, grown from production.

The public names are the ones here, and those in `casewright.curate` and `casewright.privacy`.
They load on first use, so that an agent in production pays only for `casewright.tool`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from casewright.checks import check as check
    from casewright.errors import CasewrightError as CasewrightError
    from casewright.model import Case as Case
    from casewright.model import Selection as Selection
    from casewright.model import Suite as Suite
    from casewright.model import Trace as Trace
    from casewright.model import Verdict as Verdict
    from casewright.project.editing import edit_suite as edit_suite
    from casewright.project.loading import check_suite as check_suite
    from casewright.project.loading import load_suite as load_suite
    from casewright.project.loading import save_suite as save_suite
    from casewright.project.versions import SuiteStore as SuiteStore

_HOMES = {
    "Case": "model",
    "CasewrightError": "errors",
    "Selection": "model",
    "Suite": "model",
    "SuiteStore": "project.versions",
    "Trace": "model",
    "Verdict": "model",
    "check": "checks",
    "check_suite": "project.loading",
    "edit_suite": "project.editing",
    "load_suite": "project.loading",
    "save_suite": "project.loading",
}
_PACKAGES = ("curate", "privacy")

__all__ = list(_HOMES)


def __dir__() -> list[str]:
    return [*_HOMES, *_PACKAGES, "__version__"]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _PACKAGES:
            return import_module(f"casewright.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'casewright' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"casewright.{_HOMES[name]}"), name)
        return value
