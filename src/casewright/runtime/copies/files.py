"""A trial's copy of a JSON file or of a folder. Both are compared as if they were tables."""

from __future__ import annotations

import hashlib
import json
import shutil
import stat
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from casewright.runtime.copies.plan import DataError, Row, TableDifference
from casewright.runtime.copies.sqlite import SqliteCopy, databases_among

#: A longer file appears in a change by its hash.
_LONGEST_TEXT = 64 * 1024


def copy_folder(
    source: Path, target: Path, copy_database: Callable[[Path, Path], object] | None = None
) -> None:
    """Copy a folder, so that its owner can change and remove all of the copy.

    With `copy_database`, that copies each SQLite file, and their logs stay behind.
    """
    target.mkdir()
    paths = {path.name: path for path in source.iterdir()}
    databases, logs = databases_among(source, paths if copy_database else ())
    for name, path in paths.items():
        if path.is_dir():
            copy_folder(path, target / name, copy_database)
        elif copy_database and name in databases:
            copy_database(path, target / name)
        elif name not in logs:
            shutil.copyfile(path, target / path.name).chmod(path.stat().st_mode | stat.S_IWUSR)


class JsonCopy:
    def __init__(self, master: Path, folder: Path) -> None:
        self._path = shutil.copyfile(master, folder / master.name)
        self.location = str(self._path)
        self._start = b""

    def mark_start(self, may_have_changed: bool) -> None:
        self._start = self._path.read_bytes()

    def differences(self) -> list[TableDifference]:
        if (end := self._path.read_bytes()) == self._start:
            return []
        old, new = _tables_in(_parse(self._start)), _tables_in(_parse(end))
        found = []
        for table in old | new:
            gone, made = (_as_rows(side[table]) if table in side else [] for side in (old, new))
            keys = (key for key in ("key", "id") if all(key in row for row in (*gone, *made)))
            found.append(TableDifference(table, list(keys)[:1], gone, made, {}))
        return found

    def had(self, text: str) -> bool:
        return text.encode(errors="replace") in self._start

    def query(self, query: str, most: int) -> list[Row]:
        """Follow a path such as `orders.B204.status`, in which `*` is every item."""
        end, steps = _parse(self._path.read_bytes()), query.split(".")
        if steps[0] != "*" and not any(_step(doc, steps[0]) for doc in (end, _parse(self._start))):
            raise DataError(f"the file has no {steps[0]!r}; write a path such as orders.0.status")
        values = [end]
        for step in steps:
            values = [inner for value in values for inner in _step(value, step)]
        column = next((step for step in reversed(steps) if step != "*"), "value")
        return [{column: value} for value in values[:most]]

    def remove(self) -> None:
        pass


def _parse(content: bytes) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise DataError(f"it is no longer JSON: {error}") from None


def _step(value: Any, step: str) -> list[Any]:
    if isinstance(value, list):
        value = {str(index): item for index, item in enumerate(value)}
    if not isinstance(value, dict):
        return []
    if step == "*":
        return list(value.values())
    return [value[step]] if step in value else []


def _tables_in(document: Any) -> dict[str, Any]:
    return document if isinstance(document, dict) else {"items": document}


def _as_rows(table: Any) -> list[Row]:
    """Return a list's items or a map's entries as rows. An entry's name is its `key`."""
    if isinstance(table, list):
        return [item if isinstance(item, dict) else {"value": item} for item in table]
    if not isinstance(table, dict):
        return [{"key": "", "value": table}]
    return [
        {"key": key, **(item if isinstance(item, dict) and "key" not in item else {"value": item})}
        for key, item in table.items()
    ]


class FolderCopy:
    def __init__(self, master: Path, folder: Path) -> None:
        self._start, self._path = master, folder / master.name
        copy_folder(master, self._path)
        self.location = str(self._path)

    def mark_start(self, may_have_changed: bool) -> None:
        if may_have_changed:
            self._start = self._path.with_name(f"start of {self._path.name}")
            copy_folder(self._path, self._start, lambda old, new: SqliteCopy(old, old).save_as(new))

    def differences(self) -> list[TableDifference]:
        old, new = _files_in(self._start), _files_in(self._path)
        (had, _), (has, logs) = databases_among(self._start, old), databases_among(self._path, new)
        # Two files with the same rows need not have the same bytes.
        tables = [
            each._replace(
                table=f"{name}/{each.table}",
                references={key: f"{name}/{other}" for key, other in each.references.items()},
            )
            for name in sorted(had & has)
            for each in SqliteCopy(old[name], new[name]).differences()
        ]
        gone, made = [], []
        for name in sorted((old.keys() | new.keys()) - (had & has) - logs):
            before, after = (_content(side[name]) if name in side else None for side in (old, new))
            if before != after:
                gone += [] if before is None else [{"file": name, "text": _as_text(before)}]
                made += [] if after is None else [{"file": name, "text": _as_text(after)}]
        return [TableDifference("files", ["file"], gone, made, {}), *tables]

    def had(self, text: str) -> bool:
        wanted, files = text.encode(errors="replace"), _files_in(self._start)
        return any(text in name or wanted in _content(path) for name, path in files.items())

    def query(self, query: str, most: int) -> list[Row]:
        """Return the text of the file with this name, or the names that match this pattern."""
        files = _files_in(self._path)
        if query in files:
            return [{"text": _as_text(_content(files[query]))}]
        return [{"file": name} for name in sorted(files) if fnmatchcase(name, query)][:most]

    def remove(self) -> None:
        pass


def _files_in(folder: Path) -> dict[str, Path]:
    found = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return {path.relative_to(folder).as_posix(): path for path in found}


def _content(path: Path) -> bytes:
    return b"(not a plain file)" if path.is_symlink() or not path.is_file() else path.read_bytes()


def _as_text(content: bytes) -> str:
    try:
        if len(content) <= _LONGEST_TEXT:
            return content.decode()
    except UnicodeDecodeError:
        pass
    return f"sha256:{hashlib.sha256(content).hexdigest()}"
