"""CSV and TSV text to rows, and back."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

from casewright.errors import Advice, CasewrightError, Problem
from casewright.files.memory import TABLE, MemoryCosts, require_room
from casewright.formats.tables.cells import Row
from casewright.limits import MAX_DOCUMENT_BYTES

HOW_TO_QUOTE = (
    "put a cell that holds a separator or a quote in double quotes, and double the quotes "
    'inside it, as in "{""a"": 1, ""b"": 2}"'
)
_WINDOWS = "windows-1252"
_NAME_IT = Advice("save it as UTF-8, or name its encoding, as in {}", encoding="cp1251")
_SEPARATOR_LINE = re.compile(r'"?sep=([^\n"])"?[,;\t]*\n', re.IGNORECASE)
# A spreadsheet runs such a cell as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*+\s*+[=+\-@]")
_JSON_START = re.compile(r'\s*(?:\{\s*"|\[\s*["{\[\d])')


def decode(data: bytes, encoding: str | None, costs: MemoryCosts = TABLE) -> tuple[str, list[str]]:
    """Return a table's text, with a note if it was taken for Windows-1252."""
    require_room(data, costs)
    text, notes = (_decoded_as(data, encoding), []) if encoding else _text_of(data)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        hint = "remove it, or if this is UTF-16 with no byte-order mark, save it as UTF-8"
        raise CasewrightError(Problem("this is not text: it holds a zero byte", hint, line=line))
    return text, notes


def _text_of(data: bytes) -> tuple[str, list[str]]:
    if not data:
        return "", []
    from bs4 import UnicodeDammit

    read = UnicodeDammit(data, user_encodings=["utf-8", _WINDOWS])
    text, found = read.unicode_markup or "", read.original_encoding or ""
    if found == _WINDOWS and not read.contains_replacement_characters:
        letters = " ".join(sorted(c for c in set(text) if not c.isascii())[:20])
        return text, [
            f"not UTF-8, so read as Windows-1252, which gives the characters {letters}; "
            "if they are wrong, save the file as UTF-8"
        ]
    if not found.startswith("utf") or (text and read.contains_replacement_characters):
        raise CasewrightError("this is neither Unicode nor Windows-1252 text", _NAME_IT)
    return text, []


def _decoded_as(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise CasewrightError(
            Problem(f"this is not {encoding} text", _NAME_IT, line=line)
        ) from None
    except (LookupError, ValueError):
        hint = "give a name like utf-8, cp1252, cp1251, mac_roman or shift_jis"
        raise CasewrightError(f"there is no encoding {encoding!r}", hint) from None


def normalise_newlines(text: str) -> str:
    """Normalise line ends, and remove the mark that DOS put at the end of a file."""
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.removesuffix("\x1a")


def separators_of(text: str, suffix: str) -> str:
    """Return the separators that the text may use, likeliest first."""
    if named := _SEPARATOR_LINE.match(text):
        return named[1]
    likeliest = "\t" if suffix in (".tsv", ".tab") else ","
    return likeliest + "".join(other for other in ",;\t|" if other != likeliest and other in text)


def rows_of(text: str, separator: str, padded: bool = False) -> Iterator[Row]:
    """Yield the rows that are not empty. `padded` drops the spaces that follow each separator."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_DOCUMENT_BYTES))
    if named := _SEPARATOR_LINE.match(text):
        text = text[named.end() - 1 :]
    lines = text.split("\n")
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": padded}
    reader = csv.reader((f"{line}\n" for line in lines), strict=True, **dialect)
    while True:
        line = reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            loosely = next(csv.reader([lines[line - 1]], **dialect), [])
            yield Row(line, loosely, "a quote in this row is out of place, or is never closed")
            continue
        if any(cell.strip() for cell in cells):
            cells = [c[1:] if c[:1] == "'" and _FORMULA.match(c) else c for c in cells]
            yield Row(line, cells)


def split_json(cells: list[str]) -> int | None:
    """Find a cell that holds only the start of some JSON, which a later cell ends."""
    opened = None
    for index, cell in enumerate(cells):
        if opened is None:
            if _JSON_START.match(cell) and _depth(cell) > 0:
                opened = index
        elif cell.rstrip().endswith(("}", "]")) and _depth(cell) < 0:
            return opened
    return None


def _depth(text: str) -> int:
    text = re.sub(r'"(?:[^"\\]++|\\.)*+(?:"|\\?\Z)', "", text)
    return text.count("{") + text.count("[") - text.count("}") - text.count("]")


def dump(rows: Iterable[list[str]], separator: str) -> bytes:
    """Write rows as UTF-8, with the byte-order mark that Excel needs."""
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(
        [f"'{cell}" if _FORMULA.match(cell) else cell for cell in row] for row in rows
    )
    return text.getvalue().encode("utf-8-sig")
