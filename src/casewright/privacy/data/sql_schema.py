"""What a script's statements say of its tables: their columns, types and foreign keys."""

from __future__ import annotations

from collections.abc import Iterator

from casewright.data_files.sql_tokens import Token

#: A table and a column, in lower case.
ColumnId = tuple[str, str]

_CONSTRAINTS = ("CONSTRAINT", "PRIMARY", "FOREIGN", "UNIQUE", "CHECK", "EXCLUDE", "LIKE")
_BEFORE_A_NAME = ("IF", "NOT", "EXISTS", "ONLY")


def name_after(tokens: list[Token], keyword: str) -> tuple[str, list[Token]]:
    """Return the table that follows `keyword`, without its schema, and the tokens after it."""
    at = next((n + 1 for n, token in enumerate(tokens) if token.word == keyword), len(tokens))
    while at < len(tokens) and tokens[at].word in _BEFORE_A_NAME:
        at += 1
    while at + 2 < len(tokens) and tokens[at + 1].word == ".":
        at += 2
    return (str(tokens[at].value), tokens[at + 1 :]) if at < len(tokens) else ("", [])


def lists_in(tokens: list[Token]) -> Iterator[list[list[Token]]]:
    """Yield each outermost bracket, split at its commas."""
    items: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        mark = token.text if token.kind == "mark" else ""
        depth -= mark in (")", "]") and depth > 0
        if depth == 0 and mark in (")", "]"):
            yield items
            items = [[]]
        elif depth == 1 and mark == ",":
            items.append([])
        elif depth:
            items[-1].append(token)
        depth += mark in ("(", "[")


def names_in(tokens: list[Token]) -> list[str]:
    """Return the list of names that `tokens` start with, if they do."""
    if not tokens or tokens[0].word != "(":
        return []
    return [str(item[0].value) for item in next(lists_in(tokens), []) if item]


def _after(tokens: list[Token], *words: str) -> list[Token] | None:
    said = [token.word for token in tokens]
    starts = (n for n in range(len(said)) if tuple(said[n : n + len(words)]) == words)
    return next((tokens[n + len(words) :] for n in starts), None)


class ScriptSchema:
    def __init__(self) -> None:
        self.columns: dict[str, list[str]] = {}
        #: All that follows a column's name, in capitals.
        self.types: dict[ColumnId, str] = {}
        self._primary: dict[str, list[str]] = {}
        self._references: list[tuple[str, list[str], str, list[str]]] = []

    def learn(self, statement: list[Token]) -> None:
        """Take note of a CREATE TABLE or an ALTER TABLE."""
        if not any(token.word == "TABLE" for token in statement[1:4]):
            return
        table, rest = name_after(statement, "TABLE")
        table = table.lower()
        if statement[0].word == "ALTER":
            self._learn_keys(table, rest, [])
        elif rest and rest[0].word == "(":
            self.columns[table] = []
            for item in filter(None, next(lists_in(rest), [])):
                own = [] if item[0].word in _CONSTRAINTS else [str(item[0].value)]
                for name in own:
                    self.columns[table].append(name)
                    self.types[table, name.lower()] = " ".join(t.text.upper() for t in item[1:])
                self._learn_keys(table, item, own)

    def parents(self) -> dict[ColumnId, ColumnId]:
        """Return the column that each column of a foreign key points at."""
        return {
            (table, column.lower()): (parent, target.lower())
            for table, columns, parent, targets in self._references
            for column, target in zip(
                columns, targets or self._primary.get(parent, []), strict=False
            )
        }

    def _learn_keys(self, table: str, tokens: list[Token], own: list[str]) -> None:
        if (rest := _after(tokens, "PRIMARY", "KEY")) is not None:
            self._primary[table] = own or names_in(rest)
        if _after(tokens, "REFERENCES"):
            parent, rest = name_after(tokens, "REFERENCES")
            columns = own or names_in(_after(tokens, "FOREIGN", "KEY") or [])
            self._references.append((table, columns, parent.lower(), names_in(rest)))
