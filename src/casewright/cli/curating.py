"""`suite dedupe`, `vary` and `split`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from casewright.suites.edit import Edit


def _about(edit: Edit) -> dict[str, Any]:
    return {"path": str(edit.path), "cases": len(edit.after.cases), "diff": edit.diff}
