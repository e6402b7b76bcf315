"""CrewAI under OpenInference, which records reprs of its objects in place of their data."""

from __future__ import annotations

import re

from casewright.formats.traces.spans import Span, SpanFacts
from casewright.formats.traces.values import (
    as_list,
    as_map,
    dig,
    first,
)

_ARGUMENTS = re.compile(r"tool_name=\S+ arguments=(\{.*\})", re.DOTALL)


def read(span: Span) -> SpanFacts | None:
    attributes = span.attributes
    if span.name.endswith("._use"):
        calling = _ARGUMENTS.fullmatch(str(as_map(attributes.get("input.value")).get("calling")))
        return SpanFacts(input=calling[1]) if calling else None
    output = as_map(attributes.get("output.value")) if _is_crew(span) else None
    if output is None:
        return None
    # There is no user message: a crew has its inputs, and each agent has a task.
    task = first(attributes.get("task_description"), output.get("description"))
    tasks = output.get("tasks_output") or as_list(attributes.get("crew_tasks"))
    task = task or next((dig(entry, "description") for entry in tasks), None)
    asked = as_map(attributes.get("crew_inputs")) or task
    return SpanFacts(kind="agent", input=asked or "", output=output.get("raw"))


def _is_crew(span: Span) -> bool:
    is_kickoff = span.name.endswith(".kickoff") and "crew_id" in span.attributes
    return is_kickoff or span.name.endswith("._execute_core")
