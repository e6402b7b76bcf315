"""Reading a tool's result: its JSON, and whether it is a refusal."""

from __future__ import annotations

import re
from typing import Any

from casewright.core import Call
from casewright.files.json_text import parse_if_json
from casewright.runtime.intercept.refusals import is_refusal


def was_refused(call: Call) -> bool:
    """Return whether a call raised, was not run, or returned an error in place of data."""
    if call.error or call.unrecorded or is_refusal(call.name, call.args, call.result):
        return True
    result = parse_result(call.result)
    if isinstance(result, dict):
        return result.get("found") is False
    return isinstance(result, str) and bool(_NOT_FOUND.match(result))


def parse_result(value: Any) -> Any:
    """Parse a list or map that a tool returned as text. Other values stay as they are."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        return parse_if_json(value)
    return value


_NOT_FOUND = re.compile(
    r"(?i)\W*(?:invalid|unknown|no such)\b|.{0,120}\b(?:not found|does not exist)"
)
