"""The secret behind hashes and look-alikes. Without it, a guess at a value cannot be tested."""

from __future__ import annotations

import os

from casewright.errors import CasewrightError, Problem
from casewright.files.atomic import local_folder, write_once
from casewright.files.text import read_text


def project_key() -> str:
    """Return `CASEWRIGHT_MASK_KEY`, else the project's own key, which is made on first use."""
    if key := os.environ.get("CASEWRIGHT_MASK_KEY"):
        return key
    path = local_folder() / "mask.key"
    if not path.exists():
        write_once(path, os.urandom(32).hex() + "\n", mode=0o600)
    if not (key := read_text(path, 4096).strip()):
        raise CasewrightError(Problem("the masking key is empty", "delete the file", str(path)))
    return key
