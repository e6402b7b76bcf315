"""The check that stands where another tool's expectation could not be carried over."""

from __future__ import annotations

from typing import Any

from casewright.checks.registry import check
from casewright.core import Trace, Verdict
from casewright.core.base import Word
from casewright.errors import MissingEvidence


@check(offered=False)
def unmapped(
    trace: Trace, *, value: Word, reason: str = "", tool: str = "", original: Any = None
) -> Verdict:
    """Stands for `value`, an expectation of another `tool` that no check here can test.

    It always gives `error`, so its case cannot pass. Write a check in its place, or remove it.
    `original` is what the other tool's file said.
    """
    what = f"{tool}'s {value}" if tool else value
    why = f" ({reason})" if reason else ""
    remedy = "replace the case's `unmapped` with a check, or remove it"
    raise MissingEvidence(f"{what} was not carried over{why}; {remedy}")
