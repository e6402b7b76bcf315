"""Cases, checks and problems in the words of someone who never sees a suite file."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from casewright.cases.diff import FieldChange, diff_suites
from casewright.core import Call, Case, Snapshot, Suite
from casewright.core.base import parse_time
from casewright.core.check_definition import describe_check
from casewright.errors import CasewrightError, DataPath, Problem, count, format_path
from casewright.files.json_text import as_text
from casewright.privacy import Finding
from casewright.reports.text import one_line
from casewright.studio.messages import reworded
from casewright.studio.messages import sentence as sentence
from casewright.suites.workspace import FoundSuite

_FIELDS = {"input": "Question", "title": "Name", "now": "Pinned date", "params": "Parameters"}
SOURCES = {
    "imported": "Imported",
    "trace": "From a production conversation",
    "feedback": "From a user's feedback",
    "synthetic": "A variant of another case",
    "recorded": "Recorded in a chat",
    "generated": "Generated from a question",
}
TASKS = {
    "run": "Running",
    "generate": "Generating cases",
    "audit": "Auditing",
    "score": "Checking conversations",
    "prove": "Trying a test",
    "accept": "Working out the new checks",
}
FAULTS = {
    "exception": "raised an error",
    "timeout": "timed out",
    "rate_limit": "hit a rate limit",
    "empty": "gave an empty answer",
    "malformed": "gave a garbled answer",
    "delay": "was slow",
    "lost_reply": "did its work, but its answer was lost",
}
#: Each way to add cases: its page, its icon, its name and a line about it.
WAYS_IN = (
    ("case/new", "pen", "Write a case", "A question, and what a good answer holds"),
    ("chat", "chat", "Record a chat", "Talk to the agent, and keep the conversation"),
    ("bring", "upload", "Upload conversations", "Traces, feedback or a spreadsheet"),
    ("generate", "list", "Generate from questions", "The agent answers, and you review"),
)


def label_of(name: str) -> str:
    return describe_check(name).label or name.replace("_", " ").capitalize()


def reason_of(text: str) -> str:
    """Reword a reason such as `contains: expected ...` with the check's label."""
    head, colon, rest = reworded(text).partition(": ")
    check = re.sub(r"^turn \d+, | \(.*", "", head)
    return head.replace(check, describe_check(check).label or check, 1) + colon + rest


def plain(value: Any) -> str:
    """Show a value as its field does: a list of texts, writes or stubs has one on each line."""
    if not (isinstance(value, list) and value):
        return as_text(value)
    if all(isinstance(item, dict) and "tool" in item for item in value):
        return "\n".join(map(_plain_call, value))
    return "\n".join(value) if all(isinstance(item, str) for item in value) else as_text(value)


def _plain_call(entry: dict[str, Any]) -> str:
    args = entry["args"] if isinstance(entry.get("args"), dict) else {}
    given = ", ".join(f"{name} {as_text(value)}" for name, value in args.items())
    rest = (f"{key}: {as_text(v)}" for key, v in entry.items() if key not in ("tool", "args"))
    return "; ".join([f"{entry['tool']} with {given}" if given else str(entry["tool"]), *rest])


def place_of(problem: Problem) -> str:
    """Say where a problem is. An upload's temporary folder is left out."""
    path = Path(problem.file or "")
    place = path.name if path.is_absolute() else path.as_posix()
    line = f"line {problem.line}" if problem.line else ""
    return ", ".join(filter(None, (place, line, format_path(problem.path))))


def by_agent(suites: Iterable[FoundSuite]) -> list[tuple[str, list[FoundSuite]]]:
    groups: dict[str, list[FoundSuite]] = {}
    for found in sorted(suites, key=lambda each: (not each.agent, each.agent or "")):
        agent = found.agent or ("No agent yet" if found.suite else "Cannot be read")
        groups.setdefault(agent, []).append(found)
    return list(groups.items())


def name_of(case: Case) -> str:
    title = case.title
    # A title that only repeats the feedback's id tells a reader nothing.
    if case.source and title == f"Feedback {case.source.feedback_id}":
        title = None
    return one_line(title or question_of(case) or case.id, 120)


def question_of(case: Case) -> str:
    if case.script and case.script[0].input is not None:
        return as_text(case.script[0].input)
    return case.simulate.goal if case.simulate else ""


def options_of(given: Any) -> list[str]:
    """Describe an `expect` entry in a few short texts."""
    if isinstance(given, dict):
        rest = (
            key if value in (None, {}) else f"{key.replace('_', ' ')}: {as_text(value)}"
            for key, value in given.items()
            if key != "value"
        )
        return [*options_of(given.get("value")), *rest]
    if not isinstance(given, list):
        return [] if given is None or given is True else [as_text(given)]
    return [
        " + ".join(options_of(item)) if isinstance(item, list | dict) else as_text(item)
        for item in given
    ]


def field_of(path: DataPath) -> str:
    match path:
        case ("turns", int(number), *rest):
            return f"Turn {number + 1}" + (f": {field_of(tuple(rest)).lower()}" if rest else "")
        case ("expect", str(check), *_):
            return label_of(check)
        case (str(first), *rest):
            return " › ".join([_FIELDS.get(first) or label_of(first), *map(str, rest)])
    return ""


def changes_between(old: Case, new: Case) -> list[FieldChange]:
    suites = (Suite(name="any").replace(cases=[case]) for case in (old, new))
    return diff_suites(*suites).changed.get(old.id, [])


def masked_note(kinds: Mapping[str, int] | Iterable[Finding]) -> list[str]:
    counts = kinds if isinstance(kinds, Mapping) else Counter(found.kind for found in kinds)
    listed = ", ".join(f"{kind.replace('_', ' ')} ({n:,})" for kind, n in counts.items())
    return [f"Personal data was masked: {listed}."] if counts else []


class ToolData(NamedTuple):
    """A snapshot's calls. It does not say which turn made one, so only a lone turn gets them."""

    by_turn: dict[int, list[Call]]
    unplaced: list[Call]
    problems: list[Problem]


def tool_data(case: Case) -> ToolData:
    try:
        calls = _calls_in(case.snapshot.load()) if case.snapshot else []
    except CasewrightError as error:
        return ToolData({}, [], error.problems)
    if len(case.script) == 1 and not case.simulate:
        return ToolData({0: calls}, [], [])
    return ToolData({}, calls, [])


def _calls_in(snapshot: Snapshot) -> list[Call]:
    return [
        Call.model_construct(
            name=call.tool,
            args=call.args,
            result=call.result,
            error=call.error and ": ".join([call.error.type, *map(str, call.error.args)]),
        )
        for call in snapshot.calls
    ]


def ago(time: str | None) -> str:
    with suppress(ValueError, OverflowError):
        moment = parse_time(time or "")
        minutes = int((datetime.now(UTC) - moment).total_seconds() // 60)
        if 0 <= minutes < 60:
            return f"{count(minutes, 'minute')} ago" if minutes else "just now"
        if 0 < minutes < 24 * 60:
            return f"{count(minutes // 60, 'hour')} ago"
        return f"{moment.astimezone().day} {moment.astimezone():%b %Y}"
    return ""
