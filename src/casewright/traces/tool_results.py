"""Telling whether a tool refused a call."""

from __future__ import annotations

import re
from typing import Any

from casewright.core import Call
from casewright.files.json_text import parse_structured
from casewright.runtime.intercept.refusals import COMMAND_KEY, is_refusal


def was_refused(call: Call, parsed: Any = None) -> bool:
    """Return whether a call raised, was not run, or returned an error in place of data.

    `parsed` is `parse_structured(call.result)`, for a caller that has it already.
    """
    if call.error or call.unrecorded:
        return True
    result = parse_structured(call.result) if parsed is None else parsed
    # Text that only looks like a graph's command is not one.
    is_command = isinstance(result, dict) and COMMAND_KEY in result
    if is_refusal(call.name, call.args, call.result if is_command else result):
        return True
    if isinstance(result, dict):
        return result.get("found") is False
    return isinstance(result, str) and bool(_NOT_FOUND.match(result))


_NOT_FOUND = re.compile(
    r"(?i)\W*(?:invalid|unknown|no such)\b|.{0,120}\b(?:not found|does not exist)"
)
