"""The schema of a live PostgreSQL database, as `pg_dump` gives it, less what reaches outside."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from casewright.data_files.sql_tokens import statements_in
from casewright.errors import CasewrightError
from casewright.limits import MAX_EXTRACTION_QUERY_S

if TYPE_CHECKING:
    from sqlalchemy import URL

_OPTIONS = (
    "--schema-only --no-owner --no-privileges --no-comments --no-publications --no-subscriptions "
    "--no-security-labels --no-tablespaces --no-password --encoding=UTF8"
)
#: These would let a copy reach another database, or need the live server's roles.
_LEFT_OUT = {
    "foreign tables": re.compile(r"(?:CREATE|ALTER) (?:FOREIGN|SERVER|USER MAPPING)\b"),
    "row security policies": re.compile(r"CREATE POLICY|ALTER TABLE .* ROW LEVEL SECURITY;"),
}
#: The others differ between releases of `pg_dump`, and an older server would refuse some.
_NEEDLESS_SETTING = re.compile(r"SET (?!check_function_bodies|standard_conforming_strings)")
_VIEW = re.compile(r"CREATE MATERIALIZED VIEW ((?:\"(?:[^\"]|\"\")*\"|[^\s\"])+)")


def schema_around(url: URL, rows: Sequence[str]) -> tuple[str, list[str]]:
    """Return a script with the rows before any key or trigger, and notes on what it lacks."""
    before, after = (list(_statements(_dump(url, part))) for part in ("pre-data", "post-data"))
    lacking = [name for name, p in _LEFT_OUT.items() if any(map(p.match, (*before, *after)))]
    before, after = (
        [s for s in part if not any(p.match(s) for p in (*_LEFT_OUT.values(), _NEEDLESS_SETTING))]
        for part in (before, after)
    )
    views = [f"REFRESH MATERIALIZED VIEW {m[1]};" for m in map(_VIEW.match, before) if m]
    after = [statement for statement in after if not statement.startswith("REFRESH ")]
    notes = [f"the copy has none of the database's {name}" for name in lacking]
    return "\n".join([*before, *rows, *after, *views, ""]), notes


def _statements(dump: str) -> Iterator[str]:
    for tokens in statements_in(dump, is_postgres=True):
        if code := [token for token in tokens if token.kind != "comment"]:
            yield dump[code[0].start : code[-1].start + len(code[-1].text)]


def _dump(url: URL, section: str) -> str:
    url = url.set(drivername="postgresql")
    # The password goes by the environment, where other users of the machine cannot list it.
    password = url.password or url.query.get("password")
    address = url._replace(password=None).difference_update_query(["password"])
    command = [_program(), *_OPTIONS.split(), f"--section={section}"]
    command += [f"--lock-wait-timeout={MAX_EXTRACTION_QUERY_S}s", f"--dbname={address}"]
    environment = os.environ | ({"PGPASSWORD": str(password)} if password else {})
    try:
        done = subprocess.run(
            command, capture_output=True, env=environment, timeout=4 * MAX_EXTRACTION_QUERY_S
        )
    except subprocess.TimeoutExpired:
        raise CasewrightError("pg_dump did not finish reading the schema") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace")
        if "version mismatch" in said:
            raise CasewrightError("pg_dump is older than the server", "install a newer one")
        cause = re.search(r"permission denied for [\w ]+|lock timeout|canceling statement", said)
        raise CasewrightError(f"pg_dump cannot read the schema{f': {cause[0]}' if cause else ''}")
    return done.stdout.decode()


def _program() -> str:
    packaged = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_dump"))
    if not (program := shutil.which("pg_dump") or (packaged and str(packaged[-1]))):
        hint = "install PostgreSQL's client programs"
        raise CasewrightError("copying a PostgreSQL schema needs pg_dump", hint)
    return program
