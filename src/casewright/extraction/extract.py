"""Taking a customer's rows from a live database, and giving them to a case."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from casewright.core import Case, Suite
from casewright.core.environment.data import DataSource
from casewright.data_files.sqlite_script import build
from casewright.data_files.stored import staged
from casewright.errors import Advice, CasewrightError, missing_extra, some, suggest_or_list
from casewright.extraction.related_rows import RelatedRows

if TYPE_CHECKING:
    from casewright.extraction.live_database import Link, LiveDatabase


@dataclass(frozen=True)
class CustomerRows:
    """Which rows to take from a live database."""

    #: The environment variable that holds the database's URL.
    from_env: str
    #: The starting row, as `{"customers.id": 42}`. A text may have `{KEY}` for one of the params.
    row: Mapping[str, Any]
    #: Tables to take whole, such as settings.
    tables: Sequence[str] = ()
    #: Foreign keys that the schema lacks, as `{"tickets.sender": "customers.email"}`.
    links: Mapping[str, str] = field(default_factory=dict)
    #: Tables whose rows are taken only if others need them, such as logs.
    skip_tables: Sequence[str] = ()
    #: The name of the data. By default, that of the suite's only data.
    data: str | None = None

    def with_params(self, params: Mapping[str, Any]) -> CustomerRows:
        """Put the params in place of each `{KEY}` in the starting row."""

        def param(match: re.Match[str]) -> str:
            if match[1] not in params:
                message = f"the starting row needs the param {match[1]!r}"
                raise CasewrightError(message, suggest_or_list(match[1], params))
            return str(params[match[1]])

        def filled(value: Any) -> Any:
            return re.sub(r"\{(\w+)\}", param, value) if isinstance(value, str) else value

        return replace(self, row={name: filled(value) for name, value in self.row.items()})

    def name_among(self, data: Mapping[str, DataSource]) -> str:
        if self.data or len(data) == 1:
            return self.data or next(iter(data))
        hint = Advice("give the name that the tools ask `casewright.data` for with {}", data="NAME")
        raise CasewrightError("the data needs a name", hint)


@dataclass(frozen=True)
class Extract:
    """A customer's real rows. They wait in a private folder until `discard`, or until exit."""

    name: str
    source: DataSource
    #: How many rows each table gave, if any.
    rows: dict[str, int]
    notes: list[str]

    def for_suite(self, suite: Suite) -> Suite:
        """Return a suite whose agent works on a copy of these rows."""
        return suite.replace(data=suite.data | {self.name: self.source}, cases=[])

    def for_case(self, case: Case) -> Case:
        """Return the case with these rows, which masking then masks along with it."""
        return case.replace(data=case.data | {self.name: self.source})


def extract_rows(wanted: CustomerRows, data: Mapping[str, DataSource]) -> Extract:
    """Read the rows, as a source that takes the place of one of `data`."""
    if not find_spec("sqlalchemy"):
        raise missing_extra("reading a live database", "data")
    from casewright.extraction.live_database import live_database

    name = wanted.name_among(data)
    with live_database(wanted.from_env) as database:
        found = _related_rows(database, wanted)
        script = database.script(
            database.insert(database.tables[table], row)
            for table, rows in found.rows.items()
            for _, row in sorted(rows.items(), key=lambda item: _order(item[0]))
        )
    if database.kind == "sqlite":
        _require_loadable(script)
    # Tools that read the live database's variable must find the copy there.
    like = data.get(name) or DataSource(path=name, env=wanted.from_env, scheme=database.scheme)
    if like.scheme and like.scheme.startswith("sqlite") != (database.kind == "sqlite"):
        like = like.replace(scheme=database.scheme)
    like = like.replace(kind=database.kind, allow_pii=False)
    source = staged(name, like, "rows.sql", lambda path: path.write_bytes(script.encode()))
    notes = [*found.notes, *database.notes, *_unreached(database, found, wanted)]
    return Extract(name, source, {t: len(rows) for t, rows in found.rows.items() if rows}, notes)


def _related_rows(database: LiveDatabase, wanted: CustomerRows) -> RelatedRows:
    start = [(*_column_named(database, name), value) for name, value in wanted.row.items()]
    if len({table for table, _, _ in start}) != 1:
        hint = Advice("give {}", row={"TABLE.COLUMN": "VALUE"})
        raise CasewrightError("there must be one starting row, in one table", hint)
    root = start[0][0]
    database.links += (_link(database, *names) for names in wanted.links.items())
    whole = [_table_named(database, name) for name in wanted.tables]
    if root in whole:
        raise CasewrightError(f"all of {root} would be every customer")
    found = RelatedRows(database, root, {column: value for _, column, value in start})
    found.add_descendants({_table_named(database, name) for name in wanted.skip_tables})
    for table in whole:
        found.add_table(table)
    found.add_parents()
    return found


def _table_named(database: LiveDatabase, name: str) -> str:
    if (name := name.removeprefix("public.")) not in database.tables:
        hint = suggest_or_list(name, database.tables)
        raise CasewrightError(f"the database has no table {name!r}", hint)
    return name


def _column_named(database: LiveDatabase, name: str) -> tuple[str, str]:
    table, dot, column = name.rpartition(".")
    if not dot:
        raise CasewrightError(f"{name!r} must be written TABLE.COLUMN")
    columns = database.tables[table := _table_named(database, table)].columns
    if column not in columns:
        raise CasewrightError(f"{table} has no column {column!r}", suggest_or_list(column, columns))
    return table, column


def _link(database: LiveDatabase, child: str, parent: str) -> Link:
    from casewright.extraction.live_database import Link

    (table, column), (other, target) = (_column_named(database, n) for n in (child, parent))
    return Link(table, (column,), other, (target,))


def _order(identity: tuple[Any, ...]) -> list[tuple[int, str]]:
    """Sort rows as the database keeps them, with the numbers in their identity as numbers."""
    return [(len(part), part) for part in re.findall(r"\d+|\D+", str(identity))]


def _require_loadable(script: str) -> None:
    try:
        build(script)
    except sqlite3.Error as error:
        raise CasewrightError(f"the rows do not load into their schema: {error}") from None


def _unreached(database: LiveDatabase, found: RelatedRows, wanted: CustomerRows) -> list[str]:
    linked = {table for link in database.links for table in (link.child, link.parent)}
    named = {*linked, *wanted.tables, *wanted.skip_tables}
    if not (tables := [t for t, rows in found.rows.items() if not rows and t not in named]):
        return []
    how = {"tables": ["NAME"], "links": {"TABLE.COLUMN": "TABLE.COLUMN"}}
    return [
        Advice(f"no foreign key leads to {some(sorted(tables))}; fill one with {{}} or {{}}", **how)
    ]
