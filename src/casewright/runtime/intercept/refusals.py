"""Recognising a tool's result that says no, where there is no exception or flag to go by."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from casewright.runtime.intercept.arguments import leaves, words_of
from casewright.runtime.values import parse_if_structured

#: A result with this key steers a graph, and has what the model is told under `$return`.
COMMAND_KEY = "$command"
_REFUSAL = re.compile(
    r"""\W{0,4}(
      ([\w.]*(error|exception)|failed|failure|refused|denied|fehler|erreur|erro|errore)
        (\s+\d{3})?\s*([:!(\]>]|-\s|\.?\Z)
    | error\s+(while|when|in|calling|executing|invoking|running|processing)\b
    | (an?\s+(\w+\s+)?error\s+(has\s+)?occurred|traceback\s+\()
    | (cannot|can't|could\s*not|couldn't|unable\s+to|failed\s+to|not\s+allowed|not\s+permitted)\b
    | (permission|access)\s+denied | (insufficient|invalid|forbidden|unauthori[sz]ed|sorry)\b
    | ([\w\#-]+\s){1,3}(not\s+found|(?P<verb>failed|declined|denied|refused|rejected))\s*([:.!(]|\Z)
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_GOOD_STATUS = re.compile(r"ok|success(ful)?|succeeded|done|created|completed?|2\d\d")
_BAD_STATUS = re.compile(
    r"error|fail(ed|ure)|refused|rejected|denied|declined|forbidden|not_found|[45]\d\d"
    r"|(insufficient|invalid)\w*"
)


def is_refusal(tool: str, args: Mapping[str, Any] | None, result: Any) -> bool:
    """Return whether a result says that the call did nothing.

    What merely repeats the request does not: `reject_claim` is meant to give `rejected`.
    """
    if isinstance(result, dict) and COMMAND_KEY in result:
        result = result.get("$return")
    result = parse_if_structured(result)
    if isinstance(result, list) and len(result) == 1 and isinstance(result[0], dict):
        result = result[0].get("text")  # One block of content.
    if not isinstance(result, str | dict):
        return False
    asked = {str(value).lower() for _, value in leaves(args)}

    def was_asked_for(word: str) -> bool:
        return word != "refused" and any(word[:3] == own[:3] for own in (*words_of(tool), *asked))

    if isinstance(result, str):
        said = _REFUSAL.match(result[:200])
        is_wanted = result.lower() in asked or (
            said and said["verb"] and was_asked_for(said["verb"])
        )
        return bool(said) and not is_wanted
    fields = {key.lower().replace("_", ""): value for key, value in result.items()}
    if len(fields) == 1 and fields.keys() <= {"result", "message", "output", "detail"}:
        return is_refusal(tool, args, *fields.values())
    flags = [fields[key] for key in ("success", "ok", "succeeded") if key in fields]
    if flags and isinstance(flags[0], bool):
        return not flags[0]
    status = str(fields.get("status", fields.get("statuscode", ""))).lower()
    if _BAD_STATUS.fullmatch(status):
        return not (status in asked or (status.isalpha() and was_asked_for(status)))
    # A record that was just made may have a field called `error`.
    is_new = "jsonrpc" not in fields and str(result.get("id") or "").lower() not in (*asked, "")
    errors = (fields.get(key) for key in ("error", "errors", "iserror", "errormessage"))
    has_error = any(value and str(value).lower() not in asked for value in errors)
    return has_error and not (is_new or _GOOD_STATUS.fullmatch(status))
