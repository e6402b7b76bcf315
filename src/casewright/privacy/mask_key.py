"""The secret behind hashes and look-alikes. Without it, a guess at a value cannot be tested."""

from __future__ import annotations

import os
from contextlib import suppress

from casewright.errors import CasewrightError, Problem
from casewright.files.atomic import local_folder, os_problem
from casewright.files.text import read_text


def project_key() -> str:
    """`CASEWRIGHT_MASK_KEY`, else the project's own key, which is made on first use."""
    if key := os.environ.get("CASEWRIGHT_MASK_KEY"):
        return key
    path = local_folder() / "mask.key"
    if not path.exists():
        from tempfile import NamedTemporaryFile

        try:
            # Only its owner can read a temporary file, and only one racing process can link it.
            with NamedTemporaryFile("w", dir=path.parent) as file, suppress(FileExistsError):
                file.write(os.urandom(32).hex() + "\n")
                file.flush()
                os.fsync(file.fileno())
                os.link(file.name, path)
        except OSError as error:
            raise os_problem("write", path, error) from None
    if not (key := read_text(path, 4096).strip()):
        raise CasewrightError(Problem("the masking key is empty", "delete the file", str(path)))
    return key
