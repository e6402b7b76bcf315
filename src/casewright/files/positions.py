"""The positions of values in a file, and the problems that both parsers report."""

from pathlib import Path

from casewright.errors import CasewrightError, DataPath, Problem
from casewright.limits import MAX_DOCUMENT_DEPTH

#: A line and a column, both counted from 1.
Position = tuple[int, int]
#: For each path, where its key and its value begin. A list's item is its own key.
Positions = dict[DataPath, tuple[Position, Position]]


def locate(problem: Problem, file: Path, positions: Positions, at: DataPath) -> Problem:
    """Give `problem` the file, and the position of `at` or of the nearest value around it."""
    while at and at not in positions:
        at = at[:-1]
    key, value = positions.get(at, ((1, 1), (1, 1)))
    line, column = key if problem.code == "unknown-key" else value
    return problem._replace(file=str(file), line=line, column=column)


def problem_at(position: Position, message: str, hint: str = "") -> Problem:
    return Problem(message, hint, line=position[0], column=position[1])


def repeated_key(key: str, position: Position, first: Position) -> Problem:
    message = f"the key {key!r} appears twice; it is also at line {first[0]}, column {first[1]}"
    return problem_at(position, message)


def too_deep(position: Position) -> CasewrightError:
    message = f"lists and maps are nested more than {MAX_DOCUMENT_DEPTH} levels deep"
    return CasewrightError(problem_at(position, message))
