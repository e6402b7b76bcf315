"""Finds the files behind a case's `data`, and hashes their content. It never changes them."""

from __future__ import annotations

import hashlib
import os
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from casewright.core import Case, Suite
from casewright.core.environment.data import DataKind, DataSource
from casewright.core.hashing import canonical
from casewright.errors import CasewrightError, Problem
from casewright.files.atomic import os_errors
from casewright.files.documents import parse_document
from casewright.files.memory import JSON_DATA, TEXT
from casewright.files.text import read_text
from casewright.limits import MAX_DATA_BYTES, MAX_DATA_FILES, MB
from casewright.runtime.copies.plan import quoted as quoted
from casewright.runtime.copies.sqlite import databases_among, is_database

#: The name, size, time and inode of each file. It differs once any of them has been written.
FileStamps = tuple[tuple[str, int, int, int], ...]
#: Data waits in a temporary folder of this name until it is saved. It may not be masked yet.
NEW_DATA_FOLDER = "casewright-new-data"
_SQLITE_LOGS = ("-wal", "-journal")
#: `ANALYZE` keeps values in these, which stay when their rows have gone.
_SAMPLE_TABLES = "SELECT name FROM sqlite_master WHERE name GLOB 'sqlite_stat[234]'"
_KINDS = "data is a SQLite file, a .json file, a .sql file or a folder"


@dataclass(frozen=True)
class ResolvedData:
    """One entry of `data`, as it is on disk now."""

    name: str
    source: DataSource
    path: Path
    kind: DataKind
    #: Covers the kind and the content, but not the path or the layout of the file.
    hash: str
    stamps: FileStamps

    @property
    def is_script(self) -> bool:
        """Whether the file holds SQL that builds the database."""
        return _is_script(self.path, self.kind)


def resolve_data(suite: Suite, case: Case | None = None) -> dict[str, ResolvedData]:
    """Find and hash the data of a case, or with no case the suite's own.

    Each problem's path starts at `data`. A file is hashed again only after it has changed.
    """
    found, problems = {}, list[Problem]()
    for name, source in (suite.data_of(case) if case else suite.data).items():
        try:
            found[name] = resolve_source(name, source, suite.folder)
        except CasewrightError as error:
            problems += (Problem(str(p), path=("data", name)) for p in error.problems)
    if problems:
        raise CasewrightError(problems)
    return found


def resolve_source(name: str, source: DataSource, folder: Path | None) -> ResolvedData:
    """Find and hash one source, whose path is relative to `folder`."""
    path = ((folder or Path.cwd()) / source.path).absolute()
    with os_errors("read", Path(source.path)):
        stamps = stamps_of(path)
        kind, hash = _identify(path, source.kind, stamps)
    if source.hash and source.hash != hash:
        message = f"{source.path} no longer matches its `hash`"
        raise CasewrightError(message, "restore the file, or delete `hash` to take it as it is")
    return ResolvedData(name, source, path, kind, hash, stamps)


def content_hash(source: DataSource, folder: Path | None) -> str | None:
    """Return the hash of a source's content, or None if it cannot be read."""
    try:
        return resolve_source("", source, folder).hash
    except CasewrightError:
        return None


def stamps_of(path: Path) -> FileStamps:
    """Stamp a file with SQLite's logs beside it, or all that a folder holds."""
    if path.is_dir():
        entries = _entries_in(path)
    else:
        logs = (Path(f"{path.resolve()}{suffix}") for suffix in _SQLITE_LOGS)
        entries = iter([("", path.stat()), *((log.name, log.stat()) for log in logs if _has(log))])
    stamps, size = [], 0
    for name, info in entries:
        if stat.S_ISDIR(info.st_mode):
            stamps.append((f"{name}/", 0, 0, 0))
        elif stat.S_ISREG(info.st_mode):
            stamps.append((name, info.st_size, info.st_mtime_ns, info.st_ino))
            size += info.st_size
        else:
            message = f"{Path(path.name, name)} is a link or a device, so a copy is not private"
            raise CasewrightError(message, "put a plain file in its place")
        if size > MAX_DATA_BYTES or len(stamps) > MAX_DATA_FILES:
            limit = f"{MAX_DATA_BYTES // MB:,} MB or {MAX_DATA_FILES:,} files"
            raise CasewrightError(f"{path.name} is past {limit}", "keep only what the cases need")
    return tuple(sorted(stamps))


def open_read_only(path: Path) -> sqlite3.Connection:
    """Open a SQLite file so that nothing is written to it, or left beside it."""
    path = path.resolve()
    has_log = any(_has(Path(f"{path}{suffix}")) for suffix in _SQLITE_LOGS)
    connection = sqlite3.connect(
        f"{path.as_uri()}?{'mode=ro' if has_log else 'immutable=1'}", uri=True
    )
    connection.text_factory = lambda raw: raw.decode(errors="backslashreplace")
    return connection


def copy_rows(source: Path, target: Path) -> None:
    """Copy a SQLite file's rows. Its bytes miss what is in its log, and hold deleted rows."""
    with closing(open_read_only(source)) as database:
        database.execute("VACUUM INTO ?", [str(target)])
        tables = [name for (name,) in database.execute(_SAMPLE_TABLES)]
    if tables:
        with closing(sqlite3.connect(target)) as copy:
            copy.executescript("".join(f"DROP TABLE {name};" for name in tables) + "VACUUM")


def files_of(folder: Path, stamps: FileStamps) -> list[str]:
    """Name a folder's files. A database's logs are part of that, and git keeps no empty folder."""
    names = [name for name, *_ in stamps if not name.endswith("/")]
    logs = databases_among(folder, names)[1]
    return [name for name in names if name not in logs]


def _has(log: Path) -> bool:
    try:
        return log.stat().st_size > 0
    except OSError:
        return False


def _entries_in(folder: Path, prefix: str = "") -> Iterator[tuple[str, os.stat_result]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            yield prefix + entry.name, entry.stat(follow_symlinks=False)
            if entry.is_dir(follow_symlinks=False):
                yield from _entries_in(Path(entry.path), f"{prefix}{entry.name}/")


def _is_script(path: Path, kind: DataKind) -> bool:
    return kind != "folder" and path.suffix.lower() == ".sql"


def _kind_of(path: Path, stated: DataKind | None) -> DataKind:
    possible: tuple[DataKind, ...]
    if path.is_dir():
        possible = ("folder",)
    elif path.suffix.lower() == ".sql":
        possible = ("postgres", "sqlite")
    else:
        is_sqlite = is_database(path)
        if not (is_sqlite or path.suffix.lower() == ".json" or stated == "json"):
            raise CasewrightError(f"{path.name} is not a SQLite database", _KINDS)
        possible = ("sqlite",) if is_sqlite else ("json",)
    if stated and stated not in possible:
        message = f"{path.name} cannot be `kind: {stated}`"
        raise CasewrightError(message, f"its kind is {' or '.join(possible)}")
    return stated or possible[0]


@lru_cache(maxsize=4096)
def _identify(path: Path, stated: DataKind | None, stamps: FileStamps) -> tuple[DataKind, str]:
    kind = _kind_of(path, stated)
    whole = hashlib.sha256(f"{kind}\0".encode())
    for piece in _content(path, kind, stamps):
        whole.update(piece.encode("utf-8", "surrogatepass"))
    return kind, whole.hexdigest()


def _content(path: Path, kind: DataKind, stamps: FileStamps) -> Iterator[str]:
    if _is_script(path, kind):
        yield read_text(path, costs=TEXT).replace("\r\n", "\n")
    elif kind == "json":
        text = read_text(path, costs=JSON_DATA._replace(copies=4))
        yield canonical(parse_document(text, path.with_suffix(".json")).data)
    elif kind == "folder":
        for name in files_of(path, stamps):
            if is_database(path / name):
                yield canonical([name, _identify(path / name, "sqlite", stamps_of(path / name))])
                continue
            with (path / name).open("rb") as file:
                yield canonical([name, hashlib.file_digest(file, "sha256").hexdigest()])
    else:
        try:
            yield from _sqlite_content(path)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise CasewrightError(f"{path.name} cannot be read: {error}") from None


def _sqlite_content(path: Path) -> Iterator[str]:
    """Yield the schema and the rows, which stay the same when the file is built again."""
    listing = (
        "SELECT type, name, rootpage, sql FROM sqlite_master "
        "WHERE sql IS NOT NULL AND name NOT GLOB 'sqlite_stat*' ORDER BY name"
    )
    with closing(open_read_only(path)) as database:
        database.execute("BEGIN")
        yield ascii(database.execute("PRAGMA user_version").fetchone())
        for kind, name, page, sql in database.execute(listing).fetchall():
            yield ascii(sql)
            if kind == "table" and page:  # A virtual table's rows are in other tables.
                yield from map(ascii, database.execute(f"SELECT * FROM {quoted(name)} NOT INDEXED"))
