"""Data files in `snapshots/data/`, each named by the hash of its content.

New data first waits in a temporary folder of that form, under an absolute path. Whatever writes a
suite calls `carried`, which gives it its place beside that suite.
"""

from __future__ import annotations

import atexit
import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path

from casewright.copies.sources import NEW_DATA_FOLDER, ResolvedData, copy_rows, resolve_source
from casewright.core import Case, Suite
from casewright.core.environment.data import DataSource
from casewright.errors import CasewrightError, Problem
from casewright.files.atomic import os_errors
from casewright.runtime.copies.files import copy_folder

DATA_FOLDER = "snapshots/data"
#: Not a bare `.json`, as a hash before that is taken for the name of a snapshot's file.
_SUFFIXES = {"sqlite": ".db", "json": ".data.json", "folder": ""}
_STORED = re.compile(rf"(?:^|/){DATA_FOLDER}/([0-9a-f]{{64}})(?:\.db|\.sql|\.data\.json)?\Z")

SourceChange = Callable[[str, DataSource], DataSource]


def stored_hash(path: str | Path) -> str | None:
    """Return the hash that names a file of ours, or `None` for a user's own."""
    match = _STORED.search(Path(path).as_posix())
    return match[1] if match else None


def stored_files(parent: Path) -> dict[str, Path]:
    """Return the data that was written for the suites in the folder `parent`, by hash."""
    files = (parent.absolute() / DATA_FOLDER).glob("*")
    return {hash: file for file in files if (hash := stored_hash(file))}


def sources_in(suite: Suite) -> Iterator[tuple[Case | None, str, DataSource]]:
    """Yield each source with its name and its case, which is `None` for the suite's own."""
    yield from ((None, name, source) for name, source in suite.data.items())
    yield from ((case, name, source) for case in suite.cases for name, source in case.data.items())


def with_sources(suite: Suite, change: SourceChange) -> Suite:
    """Apply `change(name, source)` throughout. If nothing changes, return the same object."""

    def changed(data: dict[str, DataSource]) -> dict[str, DataSource]:
        return {name: change(name, source) for name, source in data.items()}

    cases = {c.id: c.replace(data=new) for c in suite.cases if (new := changed(c.data)) != c.data}
    if cases:
        suite = suite.replace(cases=[cases.get(case.id, case) for case in suite.cases])
    return suite if (data := changed(suite.data)) == suite.data else suite.replace(data=data)


def anchored(suite: Suite, parent: Path) -> Suite:
    """Point a version or an export at the data in `parent`, which is not its draft's folder."""

    def anchor(name: str, source: DataSource) -> DataSource:
        is_ours = stored_hash(source.path)
        return source.replace(path=str(parent.absolute() / source.path)) if is_ours else source

    return with_sources(suite, anchor)


def carried(
    suite: Suite, parent: Path, everything: bool = False
) -> tuple[Suite, list[ResolvedData]]:
    """Return the suite as a file in `parent` must say it, and the data to `put_all` there.

    A user's own files stay where they are, unless `everything` is to be frozen and taken along.
    """
    home, parent = (suite.folder or Path.cwd()).absolute(), parent.absolute()
    arriving: dict[tuple[str, DataSource], ResolvedData] = {}

    def carry(name: str, source: DataSource) -> DataSource:
        path = home / source.path
        if not (everything or stored_hash(path)):
            if home == parent or Path(source.path).is_absolute():
                return source
            relative = os.path.relpath(path.resolve(), parent.resolve())
            return source.replace(path=Path(relative).as_posix())
        if not everything and path.parent == parent / DATA_FOLDER:
            return source.replace(path=f"{DATA_FOLDER}/{path.name}")
        try:
            data = resolve_source(name, source, home)
        except CasewrightError as error:
            raise CasewrightError(Problem(str(error), path=("data", name))) from None
        arriving[name, source] = data
        return source.replace(path=f"{DATA_FOLDER}/{_file_name(data)}", hash=data.hash)

    moved = with_sources(suite, carry)
    if moved is not suite and suite.approval:
        moved = moved.stamped(suite.approval)
    return moved, list(arriving.values())


def put_all(arriving: Iterable[ResolvedData], parent: Path) -> None:
    """Copy each to its place, unless it is there already."""
    for data in arriving:
        target = parent.absolute() / DATA_FOLDER / _file_name(data)
        if target.exists():
            if not _holds(target, data):
                message = "this file no longer matches the hash in its name"
                raise CasewrightError(Problem(message, "move it away", str(target)))
            continue
        with os_errors("write", target):
            target.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as folder:
                _copy(data, copy := Path(folder, target.name))
                if not _holds(copy, data):
                    message = f"{data.source.path} changed while it was being copied"
                    raise CasewrightError(message, "try again")
                if not target.exists():
                    copy.replace(target)


def staged(
    name: str, like: DataSource, file_name: str, write: Callable[[Path], object]
) -> DataSource:
    """Have `write` make new data, and return a source for it that lasts as long as this process."""
    folder = Path(tempfile.mkdtemp(dir=_staging_folder()), DATA_FOLDER)
    with os_errors("write", folder):
        folder.mkdir(parents=True)
        write(path := folder / file_name)
        data = resolve_source(name, like.replace(path=str(path), hash=None), None)
        return like.replace(path=str(path.rename(folder / _file_name(data))), hash=data.hash)


def set_aside(suite: Suite) -> Suite:
    """Return the suite with staged copies of our files, which may then be deleted."""

    def copied(name: str, source: DataSource) -> DataSource:
        if not stored_hash(source.path):
            return source
        data = resolve_source(name, source, suite.folder)
        return staged(name, source, data.path.name, partial(_copy, data))

    return with_sources(suite, cache(copied))


def is_staged(source: DataSource) -> bool:
    """Whether the data is new, and has no place beside a suite yet."""
    return NEW_DATA_FOLDER in Path(source.path).parts


def discard(source: DataSource) -> None:
    """Delete staged data now, as for rows that are not masked."""
    if is_staged(source):
        shutil.rmtree(Path(source.path).parents[2], ignore_errors=True)


@cache
def _staging_folder() -> Path:
    """Return a folder that goes when this process ends, or after a crash with the next run."""
    from casewright.copies.masters import Masters

    masters = Masters(None)
    atexit.register(masters.close)
    (folder := masters.folder / NEW_DATA_FOLDER).mkdir()
    return folder


def _file_name(data: ResolvedData) -> str:
    return data.hash + (".sql" if data.is_script else _SUFFIXES[data.kind])


def _holds(path: Path, data: ResolvedData) -> bool:
    try:
        resolve_source(data.name, DataSource(path=str(path), kind=data.kind, hash=data.hash), None)
    except CasewrightError:
        return False
    return True


def _copy(data: ResolvedData, target: Path) -> None:
    try:
        if data.kind == "folder":
            copy_folder(data.path, target, copy_rows)
        elif data.kind == "sqlite" and not data.is_script:
            copy_rows(data.path, target)
        else:
            shutil.copyfile(data.path, target)
    except sqlite3.Error as error:
        raise CasewrightError(f"{data.source.path} cannot be copied: {error}") from None
