"""Reading a file's bytes and text, within the size limit."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import BinaryIO

from casewright.errors import CasewrightError, Problem, suggest
from casewright.files.atomic import os_problem
from casewright.files.memory import MemoryCosts, require_room, require_room_for_stream
from casewright.limits import MAX_DOCUMENT_BYTES, MB

#: A larger file is weighed before it is held in memory.
_READ_TWICE_PAST = 32 * MB


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """Open `path` for reading. Any failure to read it raises `CasewrightError`."""
    try:
        with path.open("rb") as file:
            yield file
    except FileNotFoundError:
        neighbours = (entry.name for entry in path.parent.glob("*"))
        problem = Problem("no such file", suggest(path.name, neighbours), str(path))
        raise CasewrightError(problem) from None
    except OSError as error:
        raise os_problem("read", path, error) from None


def too_large(path: Path, line: int | None = None, limit: int = MAX_DOCUMENT_BYTES) -> Problem:
    what = "this line" if line else "the file"
    hint = "" if line else "split it, or use JSON Lines"
    return Problem(f"{what} is larger than the limit of {limit // MB} MB", hint, str(path), line)


def read_bytes(
    path: Path, limit: int = MAX_DOCUMENT_BYTES, costs: MemoryCosts | None = None
) -> bytes:
    """Read a file. Given the `costs` of parsing it, refuse one that would not fit in memory."""
    with opened(path) as file:
        # A pipe has no size, so the read is bounded too.
        size = os.fstat(file.fileno()).st_size
        if costs and _READ_TWICE_PAST < size <= limit:
            require_room_for_stream(file, costs, path)
            file.seek(0)
            costs = None
        if size > limit or len(data := file.read(size + 1 if size else limit + 1)) > limit:
            raise CasewrightError(too_large(path, limit=limit))
    if costs:
        require_room(data, costs, path)
    return data


def read_text(path: Path, limit: int = MAX_DOCUMENT_BYTES, costs: MemoryCosts | None = None) -> str:
    """Read a JSON or YAML file, in any Unicode encoding that those formats allow."""
    data = read_bytes(path, limit, costs)
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise CasewrightError(not_unicode(path, line)) from None


def name_of(path: str | os.PathLike[str]) -> str:
    """Return a file's name as text that can be stored. On Linux a name may be any bytes."""
    return os.fsencode(PurePath(path).name).decode(errors="replace")


def stem_of(path: str | os.PathLike[str]) -> str:
    return PurePath(name_of(path)).stem


def not_unicode(path: Path, line: int) -> Problem:
    return Problem("this is not UTF-8 text", "save the file as UTF-8", str(path), line)


PathLike = str | os.PathLike[str]
