"""Files that were uploaded to the studio, and the candidate cases in them."""

from __future__ import annotations

import re
import threading
from pathlib import Path
from tempfile import TemporaryDirectory

from casewright.errors import CasewrightError
from casewright.formats.tables.options import ImportOptions
from casewright.ingest.candidates import RECORDS, TABLES, Candidates, read_inbox
from casewright.ingest.trace_case import TraceOptions

_MOST_FILES = 20


class Upload:
    """Uploaded files. They are not masked, so they wait outside the project until `close`."""

    def __init__(self) -> None:
        self._folder = TemporaryDirectory(prefix="casewright-upload-")
        self.files: list[Path] = []
        self._sent_as: dict[Path, str] = {}
        self.traces, self.tables = TraceOptions(), dict[Path, ImportOptions]()
        #: Choices that wait for their clashes to be settled, which may be too long for an address.
        self.choices: list[set[int]] = []
        self.lock = threading.Lock()
        #: A choice is a set of positions, which mean something only in one reading of the files.
        self.reading = 0
        self._inbox: Candidates | None = None

    def add(self, name: str, content: bytes) -> None:
        path = Path(self._folder.name, re.sub(r"[^\w .()-]", "_", name).lstrip(". ")[-60:])
        if path.suffix.lower() not in (*TABLES, *RECORDS):
            kinds = ", ".join((*TABLES, *RECORDS))
            raise CasewrightError(f"{path.name} is not a kind of file that is read", f"use {kinds}")
        if len(self.files) >= _MOST_FILES:
            raise CasewrightError(f"one upload takes at most {_MOST_FILES} files")
        with self.lock:
            if (other := self._sent_as.setdefault(path, name)) != name:
                raise CasewrightError(f"{name} and {other} have names too alike", "rename one")
            path.write_bytes(content)
            self.files = list(dict.fromkeys([*self.files, path]))
            self.read_again()

    def read_again(self) -> None:
        self._inbox, self.reading = None, self.reading + 1

    @property
    def inbox(self) -> Candidates:
        with self.lock:
            self._inbox = self._inbox or read_inbox(self.files, self.traces, self.tables)
            return self._inbox

    def close(self) -> None:
        self._folder.cleanup()
