"""The markers that git leaves in a file which it could not merge."""

from __future__ import annotations

import re

_CONFLICT = re.compile(
    r"^<{7}(?: .*)?\r?\n(?P<ours>(?s:.*?))"
    r"(?:^\|{7}(?: .*)?\r?\n(?s:.*?))?"
    r"^={7}\r?\n(?P<theirs>(?s:.*?))"
    r"^>{7}(?: .*)?(?:\r?\n|\Z)",
    re.MULTILINE,
)


def conflict_line(text: str) -> int | None:
    """Return the line on which the first conflict begins, if there is one."""
    start = re.search(r"^<{7}(?: |\r?$)", text, re.MULTILINE) if "<<<<<<<" in text else None
    if start and _CONFLICT.match(text, start.start()):
        return text.count("\n", 0, start.start()) + 1
    return None


def sides_of(text: str) -> tuple[str, str]:
    """Return the text with each conflict settled for the current branch, and for the other."""
    return _CONFLICT.sub(r"\g<ours>", text), _CONFLICT.sub(r"\g<theirs>", text)
