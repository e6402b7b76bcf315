"""A SQL script's values as JSON for the masker, and the script with masked ones in their place.

A masked script must still load. So a foreign key follows its parent, two values of a column stay
two, and a value that only fits its column's type as it is, such as a time, is not offered at all.
"""

from __future__ import annotations

import hashlib
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from casewright.data_files.sql_tokens import escaped, literal
from casewright.errors import CasewrightError, DataPath
from casewright.privacy.data.sql_cells import NO_TABLE, Cell, ScriptCells
from casewright.privacy.data.sql_schema import ColumnId
from casewright.privacy.detection.keys import kind_of_key

_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]{5,24})?|\d\d:\d\d[\d:.+-]{0,16}|-?infinity")
_NUMBER = re.compile(r"-?\d{1,40}(?:\.\d+)?")
_MADE_UP_UUID = re.compile(r"0{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_BYTEA = re.compile(r"\\x(?:[0-9a-fA-F]{2})*")
_ELEMENT = re.compile(r'"((?:[^"\\]|\\.)*)"|([^{},"]+)', re.DOTALL)
_WIDTH = re.compile(r"(?:VARCHAR|CHARACTER VARYING|CHARACTER|CHAR) \( (\d+) \)")
_NEVER_PERSONAL = ("BOOL", "INTERVAL", "BIT")
#: Shorter binary values are ids and digests. Smaller numbers are flags, counts and choices.
_LONGEST_ID, _SMALLEST_NUMBER = 32, 100
_STAND_IN = b"\xffmasked"


class SqlValues:
    def __init__(self, script: str, is_postgres: bool, is_personal: Callable[[str], bool]) -> None:
        """`is_personal` picks the texts in definitions to offer, lest a name rewrite their code."""
        self._script, self._is_postgres = script, is_postgres
        found = ScriptCells(script, is_postgres)
        self._types, self._parents = found.schema.types, found.schema.parents()
        personal = [c for c in found.code if isinstance(c.value, str) and is_personal(c.value)]
        #: A value that the schema spells out, as for an enum, is a choice.
        self._choices = {c.value for c in found.code}.difference(c.value for c in personal)
        self._held = {(_id(cell), str(cell.value)) for row in found.rows for cell in row}
        self._offered: dict[str, list[dict[str, Cell]]] = {}
        self._followers: list[Cell] = []
        self._binary: list[Cell] = []
        for row in found.rows:
            offered = {cell.column: cell for cell in row if self._sort(cell)}
            self._offered.setdefault(row[0].table, []).append(offered)
        for cell in personal:
            self._offered.setdefault(NO_TABLE, []).append({cell.column: cell})
        self.value = {
            table: [{column: self._shown(cell) for column, cell in row.items()} for row in rows]
            for table, rows in self._offered.items()
        }

    @property
    def binary(self) -> list[DataPath]:
        """The columns with bytes that cannot be read. Masking puts a stand-in in their place."""
        return list(dict.fromkeys((cell.table, cell.column) for cell in self._binary))

    def masked(self, value: Any) -> str:
        """Return the script with the values of `value`, which has the form of `self.value`."""
        changes = [(cell, _stand_in(_bytes_in(cell) or b"")) for cell in self._binary]
        changes += self._changes(value)
        new_keys = {(_id(cell), str(cell.value)): new for cell, new in changes}
        for cell in self._followers:
            if (new := new_keys.get((self._root(cell), str(cell.value)))) is not None:
                changes.append((cell, new))
        pieces, done = list[str](), 0
        for cell, new in sorted(changes, key=lambda change: change[0].token.start):
            pieces += self._script[done : cell.token.start], self._written(cell, new)
            done = cell.token.start + len(cell.token.text)
        return "".join(pieces) + self._script[done:]

    def _sort(self, cell: Cell) -> bool:
        """Return whether the masker is to see a cell, after filing it if it goes another way."""
        value, kind = cell.value, kind_of_key(cell.column)
        if self._root(cell) != _id(cell):
            self._followers.append(cell)
            return False
        if (raw := _bytes_in(cell)) is not None and _text_of(raw) is None:
            if (kind or len(raw) > _LONGEST_ID) and not raw.startswith(_STAND_IN):
                self._binary.append(cell)
            return False
        if self._types.get(_id(cell), "").startswith(_NEVER_PERSONAL) or value in self._choices:
            return False
        if _MADE_UP_UUID.fullmatch(str(value)):
            return False
        if _NUMBER.fullmatch(str(value)):
            return abs(float(value)) >= _SMALLEST_NUMBER
        return kind == "date_of_birth" or not _TIME.fullmatch(str(value))

    def _root(self, cell: Cell) -> ColumnId:
        """Return the column from which a foreign key's value comes, or else the cell's own."""
        chain = [_id(cell)]
        while (parent := self._parents.get(chain[-1])) and (parent, str(cell.value)) in self._held:
            if parent in chain:
                return min(chain[chain.index(parent) :])
            chain.append(parent)
        return chain[-1]

    def _is_array(self, cell: Cell) -> bool:
        return "[ ]" in self._types.get(_id(cell), "")[:60] and str(cell.value).startswith("{")

    def _shown(self, cell: Cell) -> Any:
        if (raw := _bytes_in(cell)) is not None:
            return _text_of(raw)
        if self._is_array(cell):
            return [_element(match) for match in _ELEMENT.finditer(cell.value)]
        return cell.value

    def _changes(self, value: Any) -> Iterator[tuple[Cell, Any]]:
        meanings: dict[tuple[ColumnId, Any], Any] = {}
        # By position, since masking may have changed a key.
        for rows, masked_rows in zip(self._offered.values(), value.values(), strict=True):
            for row, masked in zip(rows, masked_rows, strict=True):
                for cell, new in zip(row.values(), masked.values(), strict=True):
                    if new != self._shown(cell):
                        for spelling in _spellings(self._fitted(cell, new)):
                            if meanings.setdefault((_id(cell), spelling), cell.value) == cell.value:
                                break
                        yield cell, spelling

    def _fitted(self, cell: Cell, new: Any) -> Any:
        declared = self._types.get(_id(cell), "")
        if _bytes_in(cell) is not None:
            return str(new).encode()
        if isinstance(new, list):
            supply = iter(new)
            return _ELEMENT.sub(lambda match: _with_element(match, next(supply)), cell.value)
        if self._is_postgres and declared.startswith("UUID"):
            digest = hashlib.sha256(new.encode()).digest()
            return str(uuid.UUID(bytes=bytes(4) + digest[:12], version=4))
        width = _WIDTH.match(declared) if self._is_postgres else None
        if width and len(str(new)) > int(width[1]):
            message = f"a look-alike is too long for {cell.table}.{cell.column}"
            raise CasewrightError(message, f"it needs {len(str(new))} characters")
        return new

    def _written(self, cell: Cell, new: Any) -> str:
        token = cell.token
        if token.kind == "field":
            return escaped(f"\\x{new.hex()}" if isinstance(new, bytes) else str(new))
        if token.kind == "comment":
            return str(new)
        if token.kind == "dollar":
            tag = token.text[: token.text.index("$", 1) + 1]
            return f"{tag}{new}{tag}"
        return literal(new, self._is_postgres)


def _id(cell: Cell) -> ColumnId:
    return cell.table.lower(), cell.column.lower()


def _bytes_in(cell: Cell) -> bytes | None:
    if isinstance(cell.value, str) and _BYTEA.fullmatch(cell.value):
        return bytes.fromhex(cell.value[2:])
    return cell.value if isinstance(cell.value, bytes) else None


def _text_of(raw: bytes) -> str | None:
    with suppress(UnicodeDecodeError):
        # Text in UTF-16 also decodes, with a zero between its letters.
        return raw.decode() if raw.count(0) * 4 <= len(raw) else None
    return None


def _stand_in(raw: bytes) -> bytes:
    return _STAND_IN + hashlib.sha256(raw).digest()[:9]


def _element(match: re.Match[str]) -> str | None:
    if match[1] is None:
        return None if match[2] == "NULL" else match[2]
    return re.sub(r"\\(.)", r"\1", match[1], flags=re.DOTALL)


def _with_element(match: re.Match[str], new: str | None) -> str:
    if new is None or new == _element(match):
        return match[0]
    return '"' + re.sub(r'["\\]', r"\\\g<0>", new) + '"'


def _spellings(value: Any) -> Iterator[Any]:
    """Yield a value, and then with one letter in another case, as `Ann@x` differs from `ann@x`."""
    yield value
    if isinstance(value, str) and not value.startswith(("{", "[")):
        for at, letter in enumerate(value):
            if letter.isalpha():
                yield value[:at] + letter.swapcase() + value[at + 1 :]
