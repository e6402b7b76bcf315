"""Splitting a SQLite or PostgreSQL script into statements, and reading and writing its literals."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from casewright.errors import CasewrightError, Problem

_COMMON = r"""
    (?P<space>\s+)
  | (?P<comment>--[^\n]*|/\*.*?(?:\*/|\Z)|\\[^\n]*)
  | (?P<text>'(?:[^']++|'')*+')
  | (?P<name>"(?:[^"]++|"")*+")
  | (?P<number>\d+\.?\d*(?:[eE][+-]?\d+)?)
  | (?P<word>[^\W\d][\w$]*)
  | (?P<unclosed>['"]|\$\w*\$)
  | (?P<mark>.)
"""
_SQLITE = re.compile(
    r"(?P<blob>[xX]'(?:[0-9a-fA-F]{2})*+') | (?P<bracketed>`[^`]*`|\[[^\[\]]*\]) |" + _COMMON,
    re.DOTALL | re.VERBOSE,
)
_POSTGRES = re.compile(
    r"""(?P<escaped>[eE]'(?:[^'\\]++|\\.|'')*+')
      | (?P<dollar>\$(?P<tag>(?:[^\W\d]\w*)?)\$.*?\$(?P=tag)\$) |"""
    + _COMMON,
    re.DOTALL | re.VERBOSE,
)
_END_OF_COPY = re.compile(r"^\\\.\r?$", re.MULTILINE)
#: Outside a COPY, these show rows that would be taken for code, and never searched: psql's
#: own `\copy`, the end of some rows, and an email address.
_BARE_ROWS = re.compile(r"\\copy\b|\\\.|(?<=\w)@[\w-]+\.\w", re.IGNORECASE)
_ESCAPE = re.compile(r"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{4})|(.))", re.DOTALL)
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_ESCAPES = str.maketrans({"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"})


class Token(NamedTuple):
    #: The name of a group in the patterns above, or `copy` for the rows that follow a COPY.
    kind: str
    text: str
    start: int

    @property
    def word(self) -> str:
        """A keyword in capitals, or a mark. It is empty for anything else."""
        return self.text.upper() if self.kind in ("word", "mark") else ""

    @property
    def value(self) -> Any:
        """What a literal stands for, or a name without its quotes."""
        text = self.text
        if self.kind in ("text", "name", "bracketed"):
            return text[1:-1].replace(text[0] * 2, text[0])
        if self.kind == "escaped":
            return unescaped(text[2:-1].replace("\\\\", "\\134").replace("''", "'"))
        if self.kind == "dollar":
            tag = text.index("$", 1) + 1
            return text[tag:-tag]
        if self.kind == "number":
            return int(text) if text.isdecimal() and len(text) < 100 else float(text)
        return bytes.fromhex(text[2:-1]) if self.kind == "blob" else text


def statements_in(script: str, is_postgres: bool) -> Iterator[list[Token]]:
    """Yield the tokens of each statement, with its comments and without its spaces."""
    pattern, position = _POSTGRES if is_postgres else _SQLITE, 0
    tokens: list[Token] = []
    if "\0" in script and not is_postgres:
        raise _broken(script, script.index("\0"), "SQL cannot hold a null character")
    while match := pattern.match(script, position):
        kind, position = str(match.lastgroup), match.end()
        if kind == "unclosed":
            raise _broken(script, match.start(), "this quotation is never closed")
        if match[0][0] in "\\@" and _BARE_ROWS.match(script, match.start()):
            message = "only `COPY ... FROM stdin;` can bring rows or values with no quotation marks"
            raise _broken(script, match.start(), message)
        if kind != "space":
            tokens.append(Token(kind, match[0], match.start()))
        if match[0] == ";":
            if is_postgres and _reads_rows(tokens):
                if not (end := _END_OF_COPY.search(script, position)):
                    raise _broken(script, position, "the rows of this COPY never end")
                start = script.index("\n", position) + 1
                tokens.append(Token("copy", script[start : end.start()], start))
                position = end.end()
            yield tokens
            tokens = []
    if tokens:
        yield tokens


def _reads_rows(tokens: list[Token]) -> bool:
    first = next(token.word for token in tokens if token.kind != "comment")
    return first == "COPY" and any(token.word == "STDIN" for token in tokens)


def _broken(script: str, position: int, message: str) -> CasewrightError:
    return CasewrightError(Problem(f"line {script.count(chr(10), 0, position) + 1}: {message}"))


def unescaped(text: str) -> str:
    """Read PostgreSQL's backslash escapes."""

    def character(match: re.Match[str]) -> str:
        if match[4] is not None:
            return _CONTROLS.get(match[4], match[4])
        return chr(int(match[1], 8) if match[1] else int(match[2] or match[3], 16))

    return _ESCAPE.sub(character, text)


def escaped(text: str) -> str:
    return text.translate(_ESCAPES)


def literal(value: Any, is_postgres: bool) -> str:
    """Write a value as SQL. No carriage return is left bare, as hashing and git would drop it."""
    if value is None:
        return "NULL"
    if isinstance(value, bytes):
        return f"'\\x{value.hex()}'" if is_postgres else f"X'{value.hex()}'"
    if isinstance(value, float) and math.isinf(value):
        return "9e999" if value > 0 else "-9e999"
    if not isinstance(value, str):
        return str(value)
    if not re.search("[\r\n\0]" if is_postgres else "[\r\0]", value):
        return "'" + value.replace("'", "''") + "'"
    if is_postgres:
        return "E'" + escaped(value).replace("'", "''") + "'"
    return f"CAST(X'{value.encode(errors='replace').hex()}' AS TEXT)"
