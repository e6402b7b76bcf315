"""Coverage in words."""

from __future__ import annotations

from casewright.model.coverage import GapKind

KIND_LABELS: dict[GapKind, str] = {
    "tool": "tools",
    "path": "tool paths",
    "request": "kinds of request",
}
