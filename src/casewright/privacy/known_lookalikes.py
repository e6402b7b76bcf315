"""Giving a real value that a person types the look-alike that its case already has."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from casewright.core import Case
from casewright.privacy.mapping_store import load_mappings

#: A shorter value, such as a PIN, could as well be a quantity.
_SHORTEST = 4


def with_known_lookalikes(cases: Sequence[Case], data: Any) -> Any:
    """Replace the real values in JSON `data` that this machine knows the cases to mask."""
    values = [value for mapping in load_mappings(cases).values() for value in mapping]
    known = {value.real: value.lookalike for value in values}
    for value in values:
        if value.kind == "name" and len(words := value.real.split()) == len(
            value.lookalike.split()
        ):
            known = dict(zip(words, value.lookalike.split(), strict=True)) | known
    known |= {v.real.lower(): v.lookalike for v in values if v.kind == "email"}
    if not (reals := sorted((r for r in known if len(r) >= _SHORTEST), key=len, reverse=True)):
        return data
    pattern = re.compile(rf"(?<![\w.@+-])(?:{'|'.join(map(re.escape, reals))})(?![\w@-]|\.\w)")

    def walk(item: Any) -> Any:
        if isinstance(item, str):
            return pattern.sub(lambda match: known[match[0]], item)
        if isinstance(item, dict):
            return {key: walk(inner) for key, inner in item.items()}
        return list(map(walk, item)) if isinstance(item, list) else item

    return walk(data)
