"""A live SQLite or PostgreSQL database, opened read-only, at one moment in time.

Its URL comes from the environment, and no message repeats any part of it.
"""

from __future__ import annotations

import os
import re
import sqlite3
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sql
from sqlalchemy.pool import NullPool

from casewright.copies.sources import quoted
from casewright.core.environment.data import DataKind
from casewright.data_files.sqlite_script import SqliteSchema, insert
from casewright.errors import Advice, CasewrightError, missing_extra
from casewright.files.atomic import os_errors
from casewright.limits import MAX_EXTRACTED_BYTES, MAX_EXTRACTION_QUERY_S
from casewright.runtime.copies.sqlite import is_database

_CONNECT_TIMEOUT_S = 10
#: What a driver quotes or brackets may be a host, a user or a value.
_QUOTATION = re.compile(r"""\s?(?:"[^"]*"|'[^']*'|\([^()]*\))""")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


class Link(NamedTuple):
    """A foreign key."""

    child: str
    columns: tuple[str, ...]
    parent: str
    targets: tuple[str, ...]


class Table(NamedTuple):
    name: str
    schema: str | None
    #: Those that an INSERT sets.
    columns: list[str]
    required: frozenset[str]
    #: The columns that tell two rows apart, even if all of their values agree.
    identity: list[str]
    numbers: frozenset[str] = frozenset()
    #: Other tables inherit from it, and their rows are not its own.
    has_heirs: bool = False

    @property
    def quoted(self) -> str:
        return ".".join(quoted(part) for part in (self.schema, self.name) if part)


class LiveDatabase(ABC):
    kind: DataKind

    def __init__(self, connection: sql.Connection) -> None:
        self._connection = connection
        #: By the name that a user gives, which has the schema unless that is the default one.
        self.tables: dict[str, Table] = {}
        self.links: list[Link] = []
        #: What its URL starts with, if a copy's must too.
        self.scheme: str | None = None
        #: What the copy will lack.
        self.notes: list[str] = []

    @abstractmethod
    def script(self, inserts: Iterable[str]) -> str:
        """Return a script that builds the schema with these rows."""

    @abstractmethod
    def insert(self, table: Table, row: dict[str, Any]) -> str:
        """Return the statement that adds a row."""

    def _selected(self, name: str) -> sql.ColumnElement[Any]:
        return _column(name)

    def rows(
        self, table: Table, columns: Sequence[str], keys: Sequence[Sequence[Any]], limit: int
    ) -> Generator[dict[str, Any]]:
        """Yield up to `limit` rows whose `columns` have one of `keys`. No columns means any row."""
        names = list(dict.fromkeys([*table.identity, *table.columns, *self._linked(table)]))
        source = sql.table(_name(table.name), schema=table.schema and _name(table.schema))
        query = sql.select(*map(self._selected, names)).select_from(source).limit(limit)
        if columns:
            query = query.where(sql.or_(*(_has_key(columns, key) for key in keys)))
        if table.has_heirs:
            query = query.with_hint(source, "ONLY", "postgresql")
        with self._connection.execute(query, execution_options={"yield_per": 20}) as rows:
            yield from (dict(zip(names, row, strict=True)) for row in rows)

    def unique_keys(self, table: Table) -> list[list[str]]:
        """Return the columns of each unique key, unless it has an expression."""
        inspector, where = sql.inspect(self._connection), (table.name, table.schema)
        with warnings.catch_warnings(action="ignore"):  # Of indexes on expressions.
            keys: list[Sequence[str | None]] = [
                inspector.get_pk_constraint(*where)["constrained_columns"],
                *(key["column_names"] for key in inspector.get_unique_constraints(*where)),
                *(key["column_names"] for key in self._indexes(inspector, table) if key["unique"]),
            ]
        return [list(map(str, key)) for key in keys if key and all(key)]

    def _indexes(self, inspector: sql.Inspector, table: Table) -> list[Any]:
        options = {"include_auto_indexes": True} if self.kind == "sqlite" else {}
        return inspector.get_indexes(table.name, table.schema, **options)

    def _linked(self, table: Table) -> Iterator[str]:
        """Yield the columns of the table's keys, of which some may be generated."""
        for link in self.links:
            yield from link.columns if self.tables[link.child] is table else ()
            yield from link.targets if self.tables[link.parent] is table else ()


def _name(name: str) -> sql.quoted_name:
    return sql.quoted_name(name, quote=True)


def _column(name: str) -> sql.ColumnElement[Any]:
    return sql.column(_name(name))


def _has_key(columns: Sequence[str], key: Sequence[Any]) -> sql.ColumnElement[bool]:
    # With no type, a value takes that of its column, and an index on that can be used.
    values = (sql.bindparam(None, value, type_=sql.types.NullType()) for value in key)
    return sql.and_(*(_column(c).bool_op("=")(v) for c, v in zip(columns, values, strict=True)))


class _Sqlite(LiveDatabase):
    kind = "sqlite"

    def __init__(self, connection: sql.Connection, raw: sqlite3.Connection) -> None:
        super().__init__(connection)
        self._raw, self._schema = raw, SqliteSchema(raw)
        inspector = sql.inspect(connection)
        primary = {}
        for name in self._schema.tables:
            info = raw.execute('SELECT name, "notnull", pk FROM pragma_table_info(?)', [name])
            columns = sorted(info, key=lambda column: column[2])
            primary[name] = [column for column, _, position in columns if position]
            required = frozenset(column for column, *flags in columns if any(flags))
            identity = ["_rowid_"] if self._has_rowid(name) else primary[name]
            self.tables[name] = Table(name, None, self._schema.columns(name), required, identity)
        # A key may spell a name in another case than its table does.
        spelling = {name.lower(): name for name in self.tables}
        for name in self.tables:
            for key in inspector.get_foreign_keys(name):
                if parent := spelling.get(key["referred_table"].lower()):
                    own = {column.lower(): column for column in self.tables[parent].columns}
                    targets = [own.get(c.lower(), c) for c in key["referred_columns"]]
                    columns, targets = key["constrained_columns"], targets or primary[parent]
                    if len(columns) == len(targets):
                        self.links.append(Link(name, tuple(columns), parent, tuple(targets)))
        self.notes += (
            f"the index {n} keeps no text, so it is empty" for n in self._schema.contentless
        )

    def _has_rowid(self, table: str) -> bool:
        try:
            self._raw.execute(f"SELECT _rowid_ FROM {quoted(table)} LIMIT 0")
        except sqlite3.OperationalError:
            return False
        return True

    def rows(
        self, table: Table, columns: Sequence[str], keys: Sequence[Sequence[Any]], limit: int
    ) -> Generator[dict[str, Any]]:
        deadline = time.monotonic() + MAX_EXTRACTION_QUERY_S
        self._raw.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
        yield from super().rows(table, columns, keys, limit)
        self._raw.set_progress_handler(None, 0)

    def insert(self, table: Table, row: dict[str, Any]) -> str:
        return insert(table.quoted, table.columns, [row[c] for c in table.columns], False)

    def script(self, inserts: Iterable[str]) -> str:
        return self._schema.script(inserts)


class _Postgres(LiveDatabase):
    kind = "postgres"

    def __init__(self, connection: sql.Connection, url: sql.URL) -> None:
        super().__init__(connection)
        self._url = url
        for setting in (
            "TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
            f"LOCAL statement_timeout = '{MAX_EXTRACTION_QUERY_S}s'",
            "LOCAL search_path = public",
            "LOCAL DateStyle = ISO",
            "LOCAL IntervalStyle = postgres",
            "LOCAL bytea_output = hex",
        ):
            connection.exec_driver_sql(f"SET {setting}")
        listed = connection.execute(sql.text(_POSTGRES_TABLES))
        for schema, name, has_heirs, columns, required, numbers in listed:
            self.tables[_label(schema, name)] = Table(
                name,
                schema,
                columns or [],
                frozenset(required or ()),
                ["tableoid", "ctid"],
                frozenset(numbers or ()),
                has_heirs,
            )
        inspector = sql.inspect(connection)
        for schema in sorted({str(table.schema) for table in self.tables.values()}):
            found = inspector.get_multi_foreign_keys(schema)
            for (_, name), keys in sorted(found.items()):
                for key in keys:
                    child = _label(schema, name)
                    parent = _label(key["referred_schema"] or "public", key["referred_table"])
                    columns, targets = key["constrained_columns"], key["referred_columns"]
                    if child in self.tables and parent in self.tables:
                        self.links.append(Link(child, tuple(columns), parent, tuple(targets)))

    def _selected(self, name: str) -> sql.ColumnElement[Any]:
        # As text, any type reads back exactly. A value that is cut is past the limit anyway.
        return sql.func.left(sql.cast(_column(name), sql.Text), MAX_EXTRACTED_BYTES + 1)

    def insert(self, table: Table, row: dict[str, Any]) -> str:
        values = (
            _Bare(row[c]) if c in table.numbers and _NUMBER.fullmatch(row[c] or "") else row[c]
            for c in table.columns
        )
        return insert(table.quoted, table.columns, list(values), True)

    def script(self, inserts: Iterable[str]) -> str:
        from casewright.extraction.postgres_schema import schema_around

        counters = self._connection.execute(sql.text(_POSTGRES_COUNTERS)).scalars()
        script, notes = schema_around(self._url, [*inserts, *counters])
        self.notes += notes
        return script


class _Bare(NamedTuple):
    """A number that is written just as the database gave it."""

    text: str

    def __str__(self) -> str:
        return self.text


def _label(schema: str, name: str) -> str:
    return name if schema == "public" else f"{schema}.{name}"


_POSTGRES_TABLES = r"""
SELECT nspname, relname, relhassubclass AND relkind = 'r',
    array_agg(attname::text ORDER BY attnum) FILTER (WHERE attgenerated = ''),
    array_agg(attname::text) FILTER (WHERE attnotnull),
    array_agg(attname::text) FILTER (WHERE atttypid IN (20, 21, 23, 1700))
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$)'
    AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = c.oid AND deptype = 'e')
GROUP BY 1, 2, 3 ORDER BY 1, 2
"""
#: Each sequence goes on from where the live one is, or if the user may not see that, from the
#: highest id that was taken. Either way, a new id is no row's.
_POSTGRES_COUNTERS = """
SELECT CASE WHEN last_value IS NOT NULL
    THEN format('SELECT pg_catalog.setval(%L, %s);', s.name, last_value)
    ELSE format('SELECT pg_catalog.setval(%L, max(%I)) FROM %I.%I HAVING max(%I) >= %s;',
        s.name, attname, schemaname, owner.relname, attname, min_value) END
FROM (SELECT *, format('%I.%I', schemaname, sequencename) AS name FROM pg_sequences) s
    JOIN pg_namespace n ON nspname = schemaname
    JOIN pg_class c ON c.relname = sequencename AND c.relnamespace = n.oid
    LEFT JOIN pg_depend ON objid = c.oid AND deptype IN ('a', 'i') AND refobjsubid > 0
    LEFT JOIN pg_class owner ON owner.oid = refobjid
    LEFT JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
WHERE last_value IS NOT NULL OR attname IS NOT NULL ORDER BY 1
"""


@contextmanager
def live_database(variable: str) -> Iterator[LiveDatabase]:
    """Open the database whose URL, or SQLite path, is in the environment variable."""
    url = _url_in(variable)
    try:
        if url.get_backend_name() == "sqlite":
            raw = _open_sqlite(Path(url.database or ""), variable)
            engine = sql.create_engine("sqlite://", creator=lambda: raw, poolclass=NullPool)
            with engine.connect() as connection:
                raw.execute("BEGIN")
                yield _with_scheme(_Sqlite(connection, raw), variable)
        else:
            with _postgres_engine(url).connect() as connection:
                yield _with_scheme(_Postgres(connection, url), variable)
    except (sql.exc.SQLAlchemyError, sqlite3.Error, UnicodeDecodeError) as error:
        cause = _without_names(str(getattr(error, "orig", None) or error))
        if re.search("interrupted|statement timeout", cause):
            cause = f"a query took over {MAX_EXTRACTION_QUERY_S} s; index its foreign key"
        raise CasewrightError(f"the database in ${variable} cannot be read: {cause}") from None


def _with_scheme(database: LiveDatabase, variable: str) -> LiveDatabase:
    scheme, is_url, _ = os.environ[variable].strip().partition("://")
    database.scheme = scheme if is_url and scheme != "postgresql" else None
    return database


def _without_names(message: str) -> str:
    """Return a driver's reason for a failure, less all that came from the URL or from a row."""
    line = message.strip().partition("\n")[0].rpartition("failed: ")[2]
    return " ".join(_QUOTATION.sub("", line).replace("FATAL:", "").split())


def _url_in(variable: str) -> sql.URL:
    if not re.fullmatch(r"[A-Za-z_]\w*", variable, re.ASCII):
        message = Advice("{} takes the name of an environment variable, not a URL", from_env=...)
        raise CasewrightError(message)
    hint = "set it to sqlite:///PATH or postgresql://USER@HOST/DATABASE"
    if not (value := os.environ.get(variable, "").strip()):
        raise CasewrightError(f"${variable} is not set", hint)
    if "://" not in value:
        return sql.URL.create("sqlite", database=value)
    try:
        url = sql.make_url(value)
    except (sql.exc.ArgumentError, ValueError):
        raise CasewrightError(f"${variable} is not a database's URL", hint) from None
    if url.get_backend_name() not in ("sqlite", "postgres", "postgresql"):
        raise CasewrightError(f"${variable} names neither SQLite nor PostgreSQL", hint)
    return url


def _open_sqlite(path: Path, variable: str) -> sqlite3.Connection:
    with os_errors("read", Path(f"${variable}")):
        if not is_database(path):
            raise CasewrightError(f"the file in ${variable} is not a SQLite database")
    raw = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, isolation_level=None)
    raw.text_factory = lambda text: text.decode(errors="backslashreplace")
    return raw


def _postgres_engine(url: sql.URL) -> sql.Engine:
    try:
        return sql.create_engine(
            url.set(drivername="postgresql+psycopg"),
            poolclass=NullPool,
            connect_args={"connect_timeout": _CONNECT_TIMEOUT_S},
        )
    except ImportError:
        raise missing_extra("PostgreSQL", "postgres") from None
