"""Regression tests for AI agents, grown from production.

The public names are the ones here, and in `curate`, `privacy` and `middleware`. They load on first
use, so that an agent in production pays only for what it calls.
"""

from typing import TYPE_CHECKING

from casewright.lazy import loader

__version__ = "0.1.0"

if TYPE_CHECKING:
    from casewright import curate as curate
    from casewright import middleware as middleware
    from casewright import privacy as privacy
    from casewright.adapters import instrument as instrument
    from casewright.checks import check as check
    from casewright.errors import CasewrightError as CasewrightError
    from casewright.model import Case as Case
    from casewright.model import Selection as Selection
    from casewright.model import Suite as Suite
    from casewright.model import Trace as Trace
    from casewright.model import Trial as Trial
    from casewright.model import Verdict as Verdict
    from casewright.model.report import Report as Report
    from casewright.project.auditing import audit as audit
    from casewright.project.calibrating import calibrate as calibrate
    from casewright.project.chatting import Chat as Chat
    from casewright.project.comparing import compare as compare
    from casewright.project.detaching import wait_for_run as wait_for_run
    from casewright.project.editing import edit_suite as edit_suite
    from casewright.project.evaluating import evaluate as evaluate
    from casewright.project.experiments import compare_arms as compare_arms
    from casewright.project.flakiness import case_histories as case_histories
    from casewright.project.gating import gate as gate
    from casewright.project.improving import improve as improve
    from casewright.project.labelling import add_label as add_label
    from casewright.project.labels import export_labels as export_labels
    from casewright.project.labels import load_labels as load_labels
    from casewright.project.labels import split_labels as split_labels
    from casewright.project.loading import check_suite as check_suite
    from casewright.project.loading import load_suite as load_suite
    from casewright.project.loading import save_suite as save_suite
    from casewright.project.reporting import load_report as load_report
    from casewright.project.reporting import save_report as save_report
    from casewright.project.running import arun_suite as arun_suite
    from casewright.project.running import run_suite as run_suite
    from casewright.project.sharding import merge as merge
    from casewright.project.templates import create_demo as create_demo
    from casewright.project.templates import create_starter as create_starter
    from casewright.project.versions import SuiteStore as SuiteStore
    from casewright.runtime.arms import assign as assign
    from casewright.runtime.capture import record_call as record_call
    from casewright.runtime.clock import now as now
    from casewright.runtime.llm_clients import wrap_llm as wrap_llm
    from casewright.runtime.tools import tool as tool
    from casewright.runtime.tracing import trace as trace
    from casewright.runtime.tunables import tunable as tunable
    from casewright.runtime.usage import record_usage as record_usage
    from casewright.storage.history import RunStore as RunStore

_HOMES = {
    "Case": "model",
    "CasewrightError": "errors",
    "Chat": "project.chatting",
    "Report": "model.report",
    "RunStore": "storage.history",
    "Selection": "model",
    "Suite": "model",
    "SuiteStore": "project.versions",
    "Trace": "model",
    "Trial": "model",
    "Verdict": "model",
    "add_label": "project.labelling",
    "arun_suite": "project.running",
    "assign": "runtime.arms",
    "calibrate": "project.calibrating",
    "case_histories": "project.flakiness",
    "audit": "project.auditing",
    "check": "checks",
    "check_suite": "project.loading",
    "compare": "project.comparing",
    "compare_arms": "project.experiments",
    "create_demo": "project.templates",
    "create_starter": "project.templates",
    "curate": "curate",
    "edit_suite": "project.editing",
    "evaluate": "project.evaluating",
    "export_labels": "project.labels",
    "gate": "project.gating",
    "improve": "project.improving",
    "instrument": "adapters",
    "load_labels": "project.labels",
    "load_report": "project.reporting",
    "load_suite": "project.loading",
    "merge": "project.sharding",
    "middleware": "middleware",
    "now": "runtime.clock",
    "privacy": "privacy",
    "record_call": "runtime.capture",
    "record_usage": "runtime.usage",
    "run_suite": "project.running",
    "save_report": "project.reporting",
    "save_suite": "project.loading",
    "split_labels": "project.labels",
    "tool": "runtime.tools",
    "trace": "runtime.tracing",
    "tunable": "runtime.tunables",
    "wait_for_run": "project.detaching",
    "wrap_llm": "runtime.llm_clients",
}
__all__ = list(_HOMES)


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:
    __getattr__ = loader(__name__, _HOMES)
