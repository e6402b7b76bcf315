"""What reading a record of the wrong shape raises, and how that is reported."""

from __future__ import annotations

from casewright.errors import CasewrightError, Problem

#: Readers take a recognised record's shape on trust, and one of these says that it was wrong.
FAULTS = (
    *(CasewrightError, TypeError, ValueError, LookupError),
    *(AttributeError, ArithmeticError, RecursionError),
)


def problem_of(error: Exception) -> Problem:
    if isinstance(error, CasewrightError):
        problem = error.problems[0]
        return Problem(str(problem._replace(hint="", line=None, column=None)), problem.hint)
    # The error's own text could quote the record, which may hold personal data.
    return Problem("a field of this trace is missing or has the wrong type")
