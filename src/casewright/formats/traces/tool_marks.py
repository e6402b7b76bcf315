"""Whether a tool reads or writes, where a recording holds MCP's annotations of it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from casewright.core import Call
from casewright.formats.traces.values import as_list, as_map, dig, label, pick

Mark = Literal["read", "write"]

_READ_ONLY = ("readOnlyHint", "read_only_hint", "read_only")
_DESTRUCTIVE = ("destructiveHint", "destructive_hint")
_HOLDERS = ("annotations", "metadata")
_OF_THIS_TOOL = re.compile(
    r"((langsmith|langfuse\.observation)\.)?metadata|(gen_ai\.|mcp\.)?tool\.(annotations|metadata)"
)
_FLAT_HINT = re.compile(r".*\.((readOnly|destructive)Hint|(read_only|destructive)_hint)")
_OF_ALL_TOOLS = re.compile(
    r"gen_ai\.tool\.definitions|llm\.tools\.\d+\.tool\.json_schema|mlflow\.chat\.tools"
    r"|ai\.prompt\.tools"
)


def mark_in(fields: Any) -> Mark | None:
    """Return whether a tool reads or writes, by its definition, metadata or annotations."""
    fields = as_map(fields)
    # MCP gives `destructiveHint` a meaning only where a tool is not read-only.
    if (read_only := str(pick(fields, *_READ_ONLY)).lower()) == "true":
        return "read"
    if read_only == "false" or str(pick(fields, *_DESTRUCTIVE)).lower() == "true":
        return "write"
    return next(filter(None, (mark_in(fields[key]) for key in _HOLDERS if key in fields)), None)


def mark_of_span(attributes: Mapping[str, Any]) -> Mark | None:
    """Return whether a tool reads or writes, by its span."""
    flat = {m[1]: value for key, value in attributes.items() if (m := _FLAT_HINT.fullmatch(key))}
    holders = (value for key, value in attributes.items() if _OF_THIS_TOOL.fullmatch(key))
    return next(filter(None, map(mark_in, (flat, *holders))), None)


def marks_in(definitions: Any) -> dict[str, Mark]:
    """Return the marks in a list of tool definitions, by name."""
    marks = {}
    for definition in map(as_map, as_list(definitions)):
        fields = as_map(definition.get("function")) | definition
        if (name := label(fields.get("name"))) and (mark := mark_in(fields)):
            marks[name] = mark
    return marks


def marks_on_offer(attributes: Mapping[str, Any]) -> dict[str, Mark]:
    """Return the marks of the tools that a span lists as on offer."""
    return marks_in(list(_definitions(attributes)))


def _definitions(attributes: Mapping[str, Any]) -> Iterator[Any]:
    for key, value in attributes.items():
        # Most definitions have no marks, and are not worth parsing.
        if "tool" in key and _OF_ALL_TOOLS.fullmatch(key) and "annotations" in str(value):
            yield from as_list(value) or [value]
    yield from as_list(dig(attributes.get("langsmith.inputs"), "tools"))


def apply_marks(calls: list[Call], marks: Mapping[str, Mark]) -> list[Call]:
    return [
        call.replace(kind=marks[call.name]) if call.name in marks and not call.kind else call
        for call in calls
    ]
