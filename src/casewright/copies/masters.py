"""What a run's trials are copied from, and removing all that the run made, even after a crash.

A run keeps everything in one temporary folder, and holds a lock in it for as long as it lives. The
next run removes each such folder whose lock is free.
"""

from __future__ import annotations

import os
import re
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from casewright.copies.sources import NEW_DATA_FOLDER, ResolvedData, open_read_only, resolve_source
from casewright.core.environment.data import DataSource
from casewright.errors import CasewrightError, missing_extra
from casewright.files.text import read_text
from casewright.runtime.copies.files import copy_folder
from casewright.runtime.copies.plan import TRIALS_FOLDER, CopyPlan, DataError
from casewright.runtime.copies.sqlite import deny_other_files

if TYPE_CHECKING:
    from casewright.copies.templates import TemplateServer

_FOLDER_PREFIX = "casewright-copies-"
_LOCK = "lock"
#: A folder with no lock is being made, unless it is this old.
_UNLOCKED_FOR_S = 600


class Masters:
    """Makes one master for each content, when it is first needed. Call `close` at the end."""

    def __init__(self, suite_folder: Path | None) -> None:
        self._suite_folder = suite_folder
        remove_abandoned_folders()
        self.folder = Path(tempfile.mkdtemp(prefix=_FOLDER_PREFIX)).resolve()
        # SQLite's lock works on every system, and between two runs in one process.
        self._lock = sqlite3.connect(self.folder / _LOCK, check_same_thread=False)
        self._lock.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF; PRAGMA user_version = 1"
        )
        (self.folder / TRIALS_FOLDER).mkdir()
        self.prefix = f"casewright_{os.urandom(8).hex()}"
        self._servers: dict[str, TemplateServer] = {}
        #: Each source as the run first saw it, by its path and kind.
        self._seen: dict[tuple[str, str | None], ResolvedData] = {}
        self._masters: dict[tuple[str, str, str], str] = {}
        #: What went wrong is not tried again, since a server that is down is slow to say so.
        self._failures: dict[tuple[str, str, str], str] = {}

    def plan_for(self, name: str, source: DataSource) -> CopyPlan:
        """Return how to copy a source. Raises `DataError`, with the cause and what mends it."""
        data = self.require_unchanged(name, source)
        key = data.hash, data.path.name, source.server
        if key not in self._masters and key not in self._failures:
            try:
                self._masters[key] = self._make(data, source.server)
            except (CasewrightError, DataError, OSError, sqlite3.Error) as error:
                self._failures[key] = str(error)
            self.require_unchanged(name, source)
        if key in self._failures:
            raise DataError(f"the data {name!r} could not be copied: {self._failures[key]}")
        return {
            "kind": data.kind,
            "master": self._masters[key],
            "source": str(data.path.resolve()),
            "env": source.env,
            "scheme": source.scheme,
            "server": self._servers[source.server].url if data.kind == "postgres" else None,
            "queries": [],
        }

    def require_unchanged(self, name: str, source: DataSource) -> ResolvedData:
        """Resolve a source, and raise `DataError` if the run has seen it with other content."""
        try:
            data = resolve_source(name, source, self._suite_folder)
        except CasewrightError as error:
            raise DataError(f"the data {name!r} cannot be used: {error}") from None
        if self._seen.setdefault((source.path, source.kind), data).hash != data.hash:
            raise DataError(
                f"{source.path} changed during the run; if a tool wrote to it, restore it, and "
                f"have the tool open what casewright.data({name!r}, ...) gives"
            )
        return data

    def _make(self, data: ResolvedData, server: str) -> str:
        if data.kind == "postgres":
            keep = NEW_DATA_FOLDER not in data.path.parts
            return self._server(server).template_of(data.path, data.hash, keep)
        master = Path(tempfile.mkdtemp(dir=self.folder), data.path.resolve().name)
        if data.kind == "folder":
            copy_folder(data.path, master, _copy_database)
        elif data.kind == "json":
            shutil.copyfile(data.path, master)
        elif data.is_script:
            with closing(sqlite3.connect(master := master.with_suffix(".db"))) as database:
                database.execute("PRAGMA synchronous = OFF")
                database.set_authorizer(deny_other_files)
                try:
                    database.executescript(read_text(data.path))
                    database.commit()
                except (sqlite3.Error, ValueError) as error:
                    raise DataError(f"{data.path.name}: {error}") from None
        else:
            _copy_database(data.path, master)
        return str(master)

    def _server(self, variable: str) -> TemplateServer:
        if variable not in self._servers:
            url = os.environ.get(variable, "").strip()
            if not re.match(r"postgres(ql)?(\+\w+)?://", url):
                raise DataError(
                    f"set {variable} to the postgresql:// URL of a server for tests, as a user "
                    "who may create databases; or for SQLite, add `kind: sqlite` to the data"
                )
            try:
                from casewright.copies.templates import TemplateServer
            except ImportError:
                raise missing_extra("PostgreSQL data", "postgres") from None
            try:
                self._servers[variable] = TemplateServer(url, self.prefix)
            except DataError as error:
                raise DataError(f"{error}; its URL is in {variable}") from None
        return self._servers[variable]

    def close(self) -> None:
        try:
            for server in self._servers.values():
                server.close()
        finally:
            self._lock.close()
            _remove_folder(self.folder)


def _copy_database(source: Path, target: Path) -> None:
    with closing(open_read_only(source)) as old, closing(sqlite3.connect(target)) as new:
        new.execute("PRAGMA synchronous = OFF")
        old.backup(new)


def remove_abandoned_folders() -> None:
    """Remove the folders of runs that have died."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_FOLDER_PREFIX}*"):
        with suppress(OSError, sqlite3.Error):
            info, lock = folder.lstat(), folder / _LOCK
            if folder.is_symlink() or (hasattr(os, "getuid") and info.st_uid != os.getuid()):
                continue
            if lock.exists() and lock.stat().st_size:
                with closing(sqlite3.connect(lock, timeout=0)) as free:
                    free.execute("BEGIN EXCLUSIVE")
            elif info.st_mtime > time.time() - _UNLOCKED_FOR_S:
                continue
            _remove_folder(folder)


def _remove_folder(folder: Path) -> None:
    """Remove the lock last, so that the next run knows what to do with the rest."""
    with suppress(OSError):
        for inner in folder.iterdir():
            shutil.rmtree(inner, ignore_errors=True)
    shutil.rmtree(folder, ignore_errors=True)
