"""Telling whether a tool refused a call."""

from __future__ import annotations

import re

from casewright.core import Call
from casewright.files.json_text import parse_structured
from casewright.runtime.intercept.refusals import is_refusal


def was_refused(call: Call) -> bool:
    """Return whether a call raised, was not run, or returned an error in place of data."""
    if call.error or call.unrecorded or is_refusal(call.name, call.args, call.result):
        return True
    result = parse_structured(call.result)
    if isinstance(result, dict):
        return result.get("found") is False
    return isinstance(result, str) and bool(_NOT_FOUND.match(result))


_NOT_FOUND = re.compile(
    r"(?i)\W*(?:invalid|unknown|no such)\b|.{0,120}\b(?:not found|does not exist)"
)
