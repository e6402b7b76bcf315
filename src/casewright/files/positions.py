"""The positions of values in a file, and the problems that both parsers report."""

from array import array
from collections.abc import Sequence
from pathlib import Path

from casewright.errors import CasewrightError, DataPath, Problem
from casewright.limits import MAX_DOCUMENT_DEPTH

#: A line and a column, both counted from 1.
Position = tuple[int, int]
#: Where a value's key begins, and where the value does. A list's item is its own key.
Place = tuple[Position, Position]


class Positions:
    """The place of each value in a file, in flat arrays, since a file may have millions."""

    def __init__(self) -> None:
        self._depths = bytearray()
        self._keys: list[str | None] = []
        self._places = array("I")
        #: For each list or map that was looked into: its values' numbers, and those by key.
        self._children: dict[int, tuple[Sequence[int], dict[str | None, int]]] = {}

    def add(self, depth: int, key: str | None, place: Place) -> None:
        """Add the next value of the file, which lies inside `depth` lists and maps."""
        self._depths.append(depth)
        self._keys.append(key)
        self._places.extend((*place[0], *place[1]))

    def nearest(self, path: DataPath) -> Place:
        """Return the place of the value at `path`, or else of the nearest one around it."""
        if not self._depths:
            return (1, 1), (1, 1)
        number, end = 0, len(self._depths)
        for step in path:
            children, by_key = self._children_of(number, end)
            index = by_key.get(step) if isinstance(step, str) else None if by_key else step
            if index is None or not 0 <= index < len(children):
                break
            number = children[index]
            end = children[index + 1] if index + 1 < len(children) else end
        key_line, key_column, line, column = self._places[4 * number : 4 * number + 4]
        return (key_line, key_column), (line, column)

    def _children_of(self, number: int, end: int) -> tuple[Sequence[int], dict[str | None, int]]:
        if number not in self._children:
            children, child, depth = array("I"), number, self._depths[number] + 1
            while (child := self._depths.find(depth, child + 1, end)) >= 0:
                children.append(child)
            is_map = bool(children) and self._keys[children[0]] is not None
            by_key = {self._keys[child]: n for n, child in enumerate(children if is_map else ())}
            self._children[number] = children, by_key
        return self._children[number]


def locate(problem: Problem, file: Path, positions: Positions, at: DataPath) -> Problem:
    """Give `problem` the file, and the position of `at` or of the nearest value around it."""
    key, value = positions.nearest(at)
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
