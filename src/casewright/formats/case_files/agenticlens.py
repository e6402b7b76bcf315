"""The columns that hold AgenticLens's expectations, and need more than a new name."""

from __future__ import annotations

from typing import Any

from casewright.errors import Problem
from casewright.formats.tables.columns import TRANSLATED_COLUMNS

#: An evaluator may read these, or take one's place.
_READ_BY_EVALUATORS = {
    "equals": ("expected_output", str),
    "contains": ("expected_contains", list),
    "tools": ("required_tools", list),
    "json_schema": ("output_json_schema", dict),
    "tool_args": ("expected_tool_arguments", dict),
}


def translate(case: dict[str, Any]) -> list[Problem]:
    """Move these expectations into the case's `expect`. A problem's code may be `unmapped`."""
    record = {key: case.pop(key) for key in TRANSLATED_COLUMNS if key in case}
    if not record:
        return []
    from casewright.formats.suites.agentic_evals import add_expectations
    from casewright.formats.suites.drafting import NewCase
    from casewright.formats.suites.nodes import Node

    expect = case.setdefault("expect", {})
    for ours, (theirs, kind) in _READ_BY_EVALUATORS.items():
        if _is_bare(expect.get(ours), kind) and record.keys() != {"required_tool_order"}:
            record[theirs] = expect.pop(ours)
    node = Node(record | {"metadata": case.get("metadata")}, [])
    add_expectations(new := NewCase(node, "agentic-evals"), node)
    for name, given in new.expect().items():
        if name in expect:
            node.fail(f"the check {name} is given twice")
        expect[name] = given
    if new.metadata:
        case["metadata"] = new.metadata | case.get("metadata", {})
    hint = "so the case cannot pass"
    return [
        *node.faults,
        *(place.problem(message, hint, "unmapped") for place, message in new.not_carried_over()),
        *(place.problem(message, code="note") for place, message in new.notes),
    ]


def _is_bare(given: Any, kind: type) -> bool:
    if isinstance(given, list):
        return kind is list and all(isinstance(item, str) for item in given)
    return isinstance(given, kind) and not (isinstance(given, dict) and "value" in given)
