"""Cases as they were read from a file, before they are validated."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from casewright.core import canonical, digest
from casewright.errors import Problem

# An address, or a number as long as a phone number.
_GUESSABLE = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w.-]++|\d(?:[ ().-]{0,2}\d){6,}+")


class RowDraft(NamedTuple):
    #: Counted from 1, without the header and the empty rows.
    row: int
    data: dict[str, Any]
    #: Gives a problem with a path into `data` its place in the file.
    locate: Callable[[Problem], Problem]
    #: False if a value is missing from `data` because it could not be read.
    whole: bool = True


def give_ids(cases: list[dict[str, Any]]) -> int:
    """Name each case that has no id by what it asks. Returns how many repeat an earlier one.

    The id stays when rows move or an expectation is put right.
    """
    taken = {str(data["id"]) for data in cases if "id" in data}
    uses, asked = Counter[str](), Counter[str]()
    for data in (data for data in cases if "id" not in data):
        question = canonical(_asked(data))
        whole = digest(question)
        # With the masked text beside it, a full hash would give a number away to a search.
        stem = f"case-{digest(_GUESSABLE.sub('', question))[:8]}{whole[:2]}"
        uses[stem] += 1
        while (name := stem if uses[stem] == 1 else f"{stem}-{uses[stem]}") in taken:
            uses[stem] += 1
        data["id"] = name
        asked[whole] += 1
    return asked.total() - len(asked)


def _asked(data: dict[str, Any]) -> list[Any]:
    given = [data.get(key) for key in ("input", "turns", "history", "params", "now")]
    return [*given, data["simulate"]] if "simulate" in data else given
