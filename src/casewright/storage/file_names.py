"""File names for ids, which may hold any character."""

from __future__ import annotations

import re
from hashlib import sha256

_LONGEST = 60


def file_stem(id: str) -> str:
    """Return a stem that no other id has, even where letter case is ignored.

    It needs a prefix, since Windows reserves names such as `con`.
    """
    stem = "-".join(re.findall(r"[a-z0-9_]+", id.lower()))[:_LONGEST]
    if stem == id:
        return stem
    # No id that stands for itself has two hyphens in a row.
    return f"{stem}--{sha256(id.encode()).hexdigest()[:8]}"
