"""A trial's copy of a PostgreSQL database, which is a clone of a template on the same server."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import psycopg

from casewright.runtime.copies.plan import (
    QUERY_TIMEOUT_S,
    DataError,
    Row,
    TableDifference,
    named_cells,
    quoted,
)

_CONNECT_TIMEOUT_S = 10
_TABLES = r"""
SELECT c.oid::regclass::text,
  ARRAY(SELECT a.attname::text FROM pg_constraint k JOIN pg_attribute a
        ON a.attrelid = c.oid AND a.attnum = ANY (k.conkey)
        WHERE k.conrelid = c.oid AND k.contype = 'p' ORDER BY a.attnum),
  (SELECT json_object_agg(a.attname, k.confrelid::regclass::text) FROM pg_constraint k
   JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = ANY (k.conkey)
   WHERE k.conrelid = c.oid AND k.contype = 'f')
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind = 'r' AND n.nspname NOT LIKE 'pg\_%' AND n.nspname <> 'information_schema'
"""
#: In this order, since a session is counted before it leaves.
_VISITS = (
    "SELECT 1 FROM pg_stat_activity WHERE datname = %(name)s",
    "SELECT 1 FROM pg_stat_database WHERE datname = %(name)s AND sessions > %(ours)s",
)


def database_url(server: str, database: str | None = None) -> str:
    """Return a URL that libpq takes, for another database if one is given."""
    parts = urlsplit(server)
    options = parts.query.split("&")
    if database:
        options = [option for option in options if not option.startswith("dbname=")]
    query = "&".join(options)
    path = f"/{database}" if database else parts.path
    return f"postgresql://{parts.netloc}{path}{'?' if query else ''}{query}"


def secrets_in(server: str) -> list[str]:
    """Return the texts by which the server's password could get into a trace or a log."""
    parts = urlsplit(server)
    given = [parts.password, *re.findall(r"(?:^|&)password=([^&]*)", parts.query)]
    found = list[str]()
    for password in {form for text in given if text for form in (text, unquote(text))}:
        # A short one may be an everyday word, such as `postgres`.
        found += [password] if len(password) > 11 else [f":{password}@", f"password={password}"]
    return found


def connect(server: str, database: str | None = None, **options: Any) -> psycopg.Connection[Any]:
    try:
        url = database_url(server, database)
        return psycopg.connect(url, autocommit=True, connect_timeout=_CONNECT_TIMEOUT_S, **options)
    except psycopg.OperationalError as error:
        # libpq quotes the host, the user and the database, which are parts of the URL.
        cause = str(error).partition("\n")[0].rpartition("failed: ")[2]
        cause = re.sub(r""" ?("[^"]*"|'[^']*')""", "", " ".join(cause.split()))
        raise DataError(f"the PostgreSQL server cannot be reached: {cause}") from None
    except (psycopg.Error, ValueError):
        raise DataError("the PostgreSQL server's URL is not valid") from None


def cause_of(error: psycopg.Error) -> str:
    """Return an error's first line. Its detail may quote a row."""
    return error.diag.message_primary or str(error).partition("\n")[0]


@contextmanager
def session(server: str, database: str | None = None) -> Iterator[psycopg.Connection[Any]]:
    try:
        with closing(connect(server, database)) as connection:
            yield connection
    except psycopg.Error as error:
        raise DataError(cause_of(error)) from None


def drop_database(connection: psycopg.Connection[Any], name: str) -> None:
    connection.execute(f"DROP DATABASE IF EXISTS {quoted(name)} WITH (FORCE)")


class _TableRows(NamedTuple):
    key: list[str]
    references: dict[str, str]
    #: Each row as JSON.
    rows: Counter[str]


#: The rows of the template that was last cloned here, by the run, the server and its name.
_last_template: dict[str, dict[str, _TableRows]] = {}


class PostgresCopy:
    def __init__(self, server: str, template: str, name: str) -> None:
        self._server, self._name = server, name
        self._template = f"{name.rsplit('_', 2)[0]} {server} {template}"
        self._start: dict[str, _TableRows] = {}
        self._visits = 0
        with session(server) as connection:
            connection.execute(f"CREATE DATABASE {quoted(name)} TEMPLATE {quoted(template)}")
        self.location = database_url(server, name)

    def mark_start(self, may_have_changed: bool) -> None:
        known = None if may_have_changed else _last_template.get(self._template)
        self._start, self._visits = known or self._read_tables(), int(not known)
        if not (known or may_have_changed):
            _last_template.clear()
            _last_template[self._template] = self._start

    def differences(self) -> list[TableDifference]:
        end, found = self._read_tables(), []
        for name, table in sorted((self._start | end).items()):
            old, new = (t[name].rows if name in t else Counter[str]() for t in (self._start, end))
            if not dict.__eq__(old, new):
                gone, made = (list(map(json.loads, c.elements())) for c in (old - new, new - old))
                links = {column: _plain(other) for column, other in table.references.items()}
                found.append(TableDifference(_plain(name), table.key, gone, made, links))
        return found

    def has_had_visitors(self) -> bool:
        """Return whether anything has connected, other than this class."""
        given = {"name": self._name, "ours": self._visits}
        with session(self._server) as connection:
            return any(connection.execute(query, given).fetchall() for query in _VISITS)

    def had(self, text: str) -> bool:
        return any(text in row for table in self._start.values() for row in table.rows)

    def query(self, query: str, most: int) -> list[Row]:
        with self._reading() as connection:
            connection.execute(f"SET statement_timeout = '{QUERY_TIMEOUT_S}s'")
            cursor = connection.cursor()
            # A stream takes one statement, so the query cannot end its transaction and go on.
            with closing(cursor.stream(query)) as rows:  # type: ignore[type-var]
                return [
                    named_cells([c.name for c in cursor.description or ()], map(_number, cells))
                    for cells in islice(rows, most)
                ]

    def remove(self) -> None:
        with session(self._server) as connection:
            drop_database(connection, self._name)

    @contextmanager
    def _reading(self) -> Iterator[psycopg.Connection[Any]]:
        with session(self._server, self._name) as connection:
            connection.execute(
                f"SET lock_timeout = '{QUERY_TIMEOUT_S}s'; SET timezone = 'UTC'; "
                "SET row_security = off; BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
            )
            yield connection

    def _read_tables(self) -> dict[str, _TableRows]:
        tables = {}
        with self._reading() as connection:
            for name, key, references in connection.execute(_TABLES).fetchall():
                # The server has quoted the name.
                rows = connection.execute(f"SELECT row_to_json(t.*)::text FROM ONLY {name} t")
                texts = Counter(row[0] for row in rows.fetchall())
                tables[name] = _TableRows(key, references or {}, texts)
        return tables


def _plain(name: str) -> str:
    return name.replace('"', "")


def _number(cell: Any) -> Any:
    return json.loads(str(cell)) if isinstance(cell, Decimal) else cell
