"""Regression tests for AI agents, grown from production.

The public names are the ones here, and in `curate`, `privacy` and `middleware`. They load on first
use, so that an agent in production pays only for what it calls.
"""

import os
from typing import TYPE_CHECKING, Any

from casewright.lazy import converters, loader, lookups

__version__ = "0.1.0"

if TYPE_CHECKING:
    from casewright import curate as curate
    from casewright import middleware as middleware
    from casewright import privacy as privacy
    from casewright.adapters import instrument as instrument
    from casewright.audits.audit import audit as audit
    from casewright.authoring.chat import Chat as Chat
    from casewright.background.detach import wait_for_run as wait_for_run
    from casewright.calibration.add_label import add_label as add_label
    from casewright.calibration.calibrate import calibrate as calibrate
    from casewright.calibration.labels import export_labels as export_labels
    from casewright.calibration.labels import load_labels as load_labels
    from casewright.calibration.labels import split_labels as split_labels
    from casewright.checks import check as check
    from casewright.core import Case as Case
    from casewright.core import Selection as Selection
    from casewright.core import Suite as Suite
    from casewright.core import Trace as Trace
    from casewright.core import Trial as Trial
    from casewright.core import Verdict as Verdict
    from casewright.core.report import Report as Report
    from casewright.errors import CasewrightError as CasewrightError
    from casewright.errors import MissingEvidence as MissingEvidence
    from casewright.gateway.js_client import write_js_client as write_js_client
    from casewright.online.compare_arms import compare_arms as compare_arms
    from casewright.optimizer.improve import improve as improve
    from casewright.pulling.pull import pull as pull
    from casewright.receiver.server import collect as collect
    from casewright.regression.compare import compare as compare
    from casewright.regression.flakiness import case_histories as case_histories
    from casewright.regression.gate import gate as gate
    from casewright.reports.files import save_report as save_report
    from casewright.runs.evaluate import evaluate as evaluate
    from casewright.runs.run import arun_suite as arun_suite
    from casewright.runs.run import run_suite as run_suite
    from casewright.runs.shards import merge as merge
    from casewright.runs.update_baseline import update_baseline as update_baseline
    from casewright.runtime.approvals.ask import ask_approval as ask_approval
    from casewright.runtime.clock import now as now
    from casewright.runtime.copies.lookup import data as data
    from casewright.runtime.intercept.capture import record_call as record_call
    from casewright.runtime.intercept.decorator import tool as tool
    from casewright.runtime.model_calls.record_usage import record_usage as record_usage
    from casewright.runtime.model_calls.wrap_llm import wrap_llm as wrap_llm
    from casewright.runtime.production.arms import assign as assign
    from casewright.runtime.production.tracing import trace as trace
    from casewright.runtime.tunables import tunable as tunable
    from casewright.scaffold.create import create_demo as create_demo
    from casewright.scaffold.create import create_starter as create_starter
    from casewright.scaffold.init_project import init_project as init_project
    from casewright.storage.find_report import load_report as load_report
    from casewright.storage.history import RunStore as RunStore
    from casewright.storage.prune import prune_runs as prune_runs
    from casewright.suites.load import check_suite as check_suite
    from casewright.suites.load import load_suite as load_suite
    from casewright.suites.load import save_suite as save_suite
    from casewright.suites.transaction import edit_suite as edit_suite
    from casewright.suites.versions import SuiteStore as SuiteStore
    from casewright.triage.inbox import Inbox as Inbox

_HOMES = {
    "Case": "core",
    "CasewrightError": "errors",
    "Chat": "authoring.chat",
    "Inbox": "triage.inbox",
    "MissingEvidence": "errors",
    "Report": "core.report",
    "RunStore": "storage.history",
    "Selection": "core",
    "Suite": "core",
    "SuiteStore": "suites.versions",
    "Trace": "core",
    "Trial": "core",
    "Verdict": "core",
    "add_label": "calibration.add_label",
    "arun_suite": "runs.run",
    "ask_approval": "runtime.approvals.ask",
    "assign": "runtime.production.arms",
    "calibrate": "calibration.calibrate",
    "case_histories": "regression.flakiness",
    "audit": "audits.audit",
    "check": "checks",
    "check_suite": "suites.load",
    "collect": "receiver.server",
    "compare": "regression.compare",
    "compare_arms": "online.compare_arms",
    "create_demo": "scaffold.create",
    "create_starter": "scaffold.create",
    "curate": "curate",
    "data": "runtime.copies.lookup",
    "edit_suite": "suites.transaction",
    "evaluate": "runs.evaluate",
    "export_labels": "calibration.labels",
    "gate": "regression.gate",
    "improve": "optimizer.improve",
    "init_project": "scaffold.init_project",
    "instrument": "adapters",
    "load_labels": "calibration.labels",
    "load_report": "storage.find_report",
    "load_suite": "suites.load",
    "merge": "runs.shards",
    "middleware": "middleware",
    "now": "runtime.clock",
    "privacy": "privacy",
    "prune_runs": "storage.prune",
    "pull": "pulling.pull",
    "record_call": "runtime.intercept.capture",
    "record_usage": "runtime.model_calls.record_usage",
    "run_suite": "runs.run",
    "save_report": "reports.files",
    "save_suite": "suites.load",
    "split_labels": "calibration.labels",
    "tool": "runtime.intercept.decorator",
    "trace": "runtime.production.tracing",
    "tunable": "runtime.tunables",
    "update_baseline": "runs.update_baseline",
    "wait_for_run": "background.detach",
    "write_js_client": "gateway.js_client",
    "wrap_llm": "runtime.model_calls.wrap_llm",
}
__all__ = list(_HOMES)


def __dir__() -> list[str]:
    return __all__


def _convert_suite(fields: dict[str, Any]) -> dict[str, Any]:
    from casewright.suites.load_foreign import respelt_fields

    return respelt_fields(fields)


def _find_check(name: str) -> Any:
    from casewright.checks.registry import defined_check

    return defined_check(name)


def _hash_data(source: Any, folder: Any) -> str | None:
    from casewright.copies.sources import content_hash

    return content_hash(source, folder)


converters["suite"] = _convert_suite
lookups["check"] = _find_check
lookups["data"] = _hash_data

if "CASEWRIGHT_NO_MODEL" in os.environ:  # An agent under `--model-calls replay` started this.
    from casewright.runtime.model_calls.no_model import replay_in_this_process as _replay

    _replay()

if not TYPE_CHECKING:
    __getattr__ = loader(__name__, _HOMES)
