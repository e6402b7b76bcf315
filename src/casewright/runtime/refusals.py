"""Recognising a tool's result that says no, where there is no exception or flag to go by."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from casewright.runtime.arguments import leaves, words_of

_REFUSAL = re.compile(
    r"""\W{0,4}(
      ([\w.]*(error|exception)|failed|failure|refused|denied|fehler|erreur|erro|errore)
        (\s+\d{3})?\s*([:!(\]>]|-\s|\.?\Z)
    | error\s+(while|when|in|calling|executing|invoking|running|processing)\b
    | (an?\s+(\w+\s+)?error\s+(has\s+)?occurred|traceback\s+\()
    | (cannot|can't|could\s*not|couldn't|unable\s+to|failed\s+to|not\s+allowed|not\s+permitted)\b
    | (permission|access)\s+denied
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_BAD_STATUS = ("error", "failed", "failure", "refused", "rejected", "denied", "declined")


def is_refusal(tool: str, args: Mapping[str, Any] | None, result: Any) -> bool:
    """Whether a result says that the call did nothing.

    What merely repeats the request does not: `reject_claim` is meant to give `rejected`.
    """
    if isinstance(result, str) and result.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            result = json.loads(result)
    if isinstance(result, list) and len(result) == 1 and isinstance(result[0], dict):
        result = result[0].get("text")  # One block of content.
    asked = {str(value).lower() for _, value in leaves(args)}
    if isinstance(result, str):
        return bool(_REFUSAL.match(result[:200])) and result.lower() not in asked
    if not isinstance(result, dict):
        return False
    fields = {key.lower().replace("_", ""): value for key, value in result.items()}
    flags = [fields[key] for key in ("success", "ok", "succeeded") if key in fields]
    if flags and isinstance(flags[0], bool):
        return not flags[0]
    said = [fields.get(key) for key in ("error", "errors", "iserror", "errormessage")]
    if any(value and str(value).lower() not in asked for value in said):
        return True
    status = str(fields.get("status", "")).lower()
    stems = {word[:3] for word in (*words_of(tool), *asked)}
    return status in _BAD_STATUS and status[:3] not in stems - {"ref"} and status not in asked
