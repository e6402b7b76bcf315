"""Telling from a call's arguments whether it reads or writes, for tools such as `run_sql`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, Literal

from casewright.runtime.intercept.arguments import leaves

_COMMENT = re.compile(r"--[^\n]*|/\*.*?\*/|'[^']*'", re.DOTALL)
# In lower case, it takes more than the keyword: "delete from wishlist" may be a search.
_CHANGE = re.compile(
    r"""(\A|[;()])\s*(
      (INSERT|DELETE|UPDATE|REPLACE|MERGE|TRUNCATE|CREATE|DROP|ALTER|GRANT|REVOKE)\s+[A-Za-z"`]
    | (?i: (insert|replace|merge)\s+(or\s+\w+\s+)?into\s+\S+\s*(\(|values|select|using)
      | update\s+\S+(\s+(as\s+)?\w+)?\s+set\s+\S+\s*=
      | delete\s+from\s+\S+(\s+\w+)?\s*(where\b|;)
      | (create|drop|alter|truncate)\s+(table|index)\s
      | mutation\s*\w*\s*[({] )
    )""",
    re.VERBOSE,
)
_SELECT = re.compile(r"\s*(select|with)\b.*\bfrom\b", re.IGNORECASE | re.DOTALL)
_NO_PLAIN_SELECT = re.compile(
    r"\b(into|update|insert|delete|merge|nextval)\b|;\s*\S", re.IGNORECASE
)
_HOLDS_CODE = ("sql", "query", "statement")


def kind_of_statement(args: Mapping[str, Any] | None) -> Literal["read", "write"] | None:
    """Return what the SQL, GraphQL or HTTP method among the arguments does, if there is any."""
    kind: Literal["read"] | None = None
    for path, value in leaves(args):
        if path.lower() == "method" and str(value).upper() in ("POST", "PUT", "PATCH", "DELETE"):
            return "write"
        if isinstance(value, str) and path.lower().endswith(_HOLDS_CODE):
            code = _COMMENT.sub(" ", value[:20_000])
            if _CHANGE.search(code):
                return "write"
            if _SELECT.match(code) and not _NO_PLAIN_SELECT.search(code) and len(args or ()) == 1:
                kind = "read"
    return kind
