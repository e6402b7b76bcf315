"""Stops a statement that an inside tool sends to a PostgreSQL database other than its copy.

The hooks are on statements, and not on connecting, since a pool may be as old as the process.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

from casewright.runtime.copies.lookup import NOTE
from casewright.runtime.intercept.capture import running_call
from casewright.runtime.intercept.statements import kind_of_statement
from casewright.runtime.model_calls import http_hooks
from casewright.runtime.patching import Function

#: What clients send to set a session up, or to test it.
_HARMLESS = re.compile(
    r"\s*((show|set|reset|begin|savepoint|release|rollback)\b[^;]*"
    r"|select\s+(\d+|(pg_catalog\.)?(version|current_\w+)\(\)))?[\s;]*",
    re.IGNORECASE,
)
_FROM_FUNCTION = re.compile(r"\bfrom\s+[\w.\"]+\s*\(", re.IGNORECASE)


@functools.cache
def install() -> None:
    http_hooks.install_others(
        {
            "psycopg._cursor_base": [
                ("BaseCursor", "_convert_query", _psycopg),
                ("BaseCursor", "_start_copy_gen", _psycopg),
            ],
            "sqlalchemy.engine.base": [("Connection", "_execute_context", _sqlalchemy)],
        }
    )


def _only_reads(statement: str) -> bool:
    """Return whether a statement is a plain query, as far as its text shows."""
    if _HARMLESS.fullmatch(statement):
        return True
    return kind_of_statement({"sql": statement}) == "read" and not _FROM_FUNCTION.search(statement)


def _psycopg(send: Function, cursor: Any, query: Any, *args: Any, **kwargs: Any) -> Any:
    def text() -> str:
        if hasattr(query, "as_string"):
            return str(query.as_string(cursor))
        return query.decode(errors="replace") if isinstance(query, bytes) else str(query)

    _report(lambda: cursor.connection.info.dbname, text)
    return send(cursor, query, *args, **kwargs)


def _sqlalchemy(
    send: Function, connection: Any, dialect: Any, make: Any, statement: Any, *args: Any, **kw: Any
) -> Any:
    def database() -> Any:  # The engine's URL may not be the one that it connects with.
        driver = connection.connection.driver_connection
        return driver.info.dbname if dialect.driver == "psycopg2" else driver._params.database

    if dialect.driver in ("psycopg2", "asyncpg"):
        _report(database, lambda: str(statement))
    return send(connection, dialect, make, statement, *args, **kw)


def _report(database: Callable[[], str], text: Callable[[], str]) -> None:
    """Only the tool's own statements count: a framework may save its state while the tool runs."""
    call = running_call.get()
    copies = call and call.recorder.notes.get(NOTE)
    if not (call and copies and call.recorder.environment.policy.is_inside(call.spec.name)):
        return
    if not (copies.has_database(name := database()) or _only_reads(text())):
        raise copies.refuse_write(call.spec.name, name)
