"""Reading and editing the calls of a case's snapshot.

A snapshot never changes, and other cases may share it, so an edit gives the case a new one.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from casewright.cases.edits import Chosen, change_each, chosen_ids
from casewright.cases.weakening import require_as_strong
from casewright.core import (
    Call,
    Case,
    RecordedCall,
    RecordedError,
    SnapshotRef,
    Stub,
    Suite,
)
from casewright.errors import Advice, CasewrightError, Problem, count, suggest_or_list
from casewright.files.text import PathLike
from casewright.files.text_diff import unified_diff
from casewright.privacy import Finding
from casewright.privacy.known_lookalikes import with_known_lookalikes
from casewright.runtime.intercept.arguments import differing_names
from casewright.runtime.intercept.fingerprints import with_real_values
from casewright.runtime.intercept.stubs import parse_error
from casewright.suites.edit_stubs import ToolDataEdit, with_kind_of
from casewright.suites.load import as_suite
from casewright.suites.masking_policy import policy_for
from casewright.suites.transaction import edit_suite

#: A call's number, counted from 1, or a tool's name for all of its calls.
Calls = int | str
_Change = Callable[[Suite, Case, list[RecordedCall]], list[RecordedCall] | None]
_NO_RESULT: Any = object()


def snapshot_calls(suite: Suite | PathLike, cases: Chosen) -> dict[str, list[RecordedCall] | None]:
    """Return the recorded calls of these cases by id, with `None` where there is no snapshot."""
    suite = as_suite(suite)
    ids = set(chosen_ids(suite, cases))
    return {
        c.id: c.snapshot.load().calls if c.snapshot else None for c in suite.cases if c.id in ids
    }


def describe_call(call: RecordedCall) -> str:
    """Return a recorded call and its outcome on one line."""
    outcome = f"-> {json.dumps(call.result, ensure_ascii=False)}"
    if call.error:
        outcome = "raises " + ": ".join([call.error.type, *map(str, call.error.args)])
    place = "  [inside the call above]" if call.nested else "  [lent]" if call.lent else ""
    return f"{call.tool}({json.dumps(call.args, ensure_ascii=False)}) {outcome}{place}"


def set_snapshot_call(
    path: PathLike,
    cases: Chosen,
    call: Calls,
    *,
    args: Mapping[str, Any] | None = None,
    result: Any = _NO_RESULT,
    error: str | None = None,
    mask: bool = True,
    save: PathLike | None = None,
    dry_run: bool = False,
    force: bool = False,
) -> ToolDataEdit:
    """Set the `result` or the `error` of recorded calls, in the snapshots of these cases.

    `call` is a call's number, from 1, or a tool's name. Then `args` picks among that tool's calls.
    """
    answer = _answer(result, error)

    def change(suite: Suite, case: Case, calls: list[RecordedCall]) -> list[RecordedCall] | None:
        if not (found := _find(case, calls, call, args)):
            return None
        outcome = _outcome_for(case, answer, mask)
        return [old.replace(**outcome) if n in found else old for n, old in enumerate(calls)]

    return _edit(path, cases, change, call, mask=mask, save=save, dry_run=dry_run, force=force)


def add_snapshot_call(
    path: PathLike,
    cases: Chosen,
    tool: str,
    *,
    args: Mapping[str, Any] | None = None,
    result: Any = _NO_RESULT,
    error: str | None = None,
    at: int | None = None,
    mask: bool = True,
    save: PathLike | None = None,
    dry_run: bool = False,
    force: bool = False,
) -> ToolDataEdit:
    """Add a call to the snapshots of these cases, as number `at`.

    By default a read goes before the first write, and a write goes last.
    """
    answer = _answer(result, error, tool, args)

    def change(suite: Suite, case: Case, calls: list[RecordedCall]) -> list[RecordedCall]:
        given = with_known_lookalikes([case], answer.args) if mask else answer.args
        new = RecordedCall(tool=answer.tool, args=given, **_outcome_for(case, answer, mask))
        position = _default_position(suite, calls, new) if at is None else at - 1
        if not 0 <= position <= len(calls):
            raise _out_of_range(case, calls, position + 1)
        if position < len(calls) and calls[position].nested:
            message = f"call {at} of {case.id} was made inside another"
            raise CasewrightError(message, "add the new one before that other, or after its calls")
        return [*calls[:position], new, *calls[position:]]

    how: dict[str, Any] = {"mask": mask, "save": save, "dry_run": dry_run, "force": force}
    return _edit(path, cases, change, tool, added=Call(name=answer.tool, args=answer.args), **how)


def drop_snapshot_call(
    path: PathLike,
    cases: Chosen,
    call: Calls,
    *,
    args: Mapping[str, Any] | None = None,
    save: PathLike | None = None,
    dry_run: bool = False,
    force: bool = False,
) -> ToolDataEdit:
    """Drop recorded calls, and those made inside them. The case replays even if none is left."""

    def change(suite: Suite, case: Case, calls: list[RecordedCall]) -> list[RecordedCall] | None:
        if not (found := _find(case, calls, call, args)):
            return None
        kept, parent = [], 0
        for position, old in enumerate(calls):
            parent = parent if old.nested else position
            if not {position, parent} & found:
                kept.append(old)
        return kept

    return _edit(path, cases, change, call, mask=False, save=save, dry_run=dry_run, force=force)


def _edit(
    path: PathLike,
    cases: Chosen,
    change: _Change,
    call: Calls,
    *,
    mask: bool,
    added: Call | None = None,
    **how: Any,
) -> ToolDataEdit:
    """Apply `change` to each case's calls. It returns `None` for a case that lacks the `call`."""
    findings: list[Finding] = []
    notes: list[str] = []
    diffs: list[str] = []

    def change_suite(before: Suite) -> Suite:
        suite = with_kind_of(before, added, notes) if added else before
        ids = chosen_ids(suite, cases)
        if isinstance(call, int) and len(ids) > 1:
            message = f"a call's number is for one case, and {len(ids):,} are chosen"
            raise CasewrightError(message, "give its tool's name instead")
        masker = policy_for(suite=suite, mask=mask).masker(dry_run=how["dry_run"])
        unmatched: dict[str, list[RecordedCall]] = {}

        def change_case(case: Case) -> Case:
            calls = case.snapshot.load().calls if case.snapshot else []
            if not case.snapshot or (new := change(suite, case, calls)) is None:
                unmatched[case.id] = calls
                return case
            case, found = masker.mask_case(
                case.replace(snapshot=SnapshotRef.of(case.snapshot.load().replace(calls=new)))
            )
            findings.extend(found)
            if how["dry_run"] and case.snapshot:
                texts = (
                    "\n".join(map(describe_call, c)) for c in (calls, case.snapshot.load().calls)
                )
                name = f"snapshot of {case.id}"
                diffs.append(unified_diff(next(texts), next(texts), name, name))
            return case

        after = change_each(suite, ids, change_case)
        if len(unmatched) == len(ids):
            raise CasewrightError(_nothing_to_edit(suite, unmatched, call)._replace(file=str(path)))
        if unmatched:
            notes.append(f"{count(len(unmatched), 'case')} had no such call, or no snapshot")
        if findings:
            require_as_strong(before, after, Path(path))
        return after

    edit = edit_suite(path, change_suite, **how)
    return ToolDataEdit(replace(edit, diff=edit.diff + "".join(diffs)), findings, notes)


def _answer(
    result: Any, error: str | None, tool: str = "any", args: Mapping[str, Any] | None = None
) -> Stub:
    """Validate what a person wrote for a call."""
    if (result is _NO_RESULT) == (error is None):
        raise CasewrightError(Advice("give either {} or {}", result=..., error=...))
    outcome = {"result": result} if error is None else {"error": error}
    return Stub.from_data({"tool": tool, "args": {} if args is None else args, **outcome})


def _outcome_for(case: Case, answer: Stub, mask: bool) -> dict[str, Any]:
    written = [answer.result, answer.error]
    result, error = with_known_lookalikes([case], written) if mask else written
    return {"result": result, "error": error and RecordedError(**parse_error(error))}


def _find(
    case: Case, calls: list[RecordedCall], call: Calls, args: Mapping[str, Any] | None
) -> set[int]:
    """Return the positions of the calls that are meant."""
    if isinstance(call, int):
        if args:
            raise CasewrightError(Advice("{} goes with a tool's name, and not a number", args=...))
        if not 1 <= call <= len(calls):
            raise _out_of_range(case, calls, call)
        return {call - 1}
    wanted = with_known_lookalikes([case], _answer(None, None, call, args).args)

    def fits(recorded: RecordedCall) -> bool:
        own = with_real_values({name: recorded.args.get(name) for name in wanted}, wanted)
        return recorded.tool == call and not differing_names(wanted, own)

    return {position for position, recorded in enumerate(calls) if fits(recorded)}


def _default_position(suite: Suite, calls: list[RecordedCall], new: RecordedCall) -> int:
    kind_of = suite.tools.policy.kind_of
    is_read, parent = kind_of(new.tool, None, new.args) == "read", 0
    for position, call in enumerate(calls):
        parent = parent if call.nested else position
        if call.lent or (is_read and kind_of(call.tool, None, call.args) != "read"):
            return parent
    return len(calls)


def _out_of_range(case: Case, calls: list[RecordedCall], number: int) -> CasewrightError:
    message = f"the snapshot of {case.id} has no place {number}"
    return CasewrightError(message, f"it has {count(len(calls), 'call')}, counted from 1")


def _nothing_to_edit(suite: Suite, calls: dict[str, list[RecordedCall]], call: Calls) -> Problem:
    if not any(case.snapshot for case in suite.cases if case.id in calls):
        hint = Advice("write a stub with `suite stub`, or record one with {}", tools="record")
        return Problem("none of these cases has a snapshot", hint)
    tools = list(dict.fromkeys(each.tool for recorded in calls.values() for each in recorded))
    if call in tools:
        return Problem(f"no recorded call of {call} has those arguments")
    return Problem(f"there is no recorded call of {call!r}", suggest_or_list(str(call), tools))
