"""The private file that says which real value each look-alike of a case stands for.

It is JSON Lines, and each masking of a case appends one entry. It holds personal data, so it lives
in `.casewright/` with the history. Deleting it loses nothing that replay needs.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from casewright.core import Case
from casewright.errors import CasewrightError, Problem
from casewright.files.atomic import local_folder
from casewright.privacy.detection.phrases import folded

FILE_NAME = "lookalikes.jsonl"
_FORMAT = 1


class MaskedValue(NamedTuple):
    """A real value, and the look-alike that took its place."""

    lookalike: str
    #: Empty for a secret, which is never kept.
    real: str
    kind: str


class _Entry(NamedTuple):
    case: str
    trace: str | None
    values: list[MaskedValue]

    def belongs_to(self, case: Case) -> bool:
        """Whether this is the case's entry, though the case may have been renamed or copied."""
        if self.trace and case.source and case.source.trace_id:
            return self.trace == case.source.trace_id
        # Two people may get one made-up name, but hardly one made-up address.
        addresses = (value.lookalike for value in self.values if value.kind == "email")
        return self.case in (case.id, case.lineage) or any(a in case.lookalikes for a in addresses)


class MappingWriter:
    """Appends to the file. Masking goes on if it cannot."""

    @cached_property
    def _path(self) -> Path:
        return local_folder().absolute() / FILE_NAME

    def save(self, case: Case, values: Iterable[MaskedValue]) -> None:
        """Add the real values behind look-alikes of `case`."""
        if listed := sorted(v._replace(real="") if v.kind == "secret" else v for v in values):
            trace = case.source and case.source.trace_id
            entry = {"format": _FORMAT, "case": case.id, "trace": trace, "values": listed}
            self.append(json.dumps(entry))

    def append(self, entry: str) -> None:
        with suppress(OSError, CasewrightError):
            file = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            try:
                # One write, so that processes do not interleave. It ends a torn line first.
                os.write(file, f"\n{entry}".encode())
            finally:
                os.close(file)


class HeldMappings(MappingWriter):
    """Holds entries back, for a caller that appends them in its own order."""

    def __init__(self) -> None:
        self.entries: list[str] = []

    def append(self, entry: str) -> None:
        self.entries.append(entry)


def save_mapping(case: Case, values: Iterable[MaskedValue]) -> None:
    """Append the real values behind look-alikes of one case."""
    MappingWriter().save(case, values)


def load_mappings(cases: Sequence[Case]) -> dict[str, list[MaskedValue]]:
    """Return what is known of each case's look-alikes, by the case's id."""
    having: dict[str, list[Case]] = {}
    for case in cases:
        for lookalike in case.lookalikes:
            having.setdefault(lookalike, []).append(case)
    found: dict[str, dict[MaskedValue, None]] = {case.id: {} for case in cases}
    for entry in _entries() if having else ():
        for value in entry.values:
            for case in having.get(value.lookalike, ()):
                if entry.belongs_to(case):
                    found[case.id][value] = None
    return {id: without_ambiguous(values) for id, values in found.items()}


class MappingReader:
    """Follows the file as cases are masked, so that each entry is read once."""

    def __init__(self) -> None:
        self._offset = 0

    def added_for(self, case: Case) -> list[MaskedValue]:
        """Return the values that were saved for a case since the last call."""
        start = self._offset
        with suppress(FileNotFoundError):
            self._offset = (local_folder() / FILE_NAME).stat().st_size
        entries = (entry for entry in _entries(start) if entry.belongs_to(case))
        values = (value for entry in entries for value in entry.values)
        return without_ambiguous(value for value in values if value.lookalike in case.lookalikes)


def without_ambiguous(values: Iterable[MaskedValue]) -> list[MaskedValue]:
    """Drop each look-alike that stands for several real values, as either could be wrong."""
    listed = list(dict.fromkeys(values))
    meanings: dict[str, set[str]] = {}
    for value in listed:
        meanings.setdefault(value.lookalike, set()).add(_spelling_free(value.real))
    return [value for value in listed if len(meanings[value.lookalike]) == 1]


def _spelling_free(text: str) -> str:
    return "".join(filter(str.isalnum, folded(text)))


def _entries(start: int = 0) -> Iterator[_Entry]:
    path = local_folder() / FILE_NAME
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(start)
        for number, line in enumerate(file, 1):
            with suppress(ValueError, LookupError, TypeError):  # A line that a kill cut short.
                data = json.loads(line)
                if data["format"] > _FORMAT:
                    message = "this entry is from a newer casewright"
                    raise CasewrightError(Problem(message, "upgrade", str(path), number))
                values = [MaskedValue(*map(str, value)) for value in data["values"]]
                yield _Entry(data["case"], data["trace"], values)
