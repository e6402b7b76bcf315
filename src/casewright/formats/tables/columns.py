"""The columns that a table may have, and where each goes in a case."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from casewright.errors import Advice, CasewrightError, DataPath, Problem, format_path, suggest
from casewright.formats.tables import cells
from casewright.formats.tables.cells import CellKind
from casewright.formats.tables.options import ImportOptions


class Column(NamedTuple):
    name: str
    #: Where its value goes in a case's data.
    path: tuple[str, ...]
    kind: CellKind


def _columns(under: tuple[str, ...], **kinds: CellKind) -> list[Column]:
    return [Column(name, (*under, name), kind) for name, kind in kinds.items()]


#: In the order of an export. A column that holds a map comes after those that hold its parts.
COLUMNS = [
    *_columns((), id=cells.TEXT, title=cells.TEXT, input=cells.INPUT),
    *_columns(
        ("expect",),
        equals=cells.TEXT,
        contains=cells.PHRASES,
        not_contains=cells.FORBIDDEN,
        matches=cells.TEXT,
        json_schema=cells.JSON,
        no_pii=cells.FLAG,
        tools=cells.TOOLS,
        forbidden_tools=cells.TOOLS,
        tool_order=cells.TOOLS,
        tool_args=cells.JSON,
        effects=cells.JSON,
        grounded=cells.FLAG,
        no_error=cells.FLAG,
        max_steps=cells.NUMBER,
        max_turns=cells.NUMBER,
        max_tokens=cells.NUMBER,
        max_latency_ms=cells.NUMBER,
        max_cost_usd=cells.NUMBER,
        answer=cells.TEXT,
        assertions=cells.SENTENCES,
        dimensions=cells.DIMENSIONS,
    ),
    *_columns((), expect=cells.JSON, without=cells.NAMES, turns=cells.JSON, history=cells.JSON),
    *_columns((), stubs=cells.JSON, faults=cells.JSON, approvals=cells.JSON),
    *_columns((), now=cells.TIME, params=cells.JSON, description=cells.TEXT, tags=cells.NAMES),
    *_columns((), domain=cells.TEXT, split=cells.CHOICE, disabled=cells.FLAG),
    Column("review_status", ("review", "status"), cells.CHOICE),
    Column("reviewed_by", ("review", "by"), cells.TEXT),
    Column("review_notes", ("review", "notes"), cells.TEXT),
    *_columns((), allow_pii=cells.FLAG, lookalikes=cells.SENTENCES, recorded=cells.JSON),
    *_columns((), needs_snapshot=cells.FLAG, metadata=cells.JSON, source=cells.JSON),
    Column("case_json", (), cells.JSON),
]
#: In these, an empty list expects that nothing happens. In others it says nothing.
EMPTY_MEANS_NONE = ("effects",)
#: Maps whose keys can each have a column, such as `params.plan`.
OPEN_MAPS = ("params", "metadata")

#: What AgenticLens keeps in a case's metadata.
METADATA_FIELDS = ("domain", "split", "review_status", "reviewed_by", "review_notes")
#: Its expectations that take more than a new name.
TRANSLATED_COLUMNS = (
    *("required_output_fields", "required_tool_arguments", "evaluators", "required_tool_order"),
)
_ASKING = ("question", "prompt", "query")
_SYNONYMS = {
    "name": "title",
    "expected_output": "equals",
    "expected_contains": "contains",
    "output_json_schema": "json_schema",
    "required_tools": "tools",
    "expected_tool_arguments": "tool_args",
}


def fold_name(name: str) -> str:
    return re.sub(r"[\s_\-\ufeff\u200b]", "", name.casefold())


_BY_NAME = {
    column.name: column
    for column in (
        *COLUMNS,
        *_columns((), **dict.fromkeys(("review", *TRANSLATED_COLUMNS), cells.JSON)),
    )
}
_BY_NAME["required_tool_order"] = Column(
    TRANSLATED_COLUMNS[-1], TRANSLATED_COLUMNS[-1:], cells.TOOLS
)
_BY_NAME |= {theirs: _BY_NAME[ours] for theirs, ours in _SYNONYMS.items()}
_BY_FOLDED = {fold_name(name): column for name, column in _BY_NAME.items()}


def column_named(name: str) -> Column | None:
    """Find a column. Case, spaces, `-` and `_` count only in the key of an open map."""
    head, _, key = name.partition(".")
    head, key = fold_name(head), key.strip()
    if head == "metadata" and key.casefold() in METADATA_FIELDS:
        return _BY_NAME[key.casefold()]
    if head in OPEN_MAPS and key:
        return Column(f"{head}.{key}", (head, key), cells.TEXT)
    return _BY_FOLDED.get(fold_name(name))


def likely_column(name: str) -> str | None:
    """Return the name of the column that an unknown title is probably meant to be."""
    from difflib import get_close_matches

    if (folded := fold_name(name[:60])) in _ASKING:
        return "input"
    close = get_close_matches(folded, _BY_FOLDED, n=1, cutoff=0.75)
    return _BY_FOLDED[close[0]].name if close else None


def holds_input(column: Column | None) -> bool:
    """Return whether the column can hold what the agent is asked."""
    return column is not None and column.name in ("input", "turns", "case_json")


class ColumnNames:
    """One file's column names, with the user's `--map` and `--ignore-column`."""

    def __init__(self, options: ImportOptions) -> None:
        self._given = {fold_name(name): name for name in (*options.map, *options.ignore)}
        self._chosen: dict[str, Column | None] = dict.fromkeys(self._given)
        for theirs, ours in options.map.items():
            if not (column := column_named(ours)):
                hint = suggest(ours, _BY_NAME) or f"to keep it as a note, use metadata.{ours}"
                message = Advice(f"{{}}: there is no column {ours!r}", map={theirs: ours})
                raise CasewrightError(message, hint)
            self._chosen[fold_name(theirs)] = column

    def knows(self, name: str) -> bool:
        return fold_name(name) in self._chosen or column_named(name) is not None

    def column(self, name: str) -> Column | None:
        """Return the column for a name, or `None` if it is ignored or unknown."""
        return self._chosen.get(fold_name(name), column_named(name))

    def unused(self, names: Iterable[str]) -> Iterator[Problem]:
        found = set(map(fold_name, names))
        for key, name in self._given.items():
            if key not in found:
                option = "map" if self._chosen[key] else "ignore"
                message = f"{{}} names {name!r}, but the file has no such column"
                yield Problem(Advice(message, **{option: ...}))


def unknown_column(name: str, noun: str = "column") -> Problem:
    name = name[:60]
    ways = "say what it is with {}, or leave it out with {}"
    if fold_name(name) in _ASKING:
        hint = Advice("if the agent is asked this, add {}", map={name: "input"})
    else:
        if close := suggest(name, _BY_NAME):
            ways = f"{close} If not, {ways}"
        hint = Advice(ways, map={name: "OURS"}, ignore=[name])
    return Problem(f"unknown {noun} {name!r}", hint, code="unknown-key")


def set_value(case: dict[str, Any], path: DataPath, value: Any) -> None:
    """Put `value` at `path`. Maps above the level of a check merge; nothing is overwritten."""
    if not path or (path in (("expect",), ("review",), ("params",), ("metadata",))):
        if not isinstance(value, dict):
            raise ValueError('expected a map, such as {"key": "value"}')
        for key, item in value.items():
            set_value(case, (*path, key), item)
        return
    parent = case.setdefault(str(path[0]), {}) if len(path) > 1 else case
    if path[-1] in parent:
        raise ValueError(f"{format_path(path)} is given twice")
    parent[str(path[-1])] = value
