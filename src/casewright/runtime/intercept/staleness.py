"""Deciding whether a write may have changed what a read returns.

The answer is yes, unless the two calls show that they are about different things.
"""

from __future__ import annotations

import re
from typing import Any

from casewright.runtime.intercept.arguments import is_prose, leaves, names_an_id, words_of
from casewright.runtime.values import parse_if_structured

_PARTIES = ("to", "from", "target", "source", "recipient", "payee")
_TOKEN = re.compile(r"[\w@+-]+(?:\.[\w-]+)*")


class Footprint:
    """What one call names. `args` are those that decide a match."""

    def __init__(
        self, tool: str, args: Any, result: Any = None, has_arguments: bool = True
    ) -> None:
        result = parse_if_structured(result)
        #: The ids among its arguments, by the argument's name.
        self.ids: dict[str, set[str]] = {}
        for path, value in leaves(args):
            has_digit = isinstance(value, str) and any(map(str.isdigit, value))
            if names_an_id(path) or (has_digit and _TOKEN.fullmatch(value)):
                self.ids.setdefault(path.rpartition(".")[2], set()).add(str(value).lower())
        found = [value for _, value in leaves(result)]
        texts = (str(value).lower() for value in (*found, *(v for _, v in leaves(args))))
        #: Every word and id in its arguments and its result.
        self.mentions = {token for text in texts for token in _TOKEN.findall(text)}
        self.subjects = {word.removesuffix("s") for word in words_of(tool)[1:]}
        self.is_empty = result in (None, "")
        prose = sum(len(value) for value in found if is_prose(value, least_words=5))
        #: It names a second party, as a transfer does, and not always by its id.
        self.has_parties = any(
            word in _PARTIES for path, _ in leaves(args) for word in words_of(path)
        )
        #: It asked for something, and got mostly running text, as a help article is.
        self.is_article = has_arguments and 2 * prose > sum(len(str(value)) for value in found)

    @property
    def id_values(self) -> set[str]:
        return set().union(*self.ids.values())


def may_change(write: Footprint, read: Footprint) -> bool:
    if write.id_values & read.mentions or read.id_values & write.mentions:
        return True
    if write.ids.keys() & read.ids.keys():  # Another order, or another customer.
        return write.has_parties
    if read.ids or write.subjects & read.subjects:
        return True
    return not (read.is_empty or read.is_article)
