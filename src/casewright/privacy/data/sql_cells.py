"""Finding each literal in a SQL script, with the table, row and column that it is for."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from casewright.data_files.sql_tokens import Token, statements_in, unescaped
from casewright.errors import CasewrightError
from casewright.privacy.data.sql_schema import ScriptSchema, lists_in, name_after, names_in

#: Stands for the table of a literal that is in no row.
NO_TABLE = "(statements)"
_LITERALS = ("text", "escaped", "dollar", "number", "blob")
_DEFINITIONS = ("CREATE", "ALTER", "SET", "PRAGMA", "DROP", "COMMENT")
#: What `pg_dump` writes above each object.
_DUMP_HEADING = re.compile(r"-- (?:Data for )?Name: [^;]*; Type: .*|\\(?:un)?restrict .*")


class Cell(NamedTuple):
    table: str
    column: str
    value: Any
    #: A `field` is one of COPY's.
    token: Token


class ScriptCells:
    """A script's rows, and the texts in its definitions and comments."""

    def __init__(self, script: str, is_postgres: bool) -> None:
        self.schema = ScriptSchema()
        self.rows: list[list[Cell]] = []
        self.code: list[Cell] = []
        # SQLite takes a name that it does not know for text.
        self._literals = _LITERALS if is_postgres else (*_LITERALS, "name")
        for tokens in statements_in(script, is_postgres):
            comments = (t for t in tokens if t.kind == "comment")
            self.code += (_loose(t) for t in comments if not _DUMP_HEADING.fullmatch(t.text))
            if tokens := [token for token in tokens if token.kind != "comment"]:
                self._read(tokens)

    def _read(self, tokens: list[Token]) -> None:
        words = [token.word for token in tokens]
        if words[0] in _DEFINITIONS or words[:2] == ["SELECT", "PG_CATALOG"]:
            self.schema.learn(tokens)
            self.code += (_loose(t) for t in tokens if t.kind in _LITERALS and t.kind != "number")
            return
        rows: list[list[Cell]] = []
        if tokens[-1].kind == "copy":
            if words[words.index("STDIN") + 1] != ";":
                raise CasewrightError("a COPY with options is not in the plain text format")
            rows += self._copied(*self._target(tokens, "COPY"), tokens[-1])
        elif "INTO" in words and "VALUES" in words:
            table, columns = self._target(tokens, "INTO")
            for items in lists_in(tokens[words.index("VALUES") :]):
                rows += self._inserted(table, columns, items)
        placed = {cell.token.start for row in rows for cell in row}
        table = name_after(tokens, "UPDATE")[0] if words[0] == "UPDATE" else NO_TABLE
        for n, token in enumerate(tokens):
            if token.kind in _LITERALS and token.start not in placed:
                column = str(tokens[n - 2].value) if n > 1 and words[n - 1] == "=" else "text"
                rows.append([Cell(table, column, token.value, token)])
        self.rows += (row for row in rows if row and row[0].table != "sqlite_sequence")

    def _target(self, tokens: list[Token], keyword: str) -> tuple[str, list[str]]:
        table, rest = name_after(tokens, keyword)
        return table, names_in(rest) or self.schema.columns.get(table.lower(), [])

    def _inserted(
        self, table: str, columns: list[str], items: list[list[Token]]
    ) -> Iterator[list[Cell]]:
        """Yield a row, and then one for each further literal in an expression."""
        row = []
        for position, item in enumerate(items):
            found = [t for t in item if t.kind in self._literals]
            cells = [Cell(table, _column(columns, position), t.value, t) for t in found]
            row += cells[:1]
            yield from ([cell] for cell in cells[1:])
        yield row

    def _copied(self, table: str, columns: list[str], block: Token) -> Iterator[list[Cell]]:
        start = block.start
        for line in block.text.split("\n")[:-1]:
            row, at = [], start
            for position, field in enumerate(line.removesuffix("\r").split("\t")):
                if field != "\\N":
                    token = Token("field", field, at)
                    row.append(Cell(table, _column(columns, position), unescaped(field), token))
                at += len(field) + 1
            start += len(line) + 1
            yield row


def _column(columns: list[str], position: int) -> str:
    return columns[position] if position < len(columns) else f"column {position + 1}"


def _loose(token: Token) -> Cell:
    return Cell(NO_TABLE, "text", token.value, token)
