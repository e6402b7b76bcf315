"""Groups, faults and rates in the words of someone who never sees a suite file."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

from casewright.studio.wording import label_of
from casewright.triage.groups import InboxGroup
from casewright.triage.inbox import NO_CHECKS

KINDS = {
    "error": "The agent crashed",
    "tool_error": "A tool failed",
    "check": "A check failed",
    "feedback": "Users disliked it",
    "new": "No case is like it",
}
_MEASURES = {
    "errors": "The agent crashed",
    "tool errors": "A tool failed",
    "negative feedback": "The user disliked it",
    "unresolved": "Left unresolved",
    "unhappy": "The user was unhappy",
}
#: The checks whose faults are worded so that they stand without the check's name.
_SELF_EXPLAINING = ("grounded", "no_pii", "no_repeated_calls")
_OF_A_CHECK = re.compile(r"([\w.-]+)( [^:]*)?: (.*)", re.DOTALL)


def title_of(group: InboxGroup) -> str:
    if not group.title:
        return KINDS[group.kind]
    if group.kind == "new":
        return group.title
    checks = re.findall(r"^[\w.-]+", group.title) if group.kind == "check" else []
    return fault_in_words(group.title, checks)


def fault_in_words(fault: str, checks: Collection[str]) -> str:
    """Reword a fault, which may begin with the name of one of `checks`, or of a tool."""
    if (parts := _OF_A_CHECK.fullmatch(fault)) and parts[1] in checks:
        name, part, rest = parts.groups("")
        if name in _SELF_EXPLAINING:
            return rest[:1].upper() + rest[1:]
        return f"Fails “{label_of(name)}”{part}: {rest}"
    return fault.capitalize()[0] + fault[1:] if re.match("(crashed|disliked)[ :]", fault) else fault


def measure_in_words(measure: str) -> str:
    return _MEASURES.get(measure) or f"Fails “{label_of(measure)}”"


def blind_spot_in_words(notice: str) -> str:
    """Reword a notice of `Trends`, which may end in a list of measures."""
    why, colon, measures = notice.partition(": ")
    listed = "; ".join(map(measure_in_words, measures.split(", "))) if colon else ""
    return f"{why[:1].upper()}{why[1:]}{colon}{listed}."


def notices_of(update: dict[str, Any]) -> list[str]:
    """Return an update's notices, without an upload's folder. The inbox itself offers checks."""
    notices = (notice for notice in update["notices"] if notice != NO_CHECKS)
    return [re.sub(r"\S*/casewright-upload-[^/\s]*/", "", notice) for notice in notices]
