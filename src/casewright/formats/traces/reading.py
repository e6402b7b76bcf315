"""Reading files and folders as traces, and reporting every record that could not be read."""

from __future__ import annotations

import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from casewright.core import Trace
from casewright.errors import CasewrightError, DataPath, Problem, suggest
from casewright.files.atomic import os_problem
from casewright.formats.traces.envelopes import ENVELOPES, KNOWN_FORMATS
from casewright.formats.traces.finishing import finalise, without_totals
from casewright.formats.traces.records import read_records
from casewright.formats.traces.span_parts import SHAPE_ERRORS, problem_of
from casewright.formats.traces.spans import id_key
from casewright.formats.traces.spool import Spool
from casewright.formats.traces.stored import read_stored
from casewright.formats.traces.values import dig, label, pick
from casewright.trace_store.database import is_store
from casewright.trace_store.store import TraceStore

#: Keys under which APIs and exports list their records.
_LISTS = (
    *("data", "traces", "runs", "spans", "observations", "conversations", "records", "items"),
    *("rows", "events", "logEvents"),
)
_A_MESSAGE_A_LINE = ("messages", "claude-code")
#: A file that opens with this many records of no known format is not read further.
_MAX_UNKNOWN_RECORDS = 1000
#: Finds the traces and sessions that a damaged record belongs to.
_ID = re.compile(
    r'"(?:trace|root_span|session|conversation|thread)_?id"\s*:\s*"([^"]{1,200})"', re.I
)


class ReadTrace(NamedTuple):
    trace: Trace
    file: Path
    #: Where it begins, in a file of several lines.
    line: int | None
    dialect: str


class Unreadable(NamedTuple):
    """One line, trace or file that was left out."""

    problem: Problem


def read_traces(
    paths: Iterable[str | os.PathLike[str]], *, model_calls: bool = False
) -> Iterator[ReadTrace | Unreadable]:
    """Read every trace in these files and folders. Those that span records come last.

    With `model_calls`, a trace's metadata also has its prompts and replies, for a recording.
    Raises `CasewrightError` if a path is missing, or if nothing in them is of a known format.
    """
    roots = [Path(path) for path in paths]
    if missing := [path for path in roots if not os.path.exists(path)]:  # noqa: PTH110
        raise CasewrightError(map(_missing, missing))
    return _read(roots, model_calls)


def find_store(paths: Iterable[Path]) -> Path | None:
    """Return the first trace store that `read_traces` would read in these paths."""
    return next(filter(is_store, _files(list(paths), [])), None)


def _missing(path: Path) -> Problem:
    neighbours = (entry.name for entry in path.parent.glob("*"))
    return Problem("no such file or folder", suggest(path.name, neighbours), str(path))


def _read(roots: list[Path], model_calls: bool) -> Iterator[ReadTrace | Unreadable]:
    unknown: list[Problem] = []
    recognised, losses = False, _DamagedTraces()
    try:
        with closing(Spool()) as spool:
            for path in _files(roots, unknown):
                if is_store(path):
                    recognised = True
                    yield from _read_store(path, model_calls)
                    continue
                reader = _FileReader(path, spool, losses)
                yield from reader.read()
                if reader.recognised:
                    recognised = True
                else:
                    unknown.append(reader.why_unknown())
            if not recognised:
                where = str(roots[0]) if len(roots) == 1 and not unknown else None
                hint = f"the known formats are {KNOWN_FORMATS}"
                raise CasewrightError([*unknown, Problem("no traces were found", hint, where)])
            yield from map(Unreadable, unknown)
            for file, line, dialect, build in spool.groups():
                try:
                    traces = [losses.mark(finalise(t, model_calls), file, dialect) for t in build()]
                    yield from [ReadTrace(trace, file, line, dialect) for trace in traces]
                except SHAPE_ERRORS as error:
                    yield Unreadable(problem_of(error)._replace(file=str(file), line=line))
    except sqlite3.OperationalError as error:
        hint = "set TMPDIR to a folder with as much room as the traces take"
        raise CasewrightError(f"cannot use a temporary file: {error}", hint) from None


def _read_store(path: Path, model_calls: bool) -> Iterator[ReadTrace | Unreadable]:
    with TraceStore(path) as store:
        for stored in read_stored(store, model_calls=model_calls):
            if stored.trace is not None:
                yield ReadTrace(stored.trace, store.path, None, stored.dialect)
            elif stored.problem:
                yield Unreadable(stored.problem)


def _files(roots: list[Path], problems: list[Problem]) -> Iterator[Path]:
    """Yield each file or trace store once. In a folder, hidden names are skipped."""
    seen: set[str] = set()
    waiting = roots[::-1]
    while waiting:
        path = waiting.pop()
        if (real := os.path.realpath(path)) in seen:
            continue
        seen.add(real)
        try:
            if is_store(path):
                yield path
            elif path.is_dir():
                entries = (entry for entry in path.iterdir() if not entry.name.startswith("."))
                waiting += sorted(entries, reverse=True)
            elif path.is_file() or path in roots:
                yield path
            else:
                problems.append(Problem("this is not a regular file", file=str(path)))
        except OSError as error:
            problems += os_problem("read", path, error).problems


class _DamagedTraces:
    """The traces that have lost a part to a record that could not be read."""

    def __init__(self) -> None:
        self._ids: set[str] = set()
        self._files: set[Path] = set()

    def add(self, file: Path, ids: list[str]) -> None:
        self._ids.update(map(id_key, ids))
        if not ids:
            self._files.add(file)

    def mark(self, trace: Trace, file: Path, dialect: str) -> Trace:
        if not (self._ids or self._files):
            return trace
        is_named = any(id and id_key(id) in self._ids for id in (trace.id, trace.session_id))
        if is_named or (file in self._files and dialect in _A_MESSAGE_A_LINE):
            return without_totals(trace.replace(incomplete="one of its lines could not be read"))
        return trace


class _FileReader:
    def __init__(self, path: Path, spool: Spool, losses: _DamagedTraces) -> None:
        self._path, self._spool, self._losses = path, spool, losses
        self.recognised = False
        self._is_empty = True
        # Held back so that a file of some other kind is one problem, and not one a line.
        self._held: list[Problem] = []

    def read(self) -> Iterator[ReadTrace | Unreadable]:
        for record in read_records(self._path):
            items: Iterable[ReadTrace | Problem]
            if record.problem:
                self._losses.add(self._path, _ID.findall(record.text))
                items = [record.problem]
            else:
                items = self._items(record.value, record.line or None)
            for item in items:
                self._is_empty = False
                if isinstance(item, Problem):
                    self._held.append(item)
                if self.recognised:
                    yield from map(Unreadable, self._held)
                    self._held.clear()
                elif len(self._held) >= _MAX_UNKNOWN_RECORDS:
                    return
                if isinstance(item, ReadTrace):
                    yield item
        if self.recognised:
            yield from map(Unreadable, [self.why_unknown()] if self._is_empty else self._held)

    def why_unknown(self) -> Problem:
        if not self._held:
            return Problem("the file holds no traces", file=str(self._path))
        opening = self._held[0]
        if opening.code != "unknown-format" and (opening.line, opening.column) != (1, 1):
            return opening
        return Problem("this is not a known trace format", file=str(self._path))

    def _items(
        self, value: Any, line: int | None, at: DataPath = ()
    ) -> Iterator[ReadTrace | Problem]:
        place: dict[str, Any] = {"file": str(self._path), "line": line, "path": at}
        if isinstance(value, list) and any(isinstance(item, dict) for item in value[:1]):
            # A bare list of messages is one conversation.
            value = {"messages": value} if "role" in value[0] else value
        for envelope in ENVELOPES if isinstance(value, dict) else ():
            if dialect := envelope.recognise(value):
                self.recognised = True
                try:
                    for piece in envelope.read(value):
                        if isinstance(piece, Trace):
                            yield ReadTrace(finalise(piece), self._path, line, dialect)
                        else:
                            self._is_empty = False
                            self._spool.add(piece, self._path, line, dialect)
                except SHAPE_ERRORS as error:
                    session = label(pick(value, "sessionId", "session_id"))
                    if dialect in _A_MESSAGE_A_LINE:
                        self._losses.add(self._path, [session] if session else [])
                    yield problem_of(error)._replace(**place)
                return
        if key := next((key for key in _LISTS if isinstance(dig(value, key), list)), None):
            value, at = value[key], (*at, key)
        if isinstance(value, list):
            for index, item in enumerate(value):
                yield from self._items(item, line, (*at, index))
        else:
            yield Problem("this record is in no known format", code="unknown-format", **place)
