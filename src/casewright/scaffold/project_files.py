"""Listing a project's own files, and finding the traces among them, in bounded time."""

from __future__ import annotations

import json
import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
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
    candidates = [path for path in files if path.suffix in (".json", ".jsonl", ".ndjson")]
    candidates.sort(key=lambda path: not _LIKELY_TRACES.search(str(path.relative_to(folder))))
    budget = _MOST_BYTES_IN_ALL
    for path in candidates[:_MOST_TRACE_CANDIDATES]:
        with suppress(OSError, ValueError, RecursionError, CasewrightError):
            if (size := path.stat().st_size) <= min(budget, _MOST_BYTES_READ_WHOLE):
                budget -= size
                if _has_a_whole_trace(path):
                    yield path
            elif _opens_with_a_trace(path):
                yield path


def _has_a_whole_trace(path: Path) -> bool:
    from casewright.formats.traces import ReadTrace, read_traces

    found = read_traces([path])
    return any(isinstance(each, ReadTrace) and not each.trace.incomplete for each in found)


def _opens_with_a_trace(path: Path) -> bool:
    from casewright.formats.traces.envelopes import ENVELOPES

    with path.open("rb") as file:
        record = json.loads(file.readline(_MOST_BYTES_READ_WHOLE))
    return isinstance(record, dict) and any(each.recognise(record) for each in ENVELOPES)
