"""Copying files of traces into a trace store, each trace once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from casewright.core import Trace, digest
from casewright.errors import CasewrightError, Problem, count
from casewright.trace_store.records import StoreRecord, is_trace_id, to_json
from casewright.trace_store.store import WHOLE_TRACE, TraceStore

if TYPE_CHECKING:
    from casewright.formats.traces import ReadTrace

_BATCH = 1000
_MOST_PROBLEMS = 5
#: A shorter id may be a number that another log uses too.
_SHORTEST_UNIQUE_ID = 16


def import_files(store: TraceStore, paths: Sequence[Path]) -> list[str]:
    """Store the traces in files and folders, unless none has changed. Return any notices."""
    note, stamp = _note_for(paths), _stamp(paths)
    if (before := store.note(note)) and before[0] == stamp:
        return [count(before[1], "record") + " in the files could not be read"] if before[1] else []
    from casewright.ingest.convert_files import traces_in

    problems: list[Problem] = []
    records, total = _records(store, traces_in(paths, problems.append)), 0
    while batch := list(islice(records, _BATCH)):
        store.add(batch)
        total += len(batch)
    if problems and not total:
        raise CasewrightError(problems)
    store.add([], {note: [stamp, len(problems)]})
    store.prune(store.retention())
    notices = [f"left out {problem}" for problem in problems[:_MOST_PROBLEMS]]
    more = len(problems) - _MOST_PROBLEMS
    return notices + ([f"left out {count(more, 'more record')}"] if more > 0 else [])


def is_imported(store: TraceStore, paths: Sequence[Path]) -> bool:
    """Return whether `import_files` would find nothing new."""
    return not paths or (store.note(_note_for(paths)) or [None])[0] == _stamp(paths)


def _note_for(paths: Sequence[Path]) -> str:
    return f"imported {digest([str(p.absolute()) for p in paths])[:16]}"


def _stamp(paths: Sequence[Path]) -> str:
    states = []
    for file in sorted(each for path in paths for each in (path, *path.rglob("*"))):
        with suppress(OSError):
            states.append([str(file), file.stat().st_size, file.stat().st_mtime_ns])
    return digest(states)


def _records(store: TraceStore, found: Iterator[ReadTrace]) -> Iterator[StoreRecord]:
    alike: Counter[tuple[Path, str]] = Counter()
    whole: set[str] = set()
    for each in found:
        trace, id = each.trace, _stored_id(each.trace)
        if not trace.started_at and trace.id == digest(trace.replace(id=None).to_data())[:16]:
            # In one log with no ids and no times, two users may well say and hear the same.
            alike[each.file, id] += 1
            id = f"{id}-{alike[each.file, id]}"
        if store.was_pruned(id) or (trace.incomplete and (id in whole or _is_whole(store, id))):
            continue
        if not trace.incomplete:
            whole.add(id)
        body = to_json({"casewright_trace": 1} | trace.to_data())
        yield StoreRecord(id, WHOLE_TRACE, "trace", body)


def _stored_id(trace: Trace) -> str:
    if trace.id and len(trace.id) >= _SHORTEST_UNIQUE_ID and is_trace_id(trace.id):
        return trace.id
    return digest([trace.id, trace.session_id, trace.started_at, trace.input])[:32]


def _is_whole(store: TraceStore, id: str) -> bool:
    from casewright.formats.traces.stored import read_stored

    return any(each.trace and not each.trace.incomplete for each in read_stored(store, [id]))
