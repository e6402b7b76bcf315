"""The values in a file or a folder of data, as JSON, and a copy of it that has other values."""

from __future__ import annotations

import csv
import io
import json
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from casewright.copies.sources import ResolvedData, files_of, open_read_only
from casewright.data_files.sqlite_script import SqliteSchema, build, script_of
from casewright.errors import CasewrightError, DataPath
from casewright.files import json_text
from casewright.files.atomic import os_errors
from casewright.files.text import read_text
from casewright.limits import MAX_SCANNED_DATA_BYTES, MB
from casewright.privacy.data.sql_values import SqlValues
from casewright.runtime.copies.sqlite import is_database

IsPersonal = Callable[[str], bool]
_TABLE_SAMPLE = 4096
#: Stands for a column, in a finding about what an index holds.
_INDEX = "(index)"
_DUMPED_INDEX = re.compile(r"^INSERT INTO sqlite_(master|schema)\b.*'CREATE VIRTUAL", re.MULTILINE)
#: Any other ending may be part of an address.
_SUFFIX = re.compile(
    r"\.(?:txt|md|eml|html?|xml|log|ya?ml|[ct]sv|(?:nd)?jsonl?|sql(?:ite3?)?|db)\Z"
)


class Contents(NamedTuple):
    value: Any
    #: Given a masked `value`, writes the copy at a path.
    write: Callable[[Any, Path], object]
    #: Where there are bytes that the copy replaces unread.
    binary: Sequence[DataPath] = ()


def contents_of(data: ResolvedData, is_personal: IsPersonal) -> Contents:
    """Read all of the data, or raise `CasewrightError` if any of it cannot be read."""
    if sum(size for _, size, *_ in data.stamps) > MAX_SCANNED_DATA_BYTES:
        raise CasewrightError(f"it is past {MAX_SCANNED_DATA_BYTES // MB} MB")
    with os_errors("read", data.path):
        if data.kind == "folder":
            return _folder(data.path, files_of(data.path, data.stamps), is_personal)
        if data.is_script:
            script = read_text(data.path)
            if data.kind == "sqlite" and _DUMPED_INDEX.search(script):
                return _dump(script, is_personal)
            return _script(script, data.kind == "postgres", is_personal)
        return _database(data.path, is_personal) if data.kind == "sqlite" else _json(data.path)


def _write_text(path: Path, text: str) -> None:
    path.write_bytes(text.encode(errors="backslashreplace"))


def _build(script: str, path: str = ":memory:") -> None:
    try:
        build(script, path)
    except sqlite3.Error as error:
        hint = "if that column holds nothing personal, list its values under `masking.allow`"
        raise CasewrightError(f"the masked rows do not load: {error}", hint) from None


def _require_loadable(script: str) -> None:
    try:
        build(script)
    except sqlite3.Error as error:
        raise CasewrightError(f"the script does not load: {error}") from None


def _script(script: str, is_postgres: bool, is_personal: IsPersonal) -> Contents:
    values = SqlValues(script, is_postgres, is_personal)

    def write(value: Any, path: Path) -> None:
        masked = values.masked(value)
        if not is_postgres:
            try:
                _build(masked)
            except CasewrightError:
                _require_loadable(script)  # Masking may not be what broke it.
                raise
        _write_text(path, masked)

    return Contents(values.value, write, values.binary)


def _database(path: Path, is_personal: IsPersonal) -> Contents:
    try:
        with closing(open_read_only(path)) as database:
            values = SqlValues(script := script_of(database), False, is_personal)
            indexes = SqliteSchema(database).indexes_with_leftovers(script)
    except sqlite3.Error as error:
        raise CasewrightError(f"{path.name}: {error}") from None
    binary = [*values.binary, *((name, _INDEX) for name in indexes)]
    return Contents(values.value, lambda v, to: _build(values.masked(v), str(to)), binary)


def _dump(script: str, is_personal: IsPersonal) -> Contents:
    """Read what `.dump` wrote for a database with an index, whose inner tables it spells out."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            build(script, str(path := Path(folder, "dump.db")))
            with closing(open_read_only(path)) as database:
                rows = _script(script_of(database), False, is_personal)
    except sqlite3.Error as error:
        raise CasewrightError(str(error)) from None
    return rows._replace(binary=[*rows.binary, (_INDEX,)])


def _json(path: Path) -> Contents:
    value = json_text.parse(read_text(path))
    return Contents(value, lambda masked, to: _write_text(to, json_text.dump(masked)))


def _json_lines(text: str) -> Contents:
    def write(values: Any, path: Path) -> None:
        _write_text(path, "".join(json.dumps(v, ensure_ascii=False) + "\n" for v in values))

    return Contents([json_text.parse(line) for line in text.split("\n") if line.strip()], write)


def _table(text: str) -> Contents:
    """Read rows under the first one that is as full as most are, which a title is not."""
    delimiter = max(",;\t|", key=text[:_TABLE_SAMPLE].count)
    rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))
    filled = [sum(map(bool, row)) for row in rows]
    start = next((n + 1 for n, cells in enumerate(filled) if cells >= median(filled)), 0)
    header = rows[start - 1] if start else []
    # Spaces tell two columns of one name apart, and do not change what a name says.
    keys = [name + " " * header[:n].count(name) for n, name in enumerate(header)]
    keys += (f"(column {n + 1})" for n in range(len(keys), max(map(len, rows), default=0)))

    def write(value: Any, path: Path) -> None:
        out, (above, records) = io.StringIO(newline=""), value
        ending = "\r\n" if "\r\n" in text else "\n"
        writer = csv.writer(out, delimiter=delimiter, lineterminator=ending)
        writer.writerows([*above, *(record.values() for record in records)])
        _write_text(path, out.getvalue())

    return Contents([rows[:start], [dict(zip(keys, r, strict=False)) for r in rows[start:]]], write)


def _file(path: Path, name: str, is_personal: IsPersonal) -> Contents:
    if is_database(path):
        return _database(path, is_personal)
    raw, suffix = path.read_bytes(), path.suffix.lower()
    try:
        text = raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text or text.startswith("%PDF-"):
        raise CasewrightError(f"{'a file' if is_personal(name) else name} is not UTF-8 text")
    try:
        if suffix in (".csv", ".tsv"):
            return _table(text)
        if suffix in (".jsonl", ".ndjson"):
            return _json_lines(text)
        if suffix in (".json", ".sql"):
            return _json(path) if suffix == ".json" else _script(text, True, is_personal)
    except (CasewrightError, csv.Error):
        pass  # It is still text.
    return Contents(text, lambda masked, to: _write_text(to, masked))


def _folder(folder: Path, names: list[str], is_personal: IsPersonal) -> Contents:
    files = [_file(folder / name, name, is_personal) for name in names]
    stems = [_SUFFIX.sub("", name) for name in names]
    # A file's name may be personal too. As a key, it says whose `name` is in its records.
    value = [
        [stem.split("/"), f.value if isinstance(f.value, str) else {Path(stem).name: f.value}]
        for stem, f in zip(stems, files, strict=True)
    ]

    def write(masked: Any, target: Path) -> None:
        target.mkdir()
        for name, stem, file, (steps, held) in zip(names, stems, files, masked, strict=True):
            new = held if isinstance(file.value, str) else next(iter(held.values()))
            path = target / ("/".join(steps) + name.removeprefix(stem))
            if path.exists():
                raise CasewrightError("two files of the folder would get one masked name")
            path.parent.mkdir(parents=True, exist_ok=True)
            if new == file.value and not is_database(folder / name) and not file.binary:
                shutil.copy(folder / name, path)
            else:
                file.write(new, path)

    binary = [(n, *place) for n, file in enumerate(files) for place in file.binary]
    return Contents(value, write, binary)
