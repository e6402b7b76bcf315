"""Finding which user a traced run served."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

#: The key in a trace's metadata for the user that its tracer names. No case keeps it.
USER_KEY = "casewright_user"
_ATTRIBUTES = (
    "user.id",
    "enduser.id",
    "enduser.pseudo.id",
    "langfuse.user.id",
    "langsmith.metadata.user_id",
    "traceloop.association.properties.user_id",
    "ai.telemetry.metadata.userId",
)


def user_in(attributes: Iterable[Mapping[str, Any]]) -> str | None:
    """Return the first user that these spans' attributes name."""
    for each in attributes:
        named = [each[key] for key in _ATTRIBUTES if key in each]
        if isinstance(metadata := each.get("langsmith.metadata"), dict):
            named.append(metadata.get("user_id"))
        for user in named:
            if type(user) in (str, int) and user != "":
                return str(user)
    return None
