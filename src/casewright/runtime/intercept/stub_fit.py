"""Finding that a stub's result is one that its tool could never give."""

from __future__ import annotations

from typing import Any

from casewright.runtime.intercept.python_schemas import Schema
from casewright.runtime.intercept.stale import stale_result


def stub_misfit(call: dict[str, Any], schema: Schema) -> str | None:
    """Say how the result in the data of a `RecordedCall` differs from the tool's, if it does.

    A person writes only the fields that matter, so a missing one counts only beside another
    difference, as when a field was renamed.
    """
    if not ((found := stale_result(call, schema)) and stale_result(call, _partial(schema))):
        return None
    return (
        f"the stub for {call['tool']} does not fit the tool, which {', '.join(found['changes'])}; "
        "replace it with `suite stub`"
    )


def _partial(schema: Any) -> Any:
    """Return a schema in which every field is optional, and no other field is allowed."""
    if isinstance(schema, list):
        return list(map(_partial, schema))
    if not isinstance(schema, dict):
        return schema
    kept = {k: _partial(v) for k, v in schema.items() if k != "required" or isinstance(v, dict)}
    is_record = schema.get("type") == "object" and schema.get("properties")
    return {"additionalProperties": False} | kept if is_record else kept
