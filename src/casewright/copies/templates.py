"""A run's use of a PostgreSQL server: the templates that it clones, and removing the clones.

Each database of a run has the run's prefix, and the run holds a connection with that name. So a
database whose prefix no connection has was left by a run that died.
"""

from __future__ import annotations

import hashlib
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psycopg

from casewright.files.text import read_text
from casewright.runtime.copies.plan import DataError, quoted
from casewright.runtime.copies.postgres import cause_of, connect, drop_database, session

_OF_A_RUN = re.compile(r"(casewright_[0-9a-f]{16})_[0-9a-f_]+")
_TEMPLATE = re.compile(r"casewright_template_[0-9a-f]{40}")
_TEMPLATE_KEPT_S = 7 * 86_400
_OWN_DATABASES = (
    "SELECT datname, shobj_description(oid, 'pg_database') FROM pg_database "
    "WHERE pg_get_userbyid(datdba) = current_user"
)
#: What `pg_dump` writes for `psql` alone, and the quoting inside which that is only text.
_PIECE = re.compile(
    r"""^(?P<copy>COPY\s[^;]*\sFROM\s+stdin[^;]*);[ \t]*\r?\n(?P<rows>.*?)^\\\.\r?$
    | ^(?P<skipped>\\(?:un)?restrict\s\w+)
    | --[^\n]* | /\*.*?\*/ | \bE'(?:[^'\\]+|\\.|'')*+' | '[^']*' | "[^"]*"
    | (?<!\w)\$(?P<tag>\w*)\$.*?\$(?P=tag)\$""",
    re.VERBOSE | re.MULTILINE | re.DOTALL | re.IGNORECASE,
)


class TemplateServer:
    """Its methods raise `DataError`."""

    def __init__(self, url: str, prefix: str) -> None:
        self.url, self._prefix = url, prefix
        self._connection = connect(url, application_name=prefix)
        with suppress(psycopg.Error):  # The setting is new in version 14.
            self._connection.execute("SET idle_session_timeout = 0")
        with suppress(psycopg.Error):
            self._remove_leftovers()

    def template_of(self, script: Path, hash: str, keep: bool = True) -> str:
        """Return the name of the template with this content, which is built if it is not there.

        Without `keep`, it goes with the run's other databases.
        """
        connection = self._connection
        own = hashlib.sha256(f"{hash} {connection.info.user}".encode()).hexdigest()[:40]
        name = f"casewright_template_{own}" if keep else f"{self._prefix}_{own[:20]}"
        try:
            if name not in dict(connection.execute(_OWN_DATABASES).fetchall()):
                self._build(script, name, f"{self._prefix}_{own[:12]}")
            with suppress(psycopg.Error):  # Another run may be saying the same.
                connection.execute(f"COMMENT ON DATABASE {name} IS '{time.time():.0f}'")
        except psycopg.Error as error:
            raise DataError(cause_of(error)) from None
        return name

    def _build(self, script: Path, name: str, draft: str) -> None:
        """Build it under the run's name, so that no other run sees half of it."""
        self._connection.execute(f"CREATE DATABASE {draft} TEMPLATE template0")
        with session(self.url, draft) as connection:
            _run_script(connection, script)
            connection.execute("COMMIT")
        # Nobody can change a database that takes no connection.
        self._connection.execute(f"ALTER DATABASE {draft} ALLOW_CONNECTIONS false")
        with suppress(psycopg.errors.DuplicateDatabase, psycopg.errors.UniqueViolation):
            self._connection.execute(f"ALTER DATABASE {draft} RENAME TO {quoted(name)}")

    def _remove_leftovers(self) -> None:
        # In this order, since a run connects before it makes a database.
        databases = self._connection.execute(_OWN_DATABASES).fetchall()
        activity = self._connection.execute("SELECT application_name FROM pg_stat_activity")
        alive = {name for (name,) in activity}
        for name, used_at in databases:
            run = _OF_A_RUN.fullmatch(name)
            is_old = str(used_at).isdigit() and int(used_at) < time.time() - _TEMPLATE_KEPT_S
            if (run and run[1] not in alive) or (is_old and _TEMPLATE.fullmatch(name)):
                with suppress(psycopg.Error):
                    drop_database(self._connection, name)

    def close(self) -> None:
        """Remove the run's databases. If that fails, the next run does."""
        with suppress(psycopg.Error):
            for name, _ in self._connection.execute(_OWN_DATABASES).fetchall():
                if name.startswith(f"{self._prefix}_"):
                    drop_database(self._connection, name)
        self._connection.close()


def _run_script(connection: psycopg.Connection[Any], script: Path) -> None:
    text, start = read_text(script), 0
    try:
        for piece in _PIECE.finditer(text):
            if piece["copy"] or piece["skipped"]:
                connection.execute(text[start : piece.start()])
                start = piece.start()
                if piece["copy"]:
                    with connection.cursor().copy(piece["copy"]) as rows:
                        rows.write(piece["rows"])
                start = piece.end()
        connection.execute(text[start:])
    except psycopg.Error as error:
        place = script.name
        if position := error.diag.statement_position:
            place += ":" + str(text.count("\n", 0, start + int(position) - 1) + 1)
        raise DataError(f"{place}: {cause_of(error)}") from None
