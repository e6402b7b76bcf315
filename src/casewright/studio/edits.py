"""The answer to an action that edited a suite: its Undo, and what was masked."""

from __future__ import annotations

from collections.abc import Sequence

from starlette.responses import Response

from casewright.core import Case
from casewright.editing.exemptions import exemptable_values
from casewright.editing.undo import Reversal
from casewright.editing.wider_undo import MoveReversal
from casewright.privacy import Finding
from casewright.studio.state import MaskingNotice
from casewright.studio.web import PageRequest, done
from casewright.studio.wording import masked_note
from casewright.suites.masked_edit import whole_hash
from casewright.suites.transaction import Edit


def edited(
    request: PageRequest,
    said: str,
    edit: Edit,
    findings: Sequence[Finding] = (),
    *,
    go: str = "",
    back: str = "",
    notes: Sequence[str] = (),
) -> Response:
    """Answer as `done` does, with an Undo that leads `back`."""
    reversal, masked = Reversal.of(edit), masked_note(findings)
    if masked and (typed := edit.unmasked):
        notice = MaskingNotice(masked[0], typed, exemptable_values(edit.after, typed))
        request.studio.masked.put(notice, whole_hash(edit.after.case(typed.id)))
    undo = ""
    if reversal.cases or reversal.settings:
        undo = undo_address(request, reversal, back)
    return done(said, go=go, notes=[*notes, *edit.notes, *masked], undo=undo)


def undo_address(
    request: PageRequest, reversal: Reversal | MoveReversal, back: str = "", id: str | None = None
) -> str:
    """Keep a reversal, and return the address that applies it and then leads `back`."""
    return request.url("undo", edit=request.studio.undos.put((reversal, back), id))


def masking_notice(request: PageRequest, case: Case) -> MaskingNotice | None:
    """Return what was masked in the edit that left the case as it is."""
    return request.studio.masked.get(whole_hash(case))
