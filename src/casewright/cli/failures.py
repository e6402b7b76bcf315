"""How a command ends when the machine, or casewright itself, has let it down.

Python would exit with 1, which a build takes for a failed case.
"""

from __future__ import annotations

import os
from pathlib import Path

from casewright.errors import Problem
from casewright.runtime.threads import NO_MORE_THREADS

#: `EX_SOFTWARE`.
_BUG = 70


def explain(error: Exception) -> tuple[Problem, int]:
    """Return what to say about an unexpected error, and the exit code."""
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return Problem(f"{place}{error.strerror or error}"), 2
    if isinstance(error, MemoryError):
        return Problem("there is not enough memory", "split the input, or allow more memory"), 2
    if isinstance(error, UnicodeEncodeError) and "surrogate" in error.reason:
        return Problem("an argument or a file's name is not UTF-8 text", "rename or retype it"), 2
    if isinstance(error, RuntimeError) and "start new thread" in str(error):
        return NO_MORE_THREADS, 2
    if os.environ.get("CASEWRIGHT_DEBUG"):
        raise error
    from traceback import extract_tb

    # Not the error's own text, which could quote personal data.
    last = extract_tb(error.__traceback__)[-1]
    message = f"stopped by {type(error).__name__} at {Path(last.filename).name}:{last.lineno}"
    return Problem(message, "this is a bug; CASEWRIGHT_DEBUG=1 shows what to report"), _BUG
