"""The calls of a trial that replay had no answer for, and giving one of them a stub."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, NamedTuple

from casewright.core import Call, Case, Stub, Suite, Trial
from casewright.errors import CasewrightError, Problem
from casewright.runtime.intercept.arguments import canonical_json, is_prose, significant_args
from casewright.runtime.intercept.tool_kinds import is_named_as_write
from casewright.suites.edit_stubs import ToolDataEdit, set_stub


class RefusedCall(NamedTuple):
    call: Call
    #: What a stub for it matches. A write's prose is left out, as it differs each time.
    args: dict[str, Any]
    is_write: bool
    #: The case has gained a stub for it since.
    is_answered: bool


def refused_calls(suite: Suite, case: Case, trial: Trial) -> list[RefusedCall]:
    """List each refused call once."""
    policy, found = suite.tools.policy, {}
    stubbed = {(stub.tool, canonical_json(stub.args)) for stub in case.stubs}
    for call in trial.trace.seen_calls if trial.trace else ():
        if call.unrecorded:
            kind = policy.kind_of(call.name, call.kind)
            is_write = kind == "write" or (kind is None and is_named_as_write(call.name))
            args = significant_args(call.args or {}, {}, policy.ignore.get(call.name, ()))
            args = {k: v for k, v in args.items() if not (is_write and is_prose(v))}
            key = call.name, canonical_json(args)
            found[key] = RefusedCall(call, args, is_write, key in stubbed)
    return list(found.values())


def answer_call(path: Path, id: str, refused: RefusedCall, text: str) -> ToolDataEdit:
    """Give a case a stub for a refused call. `text` is JSON, or else the very text to return."""
    if not text:
        raise CasewrightError(Problem("write what the tool should answer", path=("result",)))
    try:
        result = json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        if text.startswith(("{", "[")):
            hint = 'check its quotes and commas, as in {"status": "delivered"}'
            problem = Problem("this looks like data, but cannot be read", hint, path=("result",))
            raise CasewrightError(problem) from None
        result = text
    stub = Stub.from_data({"tool": refused.call.name, "args": refused.args, "result": result})
    return set_stub(path, stub, [id])
