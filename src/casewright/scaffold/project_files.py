"""Listing a project's own files, and finding the traces among them, in bounded time."""

from __future__ import annotations

import json
import os
import re
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from casewright.errors import CasewrightError
from casewright.trace_store.database import is_store

_MOST_ENTRIES = 20_000
_MOST_ENTRIES_IN_A_FOLDER = 2_000
_MOST_TRACE_CANDIDATES = 100
_MOST_BYTES_IN_ALL = 8_000_000
_MOST_BYTES_READ_WHOLE = 2_000_000
_SKIPPED = {
    *("node_modules", "site-packages", "dist-packages", "__pycache__", "venv", "build", "dist"),
    *("vendor", "third_party", "tests", "test"),
}
_TRACE_SUFFIXES = (
    *(".json", ".jsonl", ".ndjson", ".gz", ".zst", ".zstd", ".parquet"),
    *(".pb", ".binpb", ".protobuf", ".otlp"),
)
_LIKELY_TRACES = re.compile(r"trace|span|log|chat|conversation|session|otlp|export|runs", re.I)


def list_files(folder: Path) -> list[Path]:
    """Return regular files, nearest first, without links, hidden names, tests or environments."""
    files: list[Path] = []
    waiting, seen = deque([folder]), 0
    while waiting and seen < _MOST_ENTRIES:
        parent = waiting.popleft()
        with suppress(OSError), os.scandir(parent) as listing:
            entries = sorted(islice(listing, _MOST_ENTRIES_IN_A_FOLDER), key=lambda e: e.name)
            seen += len(entries)
            for entry in entries:
                if entry.name.startswith((".", "-")) or not entry.name.isprintable():
                    continue
                if entry.is_file(follow_symlinks=False):
                    files.append(parent / entry.name)
                elif entry.is_dir(follow_symlinks=False) and _is_own(parent / entry.name):
                    waiting.append(parent / entry.name)
    return files


def _is_own(folder: Path) -> bool:
    marks = folder / "pyvenv.cfg", folder / "conda-meta"
    return folder.name not in _SKIPPED and not any(map(os.path.exists, marks))


def find_traces(folder: Path, files: list[Path]) -> list[Path]:
    """Return casewright's own trace folders, and the files that hold traces of a known format."""
    home = folder / ".casewright"
    found = [home / "collected"] if is_store(home / "collected") else []
    if any((home / "traces").glob("*.jsonl")):
        found.append(home / "traces")
    return found + list(_trace_files(folder, files))


def _trace_files(folder: Path, files: list[Path]) -> Iterator[Path]:
    candidates = [path for path in files if path.suffix in _TRACE_SUFFIXES]
    candidates.sort(key=lambda path: not _LIKELY_TRACES.search(str(path.relative_to(folder))))
    budget = _MOST_BYTES_IN_ALL
    for path in candidates[:_MOST_TRACE_CANDIDATES]:
        with suppress(OSError, ValueError, RecursionError, EOFError, zlib.error, CasewrightError):
            head = _head_of(path)
            # A small Parquet file may hold millions of rows.
            if len(head) <= min(budget, _MOST_BYTES_READ_WHOLE) and path.suffix != ".parquet":
                budget -= len(head)
                if _has_a_whole_trace(path):
                    yield path
            elif _opens_with_a_trace(path, head):
                yield path


def _head_of(path: Path) -> bytes:
    """Unpack a file up to one byte more than is read whole."""
    from casewright.formats.traces.containers.compression import decompressed

    with path.open("rb") as file:
        return bytes(decompressed(file).read(_MOST_BYTES_READ_WHOLE + 1))


def _has_a_whole_trace(path: Path) -> bool:
    from casewright.formats.traces import ReadTrace, read_traces

    found = read_traces([path])
    return any(isinstance(each, ReadTrace) and not each.trace.incomplete for each in found)


def _opens_with_a_trace(path: Path, head: bytes) -> bool:
    from casewright.formats.traces.containers import collector, otlp_protobuf, parquet
    from casewright.formats.traces.envelopes import ENVELOPES
    from casewright.formats.traces.records import read_records

    if head.startswith(parquet.SIGNATURE) or collector.is_framed(head):
        with closing(read_records(path)) as records:
            record = next((each.value for each in records), None)
    elif otlp_protobuf.is_otlp(head):
        return bool(otlp_protobuf.trace_ids_in(head))
    else:
        record = json.loads(head.partition(b"\n")[0])
    return isinstance(record, dict) and any(each.recognise(record) for each in ENVELOPES)
