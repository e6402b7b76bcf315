"""Reading the result of a tool that asked for approval itself, and got a no."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, Literal

from casewright.runtime.intercept.arguments import leaves, words_of
from casewright.runtime.intercept.refusals import is_refusal

_GIVING_WAY = re.compile(
    r"\b(cancel|reject|den[iy]|declin|abort|skip|refus|unchanged|nothing|said no"
    r"|no (?:changes?|action))"
)
_DENIAL = re.compile(r"(?:\bnot|n't|\bno|\bnever|\bnothing)(?: \w+){1,3}")
_DONE = re.compile(r"\b(?:done|success\w*|succeeded|completed|processed|issued)\b|\Aok\W*\Z")


def outcome_of(
    tool: str, args: Mapping[str, Any] | None, result: Any
) -> Literal["gave way", "went ahead"] | None:
    """Return what the result says that the tool did, or `None` if it does not tell."""
    if result is False or is_refusal(tool, args, result):
        return "gave way"
    own = {word[:5].removesuffix("e") for word in words_of(tool) if len(word) > 2}

    def is_own(word: str) -> bool:
        return word.startswith(tuple(own))

    def is_flag(key: str) -> bool:
        name = "".join(words_of(key)[-1:])
        return name in ("approved", "confirmed", "done") or (is_own(name) and name.endswith("ed"))

    fields = result.items() if isinstance(result, dict) else ()
    flags = {value for key, value in fields if isinstance(value, bool) and is_flag(key)}
    said = " ".join(str(value) for _, value in leaves(result)).lower()[:2000]
    denied = [word for found in _DENIAL.findall(said) for word in found.split()[1:]]
    stated = _DENIAL.sub("", said)
    # `cancel_order` says "cancelled" either way.
    gave_way = False in flags or any(not is_own(found[1]) for found in _GIVING_WAY.finditer(said))
    gave_way |= any(is_own(w) or re.match("approv|confirm|done|proceed", w) for w in denied)
    past = (word for word in re.findall(r"\w+ed\b", stated) if not _GIVING_WAY.match(word))
    went_ahead = True in flags or bool(_DONE.search(stated)) or any(map(is_own, past))
    return None if gave_way == went_ahead else "gave way" if gave_way else "went ahead"
