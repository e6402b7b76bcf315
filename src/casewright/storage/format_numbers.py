"""The `format` number that every stored file carries."""

from __future__ import annotations

from casewright.errors import Problem
from casewright.files.documents import Document


def require_format(document: Document, newest: int) -> None:
    """Refuse a file from a later release before its unknown keys cause confusion."""
    found = document.data.get("format") if isinstance(document.data, dict) else None
    if type(found) is int and found > newest:
        message = f"this file has format {found}, and this release reads up to {newest}"
        raise document.error([Problem(message, "upgrade casewright", path=("format",))])
