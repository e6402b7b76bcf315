"""The plugin's hooks. Pytest loads them in every project, so they import the rest late."""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

_SUFFIXES = (".yaml", ".yml", ".json")
_MOST_LINES = 10


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("casewright", "casewright suites")
    group.addoption(
        "--casewright-agent", metavar="MODULE:FUNCTION|URL", help="In place of each suite's."
    )
    group.addoption("--casewright-model", metavar="MODEL", help="In place of each suite's.")
    group.addoption("--casewright-repetitions", type=int, metavar="N", help="Trials of each case.")
    group.addoption(
        "--casewright-model-calls",
        choices=("live", "record", "replay", "reuse"),
        help="In place of each suite's.",
    )
    group.addoption(
        "--casewright-baseline",
        action="append",
        metavar="FILE",
        help="Fail its suite only for a regression from this baseline or report. Repeatable.",
    )
    group.addoption(
        "--casewright-no-mask", action="store_true", help="Show personal data in failures."
    )
    parser.addini("casewright_suites", "More globs of files that are suites.", type="args")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "casewright: a case of a casewright suite.")
    config.addinivalue_line("markers", "quarantined: a case that runs, but does not block.")
    config.pluginmanager.register(EmptySessionWatch())
    config.pluginmanager.register(RefusedReadsSummary())


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    # Under xdist's `--dist each` every worker is to run everything, and cannot see that itself.
    node.workerinput["casewright_splits"] = node.config.getoption("dist") != "each"


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(
    file_path: Path, parent: pytest.Collector
) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
    others = yield
    if not _is_suite(file_path, parent.session, is_claimed=bool(others)):
        return others
    from casewright.pytest_plugin.nodes import SuiteCollector

    return [*others, SuiteCollector.from_parent(parent, path=file_path)]


def _is_suite(path: Path, session: pytest.Session, is_claimed: bool) -> bool:
    if path.suffix.lower() not in _SUFFIXES:
        return False
    if path.stem.endswith(".suite") or any(
        path.match(glob) for glob in session.config.getini("casewright_suites") if glob
    ):
        return True
    is_named = session.isinitpath(path)
    if not (is_named or path.name.startswith("test_") or path.parent.name == "suites"):
        return False
    from casewright.formats.kinds import is_runnable_suite, signs_in

    signs = signs_in(path)
    if session.config.getoption("casewright_agent"):
        signs.add("agent")
    # A named file that nobody collects is an error anyway, and ours says what is wrong with it.
    return is_runnable_suite(signs) or (is_named and not is_claimed and "cases" in signs)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if mask := getattr(item, "mask_casewright_report", None):
        mask(report)
    return report


class RefusedReadsSummary:
    """Names the refused reads of the cases that passed, of which pytest would show nothing."""

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        lines = [
            f"casewright: {report.nodeid} passed, but {value}"
            for report in terminalreporter.stats.get("passed", ())
            for name, value in getattr(report, "user_properties", ())
            if name == "casewright_refused_reads"
        ]
        for line in lines[:_MOST_LINES]:
            terminalreporter.write_line(line)
        if lines[_MOST_LINES:]:
            terminalreporter.write_line(f"casewright: and {len(lines) - _MOST_LINES:,} more")


class EmptySessionWatch:
    """Fails a session in which quarantined or disabled cases left nothing that could fail.

    It reads reports, as they are all that the main process sees under xdist.
    """

    def __init__(self) -> None:
        self._states: set[object] = set()
        self._ran_a_test = self._skipped_a_case = False

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._skipped_a_case |= ("casewright", "switched off") in report.user_properties
        if report.when == "call" or (report.when == "setup" and not report.skipped):
            self._ran_a_test = True
        if report.when == "call":
            self._states |= {v for name, v in report.user_properties if name == "casewright"}

    @property
    def _why_it_fails(self) -> str:
        if "whole suite quarantined" in self._states:
            return "every case of a suite is in quarantine"
        if self._skipped_a_case and not self._ran_a_test:
            return "nothing ran, and a chosen case is disabled or rejected"
        return "every case that ran is in quarantine" if self._states == {"quarantined"} else ""

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._why_it_fails and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._why_it_fails:
            text = f"casewright: {self._why_it_fails}, so this session fails"
            terminalreporter.write_line(text, red=True, bold=True)
