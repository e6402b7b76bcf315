"""A run as JUnit XML: one test for each case, red only where the exit code is."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from casewright.core import Trial
from casewright.core.base import parse_time
from casewright.core.report import Report
from casewright.reports.overview import about, notices, replay_notices
from casewright.reports.run_view import CaseView, view_run
from casewright.reports.terminal import trial_lines
from casewright.reports.text import one_line, printable
from casewright.reports.wording import as_text

#: The name of a test that stands for the run, when no case explains its exit code.
WHOLE_RUN = "(the run as a whole)"

_ELEMENTS = {"failed": "failure", "error": "error", "tolerated": "skipped", "skipped": "skipped"}
_LONGEST_TEXT = 20_000
# GitLab reads no file over 30 MB, and escaping can make a text five times as long.
_ROOM_FOR_DETAILS = 4_000_000


def junit_xml(report: Report) -> str:
    name = _text(report.suite.name)
    cases, marks, verdict = view_run(report)
    root = Element("testsuites", name="casewright")
    suite = SubElement(root, "testsuite", name=name)
    properties = SubElement(suite, "properties")
    for key, value in {"result": verdict.text, **about(report)}.items():
        SubElement(properties, "property", name=key.lower(), value=_text(one_line(value, 500)))
    for notice in replay_notices(report):
        SubElement(properties, "property", name="replayed", value=notice)
    is_explained = marks[verdict.status] and report.complete
    if verdict.status != "passed" and not is_explained:
        test = SubElement(suite, "testcase", classname=name, name=WHOLE_RUN, time="0")
        result = SubElement(test, _ELEMENTS[verdict.status], message=_text(verdict.text))
        result.text = _text("\n".join([*verdict.details, *notices(report)]))
    room = _ROOM_FOR_DETAILS
    for case in cases:
        test = SubElement(suite, "testcase", classname=name, name=_text(case.id))
        test.set("time", _seconds(case.trials))
        room -= _explain(test, case, in_full=room > 0)
    kinds = Counter(child.tag for test in suite.iter("testcase") for child in test)
    for element in (root, suite):
        element.set("tests", str(len(suite) - 1))
        element.set("failures", str(kinds["failure"]))
        element.set("errors", str(kinds["error"]))
        element.set("time", _seconds(report.trials))
    suite.set("skipped", str(kinds["skipped"]))
    with suppress(ValueError, OverflowError):
        started = parse_time(report.run.started_at or "").astimezone(UTC)
        suite.set("timestamp", f"{started:%Y-%m-%dT%H:%M:%S}")
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _explain(test: Element, case: CaseView, in_full: bool) -> int:
    """Add the case's result to its element, and return the number of bytes added."""
    if case.mark == "passed" and not (in_full and case.notes):
        return 0
    lines = [*case.notes, *case.reasons]
    if in_full and case.reasons:
        lines += ["", *trial_lines(case.examples[0])]
    text = _text("\n".join(lines)) if in_full else ""
    if case.mark == "passed":
        SubElement(test, "system-out").text = text
    else:
        message = "; ".join([*case.notes, *case.reasons[:3]]) or case.outcome
        result = SubElement(test, _ELEMENTS[case.mark])
        result.set("message", _text(one_line(message, 500 if in_full else 100)))
        result.text = text
    return len(text.encode())


def _text(text: str) -> str:
    # Jenkins and GitLab publish the file that follows this marker.
    return printable(as_text(text, _LONGEST_TEXT)).replace("[[ATTACHMENT|", "[[ATTACHMENT\\|")


def _seconds(trials: Sequence[Trial]) -> str:
    return f"{math.fsum(t.trace.latency_ms or 0 for t in trials if t.trace) / 1000:.3f}"
