"""A conversation that took place, as the turns of a case that plays it again."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from casewright.core import Trace, TraceTurn, canonical

_WORDS_IN_A_NAME = 6
_LONGEST_NAME = 48


def script_of(turns: Sequence[TraceTurn], expects: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Return the data of a case with these turns, each with its checks and its usage."""
    if len(turns) == 1 and not turns[0].params:
        return {"input": turns[0].input, "expect": expects[0], "recorded": used_by(turns)}
    script = [
        {
            "input": turn.input,
            "new_session": turn.new_session,
            "params": turn.params or {},
            "expect": expect,
            "recorded": used_by([turn]),
        }
        for turn, expect in zip(turns, expects, strict=True)
    ]
    return {"turns": script, "recorded": used_by(turns)}


def used_by(turns: Sequence[TraceTurn]) -> dict[str, Any] | None:
    """Return the tokens, latency and cost of the turns, or `None` if one got no reply."""
    if not all(turn.answered for turn in turns):
        return None
    trace = Trace(turns=list(turns))
    used = {"tokens": trace.tokens, "latency_ms": trace.latency_ms, "cost_usd": trace.cost_usd}
    return {name: amount for name, amount in used.items() if amount is not None} or None


def slug(value: Any) -> str:
    """Make an id or a file name from the first words of a value. It may be empty."""
    text = value if isinstance(value, str) else canonical(value)
    words = re.findall(r"[^\W_]+", re.sub("['\u2019]", "", text[:1000].casefold()))
    return "-".join(words[:_WORDS_IN_A_NAME])[:_LONGEST_NAME].rstrip("-")
