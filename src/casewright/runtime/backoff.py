"""How long to wait before a request is tried again."""

from __future__ import annotations

import math
import random
import time
from collections.abc import Mapping


def backoff_s(retry: int, *, longest_s: float, retry_after_s: float | None = None) -> float:
    """Return the wait before a retry, counted from 1: the server's, or else one that doubles.

    `longest_s` caps the doubling. Whether the server's wait is too long is for the caller to say.
    """
    if retry_after_s is not None and retry_after_s >= 0:
        return retry_after_s
    return min(0.5 * 2.0 ** (retry - 1), longest_s) * random.uniform(0.75, 1.25)


def read_retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that `Retry-After` asks for, whether it is a number or a date."""
    from email.utils import parsedate_to_datetime

    given = headers.get("retry-after", "")
    try:
        if given[:1].isdigit():
            return seconds if math.isfinite(seconds := float(given)) else None
        # The server's own date, since a trial's clock may be pinned.
        sent = headers.get("date")
        now = parsedate_to_datetime(sent).timestamp() if sent else time.time()
        return max(0, parsedate_to_datetime(given).timestamp() - now)
    except (ValueError, OverflowError):
        return None
