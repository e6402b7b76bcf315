"""Giving a case a new recording, without losing a better one or anything that it checks."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from casewright.cases.identity import checks_of
from casewright.cases.normalize import PLACEHOLDER
from casewright.core import Case, Snapshot, SnapshotRef, canonical
from casewright.core.check_definition import describe_check
from casewright.errors import CasewrightError
from casewright.privacy.disarming import resolve_fingerprints

if TYPE_CHECKING:
    from casewright.privacy import PIIMasker


def usable_snapshot(case: Case) -> Snapshot | None:
    """Load the case's snapshot. Return `None` if it has none, or the file is lost or damaged."""
    try:
        return case.snapshot.load() if case.snapshot else None
    except CasewrightError:
        return None


def why_not_replace(case: Case, new: Snapshot, passed: bool) -> str:
    """Say why the case's snapshot is better than the `new` recording, if it is."""
    if (old := usable_snapshot(case)) is None or old == new:
        return ""
    asked, recorded = canonical(case.stimulus()), canonical(old.to_data())
    placeholders = [value for value in re.findall(PLACEHOLDER, asked) if value in recorded]
    if placeholders or any(canonical(value)[1:-1] in asked for value in case.lookalikes):
        return "the case is masked, and live tools do not know its made-up values"
    if not passed:
        return "no trial passed"
    if old.calls and not new.calls:
        return "the agent called no tool"
    if _failing_tools(new) - _failing_tools(old):
        return "a tool raised an error that the snapshot does not have"
    return ""


def _failing_tools(snapshot: Snapshot) -> set[str]:
    """Return the tools whose last call raised."""
    last = {call.tool: call for call in snapshot.calls}
    return {tool for tool, call in last.items() if call.error}


def with_recording(case: Case, snapshot: SnapshotRef, started_at: str, masker: PIIMasker) -> Case:
    """Give `case` this snapshot, masked. What a person wrote changes only so that it replays.

    A text that a check forbids stays forbidden, since the agent may know it from elsewhere.
    """
    case = case.replace(snapshot=snapshot, now=case.now or started_at)
    masked = masker.mask_case(case)[0]
    if masked.snapshot == snapshot:
        return case
    whole, *turns = map(_still_forbidding, checks_of(case), checks_of(masked))
    masked_turns = [t.replace(expect=e) for t, e in zip(masked.turns, turns, strict=True)]
    return masked.replace(expect=whole, turns=masked_turns)


def _still_forbidding(written: dict[str, Any], masked: dict[str, Any]) -> dict[str, Any]:
    expect = dict(masked)
    for name in written:
        if not (check := describe_check(name)).forbids_data:
            continue
        expect[name] = written[name]
        if resolve_fingerprints(masked.get(name), written[name]) != written[name]:
            uses = check.expand(written[name]) + (
                check.expand(masked[name]) if name in masked else []
            )
            expect[name] = list({canonical(use): use for use in uses}.values())
    return expect
