"""Case ids and tags, as names that pytest can select by."""

from __future__ import annotations

import re
from urllib.parse import quote

#: As a marker, each of these would change how a test runs, in pytest or in a common plugin.
_RESERVED = re.compile(
    r"_.*|tag_.*|and|or|not|casewright|quarantined|skip|skipif|xfail|paramete?ri[sz]e|usefixtures"
    r"|filterwarnings|tryfirst|trylast|anyio|asyncio|trio|benchmark|dependency|django_db|flaky"
    r"|forked|freeze_time|no_cover|order|repeat|run|time_machine|timeout|vcr|xdist_group"
)


def item_name(case_id: str) -> str:
    """Escape whatever would break a node id. No two ids give the same name."""
    return re.sub(r"%|^:|:$|:(?=:)|[\x00-\x1f\x7f-\x9f]", lambda match: quote(match[0]), case_id)


def marker_name(tag: str) -> str:
    name = re.sub(r"[^\w.+/-]", "_", tag)
    return f"tag_{name}" if _RESERVED.fullmatch(name) else name
